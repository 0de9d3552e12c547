"""Runs the real Claude Code client against a scripted model, in a namespace that has only loopback.

HOOKGATE_TEST_BINARY names `hookgate`, with the other executables beside it, and HOOKGATE_TEST_NODE_MODULES a folder
with the client and Prettier.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent


def link_or_copy(source, target):
    """The client is over 300 MB, and each worker needs it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


@pytest.fixture(scope="session")
def tools():
    """Copies of everything that the rig's unprivileged user must be able to read."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, modules = Path(scratch), Path(os.environ["HOOKGATE_TEST_NODE_MODULES"])
        shutil.copytree(TESTS / "rig", folder / "rig")
        shutil.copytree(modules / "prettier", folder / "prettier")
        link_or_copy(next(modules.glob("@anthropic-ai/claude-code-linux-*/claude")), folder / "claude")
        (folder / "bin").mkdir()
        for file in Path(os.environ["HOOKGATE_TEST_BINARY"]).parent.glob("hookgate*"):
            if file.is_file() and os.access(file, os.X_OK):
                shutil.copy(file, folder / "bin")
        (folder / "bin/node").symlink_to(shutil.which("node"))
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield folder


def scripted(turn):
    if isinstance(turn, str):
        return {"text": turn}
    name, arguments, *turns = turn
    subagent = {"subagent": [scripted(inner) for inner in turns]} if turns else {}
    return {"tool_use": [{"name": name, "input": arguments, **subagent}]}


class Project:
    def __init__(self, base, tools):
        self.base, self.tools = base, tools
        self.root, self.home = base / "my shop", base / "home"
        self.path = f"{tools}/bin:/usr/bin:/bin"
        self.root.mkdir()
        self.home.mkdir()

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def isolated(self, *command, check=True):
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", "65534:65534", self.base], check=True)
        isolated = [self.tools / "rig/isolate.sh", "env", f"HOME={self.home}", f"PATH={self.path}", *command]
        done = subprocess.run(isolated, cwd=self.root, capture_output=True, text=True, timeout=180, check=False)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def hookgate(self, *arguments, check=True):
        return self.isolated(self.tools / "bin/hookgate", *arguments, check=check)

    def use_prettier(self):
        shutil.copytree(self.tools / "prettier", self.root / "node_modules/prettier")
        (self.root / "node_modules/.bin").mkdir()
        (self.root / "node_modules/.bin/prettier").symlink_to("../prettier/bin/prettier.cjs")
        self.write(".prettierrc", '{"singleQuote": true}')

    def rig(self, *turns):
        """Each turn is the model's text, or a tool's name and input, and then a subagent's turns."""
        (self.base / "script.json").write_text(json.dumps([scripted(turn) for turn in turns]))
        return (
            *("python3", self.tools / "rig/rig.py", "--client", self.tools / "claude", "--mode", "bypassPermissions"),
            *("--project", self.root, "--home", self.home, "--script", self.base / "script.json"),
            *("--out", self.base / "result.json"),
        )

    def play(self, *turns, options=()):
        self.isolated(*self.rig(*turns), *options)
        return json.loads((self.base / "result.json").read_text())


@pytest.fixture
def project(tools):
    with tempfile.TemporaryDirectory() as scratch:
        yield Project(Path(scratch), tools)
