//! How often an entry is judged: once for the call, or, if it mentions `command` or `git`, once for each run.

use super::Evaluator;
use crate::policy::{Chooser, Expr, Fact, Limit, Rule, split_name};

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

impl Evaluator<'_> {
    /// Does the work with `command`, `git` and the facts as this run sees them.
    pub(super) fn on_run<T>(&mut self, run: Option<usize>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.turn_to(run);
        let done = work(self);
        self.turn_to(outer);
        done
    }

    fn turn_to(&mut self, run: Option<usize>) -> Option<usize> {
        if self.run != run {
            let policy = self.subject.policy;
            self.unbind(|name| match policy.fact(name) {
                Some(fact) => fact.key.is_some() || fact.while_unchanged.is_some(),
                None => matches!(split_name(name).1, "command" | "git"),
            });
            // `session.facts` depends on the tree.
            self.fields
                .values_mut()
                .for_each(|fields| _ = fields.remove("facts"));
        }
        std::mem::replace(&mut self.run, run)
    }

    /// The tree whose files the fact watches here. Empty for the root's, and for a fact that watches none.
    pub(super) fn tree_of(&self, fact: &Fact) -> String {
        if fact.while_unchanged.is_none() {
            return String::new();
        }
        let folder = self
            .run
            .map(|run| self.subject.effects.runs[run].cwd.as_path());
        self.subject.files.tree(folder)
    }

    pub(super) fn turns_of_rule(&self, rule: &Rule) -> Turns {
        self.turns(&rule.chooser, rule.require.iter(), &rule.needs)
            .1
    }

    pub(super) fn turns_of_fact(&self, fact: &Fact) -> Turns {
        let turns = |chooser| self.turns(chooser, fact.expressions(), &[]).1;
        fact.earned_by().map(turns).unwrap_or_default()
    }

    pub(super) fn turns_of_limit(&self, limit: &Limit) -> Turns {
        let (per, mut turns) = self.turns(&limit.chooser, limit.expressions(), &[]);
        if per == JudgedPer::Call {
            // The call counts once, however many commands it runs.
            turns.truncate(1);
        }
        turns
    }

    fn turns<'e>(
        &self,
        chooser: &'e Chooser,
        exprs: impl Iterator<Item = &'e Expr>,
        needs: &[String],
    ) -> (JudgedPer, Turns) {
        if !self.concerns(chooser) {
            return (JudgedPer::Call, Vec::new());
        }
        let per = self.judged_per(&exprs.chain(&chooser.when).collect::<Vec<_>>(), needs);
        let runs = &self.subject.effects.runs;
        let is_chosen = |run: &usize| match chooser.commands.is_empty() {
            true => per != JudgedPer::Call && chooser.reaches(&runs[*run]),
            false => chooser.names(&runs[*run]),
        };
        let chosen: Vec<usize> = (0..runs.len()).filter(is_chosen).collect();
        if chosen.is_empty() && per != JudgedPer::Run {
            return (per, vec![Vec::new()]);
        }
        // Runs in another folder may be in another tree, whose facts are its own.
        let go_together =
            |a: &usize, b: &usize| per == JudgedPer::Call && runs[*a].cwd == runs[*b].cwd;
        (
            per,
            chosen
                .chunk_by(go_together)
                .map(<[usize]>::to_vec)
                .collect(),
        )
    }

    fn judged_per(&self, exprs: &[&Expr], needs: &[String]) -> JudgedPer {
        let policy = self.subject.policy;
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
}
