//! From one TOML table to a path, fact, rule, limit or formatter.

use rust_decimal::Decimal;

use crate::money::{Unit, Units};
use crate::policy::document::Value;
use crate::policy::keys::{self, DENIED, EARNED_ON, IF_CHANGED, ON_VALUES, ONLY, UNITS, VERDICTS};
use crate::policy::names::is_free_name;
use crate::policy::table::{Table, time_span};
use crate::policy::{
    Check, CheckOn, Chooser, CommandPattern, Currency, CustomFormatter, Denied, Each, EarnedOn,
    Fact, IfChanged, Limit, Max, On, PathRule, Patterns, Problem, Reason, Rule, Terms, Within,
};
use crate::{Approvers, ToolPattern, Verdict};

fn terms(table: &Table) -> Terms {
    table.require("reason", "\"Tell Claude what to do instead.\"");
    let reason = table
        .text("reason")
        .map(|text| Reason::parse(text, table.span_of("reason"), table.namespace));
    let otherwise = table.choice("otherwise", VERDICTS).unwrap_or(Verdict::Deny);
    for key in ["why", "approvers"] {
        if table.has(key) && otherwise != Verdict::Approve {
            let help = "Write `otherwise = \"approve\"`, or remove this line.";
            table.object(
                key,
                format!("`{key}` has no effect, since no person is asked"),
                help,
            );
        }
    }
    Terms {
        name: table.name.to_owned(),
        span: table.span.clone(),
        reason: reason
            .and_then(|reason| reason.map_err(|problem| table.report(problem)).ok())
            .unwrap_or_default(),
        otherwise,
        would_be: None,
        why: table.text("why").unwrap_or_default().trim().to_owned(),
        approvers: approvers(table),
    }
}

fn approvers(entry: &Table) -> Option<Approvers> {
    if entry.value("approvers")?.as_table().is_none() {
        entry.mistyped("approvers", "a table", "{ count = 2, role = \"finance\" }");
        return None;
    }
    let table = entry.table("approvers")?;
    table.allow_only(keys::APPROVERS);
    let count = table.value("count").map_or(Some(1), |count| match count {
        Value::Integer(count) => usize::try_from(*count).ok(),
        _ => None,
    });
    if count.is_none_or(|count| !(1..=20).contains(&count)) {
        table.mistyped("count", "a whole number from 1 to 20", "2");
    }
    let role = table.text("role").map(|role| role.trim().to_lowercase());
    if role.as_ref().is_some_and(String::is_empty) {
        table.mistyped("role", "a name", "\"finance\"");
    }
    Some(Approvers {
        count: count?,
        role,
    })
}

fn chooser(table: &Table) -> Chooser {
    Chooser {
        tools: table.parsed("tool", ToolPattern::parse),
        commands: table.commands("command"),
        remote: table.flag("remote").unwrap_or(false),
        when: table.expr("when"),
        span: table.span_of("tool"),
    }
}

