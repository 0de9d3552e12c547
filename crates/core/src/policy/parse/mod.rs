//! From the texts of all layers to one policy.

mod entries;
mod inherit;
mod settings;

use std::cell::RefCell;
use std::sync::Arc;

use self::inherit::Entries;
use self::settings::Settings;
use super::document::Value;
use super::keys::{self, MODES};
use super::layers::{Layer, Part, Parts};
use super::names::{Namespace, is_free_name};
use super::source::{PACK_PREFIX, Sources};
use super::table::Table;
use super::{CustomFormatter, Expr, Fact, Mode, On, Policy, Problem, Terms};
use crate::{Verdict, text};

pub const UPGRADE: &str = "Upgrade hookgate on this machine.";

pub struct Parsed {
    /// The policy is whole only if no problem is an error. Otherwise it holds what could be read, for further checks.
    pub policy: Policy,
    pub problems: Vec<Problem>,
    /// Each entry and setting as its file has it, if that was asked for.
    pub listing: String,
}

pub fn parse(
    Parts {
        sources,
        parts,
        problems,
        ..
    }: Parts,
    lists: bool,
) -> Parsed {
    let (problems, namespaces) = (RefCell::new(problems), namespaces(&parts, &sources));
    let tops = parts.iter().zip(&namespaces).map(|(part, namespace)| {
        // What is left of a file with a syntax error would only give misleading further problems.
        let is_whole = part.syntax_errors.is_empty();
        let fields = if is_whole { &part.fields[..] } else { &[] };
        let top = Table::root(fields, sources.start_of(part.source), namespace, &problems);
        match is_whole {
            true => version(&top),
            false => problems
                .borrow_mut()
                .extend(syntax_problems(part, &sources)),
        }
        top.allow_only(keys::TOP);
        top.texts("extends");
        top
    });
    let tops: Vec<Table> = tops.collect();
    let layers = inherit::layers(&parts, &tops);
    let settings = Settings::new(parts.iter().map(|part| part.layer).zip(&tops));
    let formatters: Vec<CustomFormatter> = layers
        .iter()
        .flat_map(|(_, layer)| layer.of("formatters"))
        .map(entries::formatter)
        .collect();
    let mut policy = Policy {
        shared_ledger: settings.shared_ledger(),
        ledger: settings.ledger(),
        runners: settings.runners(),
        format: settings.format(&formatters),
        public_names: settings.public_names(),
        restore: settings.restore(),
        log: settings.log(),
        approvals: settings.approvals(),
        formatters,
        checks: layers
            .iter()
            .flat_map(|(_, layer)| layer.of("checks"))
            .map(entries::check)
            .collect(),
        ..Policy::default()
    };
    for (layer, found) in &layers {
        let mode = settings.of_layer(*layer, "gate", |gate| gate.choice("mode", MODES));
        add_layer(&mut policy, *layer, found, mode.unwrap_or(Mode::Enforce));
    }
    apply_pack_settings(&mut policy.lets);
    for namespace in &namespaces {
        let own = policy
            .lets
            .iter()
            .filter(|(_, expr)| Arc::ptr_eq(&expr.namespace, namespace));
        namespace.lets.get_or_init(|| {
            own.map(|(name, expr)| (name.clone(), expr.source.clone()))
                .collect()
        });
    }
    let listing = if lists {
        inherit::listing(&layers, &settings, &sources)
    } else {
        String::new()
    };
    // What an older binary does not understand is no mistake in the policy.
    let too_old = settings.all("gate").find_map(min_version);
    let mut problems = too_old.map_or_else(|| problems.take(), |too_old| vec![too_old]);
    problems.sort_by_key(|problem| problem.span.start);
    problems.dedup_by(|a, b| a.span == b.span && a.message == b.message);
    Parsed {
        policy: Policy { sources, ..policy },
        problems,
        listing,
    }
}

/// A ledger's name becomes part of a folder's name.
pub fn is_ledger_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A pack's `let` that starts with the pack's name is a setting, which a `let` of its layer replaces.
fn apply_pack_settings(lets: &mut [(String, Expr)]) {
    for index in 0..lets.len() {
        let (name, default) = &lets[index];
        let Some((layer, pack)) = default.namespace.prefix.split_once(PACK_PREFIX) else {
            continue;
        };
        let is_setting = name.starts_with(&pack.replace(':', "_"));
        let is_chosen = |(other, expr): &&(String, Expr)| {
            is_setting && other == name && expr.namespace.prefix == layer
        };
        if let Some((_, chosen)) = lets.iter().find(is_chosen) {
            lets[index].1 = Expr::new(&chosen.source, chosen.span.clone(), &default.namespace);
        }
    }
}

