//! `deny = ["show"]` at the gate.

use crate::support::*;

const VALUE: &str = "q8Zr41VxTn7KpW3mYc92LbHd";

fn repo() -> Repo {
    let repo = Repo::with(
        "[paths.keys]\nmatch = [\".env\", \".env.local\"]\ndeny = \"show\"\nreason = \"No.\"",
    );
    repo.write(".env", format!("API_KEY={VALUE}\nDEBUG=true\n"));
    repo
}

fn shown(repo: &Repo, tool: &str, input: Value, result: Value) -> Value {
    repo.gate(&success(&before(tool, input), result)).json()["hookSpecificOutput"]["updatedToolOutput"].take()
}

#[test]
fn show_is_judged_as_read_until_the_filter_is_in_place() {
    let repo = repo();
    let uses = json!({"command": "source .env && make"});
    repo.call("Bash", uses.clone()).denies_by("keys");
    repo.start();
    repo.call("Bash", uses).passes();
    repo.call("Grep", json!({"pattern": "KEY"})).passes();
    bash(&repo, "cat .env").denies_by("keys");
    repo.call("Read", json!({"file_path": "/repo/.env"}))
        .denies_by("keys");
    repo.call(
        "PowerShell",
        json!({"command": "docker run --env-file .env app; Get-Content .env"}),
    )
    .denies_by("keys");
}

