use crate::support::*;

/// Each problem's message and help.
fn problems(policy: &str) -> Vec<String> {
    let output = Repo::with(policy).run(&["check"]);
    let lines = |prefix: &'static str| {
        output
            .stderr
            .lines()
            .filter_map(move |line| line.trim_start().strip_prefix(prefix))
    };
    let problems: Vec<String> = lines("error: ")
        .zip(lines("= help: "))
        .map(|(error, help)| format!("{error}. {help}"))
        .collect();
    assert_eq!(output.code, i32::from(!problems.is_empty()), "{output:?}");
    problems
}

#[test]
fn a_problem_shows_its_file_line_text_and_repair() {
    let output =
        Repo::with("[paths.a]\nmatch = '.env'\ndeny = ['reed']\nreason = 'No.'").run(&["check"]);
    let expected = "error: unknown value `reed`
 --> /repo/.claude/hookgate.toml:4:9
  |
4 | deny = ['reed']
  |         ^^^^^^
  |
  = help: Did you mean `read`?

/repo/.claude/hookgate.toml has 1 problem.
";
    assert_eq!((output.code, output.stderr.as_str()), (1, expected));
}

#[test]
fn all_problems_are_reported_at_once() {
    let policy = r#"
[facts.customer]
tool = "Edit|Write"
[facts.input]
tool = "a"
expires = "soon"
[rules.a]
needs = ["custmer"]
when = "costumer.ok && result.ok && input.a.startswith('x')"
require = "input.amount / 100 < 5 && now - timestamp(input.at) < duration('30d')"
reason = "{amount}"
[limits.b]
max = -1
per = "input.("
reasn = "No."
[paths.c]
match = ['secrets\db', "a["]
deny = []
reason = "No {"
"#;
    assert_eq!(
        problems(policy),
        [
            "`Edit|Write` can match no tool. Write `tool`, `server/tool` or `server/*`, with `*` as the only wildcard, and several as a list.",
            "`input` cannot name a fact. Use letters, digits and `_`, and a name that expressions do not use already, such as `tests_passed`.",
            "`expires` must be a span of time in s, m, h, d or w. Write it like `expires = \"24h\"`.",
            "unknown fact `custmer`. Did you mean `customer`?",
            "unknown fact or variable `costumer`. Did you mean `customer`?",
            "`result` has no value here. This expression can use: customer, input, tool, reads, writes, added_text, now, session, git, agent, context, command.",
            "unknown function `startswith`. Did you mean `startsWith`?",
            "arithmetic mixes a double and an integer. JSON numbers are doubles: write `100.0` for `100`.",
            "`duration` cannot read '30d'. CEL counts in h, m and s: write `duration('720h')`.",
            "`amount` has no value here. This expression can use: customer, input, tool, reads, writes, added_text, now, session, git, agent, context, command.",
            "`within` is missing. Add a line such as `within = \"session\"`.",
            "`max` must be zero or more, or an expression. Write it like `max = 500`.",
            "invalid expression: expected identifier after '.'. Write CEL, such as `input.kind == 'gift' && input.amount <= 50`.",
            "unknown key `reasn`. Did you mean `reason`?",
            "`secrets\\db` is not a usable pattern. Separate folders with `/`, on Windows too.",
            "`a[` is not a usable pattern. Close each `[` and `{`, or put a `\\` before it.",
            "`deny` is empty. List at least one entry.",
            "a `{` is never closed. Close it with `}`, or write `{{` for a plain brace.",
        ]
    );
}

#[test]
fn the_shipped_policies_are_valid() {
    for folder in ["settings-templates", "tests/cases"] {
        for entry in std::fs::read_dir(source(folder)).unwrap() {
            let policies = ["hookgate.toml", "policy.toml"]
                .map(|name| entry.as_ref().unwrap().path().join(name));
            for policy in policies.iter().filter(|policy| policy.exists()) {
                assert_eq!(
                    problems(&std::fs::read_to_string(policy).unwrap()),
                    [""; 0],
                    "{policy:?}"
                );
            }
        }
    }
}

#[test]
fn a_policy_as_windows_saves_it_reads_the_same() {
    let policy = "version = 1\n[rules.a]\n\treason\t= \"\"\"\nOne.\nTwo.\"\"\"\n";
    Repo::with(&format!("\u{feff}{}", policy.replace('\n', "\r\n")))
        .call("x", json!({}))
        .denies("One.\nTwo. Rule: a");
    let repo = Repo::empty();
    let utf16 = format!("\u{feff}{policy}");
    repo.write(
        ".claude/hookgate.toml",
        Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)),
    );
    repo.call("x", json!({})).denies("One.\nTwo. Rule: a");
    repo.write(".claude/hookgate.toml", b"version = 1\n# caf\xe9");
    repo.run(&["check"])
        .fails("/repo/.claude/hookgate.toml is not UTF-8 text. Save it as UTF-8.");
    repo.write(".claude/hookgate.toml", "#".repeat((1 << 20) + 1));
    repo.run(&["check"])
        .fails("/repo/.claude/hookgate.toml is larger than 1 MiB. Shorten it.");
    assert!(
        problems("[rules.a]\nreason = “No.”")[0]
            .ends_with("Replace the curly quotes with straight ones.")
    );
}

