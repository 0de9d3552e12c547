//! Tables of policy, effects and state, and the verdict that each gives.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use chrono::TimeDelta;
use rust_decimal::Decimal;
use serde_json::json;

use super::paths::{Guard, Skips};
use super::*;
use crate::policy::{Anchors, Layer, Parts, Source};
use crate::{Access, Action, Extent, Fields, Run, RunIds};

const NOW: Time = Time::UNIX_EPOCH;

/// A session, and a file system with no links or folders.
#[derive(Default)]
struct Given {
    /// Each record's fact, key and age in minutes.
    records: &'static [(&'static str, &'static str, i64)],
    used: i64,
    files_have_changed: bool,
    is_unreadable: bool,
}

impl State for Given {
    fn record(&self, name: &str, key: Option<&str>) -> Result<Option<Record>> {
        if self.is_unreadable {
            bail!("unreadable");
        }
        let found = self
            .records
            .iter()
            .find(|(fact, its_key, _)| *fact == name && key.is_none_or(|key| key == *its_key));
        Ok(found.map(|(.., age)| Record {
            value: json!({"total": 100}),
            earned_at: NOW - TimeDelta::minutes(*age),
            snapshot: Some("false".into()),
            ..Record::default()
        }))
    }

    fn used(&self, _: &str, _: &str, _: Option<Time>) -> Result<Decimal> {
        Ok(self.used.into())
    }
}

impl Files for Given {
    fn reach(&self, touch: &Touch, guards: &[Guard], _: &mut Skips) -> Vec<Option<Found>> {
        let anchors = Anchors::at("/repo");
        let reach = |guard: &Guard| {
            guard
                .patterns
                .matches(&anchors.locate(&touch.path, false), &anchors)
        };
        guards
            .iter()
            .map(|guard| reach(guard).then(|| Found::File(touch.path.display().to_string())))
            .collect()
    }

    fn own_files(&self, _: &Touch) -> Option<&Patterns> {
        None
    }

    fn watched_writes(&self, _: &Fact) -> &[usize] {
        &[]
    }

    fn tree(&self, _: Option<&Path>) -> String {
        String::new()
    }

    fn names(&self, path: &Path, _: bool) -> [String; 2] {
        [path.display().to_string(), path.display().to_string()]
    }

    fn folders(&self, _: &[std::path::PathBuf]) -> Vec<String> {
        Vec::new()
    }

    fn added_text(&self) -> String {
        String::new()
    }

    fn snapshot(&self, _: &Fact, _: &str, _: Option<&str>) -> Result<String> {
        Ok(self.files_have_changed.to_string())
    }

    fn is_elsewhere(&self, _: &Path) -> bool {
        false
    }
}

impl Git for Given {
    fn answer(&self, question: super::Question, _: Option<usize>) -> Result<serde_json::Value> {
        Ok(match question {
            super::Question::Branch => "topic".into(),
            _ => "main".into(),
        })
    }
}

fn decide(policy: &str, input: &str, effects: &Effects, given: &Given) -> Result<Decision> {
    let source = Source::new("hookgate.toml".into(), &format!("version = 1\n{policy}"));
    let policy = &{
        let mut parts = Parts::new(&NoFiles);
        parts.add(Layer::Project, source);
        crate::policy::load(parts)?
    };
    let tool = ToolId::parse("mcp__shop__refund");
    let the_call = Call {
        id: None,
        tool,
        possible_names: Vec::new(),
        input: Fields::parse(input)?,
        action: Action::CallTool,
    };
    let is_late: IsLate = Arc::new(|| false);
    let subject = Subject {
        policy,
        call: Some(&the_call),
        effects,
        files: given,
        git: given,
        risks: &Risks::default(),
        caller: &Caller {
            client: "",
            agent_type: String::new(),
            context: Ok(json!({})),
        },
        is_late: &is_late,
    };
    let mut evaluator = Evaluator::new(subject, given, NOW);
    let decision = call(&mut evaluator, &paths::reached(subject));
    evaluator.finish().map(|()| decision)
}

fn shown(decision: Result<Decision>) -> String {
    decision
        .map_or_else(
            |fault| fault.to_string(),
            |made| format!("{:?} {}", made.verdict(), made.reason()),
        )
        .trim()
        .into()
}

/// Each of `a b && c d` starts only if the one before has succeeded, and `;` proves nothing.
fn runs(line: &str) -> Effects {
    let run = |(id, text): (usize, &str)| {
        let mut words = text.split(' ').map(str::to_owned);
        let (program, operands) = (
            words.next().unwrap(),
            words.map(|word| (word, false)).collect(),
        );
        let after = (0..id)
            .filter(|_| line.contains("&&"))
            .fold(RunIds::default(), |all, one| all.union(&RunIds::of(one)));
        Run {
            program,
            operands,
            id,
            after,
            ..Run::default()
        }
    };
    Effects {
        runs: line
            .replace("&&", ";")
            .split(" ; ")
            .enumerate()
            .map(run)
            .collect(),
        ..Effects::default()
    }
}

