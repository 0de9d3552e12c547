//! From the parser library's tree to ours. Its words lose their quoting and deep substitutions, so
//! those are read again from their text.

use std::sync::Arc;

use hookgate_core::MAX_NESTING;
use rable::{ListItem, ListOperator, NodeKind};

use super::word::{assignment, double_quoted, word};
use super::{Depth, Node, Parsed, Part, Redirect, Word, scan};

const DECLARERS: &[&str] = &["declare", "export", "local", "readonly", "typeset"];

pub(super) fn node(parsed: &rable::Node, depth: Depth) -> Parsed<Node> {
    if depth.levels > MAX_NESTING {
        return Err(scan::too_deep());
    }
    depth.spend(2 * size_of::<Node>())?;
    let inner = |parsed: &rable::Node| node(parsed, depth.deeper());
    let boxed = |parsed: &rable::Node| inner(parsed).map(Box::new);
    let arithmetic = |text: &str| double_quoted(text, depth).map(Node::Arithmetic);
    let none = &Vec::new();
    let (lowered, redirected) = match &parsed.kind {
        NodeKind::Command {
            assignments,
            words,
            redirects,
        } => return simple(assignments, words, redirects, depth),
        NodeKind::Pipeline { commands, .. } => {
            // `|&` arrives as a redirection between two stages.
            let stages = commands
                .iter()
                .filter(|command| !matches!(command.kind, NodeKind::Redirect { .. }));
            (
                Node::Pipeline(
                    stages
                        .map(|command| node(command, depth))
                        .collect::<Parsed<_>>()?,
                ),
                none,
            )
        }
        NodeKind::List { items } => (list(items, depth)?, none),
        NodeKind::If { redirects, .. } => (conditional(parsed, depth.deeper())?, redirects),
        NodeKind::While {
            condition,
            body,
            redirects,
        } => (Node::While(boxed(condition)?, boxed(body)?), redirects),
        NodeKind::Until {
            condition,
            body,
            redirects,
        } => (
            Node::While(Node::Not(boxed(condition)?).into(), boxed(body)?),
            redirects,
        ),
        NodeKind::For {
            var,
            words: list,
            body,
            redirects,
        }
        | NodeKind::Select {
            var,
            words: list,
            body,
            redirects,
        } => {
            let list = list.as_ref().map_or_else(
                || Ok(vec![word("\"$@\"", depth)?]),
                |list| words(list, depth),
            )?;
            (Node::For(var.clone(), list, boxed(body)?), redirects)
        }
        NodeKind::ForArith {
            init,
            cond,
            incr,
            body,
            redirects,
        } => (
            Node::While(
                arithmetic(&format!("{init};{cond};{incr}"))?.into(),
                boxed(body)?,
            ),
            redirects,
        ),
        NodeKind::Case {
            word: subject,
            patterns,
            redirects,
        } => {
            let clause = |clause: &rable::CasePattern| {
                let body = clause
                    .body
                    .as_ref()
                    .map_or(Ok(Node::Sequence(Vec::new())), inner)?;
                Ok((
                    words(&clause.patterns, depth)?,
                    body,
                    clause.terminator.contains('&'),
                ))
            };
            (
                Node::Case(
                    word(text(subject), depth)?,
                    patterns.iter().map(clause).collect::<Parsed<_>>()?,
                ),
                redirects,
            )
        }
        NodeKind::Function { name, body } => {
            (Node::Function(name.clone(), Arc::new(inner(body)?)), none)
        }
        NodeKind::Subshell { body, redirects } => (Node::Subshell(boxed(body)?), redirects),
        NodeKind::BraceGroup { body, redirects }
        | NodeKind::ConditionalExpr { body, redirects } => (inner(body)?, redirects),
        NodeKind::Coproc { command, .. } => (Node::Background(boxed(command)?), none),
        NodeKind::ArithmeticCommand {
            raw_content,
            redirects,
            ..
        } => (arithmetic(raw_content)?, redirects),
        NodeKind::Negation { pipeline: operand } | NodeKind::CondNot { operand } => {
            (Node::Not(boxed(operand)?), none)
        }
        NodeKind::Time { pipeline: body, .. } | NodeKind::CondParen { inner: body } => {
            (inner(body)?, none)
        }
        NodeKind::CondAnd { left, right } => {
            (Node::Chain(boxed(left)?, vec![(true, inner(right)?)]), none)
        }
        NodeKind::CondOr { left, right } => (
            Node::Chain(boxed(left)?, vec![(false, inner(right)?)]),
            none,
        ),
        NodeKind::UnaryTest { op, operand } => (
            Node::Test(op.clone(), vec![word(text(operand), depth)?]),
            none,
        ),
        NodeKind::BinaryTest { op, left, right } => (
            Node::Test(
                op.clone(),
                vec![word(text(left), depth)?, word(text(right), depth)?],
            ),
            none,
        ),
        NodeKind::CondTerm { value, .. } => {
            (Node::Test("-n".into(), vec![word(value, depth)?]), none)
        }
        NodeKind::Empty | NodeKind::Comment { .. } => (Node::Sequence(Vec::new()), none),
        _ => return Err("it uses syntax that hookgate does not know".into()),
    };
    Ok(if redirected.is_empty() {
        lowered
    } else {
        Node::Redirected(lowered.into(), redirects(redirected, depth)?)
    })
}