#[test]
fn only_version_1_is_read() {
    assert_eq!(
        problems("version = 2"),
        ["this hookgate reads only version 1. Upgrade hookgate, or write `version = 1`."]
    );
    assert_eq!(
        problems("# version = 1"),
        ["`version` is missing. Start the file with `version = 1`."]
    );
}

#[test]
#[cfg(unix)]
fn a_rule_that_could_never_fire_is_a_problem() {
    let unlikely = |name: &str, meant: &str| {
        format!(
            "`{name}` is unlikely to be a tool. Did you mean `{meant}`? If an MCP tool has that name, write `*/{name}`."
        )
    };
    for (keys, problem) in [
        ("tool = 'bash'", unlikely("bash", "Bash")),
        ("tool = 'WebFech'", unlikely("WebFech", "WebFetch")),
        (
            "tool = 'shop__refund'",
            unlikely("shop__refund", "shop/refund"),
        ),
        (
            "tool = 'Write'\ncommand = 'git push'",
            "that tool runs no command. A call must match both `tool` and `command`. Remove one."
                .into(),
        ),
        (
            "when = 'tool == \"mcp__shop__refund\"'",
            "`tool` never includes the server. Compare it with 'refund'.".into(),
        ),
        (
            "when = '\"sen\" in session.facts'\n[facts.seen]\ntool = 'a'",
            "unknown fact `sen`. Did you mean `seen`?".into(),
        ),
    ] {
        assert_eq!(
            problems(&format!("[rules.r]\nreason = 'No.'\n{keys}")),
            [problem]
        );
    }
    assert!(
        problems(
            "[rules.r]\nreason = 'No.'\ntool = ['*/bash', 'shop/read', 'Task', 'edits', 'Bash']"
        )
        .is_empty()
    );
    let policy =
        |pattern: &str| format!("[paths.a]\ndeny = 'read'\nreason = 'No.'\nmatch = '{pattern}'");
    let native = "`Read(.env)` is not a usable pattern. Write the path alone, such as `.env`, and `read` or `write` in `deny`.";
    assert_eq!(problems(&policy("Read(.env)")), [native]);
    let repo = Repo::empty();
    repo.set_policy(&policy(&format!("{}/.env", repo.root.display())));
    assert!(
        repo.run(&["check"])
            .stderr
            .starts_with("error: `/repo/.env` is taken to be inside the project\n")
    );
}

#[test]
fn a_pattern_that_is_not_what_it_seems_is_reported_and_still_loads() {
    let policy = |pattern: &str| {
        format!("[paths.a]\ndeny = 'read'\nreason = 'No.'\nmatch = ['{pattern}', 'b']")
    };
    let invisible = |code| {
        format!("this holds the invisible character U+{code}. Delete the text and type it again.")
    };
    let braces = "the braces in `{id}.ts` match no brace. Write `\\{` and `\\}` for a brace in a name, inside 'single quotes'.";
    for (pattern, problem) in [
        (".env\u{200b}", invisible("200B")),
        ("\u{feff}.env", invisible("FEFF")),
        ("my\u{a0}keys/", invisible("00A0")),
        ("{id}.ts", braces.into()),
    ] {
        assert_eq!(problems(&policy(pattern)), [problem]);
        let repo = Repo::with(&policy(pattern));
        repo.call("Read", json!({"file_path": "/repo/c"})).passes();
        repo.call("Read", json!({"file_path": "/repo/b"}))
            .denies_by("a");
    }
    for pattern in ["cle\u{301}s/", "密钥/", r"\{id\}.ts"] {
        assert_eq!(problems(&policy(pattern)), [""; 0]);
    }
    let checked = Repo::with(&policy("*.{pem,key}")).run(&["check"]);
    assert_eq!(checked.code, 0);
    assert!(
        checked
            .stderr
            .starts_with("note: the braces in `*.{pem,key}` are alternatives\n")
    );
}

/// The problems of one `require`, or of a limit's other key.
fn of_expression(key: &str, source: &str) -> Vec<String> {
    let table = if key == "require" {
        "[rules.r]"
    } else {
        "[limits.r]\nmax = 1\nwithin = '1h'"
    };
    problems(&format!(
        "[facts.order]\ntool = 'a'\n{table}\nreason = 'No.'\n{key} = \"{source}\""
    ))
}