#[test]
fn paths() {
    let policy = "[paths.docs]\nmatch = '/docs/'\ndeny = 'write'\notherwise = 'warn'\nreason = 'Careful.'
        [paths.secrets]\nmatch = ['.env*', '!.env.example']\ndeny = 'read'\nunless_command = 'direnv'\nreason = 'No.'";
    let (read, write) = (Access::Read, Access::Write);
    type Touches<'a> = &'a [(Access, &'a str)];
    let cases: [(&str, Touches, &str); 6] = [
        (
            "cat",
            &[(read, "/repo/.env")],
            "Deny /repo/.env No. Rule: secrets",
        ),
        (
            "cat",
            &[(read, "/repo/.env.example"), (read, "/other/.env")],
            "Pass",
        ),
        (
            "cat",
            &[(write, "/repo/.env"), (read, "/repo/docs/a")],
            "Pass",
        ),
        ("direnv", &[(read, "/repo/.env")], "Pass"),
        (
            "cp",
            &[(write, "/repo/docs/a"), (write, "/repo/docs/b")],
            "Warn /repo/docs/a Careful. Rule: docs",
        ),
        (
            "cp",
            &[(write, "/repo/docs/a"), (read, "/repo/a/.env")],
            "Deny /repo/a/.env No. Rule: secrets",
        ),
    ];
    for (program, touches, verdict) in cases {
        let mut effects = runs(program);
        touches
            .iter()
            .for_each(|(access, path)| effects.touch(*access, Path::new(path), Extent::File));
        effects
            .touches
            .iter_mut()
            .for_each(|touch| touch.run = Some(0));
        assert_eq!(
            shown(decide(policy, "{}", &effects, &Given::default())),
            verdict,
            "{touches:?}"
        );
    }
}

#[test]
fn rules() {
    let policy = "[facts.order]\ntool = 'look_up'\nkey = 'input.id'\nexpires = '30m'
        [rules.known]\ntool = 'shop/refund'\nneeds = 'order'\nrequire = 'input.amount <= order.total'\nreason = 'No {input.id}.'";
    let held = |records| Given {
        records,
        ..Given::default()
    };
    let unjudged = "Deny Line 9 of hookgate.toml could not be evaluated: `amount` is missing. So the rule counts as broken. Its words are: No 7. Rule: known";
    for (input, given, verdict) in [
        (
            r#"{"id": 7, "amount": 100}"#,
            held(&[("order", "\"7\"", 29)]),
            "Pass",
        ),
        (
            r#"{"id": "7", "amount": 101}"#,
            held(&[("order", "\"7\"", 29)]),
            "Deny No 7. Rule: known",
        ),
        (
            r#"{"id": 8, "amount": 1}"#,
            held(&[("order", "\"7\"", 29)]),
            "Deny No 8. Rule: known",
        ),
        (
            r#"{"id": 7, "amount": 1}"#,
            held(&[("order", "\"7\"", 30)]),
            "Deny No 7. Rule: known",
        ),
        (r#"{"id": 7}"#, held(&[("order", "\"7\"", 0)]), unjudged),
        (
            r#"{"id": 7, "amount": 1}"#,
            Given {
                is_unreadable: true,
                ..Given::default()
            },
            "unreadable",
        ),
    ] {
        assert_eq!(
            shown(decide(policy, input, &Effects::default(), &given)),
            verdict,
            "{input}"
        );
    }
}

#[test]
fn facts_about_commands() {
    let policy = "[facts.tested]\ncommand = 'make test'\nwhile_unchanged = '*'
        [rules.first]\ncommand = 'git commit'\nneeds = 'tested'\nreason = 'Test.'";
    let tested = &[("tested", "", 0)];
    for (line, records, files_have_changed, passes) in [
        ("git commit", &[][..], false, false),
        ("git commit", tested, false, true),
        ("git commit", tested, true, false),
        ("make test && git commit", &[], true, true),
        ("make test ; git commit", tested, false, false),
        ("make test && cargo fmt && git commit", &[], false, false),
        ("git status", &[], false, true),
    ] {
        let decision = decide(
            policy,
            "{}",
            &runs(line),
            &Given {
                records,
                files_have_changed,
                ..Given::default()
            },
        );
        assert_eq!(
            shown(decision),
            if passes {
                "Pass"
            } else {
                "Deny Test. Rule: first"
            },
            "{line}"
        );
    }
}

#[test]
fn limits() {
    let policy = "[limits.day]\namount = 'input.amount'\nmax = 500\nwithin = '24h'\notherwise = 'approve'\nreason = '{left} left.'";
    let unreadable = |found: &str| {
        format!(
            "Deny The amount, `input.amount`, is {found}. Send a positive number in plain digits, such as 25 or 19.99. Rule: day"
        )
    };
    for (amount, used, verdict, charge) in [
        ("500", 0, "Pass".into(), Some("500")),
        ("\"99.99\"", 400, "Pass".into(), Some("99.99")),
        (
            "100.01",
            400,
            "Approve 100 left. Rule: day".into(),
            Some("100.01"),
        ),
        ("1", 600, "Approve 0 left. Rule: day".into(), Some("1")),
        ("-5", 0, unreadable("-5"), None),
        ("\"$5\"", 0, unreadable("\"$5\""), None),
    ] {
        let (input, given) = (
            format!(r#"{{"amount": {amount}}}"#),
            Given {
                used,
                ..Given::default()
            },
        );
        let decision = decide(policy, &input, &Effects::default(), &given).unwrap();
        assert_eq!(
            decision
                .charges
                .first()
                .map(|charge| charge.amount.to_string())
                .as_deref(),
            charge,
            "{amount}"
        );
        assert_eq!(shown(Ok(decision)), verdict, "{amount}");
    }
}

struct NoFiles;

impl crate::policy::Files for NoFiles {
    fn read(&self, _: &Path) -> Result<Source> {
        anyhow::bail!("there are no files")
    }
    fn resolve(&self, name: &str, _: &Path) -> PathBuf {
        name.into()
    }
    fn is_same(&self, a: &Path, b: &Path) -> bool {
        a == b
    }
}
