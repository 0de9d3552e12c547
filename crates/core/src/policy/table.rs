//! Typed reading of a TOML table that notes each mistake and carries on, so that all are reported at once.

use std::cell::RefCell;
use std::sync::Arc;

use chrono::TimeDelta;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::names::Namespace;
use super::patterns::{self, Pattern};
use super::{Expr, Problem, Severity};
use crate::Span;

#[derive(Clone)]
pub struct Table<'a> {
    pub name: &'a str,
    pub span: Span,
    pub namespace: &'a Arc<Namespace>,
    /// Where its file starts among the policy's sources.
    start: usize,
    entries: &'a DeTable<'a>,
    problems: &'a RefCell<Vec<Problem>>,
}

impl<'a> Table<'a> {
    pub fn root(
        entries: &'a DeTable<'a>,
        start: usize,
        namespace: &'a Arc<Namespace>,
        problems: &'a RefCell<Vec<Problem>>,
    ) -> Self {
        Self {
            name: "",
            span: start..start,
            namespace,
            start,
            entries,
            problems,
        }
    }

    /// A span in its file, as one in the whole policy.
    pub fn place(&self, span: Span) -> Span {
        self.start + span.start..self.start + span.end
    }

    /// Each key with the span of its value, in file order.
    pub fn keys(&self) -> Vec<(&'a str, Span)> {
        let entries = self.entries.iter();
        let mut keys: Vec<(&str, Span)> = entries
            .map(|(key, value)| (key.get_ref().as_ref(), self.place(value.span())))
            .collect();
        keys.sort_by_key(|(_, span)| span.start);
        keys
    }

    pub fn report(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }

    /// Reports a problem with a key's value, or with the table if the key is absent.
    pub fn object(&self, key: &str, message: impl Into<String>, help: impl Into<String>) {
        self.report(Problem::new(&self.span_of(key), message, help));
    }

    pub fn span_of(&self, key: &str) -> Span {
        self.entries
            .get(key)
            .map_or(self.span.clone(), |value| self.place(value.span()))
    }

    pub fn value(&self, key: &str) -> Option<&'a DeValue<'a>> {
        self.entries.get(key).map(Spanned::get_ref)
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn allow_only(&self, keys: &[super::keys::Key]) {
        let known = &keys.iter().map(super::keys::Key::name).collect::<Vec<_>>();
        for key in self
            .entries
            .keys()
            .filter(|key| !known.contains(&key.get_ref().as_ref()))
        {
            self.report(Problem::unknown(
                &self.place(key.span()),
                "key",
                key.get_ref(),
                known,
            ));
        }
    }

    /// Reports a missing key, unless a misspelling of it has been reported already.
    pub fn require(&self, key: &str, example: &str) {
        let misspelt = || {
            self.entries
                .keys()
                .any(|typed| crate::text::closest(typed.get_ref(), [key]).is_some())
        };
        if !self.has(key) && !misspelt() {
            self.object(
                key,
                format!("`{key}` is missing"),
                format!("Add a line such as `{key} = {example}`."),
            );
        }
    }

    pub fn mistyped(&self, key: &str, wanted: &str, example: &str) {
        self.object(
            key,
            format!("`{key}` must be {wanted}"),
            format!("Write it like `{key} = {example}`."),
        );
    }

    pub fn table(&self, key: &'a str) -> Option<Self> {
        let (name, value) = self.entries.get_key_value(key)?;
        let Some(entries) = value.get_ref().as_table() else {
            let heading = if self.name.is_empty() {
                key.to_owned()
            } else {
                format!("{}.NAME", self.name)
            };
            let help = format!("Put its keys under a heading with single brackets: `[{heading}]`.");
            self.report(Problem::new(
                &self.place(name.span()),
                format!("`{key}` must be a table"),
                help,
            ));
            return None;
        };
        Some(Self {
            name: key,
            span: self.place(name.span()),
            entries,
            ..*self
        })
    }

    /// The `[key.NAME]` tables, in file order.
    pub fn named_tables(&self, key: &'a str) -> Vec<Self> {
        let Some(group) = self.table(key) else {
            return Vec::new();
        };
        let mut tables: Vec<Self> = group
            .entries
            .keys()
            .filter_map(|name| group.table(name.get_ref()))
            .collect();
        tables.sort_by_key(|table| table.span.start);
        tables
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        let text = self.value(key)?.as_str();
        if text.is_none() {
            self.mistyped(key, "text", "\"…\"");
        }
        text
    }

    /// A list of strings, or one string.
    pub fn texts(&self, key: &str) -> Vec<(&'a str, Span)> {
        let Some(value) = self.entries.get(key) else {
            return Vec::new();
        };
        let texts: Option<Vec<_>> = items(value)
            .iter()
            .map(|item| Some((item.get_ref().as_str()?, self.place(item.span()))))
            .collect();
        texts.unwrap_or_else(|| {
            self.mistyped(key, "text or a list of texts", "[\"…\", \"…\"]");
            Vec::new()
        })
    }

    pub fn strings(&self, key: &str) -> Vec<String> {
        self.texts(key)
            .into_iter()
            .map(|(text, _)| text.to_owned())
            .collect()
    }

    /// Like [`Self::texts`], where an empty list would switch the rule off.
    pub fn some_texts(&self, key: &str) -> Vec<(&'a str, Span)> {
        if self
            .value(key)
            .and_then(DeValue::as_array)
            .is_some_and(|items| items.is_empty())
        {
            self.object(key, format!("`{key}` is empty"), "List at least one entry.");
        }
        self.texts(key)
    }

    /// Each entry of a list that `parse` accepts. It gives a message and help for the others.
    pub fn parsed<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, (String, &'static str)>,
    ) -> Vec<T> {
        let parse = |(text, span): (&str, Span)| {
            self.problems.borrow_mut().extend(invisible(text, &span));
            parse(text)
                .map_err(|(why, help)| self.report(Problem::new(&span, why, help)))
                .ok()
        };
        self.some_texts(key).into_iter().filter_map(parse).collect()
    }

    pub fn patterns(&self, key: &str) -> Vec<Pattern> {
        let usable = self.parsed(key, Pattern::parse);
        let texts = self.texts(key);
        if usable.len() == texts.len() {
            let found = texts
                .iter()
                .filter_map(|(text, span)| patterns::braces(text, span));
            self.problems.borrow_mut().extend(found);
        }
        usable
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        let flag = self.value(key)?.as_bool();
        if flag.is_none() {
            self.mistyped(key, "true or false", "true");
        }
        flag
    }

    pub fn expr(&self, key: &str) -> Option<Expr> {
        Some(Expr::new(
            self.text(key)?,
            self.span_of(key),
            self.namespace,
        ))
    }

    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        self.pick(self.text(key)?, &self.span_of(key), choices)
    }

