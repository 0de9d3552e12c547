"""Writes each template of real projects anew, then edits one line of it, and lists those that the formatter changed.

Usage: templates_trial.py HOOKGATE NODE_MODULES PROJECT...

Each project is copied, and given Prettier as a dependency. A template is a file of markup that holds a tag, or whose
extension is an engine's. One that keeps its bytes also parses and renders as before.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TAG = re.compile(r"(?<!\$)\{\{|\{%|<%")
MARKUP = (".html", ".yaml", ".yml", ".css", ".scss")
ENGINES = (".hbs", ".erb", ".ejs")


def trial(binary: str, modules: str, project: str, scratch: Path) -> tuple[int, list[str]]:
    root = Path(shutil.copytree(project, scratch / "project", symlinks=True))
    shutil.rmtree(root / "node_modules", ignore_errors=True)
    (root / "node_modules").symlink_to(modules)
    (root / "package.json").write_text('{"devDependencies": {"prettier": "3"}}')
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch)}

    def is_changed(file: Path, text: str, original: str | None) -> bool:
        file.write_text(text)
        call = {"tool_name": "Edit" if original else "Write", "tool_input": {"file_path": str(file)}}
        event = {"hook_event_name": "PostToolUse", "cwd": str(root), "tool_response": {"originalFile": original}}
        subprocess.run([binary, "format"], input=json.dumps(event | call), env=env, text=True, capture_output=True, check=True)
        return file.read_text() != text

    count, changed = 0, []
    for file in sorted(file for file in root.rglob("*") if file.suffix in MARKUP + ENGINES and file.is_file()):
        text = file.read_text(errors="replace")
        if (file.suffix in ENGINES or TAG.search(text)) and ".github" not in file.parts:
            count += 1
            if is_changed(file, text, None) or is_changed(file, text.replace("\n", " \n", 1), text):
                changed.append(str(file.relative_to(root)))
    return count, changed


def main() -> None:
    binary, modules, *projects = sys.argv[1:]
    for project in projects:
        with tempfile.TemporaryDirectory() as scratch:
            count, changed = trial(binary, modules, project, Path(scratch))
        print(f"{Path(project).name}: {len(changed)} of {count} changed", *changed[:3])


if __name__ == "__main__":
    main()
