"""What the person sees in the interactive client."""

import json

from conftest import scripted

STOP_RULE = """
[rules.summary]
on = "stop"
require = "false"
reason = "Write the summary first."
"""


def test_the_start_a_denial_a_question_and_a_stop(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "API_KEY=7e20c9f4b1a6d3850c7f\n")
    project.write("notes/plan.md", "The only copy\n")
    project.isolated("git", "init", "-q")
    project.hookgate("init")
    with (project.root / ".claude/hookgate.toml").open("a") as policy:
        policy.write(STOP_RULE)
    turns = [("Bash", {"command": "cat .env"}), ("Bash", {"command": "rm -rf notes"}), *["Done."] * 4]
    (project.base / "script.json").write_text(json.dumps([scripted(turn) for turn in turns]))
    steps = [
        *("see:hookgate is on, in enforce mode", "type:Go ahead", "see:Go ahead", "key:Enter"),
        *("see:Do you want to proceed?", "key:Enter", "see:Claude finished without"),
    ]
    terminal = ("python3", project.tools / "rig/terminal.py", project.tools / "claude", project.base / "script.json")
    seen = json.loads(project.isolated(*terminal, *steps).stdout)
    question = " ".join(seen["screens"][2].split())
    assert "hookgate: This would read .env." in question
    assert "hookgate: This would discard work that no commit holds: notes/plan.md. Agree only if it may go" in question
    feedback = [text for text in seen["context"] if "Stop hook" in text]
    assert feedback
    assert all("Write the summary first." in text and "CLAUDE_PROJECT_DIR" not in text for text in feedback), feedback
