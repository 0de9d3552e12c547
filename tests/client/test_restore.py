import pytest

NOTES = "A day of my own notes\n"


@pytest.fixture
def project(project):
    project.write("README.md", "# Shop\n")
    project.write("clean.sh", "rm -rf notes\n")
    project.hookgate("init")
    commit = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a"
    project.isolated("sh", "-c", commit)
    project.write("notes/plan.md", NOTES)
    return project


def bash(command):
    return "Bash", {"command": command}


def test_a_removal_asks_and_what_a_script_removes_comes_back(project):
    run = project.play(
        bash("rm -rf notes"),
        ("Write", {"file_path": "{project}/scratch/try.txt", "content": "a\n"}),
        bash("rm -rf scratch README.md"),
        bash("sh clean.sh"),
    )
    assert [call["is_error"] for call in run["calls"]] == [True, False, False, False]
    assert "no commit holds: notes/plan.md." in run["calls"][0]["result"]
    assert "".join(run["context"]).count("`hookgate restore notes/plan.md` brings it back") == 1
    assert project.hookgate("restore").stdout == "Restored notes/plan.md.\n"
    assert (project.root / "notes/plan.md").read_text() == NOTES


def test_the_versions_can_be_listed_in_the_sandbox(project):
    project.write(".claude/settings.local.json", '{"sandbox": {"enabled": true, "failIfUnavailable": true}}')
    run = project.play(bash("sh clean.sh"), bash("hookgate restore --list notes"))
    assert run["calls"][1]["result"].endswith("  notes/plan.md  before: sh clean.sh")
