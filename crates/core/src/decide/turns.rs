//! How often an entry is judged: once for the call, or, if it mentions `command` or `git`, once for each run.

use super::Subject;
use crate::policy::{Chooser, Expr, Fact, Limit, Rule};

/// What an entry's expressions are about, from widest to narrowest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum JudgedPer {
    Call,
    /// Each run, or else the call that runs nothing.
    RunOrCall,
    Run,
}

/// For each time that an entry is judged, the runs that this stands for. No run means the call as a whole.
pub type Turns = Vec<Vec<usize>>;

pub fn of_rule(subject: &Subject, rule: &Rule) -> Turns {
    turns(subject, &rule.chooser, rule.require.iter(), &rule.needs).1
}

pub fn of_fact(subject: &Subject, fact: &Fact) -> Turns {
    let of_chooser = |chooser| turns(subject, chooser, fact.expressions(), &[]).1;
    fact.earned_by().map(of_chooser).unwrap_or_default()
}

pub fn of_limit(subject: &Subject, limit: &Limit) -> Turns {
    let (per, mut turns) = turns(subject, &limit.chooser, limit.expressions(), &[]);
    if per == JudgedPer::Call {
        // The call counts once, however many commands it runs.
        turns.truncate(1);
    }
    turns
}

fn turns<'e>(
    subject: &Subject,
    chooser: &'e Chooser,
    exprs: impl Iterator<Item = &'e Expr>,
    needs: &[String],
) -> (JudgedPer, Turns) {
    if !subject.concerns(chooser) {
        return (JudgedPer::Call, Vec::new());
    }
    let per = judged_per(
        subject,
        &exprs.chain(&chooser.when).collect::<Vec<_>>(),
        needs,
    );
    let runs = &subject.effects.runs;
    let is_chosen = |run: &usize| match chooser.commands.is_empty() {
        true => per != JudgedPer::Call && chooser.reaches(&runs[*run]),
        false => chooser.names(&runs[*run]),
    };
    let chosen: Vec<usize> = (0..runs.len()).filter(is_chosen).collect();
    if chosen.is_empty() && per != JudgedPer::Run {
        return (per, vec![Vec::new()]);
    }
    // Runs in another folder may be in another tree, whose facts are its own.
    let go_together = |a: &usize, b: &usize| per == JudgedPer::Call && runs[*a].cwd == runs[*b].cwd;
    (
        per,
        chosen
            .chunk_by(go_together)
            .map(<[usize]>::to_vec)
            .collect(),
    )
}

fn judged_per(subject: &Subject, exprs: &[&Expr], needs: &[String]) -> JudgedPer {
    let policy = subject.policy;
    let reads = |expr: &Expr, name: &str| {
        expr.mentions(name) && policy.fact(&expr.namespace.qualified(name)).is_none()
    };
    let is_keyed_by_run = |fact: &Fact| {
        fact.key
            .as_ref()
            .is_some_and(|key| reads(key, "command") || reads(key, "git"))
            && (needs.contains(&fact.name)
                || exprs.iter().any(|expr| {
                    fact.name_in(&expr.namespace)
                        .is_some_and(|name| expr.mentions(name))
                }))
    };
    if exprs.iter().any(|expr| reads(expr, "command")) {
        JudgedPer::Run
    } else if exprs.iter().any(|expr| reads(expr, "git"))
        || policy.facts.iter().any(is_keyed_by_run)
    {
        JudgedPer::RunOrCall
    } else {
        JudgedPer::Call
    }
}
