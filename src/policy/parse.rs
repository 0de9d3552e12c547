//! From TOML tables to the policy's parts.

use std::cell::RefCell;

use chrono::TimeDelta;
use rust_decimal::Decimal;
use toml::de::{DeTable, DeValue};

use super::expr::is_free_name;
use super::patterns::Pattern;
use super::table::{Table, time_span};
use super::{
    Approvals, Chooser, CommandPattern, CustomFormatter, Denied, Each, Fact, Format, IfChanged,
    Limit, Log, Max, On, PathRule, Patterns, Policy, Problem, Reason, Rule, Source, Terms, Within,
    keys,
};
use crate::model::{ToolNames, ToolPattern, Verdict};

pub const UPGRADE: &str = "Upgrade hookgate on this machine.";
pub const VERDICTS: &[(&str, Verdict)] = &[
    ("halt", Verdict::Halt),
    ("deny", Verdict::Deny),
    ("approve", Verdict::Approve),
    ("ask", Verdict::Ask),
    ("warn", Verdict::Warn),
];
pub const ON_VALUES: &[(&str, On)] = &[
    ("call", On::Call),
    ("result", On::Result),
    ("stop", On::Stop),
];
pub const DENIED: &[(&str, Denied)] = &[
    ("read", Denied::Read),
    ("show", Denied::Show),
    ("write", Denied::Write),
];
pub const IF_CHANGED: &[(&str, IfChanged)] = &[
    ("tell", IfChanged::Tell),
    ("restore", IfChanged::Restore),
    ("ignore", IfChanged::Ignore),
];

/// The policy is whole only if there are no problems. Otherwise it holds what could be read, for further checks.
pub fn parse(source: Source, tools: &dyn ToolNames) -> (Policy, Vec<Problem>) {
    let text = source.text.clone();
    let (document, errors) = DeTable::parse_recoverable(&text);
    let problems = RefCell::new(Vec::new());
    let empty = DeTable::new();
    // What is left of a document with a syntax error would only give misleading further problems.
    let top = Table::root(
        if errors.is_empty() {
            document.get_ref()
        } else {
            &empty
        },
        &problems,
    );
    for error in &errors {
        let span = error.span().unwrap_or(0..0);
        top.report(Problem::new(
            &span,
            format!("invalid TOML: {}", error.message()),
            syntax_help(source.line(&span)),
        ));
    }
    if errors.is_empty() {
        version(&top);
    }
    top.allow_only(keys::TOP);
    let facts: Vec<Fact> = top
        .named_tables("facts")
        .iter()
        .map(|table| fact(table, tools))
        .collect();
    let formatters: Vec<CustomFormatter> = top
        .named_tables("formatters")
        .iter()
        .map(formatter)
        .collect();
    let policy = Policy {
        shared_ledger: top
            .table("gate")
            .and_then(|table| table.flag("shared_ledger"))
            .unwrap_or(false),
        format: format(top.table("format").as_ref(), &formatters),
        formatters,
        paths: top.named_tables("paths").iter().map(path_rule).collect(),
        rules: top
            .named_tables("rules")
            .iter()
            .map(|table| rule(table, &facts, tools))
            .collect(),
        limits: top
            .named_tables("limits")
            .iter()
            .map(|table| limit(table, tools))
            .collect(),
        log: top.table("log").as_ref().map(log).unwrap_or_default(),
        approvals: approvals(top.table("approvals").as_ref()),
        facts,
        source,
    };
    // What an older binary does not understand is no mistake in the policy.
    if let Some(too_old) = top.table("gate").and_then(|table| min_version(&table)) {
        return (policy, vec![too_old]);
    }
    let mut problems = problems.take();
    problems.sort_by_key(|problem| problem.span.start);
    problems.dedup_by(|a, b| a.span == b.span && a.message == b.message);
    if !errors.is_empty() {
        problems.dedup_by_key(|problem| policy.source.line_number(&problem.span));
    }
    (policy, problems)
}

pub fn empty() -> Policy {
    let (paths, facts, rules, limits, shared_ledger, log, formatters) = Default::default();
    let (source, approvals, format) = (
        Source::new(String::new(), ""),
        approvals(None),
        format(None, &[]),
    );
    Policy {
        source,
        paths,
        facts,
        rules,
        limits,
        shared_ledger,
        log,
        approvals,
        format,
        formatters,
    }
}

fn syntax_help(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "Replace the curly quotes with straight ones."
    } else if line.contains('\u{a0}') {
        "Replace the no-break spaces with plain ones."
    } else if line.contains('\\') {
        "Put text that holds a backslash in 'single quotes'."
    } else {
        "Write each key once, as `key = \"text\"`, under a `[heading]`."
    }
}

fn version(top: &Table) {
    match top
        .value("version")
        .map(|version| version.as_integer().map(|number| number.as_str()))
    {
        Some(Some("1")) => {}
        Some(Some(_)) => {
            top.object(
                "version",
                "this hookgate reads only version 1",
                "Upgrade hookgate, or write `version = 1`.",
            );
        }
        Some(None) => top.mistyped("version", "a whole number", "1"),
        None => top.object(
            "version",
            "`version` is missing",
            "Start the file with `version = 1`.",
        ),
    }
}

