//! Paths guard files.

use std::collections::BTreeSet;

use super::evaluator::Evaluator;
use super::{Rank, Risks, Subject, Violation, own_files};
use crate::policy::{Denied, Only, PathRule, Patterns};
use crate::{Access, Advice, Displaces, Exposure, Touch, Verdict};

/// With more protected names than this, listing them all would not help.
const MAX_SKIPS: usize = 40;

/// The files that one touch may not reach.
#[derive(Clone, Copy)]
pub struct Guard<'a> {
    pub patterns: &'a Patterns,
    pub only: Option<Only>,
    /// The guard is only about files that exist, or only about those that do not.
    pub exists: Option<bool>,
    /// The guard is only about files in which the touch would show or destroy a secret.
    pub only_secrets: bool,
}

impl<'a> From<&'a Patterns> for Guard<'a> {
    fn from(patterns: &'a Patterns) -> Self {
        Self {
            patterns,
            only: None,
            exists: None,
            only_secrets: false,
        }
    }
}

/// What a touch would reach of one guard's files.
#[derive(Clone)]
pub enum Found {
    /// A sentence on the first file that is reached.
    File(String),
    /// Why it is not known whether a file is reached.
    Doubt(String),
}

/// Words for the person who is asked, where the only doubt is git's answer or a tree too large to list.
pub(super) fn doubting(cause: &str) -> String {
    format!("This may reach protected files: {cause}. Agree only if you know that it does not.")
}

/// A protected file that a call would reach.
pub struct Reached<'a> {
    /// The gate's own files have no rule.
    rule: Option<&'a PathRule>,
    found: Found,
    /// How Claude can avoid the file.
    advice: String,
    by_command: bool,
    /// The call would only edit a secret file, which the user may well want.
    is_partial_write: bool,
}

impl Reached<'_> {
    pub fn name(&self) -> &str {
        self.rule.map_or(own_files::NAME, |rule| &rule.terms.name)
    }

    pub(super) fn violation(&self, evaluator: &mut Evaluator) -> Violation {
        let own =
            |verdict, words| Violation::built_in(own_files::NAME, verdict, words, &self.advice);
        let mut violation = match self.rule {
            Some(rule) => Violation::new(&rule.terms, evaluator, &self.advice),
            None if self.by_command => own(
                Verdict::Deny,
                "Commands may not touch the gate's own files. Ask the user to do this.",
            ),
            None => own(
                Verdict::Ask,
                "It is one of the gate's own files. Agree only if you want its rules changed.",
            ),
        };
        let edits_secrets =
            self.is_partial_write && self.rule.is_some_and(PathRule::guards_only_secrets);
        if edits_secrets || matches!(self.found, Found::Doubt(_)) {
            violation.verdict = violation.verdict.min(Verdict::Ask);
            violation.would_be = violation.would_be.map(|_| Verdict::Ask);
        }
        // The cause comes first, since a client may show only the start.
        violation.words = match &self.found {
            Found::Doubt(cause) => {
                violation.rank = Rank::Doubt;
                doubting(cause)
            }
            Found::File(sentence) if edits_secrets => {
                format!("{sentence} This file holds secrets. Agree only if you want it changed.")
            }
            Found::File(sentence) => format!("{sentence} {}", violation.words),
        };
        violation
    }
}

