"""The templates against the schema, and `init` on other people's real settings files where a copy is at hand."""

import json
import os
import subprocess
from pathlib import Path

import jsonschema
import pytest
import tomllib

ROOT = Path(__file__).resolve().parents[2]


def test_the_schema_accepts_the_templates_and_not_a_typo():
    schema = json.loads((ROOT / "settings-templates/hookgate.schema.json").read_text())
    for policy in ROOT.glob("settings-templates/*/hookgate.toml"):
        jsonschema.validate(tomllib.loads(policy.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"version": 1, "rules": {"a": {"reason": "No.", "requir": "true"}}}, schema)


@pytest.mark.parametrize("keeps_state", [True, False])
@pytest.mark.parametrize("original", sorted(ROOT.parent.glob("shared/settings/*.json")), ids=lambda file: file.stem)
def test_real_settings_survive_init_and_uninstall(original, keeps_state, tmp_path):
    settings = tmp_path / "repo/.claude/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_bytes(original.read_bytes())
    for name in ".prettierrc", "a.js", "ruff.toml", "a.py":
        (tmp_path / "repo" / name).touch()

    def hookgate(command, state="state"):
        env = {"HOME": str(tmp_path), "HOOKGATE_STATE_DIR": str(tmp_path / state)}
        return subprocess.check_output(
            [os.environ["HOOKGATE_TEST_BINARY"], command], cwd=tmp_path / "repo", env=env, text=True
        )

    assert ("would run twice" in hookgate("init")) == (original.stem in ("01", "02", "04"))
    wired = iter(settings.read_bytes())
    assert all(byte in wired for byte in original.read_bytes())
    assert "Nothing changed" in hookgate("init")
    hookgate("uninstall", "state" if keeps_state else "other")
    assert settings.read_bytes() == original.read_bytes()
