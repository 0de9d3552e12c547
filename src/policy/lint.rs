//! Finds expressions that could never be evaluated, before a call depends on one.

use cel::common::ast::{CallExpr, Expr as Node, LiteralValue, operators};
use cel::{Context, ExecutionError, IdedExpr};

use super::expr::{children, environment};
use super::names::{SHADOWABLE, TYPE_NAMES, VARIABLES, fields_of, is_free_name, split_name};
use super::table::time_span;
use super::{EarnedOn, Expr, Fact, Max, On, Policy, Problem};
use crate::model::ToolNames;

const OF_A_CALL: &[&str] = &["input", "tool", "reads", "writes", "added_text"];
const ALWAYS: &[&str] = &["now", "session", "git", "agent", "context"];
const OF_A_PUSH: &[&str] = &["branch", "force"];
const FIGURES: &[&str] = &["amount", "max", "used", "left"];
const COMMON_FUNCTIONS: &[&str] = &[
    "all",
    "contains",
    "double",
    "duration",
    "endsWith",
    "exists",
    "exists_one",
    "filter",
    "has",
    "int",
    "lowerAscii",
    "map",
    "matches",
    "size",
    "split",
    "startsWith",
    "string",
    "sum",
    "timestamp",
    "trim",
    "upperAscii",
];

pub fn policy(policy: &Policy, tools: &dyn ToolNames) -> Vec<Problem> {
    let mut lint = Lint {
        facts: &policy.facts,
        tools,
        has_call: true,
        problems: Vec::new(),
    };
    lint.all(
        policy.lets.iter().map(|(_, expr)| expr),
        &[&["command", "result", "error", "item", "prompt"], FIGURES].concat(),
    );
    let in_lets = std::mem::take(&mut lint.problems);
    for path in &policy.paths {
        lint.all(path.terms.reason.expressions(), &[]);
    }
    for fact in &policy.facts {
        let mut known = match fact.on {
            EarnedOn::Success => vec!["command", "result"],
            EarnedOn::Failure => vec!["command", "error"],
            EarnedOn::Prompt => vec!["prompt"],
        };
        // With `each`, `key` is evaluated only on the call being judged.
        lint.has_call = fact.earned_by().is_some() || fact.each.is_some();
        lint.all(&fact.key, if lint.has_call { &["command"] } else { &[] });
        lint.has_call = fact.earned_by().is_some();
        lint.all(fact.each.iter().map(|each| &each.items), &known);
        let on_result = [
            fact.chooser.when.as_ref(),
            fact.value.as_ref(),
            fact.fixed.as_ref(),
            fact.each.as_ref().map(|each| &each.key),
        ];
        known.extend(fact.each.as_ref().map(|_| "item"));
        lint.all(on_result.into_iter().flatten(), &known);
    }
    for rule in &policy.rules {
        lint.has_call = rule.on != On::Stop;
        let exprs = rule
            .chooser
            .when
            .iter()
            .chain(&rule.require)
            .chain(rule.terms.reason.expressions());
        lint.all(
            exprs,
            match rule.on {
                On::Call => &["command"],
                On::Result => &["result"],
                On::Stop => &[],
            },
        );
    }
    lint.has_call = true;
    for limit in &policy.limits {
        lint.all(
            [&limit.chooser.when, &limit.amount, &limit.per]
                .into_iter()
                .flatten(),
            &["command"],
        );
        if let Max::Computed(max) = &limit.max {
            lint.all([max], &["command"]);
        }
        lint.all(&limit.release_when, &["result", "error"]);
        lint.all(
            limit.terms.reason.expressions(),
            &[&["command"], FIGURES].concat(),
        );
    }
    // A mistake in a `let` is also in each expression that uses it.
    lint.problems.retain(|problem| {
        !in_lets.iter().any(|known| {
            problem
                .message
                .ends_with(known.message.trim_start_matches("invalid expression"))
        })
    });
    lint.problems.extend(in_lets);
    lint.problems
}

struct Lint<'a> {
    facts: &'a [Fact],
    tools: &'a dyn ToolNames,
    has_call: bool,
    problems: Vec<Problem>,
}

