//! The formatter leaves no diff that nobody asked for.

use crate::format::{GIT, SQUEEZE, committed, edit, send, turn, with_script};
use crate::support::*;

/// The file after an Edit from one text to the other. The client gives the original with LF and no mark.
fn change(repo: &Repo, path: &str, original: &str, text: &str) -> String {
    repo.write(path, text);
    let event = success(
        &before("Edit", json!({"file_path": repo.root.join(path)})),
        json!({"originalFile": original.replace(['\r', '\u{feff}'], "")}),
    );
    assert_eq!(
        repo.feed(&mut repo.command(&["format"]), &repo.wire(&event))
            .code,
        0
    );
    repo.read(path)
}

fn in_rust() -> Repo {
    let repo = Repo::empty();
    repo.write("Cargo.toml", "[package]\nedition = '2021'");
    repo
}

/// Each text has `@` where the edit goes.
#[test]
fn in_an_untidy_file_only_the_edit_is_formatted_and_only_where_that_is_safe() {
    let repo = in_rust();
    let long = format!("call({});", "argument,".repeat(12));
    for (text, old, new, expected) in [
        (
            "fn a( ){\n    b( );\n    @\n    d( );\n}\n",
            "c();",
            "c( 1,2 );",
            "c(1, 2);",
        ),
        ("fn a( ){\n    b( );\n@\n}", "", "c( );", "    c();"),
        (
            "fn a( ){}\n@\nfn c( ){}\n",
            "",
            "fn b(){c()}",
            "fn b() {\n    c()\n}",
        ),
        ("fn a( ){}\n@", "", "fn  b(){}", "fn b() {}\n"),
        // The neighbours' indentation stays, and so does the edit's.
        ("fn a() {\n\tb();\n\t@\n}\n", "c();", "c( 1 );", "c( 1 );"),
        ("fn a() {\n  b();\n  @\n}\n", "c();", &long, &long),
        ("fn a() {\n\tb();\n}\n@\n", "", "fn  b(){}", "fn b() {}"),
        // Half of a move would lose the line.
        ("use b;\nuse c;\n@fn a( ){}\n", "", "use  a;\n", "use  a;\n"),
        // The call would be joined over too many lines.
        (
            "fn a() {\n    b(\n        @,\n        2,\n        3,\n        4,\n        5,\n    );\n}\n",
            "0",
            "1",
            "1",
        ),
    ] {
        for saved in [
            |text: String| text,
            |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        ] {
            let with = |part: &str| saved(text.replace('@', part));
            assert_eq!(
                change(&repo, "a.rs", &with(old), &with(new)),
                with(expected)
            );
        }
    }
}

#[test]
fn a_file_that_was_tidy_is_formatted_whole() {
    let repo = in_rust();
    for end in ["\n", "\r\n"] {
        let [tidy, edited, sorted] = [
            "use b;\nuse c;\n",
            "use b;\nuse c;\nuse a;\n",
            "use a;\nuse b;\nuse c;\n",
        ]
        .map(|text| text.replace('\n', end));
        assert_eq!(change(&repo, "a.rs", &tidy, &edited), sorted);
    }
}

#[test]
fn seeded_edits_change_no_other_line_and_the_result_formats_as_the_whole_does() {
    let (repo, mut chance) = (in_rust(), fastrand::Rng::with_seed(14));
    let statements = [
        "let  a=1;",
        "b( 1,2 );",
        "c();",
        "if a{b()}",
        "let d=[1,\n    2];",
        "// e",
        "match a{1=>b(),_=>{}}",
        "",
    ];
    let whole = |text: &str| {
        edit(&repo, "whole.rs", text);
        repo.read("whole.rs")
    };
    for _ in 0..15 {
        let mut some = || -> String {
            let picked =
                (0..chance.usize(1..6)).map(|_| statements[chance.usize(..statements.len())]);
            picked.map(|line| format!("    {line}\n")).collect()
        };
        let above = format!("fn  a(){{\n{}    above( );\n", some());
        let (added, below) = (
            format!("    new( );\n{}", some()),
            format!("    below( );\n{}}}", some()),
        );
        let text = format!("{above}{added}{below}");
        let result = change(&repo, "a.rs", &format!("{above}{below}"), &text);
        assert!(
            result.starts_with(&format!("{above}    new();\n")) && result.ends_with(&below),
            "{text}\n{result}"
        );
        assert_eq!(whole(&result), whole(&text));
    }
}

