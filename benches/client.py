#!/usr/bin/env python3
"""Times a call in the real Claude Code client: with no hooks, with one idle hook on each event, and under `init`.

Usage: benches/client.py HOOKGATE [RUNS]    (after `. .ci/tools.sh`, which installs the client)
"""

import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

RIG = Path(__file__).resolve().parent.parent / "tests/rig"
PAIRS = 60
SECRETS = 20
# A busy moment only ever slows a run, so the fastest ones are compared.
FASTEST = 3
NO_HOOKS, IDLE, HOOKGATE = WIRINGS = ("No hooks", "One idle hook on each event", "hookgate")


def script() -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = []
    for number in range(PAIRS):
        calls.append({"name": "Bash", "input": {"command": f"echo step {number}"}})
        calls.append({"name": "Write", "input": {"file_path": f"{{project}}/notes/{number}.txt", "content": "A note.\n"}})
    return [{"tool_use": [call]} for call in calls]


def isolated(tools: Path, base: Path, *command: object) -> None:
    if os.geteuid() == 0:
        subprocess.run(["chown", "-hR", "65534:65534", base], check=True)
    environment = ["env", f"HOME={base}/home", f"PATH={tools}/bin:/usr/bin:/bin"]
    words = [tools / "rig/isolate.sh", *environment, *command]
    subprocess.run(list(map(str, words)), cwd=base / "project", check=True, stdout=subprocess.DEVNULL)


def set_up(tools: Path, base: Path, wiring: str) -> None:
    project, generator = base / "project", random.Random(1)
    for folder in (project / "notes", base / "home"):
        folder.mkdir(parents=True)
    keys = ("".join(generator.choices(string.ascii_letters + string.digits, k=32)) for _ in range(SECRETS))
    (project / ".env").write_text("".join(f"SERVICE_{number}_KEY={key}\n" for number, key in enumerate(keys)))
    (project / ".gitignore").write_text(".env\n")
    (base / "script.json").write_text(json.dumps(script()))
    isolated(tools, base, "git", "init", "-q")
    isolated(tools, base, "hookgate", "init")
    if wiring != HOOKGATE:
        settings = project / ".claude/settings.json"
        events = json.loads(settings.read_text())["hooks"] if wiring == IDLE else []
        idle = [{"hooks": [{"type": "command", "command": "cat >/dev/null"}]}]
        settings.write_text(json.dumps({"hooks": dict.fromkeys(events, idle)}))
        (project / ".claude/settings.local.json").unlink()
    isolated(tools, base, "sh", "-c", "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Start")


def milliseconds_per_call(tools: Path, wiring: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        set_up(tools, base, wiring)
        isolated(
            *(tools, base, "python3", tools / "rig/rig.py", "--client", tools / "claude"),
            *("--mode", "bypassPermissions", "--project", base / "project", "--home", base / "home"),
            *("--script", base / "script.json", "--out", base / "result.json"),
        )
        result = json.loads((base / "result.json").read_text())
    if [call["is_error"] for call in result["calls"]] != [False] * 2 * PAIRS:
        sys.exit(f"{wiring}: not every call succeeded.")
    # The first command also starts the session's shell.
    times: list[float] = result["times"][1:]
    return (times[-1] - times[0]) / (len(times) - 1) * 1000


def main(binary: str, runs: str = "9") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tools, modules = Path(scratch), Path(os.environ["HOOKGATE_TEST_NODE_MODULES"])
        shutil.copytree(RIG, tools / "rig")
        shutil.copy(next(modules.glob("@anthropic-ai/claude-code-linux-*/claude")), tools / "claude")
        (tools / "bin").mkdir()
        shutil.copy(binary, tools / "bin/hookgate")
        subprocess.run(["chmod", "-R", "a+rX", tools], check=True)
        rounds = [[milliseconds_per_call(tools, wiring) for wiring in WIRINGS] for _ in range(int(runs))]
    times = {wiring: sorted(times)[:FASTEST] for wiring, times in zip(WIRINGS, zip(*rounds))}
    for wiring, fastest in times.items():
        print(f"{wiring:<30} {sum(fastest) / len(fastest):5.1f} ms {sum(fastest) / sum(times[IDLE]):5.2f} x idle hooks")


if __name__ == "__main__":
    main(*sys.argv[1:])