impl<'a> Lint<'a> {
    fn facts_for(&self, expr: &Expr) -> Vec<&'a str> {
        let names = self
            .facts
            .iter()
            .filter_map(|fact| fact.name_in(&expr.namespace));
        names.filter(|name| is_free_name(name)).collect()
    }

    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, also_known: &[&str]) {
        for expr in exprs {
            let lets: Vec<&str> = expr
                .namespace
                .lets()
                .iter()
                .map(|(name, _)| name.as_str())
                .collect();
            let known = [
                &self.facts_for(expr)[..],
                &lets,
                if self.has_call { OF_A_CALL } else { &[] },
                ALWAYS,
                also_known,
            ]
            .concat();
            let compiled = match expr.compiled() {
                Ok(compiled) => compiled,
                Err(cause) => {
                    let help = "Write CEL, such as `input.kind == 'gift' && input.amount <= 50`.";
                    self.problems.push(Problem::new(
                        &expr.span,
                        format!("invalid expression: {cause}"),
                        help,
                    ));
                    continue;
                }
            };
            for name in compiled.names.iter().map(|name| split_name(name).1) {
                if (VARIABLES.contains(&name) || SHADOWABLE.contains(&name))
                    && !known.contains(&name)
                {
                    let help = format!("This expression can use: {}.", known.join(", "));
                    self.problems.push(Problem::new(
                        &expr.span,
                        format!("`{name}` has no value here"),
                        help,
                    ));
                } else if !known.contains(&name) && !TYPE_NAMES.contains(&name) {
                    self.problems.push(Problem::unknown(
                        &expr.span,
                        "fact or variable",
                        name,
                        &known,
                    ));
                }
            }
            self.nodes(&compiled.tree, expr);
        }
    }

    fn nodes(&mut self, tree: &IdedExpr, expr: &Expr) {
        match &tree.expr {
            Node::Call(call) => {
                let problem =
                    mixed_arithmetic(call, expr).or_else(|| bad_literal(tree, call, expr));
                let problem = problem
                    .or_else(|| unknown_function(call, expr))
                    .or_else(|| self.never_equal(call, expr));
                self.problems.extend(problem);
            }
            Node::Select(select) => {
                if let Some(variable) = self.variable(&select.operand) {
                    self.field(
                        &select.field,
                        &format!("`{variable}`"),
                        fields_of(variable),
                        expr,
                    );
                }
            }
            Node::Comprehension(repeat) => {
                if let Node::Select(list) = &repeat.iter_range.expr
                    && self.variable(&list.operand) == Some("command")
                    && list.field == "pushes"
                {
                    self.fields_of_push(&repeat.loop_step, &repeat.iter_var, expr);
                }
            }
            _ => {}
        }
        children(tree)
            .into_iter()
            .for_each(|child| self.nodes(child, expr));
    }

    /// The name, if it is one that no fact shadows.
    fn variable<'t>(&self, tree: &'t IdedExpr) -> Option<&'t str> {
        let Node::Ident(name) = &tree.expr else {
            return None;
        };
        let is_fact = self.facts.iter().any(|fact| fact.name == *name);
        (!is_fact).then(|| split_name(name).1)
    }

    fn field(&mut self, field: &str, owner: &str, known: &[&str], expr: &Expr) {
        if !known.is_empty() && !known.contains(&field) {
            let kind = format!("field of {owner}");
            self.problems
                .push(Problem::unknown(&expr.span, &kind, field, known));
        }
    }

    fn fields_of_push(&mut self, tree: &IdedExpr, push: &str, expr: &Expr) {
        match &tree.expr {
            Node::Select(select) if self.variable(&select.operand) == Some(push) => {
                self.field(&select.field, "a push", OF_A_PUSH, expr);
            }
            Node::Comprehension(inner) if inner.iter_var == push => {}
            _ => children(tree)
                .into_iter()
                .for_each(|child| self.fields_of_push(child, push, expr)),
        }
    }

    /// A literal that `tool` or `session.facts` can never hold.
    fn never_equal(&self, call: &CallExpr, expr: &Expr) -> Option<Problem> {
        let [left, right] = call.args.as_slice() else {
            return None;
        };
        let is_named = |tree: &IdedExpr, wanted: &str| matches!(&tree.expr, Node::Ident(name) if split_name(name).1 == wanted);
        [(left, right), (right, left)]
            .into_iter()
            .find_map(|(literal, other)| {
                let Node::Literal(LiteralValue::String(literal)) = &literal.expr else {
                    return None;
                };
                let literal: &str = literal.inner();
                match (call.func_name.as_str(), &other.expr) {
                    (operators::IN, Node::Select(list))
                        if is_named(&list.operand, "session") && list.field == "facts" =>
                    {
                        let facts = self.facts_for(expr);
                        (!facts.contains(&literal))
                            .then(|| Problem::unknown(&expr.span, "fact", literal, &facts))
                    }
                    (operators::EQUALS | operators::NOT_EQUALS, _) if is_named(other, "tool") => {
                        let tool = self.tools.parse(literal);
                        let bare = tool
                            .name()
                            .rsplit('/')
                            .next()
                            .filter(|bare| *bare != literal)?;
                        Some(Problem::new(
                            &expr.span,
                            "`tool` never includes the server",
                            format!("Compare it with '{bare}'."),
                        ))
                    }
                    _ => None,
                }
            })
    }
}