pub fn path_rule(table: &Table) -> PathRule {
    table.allow_only(keys::PATH);
    if !table.has("match_from") {
        table.require("match", "[\".env\"]");
    }
    table.require("deny", "[\"read\", \"write\"]");
    let patterns = table.strings("match");
    if !table.has("match_from")
        && !patterns.is_empty()
        && patterns.iter().all(|pattern| pattern.starts_with('!'))
    {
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
    if table.has("if_changed") && !deny.is_empty() && !deny.iter().any(|denied| denied.is_writing())
    {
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
        patterns: Patterns::new(table.patterns("match")).also_for(table.strings("elsewhere")),
        match_from: table.strings("match_from"),
        may_start: table.flag("may_start").unwrap_or(false),
        deny,
        only: table.choice("only", ONLY),
        unless_command: table.commands("unless_command"),
    }
}

pub fn fact(table: &Table) -> Fact {
    table.allow_only(keys::FACT);
    let on = table.choice("on", EARNED_ON).unwrap_or(EarnedOn::Success);
    if on == EarnedOn::Prompt {
        for key in ["tool", "command"].into_iter().filter(|key| table.has(key)) {
            table.object(
                key,
                format!("a fact from a prompt has no `{key}`"),
                "Remove this line. To have a tool use the fact up, name it in `withdrawn_by`.",
            );
        }
    } else if !table.has("command") {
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
    let mut chooser = chooser(table);
    for tool in &mut chooser.tools {
        tool.is_strict = true;
    }
    Fact {
        name: table.namespace.qualified(table.name),
        on,
        chooser,
        key: table.expr("key"),
        each: table
            .expr("each")
            .zip(table.expr("each_key"))
            .map(|(items, key)| Each { items, key }),
        value: table.expr("value"),
        fixed: table.expr("fixed"),
        withdrawn_by: table.has("withdrawn_by").then(|| Chooser {
            tools: table.parsed("withdrawn_by", ToolPattern::parse),
            commands: Vec::new(),
            remote: false,
            when: None,
            span: table.span_of("withdrawn_by"),
        }),
        keep_on_failure: table.flag("keep_on_failure").unwrap_or(false),
        expires: table.time_span("expires"),
        while_unchanged: table
            .has("while_unchanged")
            .then(|| Patterns::new(table.patterns("while_unchanged"))),
    }
}

pub fn rule(table: &Table, facts: &[Fact]) -> Rule {
    table.allow_only(keys::RULE);
    let needs = table.some_texts("needs");
    let known: Vec<&str> = facts
        .iter()
        .filter_map(|fact| fact.name_in(table.namespace))
        .collect();
    for (name, span) in needs.iter().filter(|(name, _)| !known.contains(name)) {
        table.report(Problem::unknown(span, "fact", name, &known));
    }
    let (terms, mut chooser, on) = (
        terms(table),
        chooser(table),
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
            .any(|tool| tool.server.is_none() && crate::tool::is_built_in(&tool.name))
    {
        table.object(
            "tool",
            "only an MCP tool's result can be withheld",
            "Guard files with `[paths.NAME]`.",
        );
    }
    // Every other run would meet the rule, so it need not be judged or logged.
    if on == On::Call && needs.is_empty() && chooser.commands.is_empty() {
        (chooser.commands).extend(table.text("require").and_then(CommandPattern::breaking));
    }
    Rule {
        on,
        terms,
        chooser,
        needs: needs
            .into_iter()
            .map(|(name, _)| table.namespace.qualified(name))
            .collect(),
        require: table.expr("require"),
    }
}

pub fn limit(table: &Table) -> Limit {
    table.allow_only(keys::LIMIT);
    table.require("max", "500");
    let count_held = table.flag("count_held").unwrap_or(false);
    if table.has("per")
        || table.has("release_when")
        || count_held
        || table.has("pooled")
        || !table.has("amount")
    {
        table.require("within", "\"session\"");
    }
    if table.has("units") {
        table.require("currency", "\"USD\"");
    }
    if table.has("currency") {
        table.require("amount", "\"input.amount\"");
    }
    let idempotency_key = table.text("idempotency_key");
    if idempotency_key
        .is_some_and(|path| path.starts_with("input.") || path.split('.').any(str::is_empty))
    {
        table.mistyped(
            "idempotency_key",
            "a field's path inside the input",
            "\"request.idempotency_key\"",
        );
    }
    let written = |key: &str| {
        Vec::from_iter(
            table
                .items(key)
                .iter()
                .filter_map(|item| item.value.as_text()),
        )
        .join(" ")
    };
    Limit {
        definition: ["tool", "command", "when", "amount", "per"]
            .map(written)
            .join("\n"),
        confirm_when: table.expr("confirm_when"),
        idempotency_key: idempotency_key.map(str::to_owned),
        is_pooled: table.flag("pooled").unwrap_or(false),
        title: table.text("title").unwrap_or_default().trim().to_owned(),
        currency: currency(table),
        units: table.choice("units", UNITS).unwrap_or(Units::Major),
        sum: table.namespace.qualified(table.name),
        terms: terms(table),
        chooser: chooser(table),
        amount: table.expr("amount"),
        max: max(table).unwrap_or(Max::Fixed(Decimal::ZERO)),
        within: within(table),
        per: table.expr("per"),
        release_when: table.expr("release_when"),
        count_held,
    }
}

pub fn formatter(table: &Table) -> CustomFormatter {
    table.allow_only(keys::FORMATTER);
    table.require("match", "[\"*.sql\"]");
    CustomFormatter {
        name: table.name.to_owned(),
        patterns: Patterns::new(table.patterns("match")),
        command: command(table, "[\"sqlfmt\", \"{file}\"]"),
    }
}

pub fn check(table: &Table) -> Check {
    table.allow_only(keys::CHECK);
    table.require("match", "[\"*.py\"]");
    let command = command(table, "[\"ruff\", \"check\", \"{files}\"]");
    for word in &command {
        if ["--fix", "--write", "--unsafe-fixes", "--apply"].contains(&word.as_str()) {
            table.object(
                "command",
                "a check may not change files",
                format!("Remove `{word}`."),
            );
        } else if word.contains("{file") && word != Check::FILES {
            table.object(
                "command",
                format!("`{word}` stands for no file"),
                "Write `\"{files}\"` as an argument of its own.",
            );
        }
    }
    Check {
        name: table.name.to_owned(),
        patterns: Patterns::new(table.patterns("match")),
        command,
        on: table.choice("on", keys::CHECK_ON).unwrap_or(CheckOn::Stop),
    }
}

fn command(table: &Table, example: &str) -> Vec<String> {
    table.require("command", example);
    if table
        .value("command")
        .and_then(Value::as_text)
        .is_some_and(|line| line.contains(' '))
    {
        table.mistyped(
            "command",
            "a list of arguments, since no shell reads it",
            example,
        );
    }
    let words = table.some_texts("command").into_iter();
    words.map(|(word, _)| word.to_owned()).collect()
}

fn currency(table: &Table) -> Option<Currency> {
    match Unit::new(table.text("currency")?, Units::Major) {
        Some(unit) => Some(Currency::Fixed(unit.currency)),
        None => table.expr("currency").map(Currency::Computed),
    }
}

fn max(table: &Table) -> Option<Max> {
    let number = match table.value("max")? {
        Value::Text(_) => return table.expr("max").map(Max::Computed),
        Value::Integer(number) => Some(Decimal::from(*number)),
        Value::Float(digits) => digits
            .parse()
            .or_else(|_| Decimal::from_scientific(digits))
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
    let within = match table.value("within")?.as_text() {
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