fn min_version(table: &Table) -> Option<Problem> {
    table.allow_only(keys::GATE);
    let (needed, own) = (table.text("min_version")?, env!("CARGO_PKG_VERSION"));
    if crate::model::text::version(needed).is_none() {
        table.mistyped("min_version", "a version", &format!("\"{own}\""));
    }
    let message = format!("the policy needs hookgate {needed} or later, and this is {own}");
    (crate::model::text::version(needed) > crate::model::text::version(own))
        .then(|| Problem::new(&table.span_of("min_version"), message, UPGRADE))
}

fn terms(table: &Table) -> Terms {
    table.require("reason", "\"Tell Claude what to do instead.\"");
    let reason = table
        .text("reason")
        .map(|text| Reason::parse(text, table.span_of("reason")));
    Terms {
        name: table.name.to_owned(),
        span: table.span.clone(),
        reason: reason
            .and_then(|reason| reason.map_err(|problem| table.report(problem)).ok())
            .unwrap_or_default(),
        otherwise: table.choice("otherwise", VERDICTS).unwrap_or(Verdict::Deny),
    }
}

fn chooser(table: &Table, tools: &dyn ToolNames) -> Chooser {
    Chooser {
        tools: table.parsed("tool", |text| ToolPattern::parse(text, tools)),
        commands: table.parsed("command", CommandPattern::parse),
        when: table.expr("when"),
        span: table.span_of("tool"),
    }
}

fn path_rule(table: &Table) -> PathRule {
    table.allow_only(keys::PATH);
    table.require("match", "[\".env\"]");
    table.require("deny", "[\"read\", \"write\"]");
    let patterns = table.strings("match");
    if !patterns.is_empty() && patterns.iter().all(|pattern| pattern.starts_with('!')) {
        table.object(
            "match",
            "`match` only exempts",
            "Put what to protect first, such as `\"//**\"` for everything.",
        );
    }
    let deny: Vec<Denied> = table
        .some_texts("deny")
        .iter()
        .filter_map(|(word, span)| table.pick(word, span, DENIED))
        .collect();
    if table.has("if_changed") && !deny.is_empty() && !deny.contains(&Denied::Write) {
        table.object(
            "if_changed",
            "`if_changed` has no effect, since this rule lets commands write",
            "Add `write` to `deny`, or remove this line.",
        );
    }
    PathRule {
        if_changed: table
            .choice("if_changed", IF_CHANGED)
            .unwrap_or(IfChanged::Tell),
        terms: terms(table),
        patterns: Patterns::new(table.parsed("match", Pattern::parse)),
        deny,
        unless_command: table.parsed("unless_command", CommandPattern::parse),
    }
}

fn fact(table: &Table, tools: &dyn ToolNames) -> Fact {
    table.allow_only(keys::FACT);
    if !table.has("command") {
        table.require("tool", "\"get_customer\"");
    }
    if !is_free_name(table.name) {
        let help = "Use letters, digits and `_`, and a name that expressions do not use already, such as `tests_passed`.";
        table.report(Problem::new(
            &table.span,
            format!("`{}` cannot name a fact", table.name),
            help,
        ));
    }
    if table.has("each") || table.has("each_key") {
        for (key, example) in [
            ("each", "result.orders"),
            ("each_key", "item.order_id"),
            ("key", "input.order_id"),
        ] {
            if !table.has(key) {
                let help = format!("Add a line such as `{key} = \"{example}\"`.");
                table.object(key, format!("a fact for each record needs `{key}`"), help);
            }
        }
    }
    Fact {
        name: table.name.to_owned(),
        chooser: chooser(table, tools),
        key: table.expr("key"),
        each: table
            .expr("each")
            .zip(table.expr("each_key"))
            .map(|(items, key)| Each { items, key }),
        value: table.expr("value"),
        keep_on_failure: table.flag("keep_on_failure").unwrap_or(false),
        expires: table.time_span("expires"),
        while_unchanged: table
            .has("while_unchanged")
            .then(|| Patterns::new(table.parsed("while_unchanged", Pattern::parse))),
    }
}