/// The first file that the effects reach under each rule, in file order. The gate's own files come last.
pub fn reached<'a>(
    Subject {
        policy,
        effects,
        files,
        risks,
        ..
    }: Subject<'a>,
) -> Vec<Reached<'a>> {
    let rules = &policy.paths;
    let mut found: Vec<Option<(Found, bool)>> = vec![None; rules.len() + 1];
    let mut skips = Skips::default();
    let is_certain = |found: &Option<(Found, bool)>| matches!(found, Some((Found::File(_), _)));
    let is_partial_write =
        |touch: &Touch| touch.access == Access::Write && touch.displaces < Displaces::All;
    let mut touches = Vec::from_iter(&effects.touches);
    // The first touch that reaches a file decides, so the mildest come last. The Edit tool also reads its file.
    touches.sort_by_key(|touch| {
        is_partial_write(touch) && rules.iter().any(PathRule::guards_only_secrets)
    });
    for touch in touches {
        // Nothing is lost by adding a setting to one of the project's own secret files.
        let adds_setting = |rule: &PathRule| {
            rule.guards_only_secrets()
                && touch.displaces == Displaces::Nothing
                && !touch
                    .path
                    .parent()
                    .is_some_and(|folder| files.is_elsewhere(folder))
        };
        let of_rule = |rule: &'a PathRule| {
            guard(rule, touch, risks)
                .filter(|_| !adds_setting(rule))
                .filter(|_| !(rule.may_start && touch.starts))
                .filter(|_| !effects.users(touch).any(|run| rule.exempts(run)))
        };
        let guards = rules
            .iter()
            .map(of_rule)
            .chain([files.own_files(touch).map(Guard::from)]);
        // A rule that is broken already matters only for the advice.
        let guards = guards
            .zip(found.iter_mut().enumerate())
            .filter(|(_, (_, found))| !is_certain(found) || !skips.cannot_skip);
        let (guards, slots): (Vec<_>, Vec<_>) = guards
            .filter_map(|(guard, found)| Some((guard?, found)))
            .unzip();
        for ((index, slot), found) in slots
            .into_iter()
            .zip(files.reach(touch, &guards, &mut skips))
        {
            let is_only_used = |rule: &PathRule| {
                let is_used = touch.access == Access::Read && touch.exposure == Exposure::None;
                is_used && rule.hides() && !rule.deny.contains(&Denied::Read)
            };
            let why = match rules.get(index).is_some_and(is_only_used) {
                true => " This session has no output filter, so no program may use it either.",
                false => "",
            };
            match found {
                _ if is_certain(slot) => {}
                Some(Found::File(sentence)) => {
                    *slot = Some((Found::File(sentence + why), is_partial_write(touch)))
                }
                Some(doubt) => *slot = Some((doubt, false)),
                None => {}
            }
        }
    }
    let advice = skips.advice().unwrap_or_default();
    let reached = |(index, found): (usize, Option<(Found, bool)>)| {
        let (found, is_partial_write) = found?;
        Some(Reached {
            is_partial_write,
            rule: rules.get(index),
            found,
            advice: advice.clone(),
            by_command: effects.is_command,
        })
    };
    found.into_iter().enumerate().filter_map(reached).collect()
}

fn guard<'a>(rule: &'a PathRule, touch: &Touch, risks: &Risks) -> Option<Guard<'a>> {
    let is_read = touch.access == Access::Read;
    let is_shown = touch.exposure > Exposure::None || (risks.is_unfiltered && is_read);
    let is_seen = (is_read && rule.deny.contains(&Denied::Read)) || (is_shown && rule.hides());
    let shows_values =
        risks.is_unfiltered && touch.exposure > Exposure::None && rule.hides_values();
    let is_written = !(is_read || touch.is_git_move && rule.only == Some(Only::Committed));
    let denies = |exists| is_seen || (is_written && rule.denies_writing(exists));
    let exists = match (denies(true), denies(false)) {
        (true, true) => None,
        (true, false) => Some(true),
        (false, true) if touch.may_create => Some(false),
        (false, _) if shows_values => Some(true),
        (false, _) => return None,
    };
    Some(Guard {
        patterns: &rule.patterns,
        only: rule.only,
        exists,
        only_secrets: (rule.guards_only_secrets() && exists != Some(false))
            || !(denies(true) || denies(false)),
    })
}

/// The names that a recursive call would have to leave out, each with whether it is a folder.
#[derive(Default)]
pub struct Skips {
    names: BTreeSet<(String, bool)>,
    advice: Advice,
    /// Leaving names out would not be enough.
    pub cannot_skip: bool,
}

impl Skips {
    pub fn add(&mut self, advice: Advice, name: &str, is_folder: bool) {
        self.cannot_skip |=
            self.names.len() >= MAX_SKIPS || (self.advice != advice && !self.names.is_empty());
        self.cannot_skip |= name.contains(char::is_control);
        if !self.cannot_skip {
            self.advice = advice;
            self.names.insert((name.to_owned(), is_folder));
        }
    }

    fn advice(&self) -> Option<String> {
        self.advice
            .to_skip(&self.names)
            .filter(|_| !self.cannot_skip)
    }
}
