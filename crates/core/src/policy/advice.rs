//! What `check` says of a call in an expression that cannot work.

use cel::common::ast::{CallExpr, Expr as Node, LiteralValue, operators};
use cel::{Context, ExecutionError, IdedExpr, Value};

use super::expr::environment;
use super::signatures::{Signature, Types};
use super::syntax::{children, children_mut, parse};
use super::table::time_span;
use super::{Expr, Problem};
use crate::text::{brief, counted};

pub const UNWRAP: &str = "`.?` gives an optional: end it with `.orValue(…)`.";

/// How to make these types meet.
pub fn conversion(types: &[Types]) -> &'static str {
    let has = |name| types.contains(&Types::of(name));
    match () {
        () if has("optional") => UNWRAP,
        () if has("timestamp") || has("duration") => {
            "Read a time with `timestamp(…)`, and a span with `duration(…)`."
        }
        () if has("type") => "Write a type without quotes, as in `type(input.id) == string`.",
        () => "Convert one side, with `string(…)`, `double(…)` or `int(…)`.",
    }
}

/// The message and help for a call that fits none of its forms.
pub fn mismatch(
    call: &CallExpr,
    name: &str,
    forms: &[&Signature],
    is_method: bool,
    types: &[Types],
) -> (String, String) {
    let given = types
        .iter()
        .map(Types::to_string)
        .collect::<Vec<_>>()
        .join(" and ");
    if !name.starts_with(char::is_alphabetic) {
        let help = match (name, types) {
            (operators::IN, [_, text]) if *text == Types::of("string") => {
                "For text, write `text.contains(part)`."
            }
            (operators::IN, [_, other]) if !other.may_be("list|map|optional") => {
                "Put a list or a map after `in`."
            }
            _ => conversion(types),
        };
        let operator = name.trim_matches(['_', '@']);
        return mixed_arithmetic(call, types)
            .unwrap_or((format!("`{operator}` cannot take {given}"), help.into()));
    }
    let written: Vec<_> = forms
        .iter()
        .map(|form| format!("`{}`", form.form))
        .collect();
    let help = format!("Write it as {}.", written.join(" or "));
    if forms
        .iter()
        .any(|form| form.has_shape(is_method, types.len()))
    {
        let is_wrapped =
            types.contains(&Types::of("optional")) && !forms[0].form.starts_with("optional");
        return (
            format!("`{name}` cannot take {given}"),
            if is_wrapped { UNWRAP.into() } else { help },
        );
    }
    let fault = match forms.iter().any(|form| form.is_method == is_method) {
        true => format!("cannot take {}", counted(call.args.len(), "argument")),
        false if is_method => "does not follow a dot".into(),
        false => "must follow a value and a dot".into(),
    };
    (format!("`{name}` {fault}"), help)
}

fn mixed_arithmetic(call: &CallExpr, types: &[Types]) -> Option<(String, String)> {
    let whole = types.iter().position(|side| *side == Types::of("int"));
    let has_double = types.iter().any(|side| side.may_be("double"));
    let (message, help) = match call.func_name.as_str() {
        operators::MODULO if has_double => (
            "`%` takes only integers",
            "wrap the value in `int(…)`".into(),
        ),
        name if has_double && ["_+_", "_-_", "_*_", "_/_"].contains(&name) => (
            "arithmetic mixes a double and an integer",
            match &call.args.get(whole?)?.expr {
                Node::Literal(LiteralValue::Int(n)) => {
                    format!("write `{0}.0` for `{0}`", n.inner())
                }
                Node::Call(size) if size.func_name == "size" => "write `double(size(…))`".into(),
                _ => "wrap the integer in `double(…)`".into(),
            },
        ),
        _ => return None,
    };
    Some((message.into(), format!("JSON numbers are doubles: {help}.")))
}

fn is_literal(tree: &IdedExpr) -> bool {
    matches!(tree.expr, Node::Literal(_) | Node::List(_) | Node::Map(_))
        && children(tree).into_iter().all(is_literal)
}

/// Tries a part whose failure would rest on its literals alone. The types are known to fit.
pub fn fails_as_written(tree: &IdedExpr, expr: &Expr) -> Option<Problem> {
    // If a pattern, a time zone or a divisor is at fault, any first operand shows it.
    let stand_in = match &tree.expr {
        Node::Call(call) => match (
            call.func_name.as_str(),
            call.args.last().map(|last| &last.expr),
        ) {
            ("matches", _) => Some("''"),
            (name, Some(_)) if name.starts_with("get") => Some("timestamp(0)"),
            (operators::DIVIDE | operators::MODULO, Some(Node::Literal(LiteralValue::Int(_)))) => {
                Some("1")
            }
            _ => None,
        },
        _ => None,
    };
    if !children(tree)
        .into_iter()
        .skip(usize::from(stand_in.is_some()))
        .all(is_literal)
    {
        return None;
    }
    let mut trial = tree.clone();
    if let Some(stand_in) = stand_in {
        **children_mut(&mut trial).first_mut()? = parse(stand_in).ok()?;
    }
    let words = match Context::with_env(environment()).resolve(&trial) {
        // This is a name, or a function that only the gate adds.
        Err(ExecutionError::UndeclaredReference(_)) => None,
        Err(error) => unreadable_text(tree).or_else(|| {
            let message = format!("this always fails: {}", brief(&error.to_string()));
            Some((message, "Correct that value.".into()))
        }),
        // The library reads a span as far as it can, and drops the rest.
        Ok(Value::Duration(_)) => text_of(tree)
            .filter(|(_, text)| text.contains(['d', 'w']))
            .and(unreadable_text(tree)),
        Ok(_) => None,
    };
    let (message, help) = words?;
    Some(Problem::new(&expr.span, message, help))
}

/// A call's name, and the text that is its last argument.
fn text_of(tree: &IdedExpr) -> Option<(&str, &str)> {
    let Node::Call(call) = &tree.expr else {
        return None;
    };
    match &call.args.last()?.expr {
        Node::Literal(LiteralValue::String(text)) => Some((&call.func_name, text.inner())),
        _ => None,
    }
}

fn unreadable_text(tree: &IdedExpr) -> Option<(String, String)> {
    let (name, literal) = text_of(tree)?;
    let help = match name {
        "duration" => {
            let hours = time_span(literal).map_or(24, |span| span.num_hours());
            format!("CEL counts in h, m and s: write `duration('{hours}h')`.")
        }
        "timestamp" => "Write it like `timestamp('2026-01-31T00:00:00Z')`.".into(),
        "matches" => "Write a regular expression in RE2 syntax.".into(),
        _ if name.starts_with("get") => "Write a time zone like 'Europe/Paris' or '-05:00'.".into(),
        _ => return None,
    };
    Some((format!("`{name}` cannot read '{}'", brief(literal)), help))
}
