//! Typed reading of a TOML table that notes each mistake and carries on, so that all are reported at once.

use std::cell::RefCell;
use std::sync::Arc;

use chrono::TimeDelta;

use super::document::{self, Field, Item, Value};
use super::names::Namespace;
use super::patterns::{self, Pattern};
use super::{CommandPattern, Expr, Problem, Severity};
use crate::Span;

#[derive(Clone)]
pub struct Table<'a> {
    pub name: &'a str,
    pub span: Span,
    pub namespace: &'a Arc<Namespace>,
    /// Where its file starts among the policy's sources.
    start: usize,
    entries: &'a [Field],
    problems: &'a RefCell<Vec<Problem>>,
}

impl<'a> Table<'a> {
    pub fn root(
        entries: &'a [Field],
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

    /// Turns a span in this file into one in the whole policy.
    pub fn place(&self, span: &Span) -> Span {
        self.start + span.start..self.start + span.end
    }

    /// Each key with the span of its value, in file order.
    pub fn keys(&self) -> Vec<(&'a str, Span)> {
        let entries = self.entries.iter();
        let mut keys: Vec<(&str, Span)> = entries
            .map(|field| (&*field.name, self.place(&field.item.span)))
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

    fn item(&self, key: &str) -> Option<&'a Item> {
        document::field(self.entries, key).map(|field| &field.item)
    }

    pub fn span_of(&self, key: &str) -> Span {
        self.item(key)
            .map_or(self.span.clone(), |item| self.place(&item.span))
    }

    pub fn value(&self, key: &str) -> Option<&'a Value> {
        self.item(key).map(|item| &item.value)
    }

    /// The items of a list, or one value alone.
    pub fn items(&self, key: &str) -> &'a [Item] {
        self.item(key).map_or(&[], Item::items)
    }

    pub fn has(&self, key: &str) -> bool {
        self.item(key).is_some()
    }

    pub fn allow_only(&self, keys: &[super::keys::Key]) {
        let known = || keys.iter().map(super::keys::Key::name);
        for field in self
            .entries
            .iter()
            .filter(|field| known().all(|name| name != field.name))
        {
            self.report(Problem::unknown(
                &self.place(&field.span),
                "key",
                &field.name,
                &Vec::from_iter(known()),
            ));
        }
    }

    /// Reports a missing key, unless a misspelling of it has been reported already.
    pub fn require(&self, key: &str, example: &str) {
        let misspelt = || {
            self.entries
                .iter()
                .any(|typed| crate::text::closest(&typed.name, [key]).is_some())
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
        let field = document::field(self.entries, key)?;
        let Some(entries) = field.item.value.as_table() else {
            let heading = if self.name.is_empty() {
                key.to_owned()
            } else {
                format!("{}.NAME", self.name)
            };
            let help = format!("Put its keys under a heading with single brackets: `[{heading}]`.");
            self.report(Problem::new(
                &self.place(&field.span),
                format!("`{key}` must be a table"),
                help,
            ));
            return None;
        };
        Some(Self {
            name: key,
            span: self.place(&field.span),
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
            .iter()
            .filter_map(|field| group.table(&field.name))
            .collect();
        tables.sort_by_key(|table| table.span.start);
        tables
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        let text = self.value(key)?.as_text();
        if text.is_none() {
            self.mistyped(key, "text", "\"…\"");
        }
        text
    }

    /// A list of strings, or one string.
    pub fn texts(&self, key: &str) -> Vec<(&'a str, Span)> {
        let texts: Option<Vec<_>> = self
            .items(key)
            .iter()
            .map(|item| Some((item.value.as_text()?, self.place(&item.span))))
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
        if self.has(key) && self.items(key).is_empty() {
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

    /// The texts of a list in a pack. A test has checked those, so no event needs to.
    fn in_pack(&self, key: &str) -> Option<impl Iterator<Item = &'a str>> {
        self.namespace.is_pack.then(|| {
            self.items(key)
                .iter()
                .filter_map(|item| item.value.as_text())
        })
    }

    pub fn commands(&self, key: &str) -> Vec<CommandPattern> {
        match self.in_pack(key) {
            Some(texts) => texts.map(CommandPattern::new).collect(),
            None => self.parsed(key, CommandPattern::parse),
        }
    }

    pub fn patterns(&self, key: &str) -> Vec<Pattern> {
        if let Some(texts) = self.in_pack(key) {
            return texts.map(Pattern::unchecked).collect();
        }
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
        let Value::Flag(flag) = self.value(key)? else {
            self.mistyped(key, "true or false", "true");
            return None;
        };
        Some(*flag)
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

    /// A size, in bytes.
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
        let size = self.value(key)?.as_text().and_then(bytes);
        if size.is_none() {
            self.mistyped(key, "a size in KiB, MiB or GiB", "\"1GiB\"");
        }
        size
    }

    pub fn time_span(&self, key: &str) -> Option<TimeDelta> {
        let span = self.value(key)?.as_text().and_then(time_span);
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