/// The library nests each `elif`. The branches are flattened here, so that they do not count as depth.
fn conditional(mut parsed: &rable::Node, depth: Depth) -> Parsed<Node> {
    let mut branches = Vec::new();
    while let NodeKind::If {
        condition,
        then_body,
        else_body,
        redirects,
    } = &parsed.kind
        && (branches.is_empty() || redirects.is_empty())
    {
        branches.push((node(condition, depth)?, node(then_body, depth)?));
        let Some(rest) = else_body else {
            return Ok(Node::If(branches, Node::Sequence(Vec::new()).into()));
        };
        parsed = rest;
    }
    Ok(Node::If(branches, node(parsed, depth)?.into()))
}

fn list(items: &[ListItem], depth: Depth) -> Parsed<Node> {
    // The library nests a long list to the left. It is flattened here, without recursion.
    let mut flat: Vec<(&rable::Node, Option<ListOperator>)> = Vec::new();
    let mut ahead: Vec<_> = items
        .iter()
        .rev()
        .map(|item| (&item.command, item.operator))
        .collect();
    while let Some((command, operator)) = ahead.pop() {
        let NodeKind::List { items } = &command.kind else {
            flat.push((command, operator));
            continue;
        };
        let inherited = |(index, item): (usize, &ListItem)| {
            if index == 0 {
                item.operator.or(operator)
            } else {
                item.operator
            }
        };
        ahead.extend(
            items
                .iter()
                .rev()
                .enumerate()
                .map(|entry| (&entry.1.command, inherited(entry))),
        );
    }
    let mut statements = Vec::new();
    for chain in flat.split_inclusive(|(_, operator)| {
        !matches!(operator, Some(ListOperator::And | ListOperator::Or))
    }) {
        let link = |pair: &[(&rable::Node, _)]| {
            Ok((
                pair[0].1 == Some(ListOperator::And),
                node(pair[1].0, depth)?,
            ))
        };
        let (first, later) = (
            node(chain[0].0, depth)?,
            chain.windows(2).map(link).collect::<Parsed<Vec<_>>>()?,
        );
        let statement = if later.is_empty() {
            first
        } else {
            Node::Chain(first.into(), later)
        };
        let in_background = chain
            .last()
            .is_some_and(|(_, operator)| *operator == Some(ListOperator::Background));
        statements.push(if in_background {
            Node::Background(statement.into())
        } else {
            statement
        });
    }
    Ok(Node::Sequence(statements))
}

fn simple(
    assigned: &[rable::Node],
    named: &[rable::Node],
    redirected: &[rable::Node],
    depth: Depth,
) -> Parsed<Node> {
    let mut assignments = Vec::new();
    let mut words = Vec::new();
    let declares = named
        .first()
        .is_some_and(|first| DECLARERS.contains(&text(first)));
    for parsed in assigned.iter().chain(named) {
        match (words.is_empty() || declares)
            .then(|| assignment(text(parsed), depth))
            .flatten()
            .transpose()?
        {
            Some(assignment) if words.is_empty() => assignments.push(assignment),
            Some(assignment) => words.push(vec![Part::Declaration(assignment.into())]),
            None => words.push(word(text(parsed), depth)?),
        }
    }
    Ok(Node::Simple {
        assignments,
        words,
        redirects: redirects(redirected, depth)?,
    })
}

fn redirects(parsed: &[rable::Node], depth: Depth) -> Parsed<Vec<Redirect>> {
    let redirect = |parsed: &rable::Node| match &parsed.kind {
        NodeKind::HereDoc {
            content,
            quoted: true,
            ..
        } => Ok(Redirect::Text(vec![Part::Quoted(content.clone())])),
        NodeKind::HereDoc { content, .. } => double_quoted(content, depth).map(Redirect::Text),
        NodeKind::Redirect { op, target, .. } if op == "<<<" => {
            word(&format!("{}'\n'", text(target)), depth).map(Redirect::Text)
        }
        NodeKind::Redirect { op, target, fd, .. } => Ok(Redirect::File {
            operator: op.clone(),
            descriptor: *fd,
            target: word(text(target), depth)?,
        }),
        _ => Err("it uses a redirection that hookgate does not know".into()),
    };
    parsed.iter().map(redirect).collect()
}

fn words(parsed: &[rable::Node], depth: Depth) -> Parsed<Vec<Word>> {
    parsed
        .iter()
        .map(|parsed| word(text(parsed), depth))
        .collect()
}

fn text(parsed: &rable::Node) -> &str {
    match &parsed.kind {
        NodeKind::Word { value, .. } | NodeKind::CondTerm { value, .. } => value,
        _ => "",
    }
}