#[test]
fn the_policy_says_how_much_of_an_untidy_file_is_formatted() {
    for (setting, expected) in [
        ("", "a  a\nb b\n"),
        ("untidy = 'whole'", "a a\nb b\n"),
        ("untidy = 'skip'", "a  a\nb  b\n"),
        ("skip_unformatted = false", "a a\nb b\n"),
        ("skip_unformatted = true", "a  a\nb  b\n"),
    ] {
        let repo = with_script(SQUEEZE, &format!("[format]\n{setting}"));
        assert_eq!(
            change(&repo, "a.txt", "a  a\n", "a  a\nb  b\n"),
            expected,
            "{setting}"
        );
    }
}

#[test]
fn the_formatter_is_asked_only_what_is_not_known() {
    let repo = with_script(&format!("echo >> runs; {SQUEEZE}"), "");
    for (original, text, expected, runs) in [
        ("a a\n", "a a\nb  b\n", "a a\nb b\n", 1),
        ("a  a\n", "a  a\nb  b\n", "a  a\nb b\n", 3),
        ("a  a\nb b\n", "a  a\nb b\nc  c\n", "a  a\nb b\nc c\n", 2),
    ] {
        repo.write("runs", "");
        assert_eq!(change(&repo, "a.txt", original, text), expected);
        assert_eq!(repo.read("runs").len(), runs, "{text}");
    }
}