#[test]
fn an_expression_that_can_never_run_is_a_problem() {
    let unwrap = "`.?` gives an optional: end it with `.orValue(…)`.";
    let times = "Read a time with `timestamp(…)`, and a span with `duration(…)`.";
    let looped = "`all` takes a name and one expression. Write it after a list, as in `input.items.all(item, item.price > 0)`.";
    let compare = "Compare it with something, using `==`, `<` or `in`.";
    for (source, problem) in [
        ("input.items.all(input.ok)", looped),
        ("input.items.all(at, line, line.ok)", looped),
        ("all(input.items, line, line.ok)", looped),
        (
            "has(input.a, 'b')",
            "`has` takes one field. Write it like `has(input.amount)`.",
        ),
        (
            "input.a.startsWith()",
            "`startsWith` cannot take 0 arguments. Write it as `string.startsWith(string)`.",
        ),
        (
            "input.a.sum(1) > 0",
            "`sum` cannot take 1 argument. Write it as `list.sum()`.",
        ),
        (
            "contains(input.a, 'b')",
            "`contains` must follow a value and a dot. Write it as `string.contains(string)`.",
        ),
        (
            "input.a.int() > 0",
            "`int` does not follow a dot. Write it as `int(number|string|timestamp)`.",
        ),
        (
            "tool.endsWith(1)",
            "`endsWith` cannot take a string and an int. Write it as `string.endsWith(string)`.",
        ),
        (
            "strings.quot('a') == ''",
            "unknown function `strings.quot`. Did you mean `strings.quote`?",
        ),
        (
            "input.?a.orvalue(true)",
            "unknown function `orvalue`. Did you mean `orValue`?",
        ),
        (
            "order.at < now",
            &format!("`<` cannot take a JSON value and a timestamp. {times}"),
        ),
        (
            "input.?kind == 'gift'",
            &format!("an optional is never equal to a string. {unwrap}"),
        ),
        (
            "input.?ok",
            &format!("`require` gives an optional, not true or false. {unwrap}"),
        ),
        (
            "size(input.items)",
            &format!("`require` gives an int, not true or false. {compare}"),
        ),
        (
            "writes.all(path, path)",
            &format!("a condition gives a string, not true or false. {compare}"),
        ),
        (
            "'refund' in tool",
            "`in` cannot take a string and a string. For text, write `text.contains(part)`.",
        ),
        (
            "writes.length > 0",
            "a list has no field `length`. Write `.size()`.",
        ),
        (
            "tool.all(c, true)",
            "what a loop runs over gives a string, not a list or a map. Write something that gives a list or a map.",
        ),
        (
            "type(input.a) == 'string'",
            "a type is never equal to a string. Write a type without quotes, as in `type(input.id) == string`.",
        ),
        (
            "order.items.map(i, i.price).sum() * 100 > 1.0",
            "arithmetic mixes a double and an integer. JSON numbers are doubles: write `100.0` for `100`.",
        ),
        (
            "input.a % 2 == 0",
            "`%` takes only integers. JSON numbers are doubles: wrap the value in `int(…)`.",
        ),
        (
            "now.getHours('Paris') > 9",
            "`getHours` cannot read 'Paris'. Write a time zone like 'Europe/Paris' or '-05:00'.",
        ),
        (
            "tool.matches('(?=a)')",
            "`matches` cannot read '(?=a)'. Write a regular expression in RE2 syntax.",
        ),
        (
            "now - duration('1h2d') < now",
            "`duration` cannot read '1h2d'. CEL counts in h, m and s: write `duration('49h')`.",
        ),
        (
            "size(tool) / 0 > 1",
            "this always fails: Division by zero of Int(1). Correct that value.",
        ),
        (
            "input == Order{id: 1}",
            "there are no message types. Write a map, such as `{'id': 1}`.",
        ),
    ] {
        assert_eq!(of_expression("require", source), [problem], "{source}");
    }
    assert_eq!(
        of_expression("amount", "input.amount > 0"),
        ["`amount` gives a bool, not a number. Write something that gives a number."]
    );
}

#[test]
fn an_expression_that_may_run_is_no_problem() {
    for source in [
        "input.ok && input.amount <= 50 && input.amount != null",
        "{'a': 1}.a + 1 == 2 && [1, 2].sum() + 1 > 0",
        "session.recent.all(call, call.n + 1 > 0)",
        "input.items[0].?price.or(order.?price).orValue(0.0) * 2.0 > 1",
        "input.items.map(i, int(i.count)).filter(n, n % 2 == 0).sum() + 1 > 0",
        "input.all(key, key.startsWith('a')) && command.env.exists_one(name, name == 'A')",
        "now.getHours('Europe/Paris') > 9 && now - timestamp(order.at) < duration('1h30m')",
        "type(input.a) in [string, double] && input.a.split(',')[0].trim() != ''",
        "(input.ok ? 'a' : null) == null && [].all(never, never > 1)",
    ] {
        assert_eq!(of_expression("require", source), [""; 0], "{source}");
    }
}
