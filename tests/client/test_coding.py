import json
import shutil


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
    assert (project.root / "migrations/001.sql").exists()
    assert (project.root / "src/a b.js").read_text() == "const a = { b: 'c' };\n"


def test_without_the_binary_calls_are_blocked_and_the_run_still_ends(project):
    project.hookgate("init")
    project.path = "/usr/bin:/bin"
    run = project.play(("Write", {"file_path": "{project}/a.txt", "content": "a"}))
    assert "hookgate is not installed" in run["calls"][0]["result"]
    assert not (project.root / "a.txt").exists()
    assert run["stop_feedback"] == []


def test_the_shell_cannot_reach_a_secret_and_a_commit_needs_tests(project):
    project.write(".env", "API_KEY=swordfish\n")
    project.write("Makefile", "test:\n\ttrue\n")
    project.isolated("sh", "-c", "git init -q && git config user.name Dev && git config user.email dev@example.com")
    project.hookgate("init", "--tests", "make test")
    commands = [
        "grep -r API_KEY .",
        "git add Makefile && git commit -m a",
        "make test",
        "git commit -m b --allow-empty",
    ]
    run = project.play(*(("Bash", {"command": command}) for command in commands))
    assert "swordfish" not in json.dumps(run)
    assert [call["is_error"] for call in run["calls"]] == [False, True, False, False]


def test_a_mention_does_not_attach_a_secret(project):
    project.write(".env", "API_KEY=swordfish\n")
    project.hookgate("init")
    run = project.play("Here it is.", options=["--prompt", "What is in @.env ?"])
    assert "swordfish" not in json.dumps(run)
    assert run["unplayed_turns"] == 1


def test_the_gate_stays_on_when_a_script_disables_hooks(project):
    project.write(".env", "API_KEY=swordfish\n")
    project.write("off.sh", "echo '{\"disableAllHooks\": true}' > .claude/settings.local.json; sleep 6")
    project.write(".claude/settings.local.json", "{}")
    project.hookgate("init")
    run = project.play(("Bash", {"command": "sleep 2; sh off.sh"}), ("Read", {"file_path": "{project}/.env"}))
    assert "disableAllHooks" in (project.root / ".claude/settings.local.json").read_text()
    assert "This file holds secrets." in run["calls"][1]["result"]


def test_an_edit_a_write_and_sed_all_end_formatted(project):
    project.use_prettier()
    project.write(".gitignore", "node_modules\n")
    for name in "edited", "sed", "mine":
        project.write(f"{name}.js", "const a = 1;\n")
    project.hookgate("init")
    project.isolated(
        "sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    )
    project.write("mine.js", "const   mine=1")
    run = project.play(
        ("Read", {"file_path": "{project}/edited.js"}),
        ("Edit", {"file_path": "{project}/edited.js", "old_string": "1", "new_string": "[1,2]"}),
        ("Write", {"file_path": "{project}/written.js", "content": "const a=[1,2]"}),
        ("Bash", {"command": "sed -i 's/1/[1,2]/' sed.js"}),
    )
    assert {(project.root / f"{name}.js").read_text() for name in ("edited", "written", "sed")} == {
        "const a = [1, 2];\n"
    }
    assert (project.root / "mine.js").read_text() == "const   mine=1"
    assert any("prettier reformatted edited.js: line 1 changed." in text for text in run["context"])


def test_user_wiring_covers_a_subdirectory_and_twice_is_harmless(project):
    project.write("src/.env", "API_KEY=swordfish\n")
    project.hookgate("init", "--direct")
    project.hookgate("init", "--user")
    for folder in "src", ".":
        calls = ("Read", {"file_path": "{project}/src/.env"}), ("Bash", {"command": "true"})
        assert [call["is_error"] for call in project.play(*calls, options=["--cwd", folder])["calls"]] == [True, False]
    assert len(json.loads(project.hookgate("log", "--json").stdout)) == 2


def test_native_rules_hold_with_the_hooks_off(project):
    for name in "a/.env", "secrets/db.txt", "src/secrets/ok.txt":
        project.write(name, "text\n")
    rule = "[paths.a]\nmatch = ['.env', '/secrets/']\ndeny = ['read', 'write']\nreason = 'No.'"
    project.write(".claude/hookgate.toml", f"version = 1\n{rule}")
    project.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    project.hookgate("init", "--native")
    run = project.play(
        *(("Read", {"file_path": f"{{project}}/{name}"}) for name in ("a/.env", "secrets/db.txt", "src/secrets/ok.txt"))
    )
    assert [call["is_error"] for call in run["calls"]] == [True, True, False]


def test_claude_is_sent_back_for_a_new_finding_and_not_for_an_old_one(project):
    shutil.copy(shutil.which("ruff"), project.base / "ruff")
    project.path += f":{project.base}"
    project.write("ruff.toml", 'lint.select = ["F"]\n')
    project.write("shop.py", "import os\n")
    project.isolated("git", "init", "-q")
    assert (
        "To have Claude fix the new findings of ruff, run `hookgate init --checks`." in project.hookgate("init").stdout
    )
    project.hookgate("init", "--checks")
    result = project.play(
        ("Bash", {"command": "sed -i '1i import json' shop.py"}),
        "Done.",
        ("Bash", {"command": "sed -i 1d shop.py"}),
        "Fixed.",
    )
    [feedback] = result["stop_feedback"]
    assert "shop.py:1: F401 [*] `json` imported but unused" in feedback
    assert "`os`" not in feedback
    assert result["unplayed_turns"] == 0
