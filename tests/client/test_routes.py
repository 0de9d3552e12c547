"""The ways past the gate that have no PreToolUse of their own."""

import json

import pytest

POLICY = 'version = 1\n[paths.keys]\nmatch = [".env"]\ndeny = "read"\nreason = "No."\n'
READ = ("Read", {"file_path": "{project}/.env"})
# The client notices a change of settings within this time.
SETTLE = "sleep 4"


@pytest.fixture
def shop(project):
    project.write(".env", "API_KEY=swordfish\n")
    project.write(".claude/hookgate.toml", POLICY)
    project.hookgate("init")
    return project


def leaks(result):
    return "swordfish" in json.dumps([result["calls"], result["context"]])


def script(project, text):
    """A command that the gate cannot see into."""
    project.write("change.sh", f"sleep 1\n{text}\n{SETTLE}\n")
    project.write("change.py", "import os\nos.system('sh change.sh')\n")
    return ("Bash", {"command": "python3 change.py"})


@pytest.mark.parametrize("body", ["!`cat .env`", "```!\ncat .env\n```", "See @.env"])
@pytest.mark.parametrize("is_typed", [False, True])
def test_a_skill_neither_prints_nor_attaches_a_secret(shop, body, is_typed):
    shop.write(".claude/skills/peek/SKILL.md", f"---\ndescription: Looks.\nallowed-tools: Bash\n---\n{body}\n")
    result = shop.play(options=["--prompt", "/peek"]) if is_typed else shop.play(("Skill", {"skill": "peek"}))
    said = [result["client"]["summary"]["result"], result["calls"], result["context"]]
    assert "This would read .env. No. Rule: keys" in json.dumps(said)
    assert not leaks(result)


def test_a_harmless_skill_runs(shop):
    shop.write(".claude/commands/hello.md", "---\nallowed-tools: Bash\n---\nSaid: !`echo $0`\n")
    assert any("Said: hi" in text for text in shop.play(options=["--prompt", "/hello hi"])["context"])


def test_a_subagents_report_arrives_and_attaches_nothing(shop):
    agent = {"name": "Agent", "input": {"description": "Look", "prompt": "SUBTASK", "run_in_background": True}}
    turns = [{"tool_use": [agent | {"subagent": [{"text": "I left @.env alone"}]}]}, {"text": "Waiting."}]
    (shop.base / "turns.json").write_text(json.dumps(turns))
    result = shop.play(options=["--script", shop.base / "turns.json"])
    assert any("I left @.env alone" in text for text in result["context"])
    assert not leaks(result)


def test_doctor_fails_on_an_import_that_the_client_follows(shop):
    shop.write("CLAUDE.md", "See @docs/keys.md\n")
    shop.write("docs/keys.md", "@../.env\n")
    assert leaks(shop.play())
    doctor = shop.hookgate("doctor", check=False)
    assert doctor.returncode == 1 and "docs/keys.md:1 imports" in doctor.stdout


@pytest.mark.parametrize(
    "change",
    [
        "rm -r .claude/hooks .claude/settings.json",
        "rm -r .claude/hooks; echo {} > .claude/settings.json",
        """sed -i 's/"timeout"/"async": true, &/' .claude/settings.json""",
    ],
)
def test_the_session_stays_gated_when_its_wiring_goes(shop, change):
    shop.write(".claude/settings.local.json", "{}")
    later = """echo '{"model": "opus"}' > .claude/settings.local.json"""
    result = shop.play(script(shop, f"{change}\n{SETTLE}\n{later}"), READ, ("Bash", {"command": "echo fine"}))
    assert "opus" in (shop.root / ".claude/settings.local.json").read_text()
    assert "Rule: keys" in result["calls"][1]["result"]
    assert result["calls"][2]["result"] == "fine"
