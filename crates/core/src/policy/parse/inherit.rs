//! Which entries are left of a layer, after `extends` and `off`.

use std::fmt::Write;
use std::sync::Arc;

use super::Settings;
use crate::Span;
use crate::policy::layers::{Layer, Part};
use crate::policy::source::Sources;
use crate::policy::table::Table;
use crate::policy::{Problem, Severity};

const GROUPS: [&str; 6] = ["paths", "facts", "rules", "limits", "formatters", "checks"];
const LET: &str = "let";

#[derive(Clone)]
struct Entry<'a> {
    group: &'static str,
    name: &'a str,
    /// For a `let`, the table that holds it.
    table: Table<'a>,
}

impl Entry<'_> {
    fn is_in_pack(&self) -> bool {
        self.table.namespace.is_pack
    }
}

#[derive(Clone, Default)]
pub struct Entries<'a>(Vec<Entry<'a>>);

impl<'a> Entries<'a> {
    pub fn of(&self, group: &'static str) -> impl Iterator<Item = &Table<'a>> {
        let found = self.0.iter().filter(move |entry| entry.group == group);
        found.map(|entry| &entry.table)
    }

    pub fn lets(&self) -> impl Iterator<Item = (&'a str, &Table<'a>)> {
        let found = self.0.iter().filter(|entry| entry.group == LET);
        found.map(|entry| (entry.name, &entry.table))
    }

    /// Whether another pack has an entry of this one's name, which comes first.
    pub fn has_earlier_namesake(&self, table: &Table) -> bool {
        let first = self
            .0
            .iter()
            .find(|entry| entry.group != LET && entry.name == table.name && entry.is_in_pack());
        table.namespace.is_pack
            && first.is_some_and(|first| !Arc::ptr_eq(first.table.namespace, table.namespace))
    }

    /// An entry takes the place of an earlier one of its name, unless the two are from different packs.
    fn extend(&mut self, later: impl Iterator<Item = Entry<'a>>) {
        let inherited = self.0.len();
        for entry in later {
            let is_replaced = |old: &&mut Entry| {
                (old.group, old.name) == (entry.group, entry.name)
                    && ((entry.group != LET && !(old.is_in_pack() && entry.is_in_pack()))
                        || Arc::ptr_eq(old.table.namespace, entry.table.namespace))
            };
            match self.0[..inherited].iter_mut().find(is_replaced) {
                Some(old) => *old = entry,
                None => self.0.push(entry),
            }
        }
    }

    fn switch_off(&mut self, top: &Table) {
        let names = top.texts("off");
        let known: Vec<&str> = self
            .0
            .iter()
            .filter(|entry| entry.group != LET)
            .map(|entry| entry.name)
            .collect();
        for (name, span) in names.iter().filter(|(name, _)| !known.contains(name)) {
            let mut slip = Problem::unknown(span, "inherited entry", name, &known);
            if known.is_empty() {
                slip.help = "`off` is for what `extends` brings in. Remove the name.".into();
            }
            top.report(slip.with(Severity::Slip));
        }
        self.0.retain(|entry| {
            entry.group == LET || names.iter().all(|(name, _)| *name != entry.name)
        });
    }
}

fn own_entries<'a>(top: &Table<'a>) -> Vec<Entry<'a>> {
    let mut own = Vec::new();
    if let Some(table) = top.table(LET) {
        own.extend(table.keys().into_iter().map(|(name, _)| Entry {
            group: LET,
            name,
            table: table.clone(),
        }));
    }
    for group in GROUPS {
        own.extend(top.named_tables(group).into_iter().map(|table| Entry {
            group,
            name: table.name,
            table,
        }));
    }
    own
}

/// `tops` holds each part's whole document.
pub fn layers<'a>(parts: &[Part], tops: &[Table<'a>]) -> Vec<(Layer, Entries<'a>)> {
    let mut merged: Vec<(Layer, Entries)> = Vec::new();
    for (part, top) in parts.iter().zip(tops) {
        let mut entries = Entries::default();
        for extended in &part.extends {
            entries.extend(merged[*extended].1.0.iter().cloned());
        }
        entries.switch_off(top);
        entries.extend(own_entries(top).into_iter());
        merged.push((part.layer, entries));
    }
    merged.reverse();
    merged.dedup_by_key(|(layer, _)| *layer);
    merged.reverse();
    merged
}

/// Each entry and setting as it is written, under a comment that says where.
pub fn listing(layers: &[(Layer, Entries)], settings: &Settings, sources: &Sources) -> String {
    let mut listing = String::new();
    let mut list = |layer: Layer, heading: &str, keys: Vec<(&str, Span)>, span: &Span| {
        let whose = match layer {
            Layer::Project => "",
            Layer::User => " (the user's policy)",
            Layer::System => " (the system's policy)",
        };
        let _ = writeln!(listing, "# {}{whose}\n[{heading}]", sources.position(span));
        for (key, value) in keys {
            let _ = writeln!(listing, "{key} = {}", sources.text(&value));
        }
        listing.push('\n');
    };
    for (layer, table) in settings.tables() {
        list(*layer, table.name, table.keys(), &table.span);
    }
    for (layer, entries) in layers {
        for Entry { group, name, table } in &entries.0 {
            match *group {
                LET => list(
                    *layer,
                    LET,
                    vec![(name, table.span_of(name))],
                    &table.span_of(name),
                ),
                _ => list(
                    *layer,
                    &format!("{group}.{}", sources.text(&table.span)),
                    table.keys(),
                    &table.span,
                ),
            }
        }
    }
    listing
}
