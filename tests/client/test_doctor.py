import json
from pathlib import Path

import pytest


@pytest.mark.parametrize("addition", Path(__file__).with_name("settings.jsonl").read_text().splitlines())
def test_doctor_fails_exactly_when_the_client_drops_the_settings(project, addition):
    project.write(".env", "API_KEY=swordfish\n")
    project.write(".claude/settings.json", "{}")
    # Under `show`, a broken PostToolUse hook is an error of its own.
    project.write(".claude/hookgate.toml", "version = 1\n[paths.a]\nmatch = '.env'\ndeny = 'read'\nreason = 'No.'")
    project.hookgate("init")
    settings, addition = json.loads((project.root / ".claude/settings.json").read_text()), json.loads(addition)
    for event, groups in addition.pop("hooks", {}).items():
        settings["hooks"][event] = settings["hooks"][event] + groups if event == "PreToolUse" else groups
    project.write(".claude/settings.json", json.dumps(settings | addition))
    is_off = "swordfish" in project.play(("Read", {"file_path": "{project}/.env"}))["calls"][0]["result"]
    assert project.hookgate("doctor", check=False).returncode == is_off