fn rule(table: &Table, facts: &[Fact], tools: &dyn ToolNames) -> Rule {
    table.allow_only(keys::RULE);
    let needs = table.some_texts("needs");
    let known: Vec<&str> = facts.iter().map(|fact| fact.name.as_str()).collect();
    for (name, span) in needs.iter().filter(|(name, _)| !known.contains(name)) {
        table.report(Problem::unknown(span, "fact", name, &known));
    }
    let (terms, chooser, on) = (
        terms(table),
        chooser(table, tools),
        table.choice("on", ON_VALUES).unwrap_or(On::Call),
    );
    if on != On::Call && !matches!(terms.otherwise, Verdict::Deny | Verdict::Warn) {
        table.object(
            "otherwise",
            "only a rule on a call can ask, approve or halt",
            "Write `deny` or `warn`.",
        );
    }
    if on != On::Call && table.has("command") {
        table.object(
            "command",
            "only a rule on a call can choose by `command`",
            "Earn a fact from the command, and name it in `needs`.",
        );
    }
    if on == On::Result
        && chooser
            .tools
            .iter()
            .any(|tool| tool.server.is_none() && tools.is_built_in(&tool.name))
    {
        table.object(
            "tool",
            "only an MCP tool's result can be withheld",
            "Guard files with `[paths.NAME]`.",
        );
    }
    Rule {
        on,
        terms,
        chooser,
        needs: needs.into_iter().map(|(name, _)| name.to_owned()).collect(),
        require: table.expr("require"),
    }
}

fn limit(table: &Table, tools: &dyn ToolNames) -> Limit {
    table.allow_only(keys::LIMIT);
    table.require("max", "500");
    if table.has("per") || table.has("release_when") || !table.has("amount") {
        table.require("within", "\"session\"");
    }
    Limit {
        terms: terms(table),
        chooser: chooser(table, tools),
        amount: table.expr("amount"),
        max: max(table).unwrap_or(Max::Fixed(Decimal::ZERO)),
        within: within(table),
        per: table.expr("per"),
        release_when: table.expr("release_when"),
    }
}

fn formatter(table: &Table) -> CustomFormatter {
    table.allow_only(keys::FORMATTER);
    table.require("match", "[\"*.sql\"]");
    table.require("command", "[\"sqlfmt\", \"{file}\"]");
    let command: Vec<String> = table
        .some_texts("command")
        .into_iter()
        .map(|(word, _)| word.to_owned())
        .collect();
    if table
        .value("command")
        .and_then(DeValue::as_str)
        .is_some_and(|line| line.contains(' '))
    {
        table.mistyped(
            "command",
            "a list of arguments, since no shell reads it",
            "[\"sqlfmt\", \"{file}\"]",
        );
    }
    CustomFormatter {
        name: table.name.to_owned(),
        patterns: Patterns::new(table.parsed("match", Pattern::parse)),
        command,
    }
}

fn format(table: Option<&Table>, customs: &[CustomFormatter]) -> Format {
    let timeout = TimeDelta::seconds(20);
    let Some(table) = table else {
        return Format {
            disable: Vec::new(),
            exclude: Patterns::default(),
            timeout,
            skip_unformatted: false,
        };
    };
    table.allow_only(keys::FORMAT);
    let mut known: Vec<&str> = keys::FORMATTER_NAMES.split(' ').collect();
    known.extend(customs.iter().map(|custom| custom.name.as_str()));
    for (name, span) in table
        .texts("disable")
        .iter()
        .filter(|(name, _)| !known.contains(name))
    {
        table.report(Problem::unknown(span, "formatter", name, &known));
    }
    let excludes = !table.strings("exclude").is_empty();
    Format {
        disable: table.strings("disable"),
        exclude: Patterns::new(if excludes {
            table.parsed("exclude", Pattern::parse)
        } else {
            Vec::new()
        }),
        timeout: table.time_span("timeout").unwrap_or(timeout),
        skip_unformatted: table.flag("skip_unformatted").unwrap_or(false),
    }
}

fn log(table: &Table) -> Log {
    table.allow_only(keys::LOG);
    Log {
        mask: table.strings("mask"),
        keep: table.time_span("keep"),
    }
}

fn approvals(table: Option<&Table>) -> Approvals {
    table.inspect(|table| table.allow_only(keys::APPROVALS));
    Approvals {
        expires: table
            .and_then(|table| table.time_span("expires"))
            .unwrap_or(TimeDelta::hours(24)),
        on_decision: table
            .map(|table| table.strings("on_decision"))
            .unwrap_or_default(),
        notify: table
            .map(|table| table.strings("notify"))
            .unwrap_or_default(),
    }
}

fn max(table: &Table) -> Option<Max> {
    let number = match table.value("max")? {
        DeValue::String(_) => return table.expr("max").map(Max::Computed),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .ok()
            .map(Decimal::from),
        DeValue::Float(number) => number
            .as_str()
            .parse()
            .or_else(|_| Decimal::from_scientific(number.as_str()))
            .ok(),
        _ => None,
    };
    let number = number.filter(|number| *number >= Decimal::ZERO);
    if number.is_none() {
        table.mistyped("max", "zero or more, or an expression", "500");
    }
    number.map(Max::Fixed)
}

fn within(table: &Table) -> Option<Within> {
    let within = match table.value("within")?.as_str() {
        Some("session") => Some(Within::Session),
        other => other.and_then(time_span).map(Within::Last),
    };
    if within.is_none() {
        table.mistyped(
            "within",
            "\"session\" or a span of time in s, m, h, d or w",
            "\"24h\"",
        );
    }
    within
}
