"""A project in which the real formatters and linters are installed."""

import json
import os
import subprocess
from pathlib import Path

import pytest

MODULES = Path(os.environ["HOOKGATE_TEST_NODE_MODULES"])


class Repo:
    def __init__(self, base, files):
        self.root = base / "my repo"
        self.env = os.environ | {"HOOKGATE_STATE_DIR": str(base / "state"), "CLAUDE_PROJECT_DIR": str(self.root)}
        self.env["DPRINT_CACHE_DIR"] = str(MODULES / ".dprint")
        for name, text in files.items():
            self.write(name, text + "\n")
        (self.root / "node_modules").symlink_to(MODULES)
        self.sh("git init -q")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(text.encode())

    def sh(self, line):
        env = self.env | {"PATH": f"{MODULES}/.bin:{self.env['PATH']}"}
        return subprocess.run(line, shell=True, cwd=self.root, env=env, capture_output=True).returncode

    def read(self, name: str) -> str:
        return (self.root / name).read_bytes().decode()

    def edit(self, name, text, original=None):
        """The file afterwards, and what Claude is told. With no original, the file is new."""
        self.write(name, text)
        call = {"tool_name": "Edit" if original else "Write", "tool_input": {"file_path": str(self.root / name)}}
        answer = self.send("PostToolUse", call | {"tool_response": {"originalFile": original}})
        return self.read(name), answer["hookSpecificOutput"]["additionalContext"] if answer else ""

    def send(self, name: str, fields: dict[str, object] | None = None) -> dict:
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(self.root / "src")} | (fields or {})
        hook = [os.environ["HOOKGATE_TEST_BINARY"], "format"]
        done = subprocess.run(hook, input=json.dumps(event), cwd="/", env=self.env, capture_output=True, text=True)
        answer = json.loads(done.stdout or "{}")
        assert (done.returncode, done.stderr) == ((2, answer["reason"] + "\n") if "decision" in answer else (0, ""))
        return answer

    def commit(self):
        assert self.sh("git add -A && git -c user.name=Dev -c user.email=dev@example.com commit -qm Save") == 0

    def workers(self):
        ids = [file.read_text() for file in (self.root.parent / "state/residents").glob("*.pid")]
        return [id for id in ids if Path(f"/proc/{id}/cwd").exists()]


@pytest.fixture
def make_repo(tmp_path):
    # Formatters skip a folder of this name, which must not count above the project.
    yield lambda files: Repo(tmp_path / "build", files)
    subprocess.run(["rm", "-rf", tmp_path], check=True)
