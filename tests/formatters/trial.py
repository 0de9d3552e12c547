"""Edits one line in each of many files of real projects, then stops, and counts the lines that changed elsewhere.

Usage: trial.py HOOKGATE FILES_PER_PROJECT PROJECT...

Each project is a git checkout with nothing uncommitted, and is reset afterwards. Every other edit is reported as an Edit,
and the rest are left for Stop to find.
"""

import difflib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ASSIGNMENT = re.compile(rb"^(\s*(?:let |const |var )?[a-z_]\w*) = (?=\S)")
SOURCES = (".c", ".go", ".js", ".py", ".rs", ".ts", ".tsx")
# A statement that is wrapped anew may reach this far.
REACH = 3


def trial(binary: str, root: Path, wanted: int, home: str) -> Counter[str]:
    env = {name: os.environ[name] for name in ("PATH", "RUSTUP_HOME") if name in os.environ} | {"HOME": home}

    def run(*words: str, text: str = "") -> str:
        return subprocess.run(words, cwd=root, env=env, input=text, capture_output=True, text=True, check=True).stdout

    def send(name: str, **fields: object) -> str:
        return run(
            binary, "format", text=json.dumps({"hook_event_name": name, "session_id": "s", "cwd": str(root)} | fields)
        )

    if run("git", "status", "--porcelain"):
        sys.exit(f"{root} has uncommitted work, which this would discard. Commit it, or use a copy.")
    chance, edits = random.Random(0), {}
    names = [name for name in run("git", "ls-files", "-z").split("\0") if name.endswith(SOURCES)]
    chance.shuffle(names)
    send("UserPromptSubmit", prompt="Go")
    for name in names:
        file = root / name
        original = file.read_bytes()
        lines = original.splitlines(keepends=True)
        places = [at for at, line in enumerate(lines) if ASSIGNMENT.match(line)]
        if not places:
            continue
        at = chance.choice(places)
        lines[at] = ASSIGNMENT.sub(rb"\1x  =  ", lines[at])
        file.write_bytes(b"".join(lines))
        edits[file] = at, lines
        if len(edits) % 2:
            response = {"originalFile": original.decode(errors="replace")}
            send("PostToolUse", tool_name="Edit", tool_input={"file_path": str(file)}, tool_response=response)
        if len(edits) == wanted:
            break
    send("Stop")
    counts = Counter(edited=len(edits))
    for file, (at, lines) in edits.items():
        matcher = difflib.SequenceMatcher(None, lines, file.read_bytes().splitlines(keepends=True), autojunk=False)
        changes = [(start, end) for kind, start, end, _, _ in matcher.get_opcodes() if kind != "equal"]
        reach = max((max(at - start, end - at - 1) for start, end in changes), default=-1)
        kind = "left" if reach < 0 else "that line" if reach == 0 else "beside it" if reach <= REACH else "away"
        counts[kind] += 1
        if kind != "that line":
            print(f"  {kind}: {file.relative_to(root)}:{at + 1}")
    run("git", "checkout", "--quiet", ".")
    return counts


if __name__ == "__main__":
    total: Counter[str] = Counter()
    for project in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as folder:
            found = trial(sys.argv[1], Path(project).resolve(), int(sys.argv[2]), folder)
        print(project, dict(found))
        total += found
    print("All", dict(total))
    sys.exit(total["away"] > 0)
