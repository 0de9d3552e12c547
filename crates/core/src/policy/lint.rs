//! Finds expressions that could never be evaluated, before a call depends on one.

use std::collections::HashMap;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr as Node, LiteralValue, operators};

use super::names::{SHADOWABLE, TYPE_NAMES, VARIABLES, fields_of, is_free_name, split_name};
use super::signatures::Signature;
use super::syntax::children;
use super::types::Checker;
use super::{Currency, EarnedOn, Expr, Fact, Max, On, Policy, Problem};

const OF_A_CALL: &[&str] = &["input", "tool", "reads", "writes", "added_text"];
const ALWAYS: &[&str] = &["now", "session", "git", "agent", "context"];
const OF_A_PUSH: &[&str] = &["branch", "force"];
const FIGURES: &[&str] = &["amount", "max", "used", "left"];

pub fn policy(policy: &Policy) -> Vec<Problem> {
    let mut lint = Lint {
        facts: &policy.facts,
        has_call: true,
        signatures: &Signature::all(),
        wanted: wanted(policy),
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
        if let Some(Currency::Computed(currency)) = &limit.currency {
            lint.all([currency], &["command"]);
        }
        lint.all(&limit.release_when, &["result", "error"]);
        lint.all(&limit.confirm_when, &["result"]);
        lint.all(
            limit.terms.reason.expressions(),
            &[&["command", "money"], FIGURES].concat(),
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

/// A key, the types that it takes, and their name.
type Wanted = (&'static str, &'static str, &'static str);

/// What each expression has to give, by where it starts.
fn wanted(policy: &Policy) -> HashMap<usize, Wanted> {
    let mut wanted = HashMap::new();
    let mut want = |expr: Option<&Expr>, key, (types, words)| {
        wanted.extend(expr.map(|expr| (expr.span.start, (key, types, words))));
    };
    let (test, number) = (("bool", "true or false"), ("number|string", "a number"));
    let key = (
        "bool|number|string|bytes|list|map|timestamp|duration",
        "a value to tell calls apart by",
    );
    for chooser in policy.choosers() {
        want(chooser.when.as_ref(), "`when`", test);
    }
    for fact in &policy.facts {
        want(fact.key.as_ref(), "`key`", key);
        want(
            fact.each.as_ref().map(|each| &each.items),
            "`each`",
            ("list", "a list"),
        );
        want(fact.each.as_ref().map(|each| &each.key), "`each_key`", key);
    }
    for rule in &policy.rules {
        want(rule.require.as_ref(), "`require`", test);
    }
    for limit in &policy.limits {
        want(limit.release_when.as_ref(), "`release_when`", test);
        want(limit.confirm_when.as_ref(), "`confirm_when`", test);
        want(limit.amount.as_ref(), "`amount`", number);
        want(limit.per.as_ref(), "`per`", key);
        if let Some(Currency::Computed(currency)) = &limit.currency {
            want(Some(currency), "`currency`", ("string", "three letters"));
        }
        if let Max::Computed(max) = &limit.max {
            want(Some(max), "`max`", number);
        }
    }
    wanted
}

struct Lint<'a> {
    facts: &'a [Fact],
    has_call: bool,
    signatures: &'a [Signature],
    wanted: HashMap<usize, Wanted>,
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
            let mut checker = Checker::new(expr, self.facts, self.signatures);
            let found = checker.check(&compiled.tree);
            if let Some((key, types, words)) = self.wanted.get(&expr.span.start) {
                checker.expect(found, types, key, words);
            }
            let names = compiled
                .names
                .iter()
                .filter(|name| !checker.unbound.contains(&name.as_str()));
            for name in names.map(|name| split_name(name).1) {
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
            self.problems.extend(checker.problems);
            self.nodes(&compiled.tree, expr);
        }
    }

    fn nodes(&mut self, tree: &IdedExpr, expr: &Expr) {
        match &tree.expr {
            Node::Call(call) => {
                self.problems.extend(self.never_equal(call, expr));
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
                        let tool = crate::ToolId::parse(literal);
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
