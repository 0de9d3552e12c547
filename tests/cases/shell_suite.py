"""Sets up the shell suite's repository for corpus.py and test_differential.py, which bring their own commands."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SUITE = Path(__file__).resolve().with_name("shell")


@dataclass
class Project:
    root: Path
    env: dict[str, str]

    def run(self, *command: str, text: str = "") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            command, input=text.encode(), cwd=self.root, env=self.env, capture_output=True, timeout=30
        )


@contextmanager
def project() -> Iterator[Project]:
    """Builds the repository, with its policy committed."""
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch).resolve()
        root, home = base / "repo", base / "home"
        home.mkdir()
        subprocess.run(["sh", SUITE / "fixture.sh", root], check=True)
        (root / ".claude").mkdir(exist_ok=True)
        shutil.copyfile(SUITE / "policy.toml", root / ".claude/hookgate.toml")
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TMPDIR": str(home),
            "CLAUDE_PROJECT_DIR": str(root),
            "HOOKGATE_STATE_DIR": str(base / "state"),
        }
        where = Project(root, env)
        where.run("sh", "-c", "git add .claude/hookgate.toml && git commit -q --amend --no-edit").check_returncode()
        yield where
