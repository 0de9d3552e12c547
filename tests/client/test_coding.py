import json


def test_secrets_stay_unread_and_a_written_file_comes_out_formatted(project):
    project.write(".env", "API_KEY=swordfish\n")
    project.use_prettier()
    project.hookgate("init")
    run = project.play(
        ("Read", {"file_path": "{project}/.env"}),
        ("Write", {"file_path": "{project}/migrations/001.sql", "content": "select 1;"}),
        ("Write", {"file_path": "{project}/src/a b.js", "content": 'const  a={b:"c"}'}),
    )
    assert "swordfish" not in json.dumps(run)
    assert "This file holds secrets." in run["calls"][0]["result"]
    assert not (project.root / "migrations").exists()
    assert (project.root / "src/a b.js").read_text() == "const a = { b: 'c' };\n"


def test_without_the_binary_calls_are_blocked_and_the_run_still_ends(project):
    project.hookgate("init")
    project.path = "/usr/bin:/bin"
    run = project.play(("Write", {"file_path": "{project}/a.txt", "content": "a"}))
    assert "hookgate is not installed" in run["calls"][0]["result"]
    assert not (project.root / "a.txt").exists()
    assert run["stop_feedback"] == []