/// The namespace of each part. A pack has its own, so that no fact or `let` of a project changes what it means.
fn namespaces(parts: &[Part], sources: &Sources) -> Vec<Arc<Namespace>> {
    let layers = [Layer::Project, Layer::User, Layer::System]
        .map(|layer| Arc::new(Namespace::new(layer.prefix().into())));
    let of_part = |part: &Part| match &sources.all()[part.source] {
        pack if pack.is_pack() => Arc::new(Namespace::new(format!(
            "{}{}:",
            part.layer.prefix(),
            pack.name
        ))),
        _ => layers[part.layer as usize].clone(),
    };
    parts.iter().map(of_part).collect()
}

fn syntax_problems(part: &Part, sources: &Sources) -> Vec<Problem> {
    let problem = |error: &toml::de::Error| {
        let (start, span) = (sources.start_of(part.source), error.span().unwrap_or(0..0));
        let span = start + span.start..start + span.end;
        Problem::new(
            &span,
            format!("invalid TOML: {}", error.message()),
            syntax_help(sources.line(&span)),
        )
    };
    let mut found: Vec<Problem> = part.syntax_errors.iter().map(problem).collect();
    found.sort_by_key(|problem| problem.span.start);
    found.dedup_by_key(|problem| sources.position(&problem.span));
    found
}

fn add_layer(policy: &mut Policy, layer: Layer, found: &Entries, mode: Mode) {
    let taken: Vec<String> = policy.terms().map(|terms| terms.name.clone()).collect();
    let adjust = |terms: &mut Terms, table: &Table, may_soften: bool| {
        if found.has_earlier_namesake(table) {
            terms
                .name
                .insert_str(0, &table.namespace.prefix.replace(PACK_PREFIX, ""));
        } else if taken.contains(&terms.name) {
            terms.name.insert_str(0, layer.prefix());
        }
        if may_soften
            && mode == Mode::Warn
            && matches!(terms.otherwise, Verdict::Deny | Verdict::Ask)
        {
            terms.would_be = Some(std::mem::replace(&mut terms.otherwise, Verdict::Warn));
        }
    };
    policy
        .facts
        .extend(found.of("facts").map(|table| entries::fact(table)));
    for table in found.of("paths") {
        let mut path = entries::path_rule(table);
        adjust(&mut path.terms, table, true);
        policy.paths.push(path);
    }
    for table in found.of("rules") {
        let mut rule = entries::rule(table, &policy.facts);
        adjust(&mut rule.terms, table, rule.on == On::Call);
        policy.rules.push(rule);
    }
    for table in found.of("limits") {
        let mut limit = entries::limit(table);
        if let Some(other) = policy.limits.iter().find(|other| other.sum == limit.sum) {
            table.report(Problem::new(
                &other.terms.span,
                format!("`{}` is the name of another policy's sum", limit.sum),
                "Rename this limit.",
            ));
        }
        adjust(&mut limit.terms, table, false);
        policy.limits.push(limit);
    }
    let lets = found
        .lets()
        .filter_map(|(name, table)| named_expression(name, table, &policy.facts));
    policy.lets.extend(lets);
}

fn named_expression(name: &str, table: &Table, facts: &[Fact]) -> Option<(String, Expr)> {
    if !is_free_name(name)
        || facts
            .iter()
            .any(|fact| fact.name_in(table.namespace) == Some(name))
    {
        let help = "Use letters, digits and `_`, and a name that no fact or variable has, such as `refund_total`.";
        table.object(
            name,
            format!("`{}` cannot name an expression", text::brief(name)),
            help,
        );
        return None;
    }
    Some((name.to_owned(), table.expr(name)?))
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
    match top.value("version") {
        Some(Value::Integer(1)) => {}
        Some(Value::Integer(_)) => {
            top.object(
                "version",
                "this hookgate reads only version 1",
                "Upgrade hookgate, or write `version = 1`.",
            );
        }
        Some(_) => top.mistyped("version", "a whole number", "1"),
        None => top.object(
            "version",
            "`version` is missing",
            "Start the file with `version = 1`.",
        ),
    }
}

fn min_version(table: &Table) -> Option<Problem> {
    let (needed, own) = (table.text("min_version")?, env!("CARGO_PKG_VERSION"));
    if text::version(needed).is_none() {
        table.mistyped("min_version", "a version", &format!("\"{own}\""));
    }
    let message = format!("the policy needs hookgate {needed} or later, and this is {own}");
    (text::version(needed) > text::version(own))
        .then(|| Problem::new(&table.span_of("min_version"), message, UPGRADE))
}