    pub fn pick<T: Copy>(&self, word: &str, span: &Span, choices: &[(&str, T)]) -> Option<T> {
        let picked = choices
            .iter()
            .find(|(name, _)| *name == word)
            .map(|(_, value)| *value);
        if picked.is_none() {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.report(Problem::unknown(span, "value", word, &names));
        }
        picked
    }

    /// In bytes.
    pub fn size(&self, key: &str) -> Option<u64> {
        let bytes = |text: &str| {
            let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
            let units = [
                ("b", 1e0),
                ("kb", 1e3),
                ("mb", 1e6),
                ("gb", 1e9),
                ("kib", 1024.),
                ("mib", 1048576.),
                ("gib", 1073741824.),
            ];
            let (_, factor) = units
                .iter()
                .find(|(name, _)| unit.trim().eq_ignore_ascii_case(name))?;
            let bytes = number.trim().parse::<f64>().ok()? * factor;
            (bytes >= 1.0).then_some(bytes as u64)
        };
        let size = self.value(key)?.as_str().and_then(bytes);
        if size.is_none() {
            self.mistyped(key, "a size in KiB, MiB or GiB", "\"1GiB\"");
        }
        size
    }

    pub fn time_span(&self, key: &str) -> Option<TimeDelta> {
        let span = self.value(key)?.as_str().and_then(time_span);
        if span.is_none() {
            self.mistyped(key, "a span of time in s, m, h, d or w", "\"24h\"");
        }
        span
    }
}

/// Text that is pasted from a web page or a chat can hold a character that no editor shows.
fn invisible(text: &str, span: &Span) -> Option<Problem> {
    // After a letter, only what cannot be printed is escaped, and so no accent is.
    let is_invisible = |c: &char| {
        (!c.is_ascii() || c.is_control()) && format!("a{c}").escape_debug().any(|c| c == '\\')
    };
    let found = text
        .trim()
        .chars()
        .find(|c| *c != '\t' && is_invisible(c))?;
    let message = format!(
        "this holds the invisible character U+{:04X}",
        u32::from(found)
    );
    Some(Problem::new(span, message, "Delete the text and type it again.").with(Severity::Slip))
}

/// The items of a list, or one value alone.
pub fn items<'v, 'a>(value: &'v Spanned<DeValue<'a>>) -> &'v [Spanned<DeValue<'a>>] {
    let list = value.get_ref().as_array();
    list.map_or(std::slice::from_ref(value), |items| &items[..])
}

/// `90s`, `30m`, `24h`, `30d`, `2w`, or several such as `1h30m`.
pub fn time_span(text: &str) -> Option<TimeDelta> {
    let mut seconds = 0_i64;
    for part in text.split_inclusive(char::is_alphabetic) {
        let units = [
            ("s", 1),
            ("m", 60),
            ("h", 3600),
            ("d", 86_400),
            ("w", 604_800),
        ];
        let (count, unit) = units
            .iter()
            .find_map(|(unit, length)| Some((part.strip_suffix(unit)?, length)))?;
        seconds = seconds.checked_add(i64::from(count.trim().parse::<u32>().ok()?) * unit)?;
    }
    TimeDelta::try_seconds(seconds).filter(|_| seconds > 0)
}