#[test]
fn a_result_keeps_its_shape() {
    let repo = repo();
    let read = |text: &str| json!({"type": "text", "file": {"content": format!("key {text}, true"), "numLines": 1}});
    let input = json!({"file_path": "/repo/out.log"});
    assert_eq!(
        shown(&repo, "Read", input.clone(), read(VALUE)),
        read("[hidden: API_KEY]")
    );
    repo.gate(&success(&before("Read", input), read("none")))
        .passes();
    assert_eq!(
        shown(&repo, "vault/get", json!({}), json!({"key": VALUE})),
        json!([{"type": "text", "text": r#"{"key":"[hidden: API_KEY]"}"#}])
    );
}

#[test]
fn a_new_secret_is_hidden_from_then_on() {
    let repo = repo();
    repo.sh("for n in $(seq 50); do mkdir -p src/$n; done");
    repo.start();
    for (file, value) in [
        (".env", "Hs73kQpZ10vNc8RwXt5Ym"),
        (".env.local", "Bv62mLqA94xJd7TzUe3Kp"),
        ("src/7/.env", "Gn58wRcE27yFh4SaPo9Di"),
    ] {
        repo.write(file, format!("TOKEN={value}"));
        if file.contains('/') {
            repo.call("Grep", json!({"pattern": "TOKEN"})).passes();
        }
        let result = shown(
            &repo,
            "Grep",
            json!({"pattern": "TOKEN"}),
            json!({"content": value}),
        );
        assert_eq!(result, json!({"content": "[hidden: TOKEN]"}));
    }
}

#[test]
fn neither_a_value_nor_a_marker_is_written_or_sent() {
    let repo = repo();
    repo.start();
    let calls = |text: &str| {
        [
            before(
                "Write",
                json!({"file_path": "/repo/a.py", "content": format!("key = '{text}'\n")}),
            ),
            before(
                "Edit",
                json!({"file_path": "/repo/a.py", "old_string": "None", "new_string": text}),
            ),
            before(
                "Bash",
                json!({"command": format!("cat > a.py <<'E'\n{text}\nE")}),
            ),
            before(
                "Bash",
                json!({"command": format!("sed -i 's/None/{text}/' a.py")}),
            ),
            before("chat/post", json!({"blocks": [{"text": text}]})),
        ]
    };
    for call in calls(VALUE) {
        repo.gate(&call).denies(
            "This holds the secret value API_KEY, which may not be written or sent. Refer to it by name, as an \
             environment variable for example. Rule: hookgate-secrets",
        );
    }
    for call in &calls("[hidden: API_KEY]")[..4] {
        repo.gate(call).denies(
            "[hidden: API_KEY] stands for a secret that is hidden from you, and writing it would replace the real \
             value. Edit only the text around it, or ask the user. Rule: hookgate-secrets",
        );
    }
    for text in ["[hidden: true]", "[hidden: NAME]", "DEBUG=true"] {
        calls(text).iter().for_each(|call| repo.gate(call).passes());
    }
    repo.gate(&calls("[hidden: API_KEY]")[4]).passes();
    let write = |text: &str| {
        repo.call(
            "Write",
            json!({"file_path": "/repo/.env.local", "content": text}),
        )
    };
    write(&format!("KEY={VALUE}")).passes();
    write("KEY=[hidden: API_KEY]").denies_by("hookgate-secrets");
    repo.call(
        "Edit",
        json!({"file_path": "/repo/a.py", "old_string": VALUE, "new_string": "None"}),
    )
    .passes();
    repo.call(
        "Bash",
        json!({"command": "grep -F '[hidden: API_KEY]' out.log"}),
    )
    .passes();
    repo.write("README.md", "It prints [hidden: API_KEY].");
    repo.call(
        "Write",
        json!({"file_path": "/repo/README.md", "content": "It shows [hidden: API_KEY]."}),
    )
    .passes();
}

#[test]
fn hookgate_itself_gives_no_value_away() {
    for deny in ["show", "read"] {
        let repo = repo();
        repo.set_policy(&format!(
            "[paths.keys]\nmatch = \".env\"\ndeny = \"{deny}\"\nreason = \"No.\"\n\
             [rules.make]\ncommand = \"make\"\notherwise = \"approve\"\nreason = \"{{input.command}}\""
        ));
        repo.start();
        let (inherited, mut said) = ("Tk29dMvB63nXq5WzRa81Jc", String::new());
        for command in [
            "env $(cat .env) make > out",
            "make $GH_PAT > $GH_PAT",
            &format!("make {inherited}"),
            "cat $(cat .env) .env",
        ] {
            let event = repo.wire(&bash_event(command));
            for (arguments, input) in [(&["gate"][..], &event[..]), (&["explain", command], b"")] {
                let mut program = repo.command(arguments);
                program
                    .env("GH_PAT", inherited)
                    .env("HOOKGATE_RECORD", repo.base.join("state/record.jsonl"));
                said += &format!("{:?}", repo.feed(&mut program, input));
            }
        }
        said += &(repo.run(&["log", "--json"]).stdout
            + &repo.run(&["approvals", "list", "--json"]).stdout);
        said += &repo.sh("cat ../state/record.jsonl");
        assert!(
            said.contains("[hidden: GH_PAT]") && !said.contains(VALUE) && !said.contains(inherited),
            "{said}"
        );
    }
}

#[test]
fn a_token_that_a_file_has_in_head_stays_readable_and_writable_there() {
    let (repo, token) = (
        repo(),
        ["ghp_", "x7Kq2mZp9Lw4Vt8Rb3Nc6Hd1Fy5Gs0JaEuTi"].concat(),
    );
    repo.write("test.py", &token);
    repo.sh(
        "git init -q; git add test.py; git -c user.name=t -c user.email=t@example.com commit -qm a",
    );
    let read = |file: &str| {
        success(
            &before("Read", json!({"file_path": file})),
            json!({"content": token}),
        )
    };
    repo.gate(&read("/repo/test.py")).passes();
    assert!(
        repo.gate(&read("/repo/out.log"))
            .stdout
            .contains("[hidden: ")
    );
    let write = |file: &str| {
        repo.call(
            "Write",
            json!({"file_path": file, "content": format!("t = '{token}'")}),
        )
    };
    write("/repo/test.py").passes();
    write("/repo/main.py").asks(
        "This holds what may be a secret (github-token), so the user must agree to it. If it is a real one, refer to it \
         by name, as an environment variable for example. Rule: hookgate-secrets",
    );
}
