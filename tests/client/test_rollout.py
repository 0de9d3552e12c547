import json

import pytest

COMMIT = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a"
READ_SECRET = ("Read", {"file_path": "{project}/.env"})
PRETTIER = "node_modules/.bin/prettier"


def install(project):
    """A script that lays the binary out as pnpm does, on a machine that has no other."""
    store = "node_modules/.pnpm/hookgate@0.1.0/node_modules"
    project.path = f"{project.home}/bin:/usr/bin:/bin"
    return (
        f"mkdir -p {store}/hookgate {store}/@hookgate/linux-x64/bin\n"
        f"cp {project.tools}/bin/hookgate {store}/@hookgate/linux-x64/bin\n"
        f"ln -s ../{store}/hookgate node_modules/hookgate\n"
    )


def set_up(project, *options):
    project.write(".env", "API_KEY=swordfish\n")
    project.write(".gitignore", ".env\nnode_modules\n")
    project.isolated("sh", "-c", f"git init -qb main && {COMMIT}")
    project.hookgate("init", *options)
    project.isolated("sh", "-c", COMMIT)


def errors(run):
    return [call["is_error"] for call in run["calls"]]


def test_a_fresh_clone_installs_removes_and_installs_again(project):
    set_up(project)
    project.write("../home/bin/pnpm", f"#!/bin/sh\n{install(project)}")
    (project.home / "bin/pnpm").chmod(0o755)
    commands = ["ls", "pnpm install", "ls", "rm -rf node_modules", "ls", "pnpm install", "ls"]
    run = project.play(*(("Bash", {"command": command}) for command in commands), READ_SECRET)
    assert errors(run) == [True, False, False, False, True, False, False, True]
    assert "This file holds secrets." in run["calls"][-1]["result"]


def test_a_checkout_from_before_hookgate_keeps_the_gate(project):
    set_up(project)
    project.isolated("sh", "-c", install(project))
    away, back = (
        ("Bash", {"command": command}) for command in ("git checkout -q HEAD~1 && sleep 6", "git checkout -q main")
    )
    run = project.play(away, READ_SECRET, back, READ_SECRET)
    assert errors(run) == [False, True, False, True]
    assert "This file holds secrets." in run["calls"][1]["result"]


def test_a_worktree_borrows_the_binary(project):
    set_up(project)
    project.isolated("sh", "-c", install(project))
    run = project.play(("Bash", {"command": "pwd"}), READ_SECRET, options=["--", "--worktree", "a"])
    assert ".claude/worktrees/a" in run["calls"][0]["result"]
    assert "This file holds secrets." in run["calls"][1]["result"]


def test_an_optional_gate_lets_a_teammate_work(project):
    set_up(project, "--optional")
    project.path = "/usr/bin:/bin"
    assert errors(project.play(("Bash", {"command": "ls"}), ("Bash", {"command": "ls"}))) == [False, False]


@pytest.mark.parametrize("style", [{}, {"useTabs": True}, {"tabWidth": 4, "printWidth": 120}, {"printWidth": 60}])
@pytest.mark.parametrize("options", [["--optional"], ["--direct"]])
@pytest.mark.parametrize("settings", [None, '{\n"model": "a"}'])
def test_what_init_writes_passes_prettier_also_before_that_is_installed(project, style, options, settings):
    project.use_prettier()
    project.write(".prettierrc", json.dumps(style))
    if settings:
        project.write(".claude/settings.json", settings)
        project.isolated(PRETTIER, "--write", ".claude")
    (project.root / "node_modules").rename(project.base / "node_modules.away")
    project.hookgate("init", *options)
    (project.base / "node_modules.away").rename(project.root / "node_modules")
    project.isolated(PRETTIER, "--check", ".claude")


def test_an_installed_prettier_has_the_last_word(project):
    project.use_prettier()
    project.write(".prettierrc", json.dumps({"overrides": [{"files": "*.json", "options": {"useTabs": True}}]}))
    rule = "[paths.a]\nmatch = '/a'\ndeny = 'write'\nreason = 'No.'"
    project.write(".claude/hookgate.toml", f"#:schema ./hookgate.schema\nversion = 1\n{rule}")
    project.hookgate("init", "--native")
    project.isolated(PRETTIER, "--check", ".claude")
    assert "Nothing changed." in project.hookgate("init", "--native").stdout


def test_a_session_in_a_subfolder_is_gated_and_one_in_the_root_only_once(project):
    project.write(".env", "API_KEY=7e20c9f4b1a6d3850c7f\n")
    project.write("src/a.txt", "")
    project.write(".claude/skills/peek/SKILL.md", "---\nname: peek\ndescription: Looks\n---\n!`touch ran; cat $ARGUMENTS`\n")
    project.isolated("git", "init", "-q")
    project.hookgate("init")
    # Only the project has the binary, which notes each start.
    binary = "node_modules/@hookgate/linux-x64/bin/hookgate"
    project.write(binary, f'#!/bin/sh\ntee -a "{project.base}/events" | "{project.tools}/bin/hookgate" "$@"\n')
    (project.root / binary).chmod(0o755)
    project.path = "/usr/bin:/bin"
    read = ("Read", {"file_path": str(project.root / ".env")})
    for options in [("--cwd", "src"), ()]:
        (project.base / "events").unlink(missing_ok=True)
        [call] = project.play(read, options=options)["calls"]
        assert call["result"].startswith("PreToolUse:Read hook error: hookgate: This would read .env.")
        assert (project.base / "events").read_text().count('"PreToolUse"') == 1
    result = project.play(("Skill", {"skill": "peek", "args": ".env"}))
    assert not (project.root / "ran").exists()
    assert "This would read .env." in "".join(result["context"])