const ARITHMETIC: &[&str] = &[
    operators::ADD,
    operators::SUBSTRACT,
    operators::MULTIPLY,
    operators::DIVIDE,
    operators::MODULO,
];

fn mixed_arithmetic(call: &CallExpr, expr: &Expr) -> Option<Problem> {
    let [left, right] = call.args.as_slice() else {
        return None;
    };
    if !ARITHMETIC.contains(&call.func_name.as_str()) {
        return None;
    }
    if call.func_name == operators::MODULO && call.args.iter().any(is_double) {
        let help = "JSON numbers are doubles: wrap the value in `int(…)`.";
        return Some(Problem::new(&expr.span, "`%` takes only integers", help));
    }
    let help =
        [(left, right), (right, left)]
            .into_iter()
            .find_map(|(whole, other)| match &whole.expr {
                Node::Literal(LiteralValue::Int(n)) if is_double(other) => {
                    Some(format!("write `{0}.0` for `{0}`", n.inner()))
                }
                Node::Call(size) if size.func_name == "size" && is_double(other) => {
                    Some("write `double(size(…))`".into())
                }
                _ => None,
            })?;
    Some(Problem::new(
        &expr.span,
        "arithmetic mixes a double and an integer",
        format!("JSON numbers are doubles: {help}."),
    ))
}

/// Whether this is a double, if it is a number at all.
fn is_double(tree: &IdedExpr) -> bool {
    match &tree.expr {
        // `n` is the one integer that hookgate supplies, in `session.calls`.
        Node::Select(select) => select.field != "n" && !select.test,
        Node::Ident(name) => FIGURES.contains(&name.as_str()),
        Node::Literal(literal) => matches!(literal, LiteralValue::Double(_)),
        Node::Call(call) if ARITHMETIC.contains(&call.func_name.as_str()) => {
            call.args.iter().all(is_double)
        }
        Node::Call(call) if call.func_name == operators::INDEX => {
            call.args.first().is_some_and(is_double)
        }
        Node::Call(call) => call.func_name == "double",
        _ => false,
    }
}

fn bad_literal(tree: &IdedExpr, call: &CallExpr, expr: &Expr) -> Option<Problem> {
    let Node::Literal(LiteralValue::String(literal)) = &call.args.last()?.expr else {
        return None;
    };
    let literal: &str = literal.inner();
    let fails = || Context::with_env(environment()).resolve(tree).is_err();
    let help = match call.func_name.as_str() {
        "duration" if literal.contains(['d', 'w']) || fails() => {
            let hours = time_span(literal).map_or(24, |span| span.num_hours());
            format!("CEL counts in h, m and s: write `duration('{hours}h')`.")
        }
        "timestamp" if fails() => "Write it like `timestamp('2026-01-31T00:00:00Z')`.".into(),
        "matches" if regex::Regex::new(literal).is_err() => {
            "Write a regular expression in RE2 syntax.".into()
        }
        _ => return None,
    };
    Some(Problem::new(
        &expr.span,
        format!("`{}` cannot read '{literal}'", call.func_name),
        help,
    ))
}

/// The library does not list its functions, so this calls the name and sees whether it is known.
fn unknown_function(call: &CallExpr, expr: &Expr) -> Option<Problem> {
    let name = call.func_name.as_str();
    let is_namespaced = matches!(call.target.as_deref(), Some(IdedExpr { expr: Node::Ident(space), .. })
        if TYPE_NAMES.contains(&space.as_str()));
    let is_sum = name == "sum" && call.target.is_some() && call.args.is_empty();
    if name == "sum" && !is_sum {
        let help = "Write it after the list, such as `input.items.map(item, item.price).sum()`.";
        return Some(Problem::new(&expr.span, "`sum` takes no arguments", help));
    } else if !name.starts_with(char::is_alphabetic) || is_namespaced || is_sum {
        return None;
    }
    let null = || IdedExpr {
        id: 0,
        expr: Node::Literal(LiteralValue::Null),
    };
    let (target, args) = (
        call.target.as_ref().map(|_| Box::new(null())),
        call.args.iter().map(|_| null()).collect(),
    );
    let probe = IdedExpr {
        id: 0,
        expr: Node::Call(CallExpr {
            func_name: name.to_owned(),
            target,
            args,
        }),
    };
    let unknown = matches!(
        Context::with_env(environment()).resolve(&probe),
        Err(ExecutionError::UndeclaredReference(_))
    );
    unknown.then(|| Problem::unknown(&expr.span, "function", name, COMMON_FUNCTIONS))
}
