"""Installs the release outside the checkout.

HOOKGATE_TEST_DIST names a folder with the Linux builds x64 and arm64, each macOS build under its target's name, and
cargo, the root of a `cargo install --git`.
"""

import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("packages")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from client.conftest import project, tools  # noqa: E402, F401


@pytest.fixture
def shop(project):  # noqa: F811
    """A project with a secret, and no hookgate on PATH."""
    project.path = "/usr/bin:/bin"
    project.write(".env", "API_KEY=swordfish\n")
    return project