#[test]
fn a_part_is_not_applied_if_the_formatter_then_gives_other_bytes() {
    // It ends every line with a full stop, unless one has it already.
    let repo = with_script(r#"grep -q '\.' "$1" || perl -pi -e 's/$/./' "$1""#, "");
    assert_eq!(change(&repo, "a.txt", "a\n", "a\nb\n"), "a\nb\n");
}

#[test]
fn an_edit_that_mends_a_syntax_error_is_judged_by_the_committed_file() {
    let repo = in_rust();
    repo.write("a.rs", "use b;\n");
    repo.sh(&format!("git init -q; git add .; {GIT} commit -qm a"));
    assert_eq!(
        change(
            &repo,
            "a.rs",
            "use b;\nuse  a;\nfn a(\n",
            "use b;\nuse  a;\nfn a(){}\n"
        ),
        "use a;\nuse b;\nfn a() {}\n"
    );
    assert_eq!(
        change(&repo, "b.rs", "use  b;\nfn a(\n", "use  b;\nfn a(){}\n"),
        "use  b;\nfn a() {}\n"
    );
}

/// A formatter that puts one space where there are more.
fn squeezing() -> Repo {
    let repo = Repo::with("[formatters.squeeze]\nmatch = '*'\ncommand = ['tr', '-s', ' ']");
    repo.write("old.txt", "a  1\nb  2\nc  3\nd  4\n");
    repo.write("package.json", "{  }\n");
    repo.write("tidy.txt", "a\n");
    repo.sh(&format!("git init -q; git add .; {GIT} commit -qm a"));
    repo
}

#[test]
fn stop_formats_only_the_turns_lines_also_in_a_draft_or_a_moved_file() {
    for (script, name) in [(":", "old.txt"), ("git mv old.txt new.txt", "new.txt")] {
        for earlier in [":", "perl -pi -e s/d/user/ old.txt"] {
            let repo = squeezing();
            repo.sh(earlier);
            let expected = repo.read("old.txt").replace("b  2", "x 2");
            turn(&repo, &format!("{script}; perl -pi -e s/b/x/ {name}"))
                .tells_user(&format!("squeeze reformatted {name}: line 2 changed."));
            assert_eq!(repo.read(name), expected);
        }
    }
}

#[test]
fn what_a_tool_wrote_is_left_alone() {
    let repo = squeezing();
    repo.write(
        ".gitattributes",
        "api/** linguist-generated\nlib/* linguist-vendored=true\napi/own.js -linguist-generated",
    );
    let (header, dense) = (
        "its header says that it is generated",
        "a=1,b=2;".repeat(200),
    );
    for (name, start, why) in [
        ("pnpm-lock.yaml", "", Some("it is a lock file")),
        ("a/__snapshots__/a.json", "", Some("it is a snapshot")),
        ("a.min.js", "", Some("it is minified")),
        ("a.js", &dense, Some("it is minified")),
        (
            "api/v1/a.js",
            "",
            Some("git's attributes mark it as linguist-generated"),
        ),
        (
            "lib/a.js",
            "",
            Some("git's attributes mark it as linguist-vendored"),
        ),
        (
            "a.go",
            "// Licence\n\n// Code generated by protoc. DO NOT EDIT.\n",
            Some(header),
        ),
        (
            "a.ts",
            "\u{feff}/**\r\n * This file was auto-generated by openapi-typescript.\r\n */\r\n",
            Some(header),
        ),
        ("a.py", "# Generated by Django 5.1\n", Some(header)),
        ("a.rs", "// @generated\n", Some(header)),
        ("api/own.js", "", None),
        (
            "lock.js",
            "// Checks the ids that are generated by the server.\n",
            None,
        ),
        (
            "a.go",
            "package a\n// Code generated by this program. DO NOT EDIT.\n",
            None,
        ),
        ("a.md", "# Generated by hand\n", None),
        ("a.js", &"word ".repeat(500), None),
    ] {
        let text = format!("{start}a  b\n");
        edit(&repo, name, &text);
        assert_eq!(repo.read(name) == text, why.is_some(), "{name}: {start}");
        if let Some(why) = why {
            repo.run(&["format", name])
                .prints(&format!("{name} was left alone, because {why}.\n"));
        }
    }
    turn(&repo, "echo 'a  b' | tee -a package.json pnpm-lock.yaml").passes();
}

#[test]
fn stop_formats_a_file_that_no_call_named_only_if_it_was_tidy() {
    let repo = squeezing();
    send(&repo, "UserPromptSubmit", json!({"prompt": "Go"})).passes();
    let row = |command: &str, time: &str| {
        let call = json!({"type": "tool_use", "name": "Bash", "input": {"command": command}});
        format!(
            "{}\n",
            json!({"type": "assistant", "timestamp": time, "message": {"content": [call]}})
        )
    };
    let now = chrono::Utc::now().to_rfc3339();
    repo.write(
        "../s.jsonl",
        row("cat old.txt", "2020-01-01T00:00:00Z") + &row("make; echo > named.txt", &now),
    );
    repo.write("../s/subagents/agent.jsonl", row("echo > sub.txt", &now));
    repo.sh("echo 'a  b' | tee -a old.txt tidy.txt made.txt named.txt sub.txt");
    send(&repo, "Stop", json!({"transcript_path": repo.base.join("s.jsonl")})).tells_user(
        "squeeze reformatted named.txt: line 1 changed.\nsqueeze reformatted sub.txt: line 1 changed.\n\
         squeeze reformatted tidy.txt: line 2 changed.",
    );
}

#[test]
fn output_that_is_not_the_same_program_is_never_written() {
    let text = "first = one(two)\nsecond = first + two\nprint(first, second)\n";
    let other = "its output is not the same program. Check that its command formats, and gives nothing but the result.";
    for (command, cause) in [
        ("cat >/dev/null; echo All checks passed!", other),
        ("echo Formatting; cat", other),
        ("head -n 2", other),
        ("sed s/second/third/", other),
        ("cat; printf '\\\\377'", "its output is not UTF-8 text."),
        ("yes", "it printed more than 64 MiB."),
        ("yes > '{file}'", "it printed more than 64 MiB."),
    ] {
        let repo = Repo::with(&format!(
            "[formatters.x]\nmatch = '*.py'\ncommand = ['sh', '-c', \"{command}\"]"
        ));
        edit(&repo, "a.py", text).tells_claude(
            "PostToolUse",
            &format!("x could not format a.py, which is unchanged: {cause}"),
        );
        assert_eq!(repo.read("a.py"), text);
    }
}

#[test]
fn an_import_is_deleted_only_at_stop_and_the_earlier_text_is_kept() {
    let repo = with_script(r#"perl -ni -e 'print unless /^import spare/' "$1""#, "");
    send(&repo, "UserPromptSubmit", json!({"prompt": "Go"})).passes();
    edit(&repo, "a.txt", "import spare\nrun\n").passes();
    let told = send(&repo, "Stop", json!({})).json();
    let (start, copy) = told["systemMessage"]
        .as_str()
        .unwrap()
        .split_once(" /")
        .unwrap();
    assert_eq!(
        start,
        "shout reformatted a.txt: line 1 changed. It removed or merged imports. The earlier text is in"
    );
    assert_eq!(
        [repo.read("a.txt"), repo.read(&format!("../{copy}"))],
        ["run\n", "import spare\nrun\n"]
    );
}

#[test]
fn the_copy_lies_outside_the_work_tree_and_still_finds_its_config() {
    let repo = with_script(r#"perl -pi "$(dirname "$1")/../.style" "$1""#, "");
    repo.write("a/.style", "s/a/A/");
    edit(&repo, "a/b/c.txt", "a\n");
    assert_eq!(repo.read("a/b/c.txt"), "A\n");
    // The formatter's parent is the hook that this test has started.
    repo.script("shout", "kill -KILL $PPID");
    assert_eq!(edit(&repo, "a/b/c.txt", "a\n").code, -1);
    assert_eq!(repo.sh("find a | sort"), "a\na/.style\na/b\na/b/c.txt\n");
}

#[test]
fn a_config_for_nightly_gets_nightly_or_leaves_the_file() {
    let advice = "This project's rustfmt config sets `fn_single_line`, which needs nightly, so Rust files are not \
        formatted. Run `rustup toolchain install nightly --component rustfmt`.";
    for installed in ["nightly", "nightly-2026-01-01-x86_64", "stable"] {
        let repo = in_rust();
        repo.script("bin/rustup", &format!("echo '{installed} (default)'"));
        repo.script("bin/rustfmt", &format!(
            "case $* in '+{installed} --version') echo 1.9.0-nightly;; '+{installed} '*) tr -s ' ';; +*) exit 1;; *) tr -d ' '
             echo \"Warning: can't set \\`fn_single_line = true\\`, unstable features are only available in nightly channel.\" >&2;; esac"
        ));
        let write = || {
            repo.write("a.rs", "fn  a() {}\n");
            let event = success(
                &before("Write", json!({"file_path": "/repo/a.rs"})),
                json!({}),
            );
            let path = format!("{}/bin:/usr/bin:/bin", repo.root.display());
            repo.feed(
                repo.command(&["format"]).env("PATH", path),
                &repo.wire(&event),
            )
        };
        let answer = write();
        assert_eq!(repo.read("a.rs") == "fn a() {}\n", installed != "stable");
        if installed == "stable" {
            answer.tells_user(advice);
            write().passes();
            assert_eq!(repo.read("a.rs"), "fn  a() {}\n");
        }
    }
}

#[test]
fn a_pinned_toolchain_that_is_missing_is_the_users_to_install() {
    let repo = in_rust();
    repo.write("rust-toolchain.toml", "[toolchain]\nchannel = '1.50.0'");
    let told = edit(&repo, "a.rs", "fn  a() {}\n").json();
    let told = told["systemMessage"].as_str().unwrap();
    assert!(
        told.starts_with("Rust files are not formatted, because toolchain '1.50.0"),
        "{told}"
    );
    assert!(
        told.ends_with("is not installed. Install the project's toolchain with its rustfmt."),
        "{told}"
    );
}

#[test]
fn stop_waits_for_background_tasks_even_past_the_next_prompt() {
    for prompt in ["<task-notification>", "Go on"] {
        let repo = committed("");
        send(&repo, "UserPromptSubmit", json!({"prompt": "Go"})).passes();
        repo.sh("echo b >> t.txt");
        send(
            &repo,
            "Stop",
            json!({"background_tasks": [{"status": "running"}]}),
        )
        .passes();
        send(&repo, "UserPromptSubmit", json!({"prompt": prompt})).passes();
        assert_eq!(repo.read("t.txt"), "T\nb\n");
        send(&repo, "Stop", json!({"background_tasks": []}))
            .tells_user("shout reformatted t.txt: line 2 changed.");
    }
}

#[test]
fn stop_asks_for_the_status_once_and_names_a_folder_with_too_many_files() {
    let repo = committed("");
    send(&repo, "UserPromptSubmit", json!({"prompt": "Go"})).passes();
    repo.sh("mkdir -p data/raw; cd data/raw; seq 20001 | xargs touch; echo a > a.txt; echo b >> ../../t.txt");
    let (mut hook, trace) = (repo.command(&["format"]), repo.base.join("trace"));
    repo.feed(hook.env("GIT_TRACE", trace), &repo.wire(&event("Stop", json!({})))).tells_user(
        "shout reformatted t.txt: line 2 changed.\nMore than 20000 files are uncommitted, so what commands changed in \
         data/raw/ was not formatted. Commit them, or list them in .gitignore.",
    );
    assert_eq!(repo.read("../trace").matches("git status").count(), 1);
    turn(&repo, ":").passes();
}
