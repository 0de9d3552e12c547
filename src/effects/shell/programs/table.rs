//! Reads `table.txt`, and a command line by its line there.

use crate::model::text::among;

const TABLE: &str = include_str!("table.txt");

/// For a program with no line. These options hold messages and patterns almost everywhere.
const UNLISTED: &str = "| maybe | -m,--message,--title,--description,--subject,--grep,--exclude,\
                        --ignore,--ignore-pattern,--ignore-glob,--filter,--name,--jq,--query,-k= --body,--comment=message --output,--out,--outfile=write";

#[derive(Clone, Copy)]
pub struct Line {
    pub operands: &'static str,
    options: &'static str,
    pub handler: &'static str,
    traits: &'static str,
    pub is_listed: bool,
}

impl Line {
    fn parse(text: &'static str) -> Self {
        let mut columns = text.split('|').map(str::trim);
        let mut next = || columns.next().unwrap_or("");
        let line = Self {
            is_listed: !next().is_empty(),
            operands: next(),
            options: next(),
            handler: next(),
            traits: next(),
        };
        match line.operands {
            "" => Self {
                traits: line.traits,
                ..Self::parse(UNLISTED)
            },
            _ => line,
        }
    }

    fn find(name: &str) -> Option<Self> {
        // Splitting every line would cost more than all the rest of a usual command.
        let line_around = |at: usize| {
            TABLE[TABLE[..at].rfind('\n').map_or(0, |end| end + 1)..]
                .lines()
                .next()
        };
        let is_word = |at: &usize| {
            !name.is_empty()
                && TABLE[..*at].ends_with([' ', '\n'])
                && TABLE[at + name.len()..].starts_with(' ')
        };
        let names_it = |line: &&str| {
            !line.starts_with('#')
                && line
                    .split_once(" |")
                    .is_some_and(|(names, _)| among(names, name))
        };
        memchr::memmem::find_iter(TABLE.as_bytes(), name)
            .filter(is_word)
            .filter_map(line_around)
            .find(names_it)
            .map(Self::parse)
    }

    /// `python3.12` and `git.exe` are found too.
    pub fn of(program: &str) -> Self {
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let found = Self::find(program).or_else(|| {
            (unversioned != program)
                .then(|| Self::find(unversioned))
                .flatten()
        });
        found.unwrap_or_else(|| Self::parse(UNLISTED))
    }

    fn option(&self, name: &str) -> Option<OptionKind> {
        self.options.split_whitespace().find_map(|entry| {
            let (entry, roles) = entry
                .split_once('>')
                .map_or((entry, None), |(entry, roles)| (entry, Some(roles)));
            let (ends, attached) = (entry.ends_with('!'), entry.ends_with('~'));
            let entry = entry.trim_end_matches(['!', '~']);
            let (names, values) = entry
                .split_once('=')
                .map_or((entry, None), |(names, values)| (names, Some(values)));
            names
                .split(',')
                .any(|known| known == name)
                .then_some(OptionKind {
                    values,
                    attached,
                    ends,
                    roles,
                })
        })
    }
}

#[derive(Default)]
struct OptionKind {
    values: Option<&'static str>,
    attached: bool,
    ends: bool,
    roles: Option<&'static str>,
}

pub struct Given {
    pub name: String,
    pub value: Option<String>,
    /// How many operands came before it.
    pub position: usize,
}

/// A command line, sorted.
pub struct Arguments {
    pub line: Line,
    pub subcommand: Option<String>,
    pub options: Vec<Given>,
    pub operands: Vec<String>,
    /// For each operand, whether it may be the value of an option that the table does not know.
    pub doubtful: Vec<bool>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    /// The options' values that have a role.
    values: Vec<(&'static str, String)>,
    roles: &'static str,
    /// How many of the options came before the subcommand.
    pub global_options: usize,
}

impl Arguments {
    pub fn parse(program: &str, words: &[String]) -> Self {
        let line = Line::of(program);
        let (options, operands, doubtful, values) = Default::default();
        let mut parsed = Self {
            line,
            subcommand: None,
            options,
            operands,
            doubtful,
            dashes: None,
            values,
            roles: line.operands,
            global_options: 0,
        };
        let (mut words, mut takes_options, mut after_unknown) = (
            words.iter(),
            line.operands != "rest" || !line.options.is_empty(),
            false,
        );
        while let Some(word) = words.next() {
            let named_value = word
                .split_once('=')
                .filter(|(name, _)| parsed.line.option(name).is_some());
            if takes_options && word == "--" {
                (takes_options, parsed.dashes) = (false, Some(parsed.operands.len()));
            } else if takes_options
                && ((word.len() > 1 && word.starts_with('-')) || named_value.is_some())
            {
                takes_options = parsed.read_option(word, &mut words);
                let last = parsed.options.last().filter(|last| last.value.is_none());
                after_unknown = last.is_some_and(|last| parsed.line.option(&last.name).is_none())
                    && !parsed.line.is_listed;
            } else if parsed.roles == "sub" {
                let found = Line::find(&format!("{program}:{word}"))
                    .or_else(|| Line::find(&format!("{program}:*")));
                parsed.line = found.unwrap_or_else(|| Line::parse(UNLISTED));
                (parsed.roles, parsed.subcommand) = (parsed.line.operands, Some(word.clone()));
                parsed.global_options = parsed.options.len();
            } else {
                takes_options &= !matches!(parsed.role(parsed.operands.len()), "run" | "rest");
                parsed.operands.push(word.clone());
                // As in `cargo +nightly test`. And make takes its targets in any order.
                parsed.doubtful.push(
                    std::mem::take(&mut after_unknown)
                        || word.starts_with('+')
                        || program == "make",
                );
            }
        }
        parsed
    }

    /// Returns whether more options may follow.
    fn read_option(&mut self, word: &str, later: &mut std::slice::Iter<String>) -> bool {
        let (name, attached) = word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value)));
        if word.starts_with("--")
            || self
                .line
                .option(name)
                .is_some_and(|_| name.len() != 2 || !name.starts_with('-'))
        {
            return self.add(name, attached, later);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            let kind = self.line.option(&name).unwrap_or_default();
            if kind.values.is_some() || kind.attached || kind.ends || rest.starts_with('=') {
                let value = if kind.values.is_some() {
                    rest
                } else {
                    rest.trim_start_matches('=')
                };
                return self.add(&name, Some(value).filter(|value| !value.is_empty()), later);
            }
            self.add(&name, None, later);
        }
        true
    }

    fn add(
        &mut self,
        name: &str,
        attached: Option<&str>,
        later: &mut std::slice::Iter<String>,
    ) -> bool {
        let kind = self.line.option(name);
        let unlisted =
            (kind.is_none() && !self.line.is_listed && attached.is_some()).then_some("maybe");
        let kind = kind.unwrap_or_default();
        let mut value = attached.map(str::to_owned);
        for (index, role) in kind
            .values
            .or(unlisted)
            .into_iter()
            .flat_map(|roles| roles.split('+'))
            .enumerate()
        {
            value = value
                .filter(|_| index == 0)
                .or_else(|| later.next().cloned());
            self.values.extend(value.clone().map(|value| (role, value)));
        }
        self.roles = kind.roles.unwrap_or(self.roles);
        self.options.push(Given {
            name: name.to_owned(),
            value,
            position: self.operands.len(),
        });
        !kind.ends
    }

    pub fn role(&self, operand: usize) -> &'static str {
        self.roles
            .split([' ', ','])
            .take(operand + 1)
            .last()
            .unwrap_or("text")
    }

    /// Each option's value and each operand, with its role.
    pub fn uses(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let operands = self
            .operands
            .iter()
            .enumerate()
            .map(|(index, operand)| (self.role(index), operand.as_str()));
        self.values
            .iter()
            .map(|(role, value)| (*role, value.as_str()))
            .chain(operands)
    }

    /// The options of the subcommand, or else of the program, with any of these names.
    pub fn named<'s>(&'s self, names: &'s str) -> impl DoubleEndedIterator<Item = &'s Given> {
        self.options[self.global_options..]
            .iter()
            .filter(move |given| among(names, &given.name))
    }

    pub fn has(&self, names: &str) -> bool {
        self.named(names).next().is_some()
    }

    /// Whether the line gives the program this trait, and no option takes it away.
    pub fn is(&self, name: &str) -> bool {
        let traits = self.line.traits;
        let (traits, options) = traits.split_once(" unless ").unwrap_or((traits, ""));
        among(traits, name) && !self.has(options)
    }

    pub fn values(&self, names: &str) -> Vec<String> {
        self.named(names)
            .filter_map(|given| given.value.clone())
            .collect()
    }

    pub fn value(&self, names: &str) -> Option<String> {
        self.values(names).pop()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_well_formed() {
        let mut seen = std::collections::HashSet::new();
        for text in TABLE
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let line = Line::parse(text);
            let after = |mark: char| {
                line.options
                    .split(' ')
                    .filter_map(move |entry| entry.split_once(mark)?.1.split('>').next())
            };
            let roles = after('=')
                .chain(after('>'))
                .chain([line.operands])
                .flat_map(|roles| roles.split([' ', ',', '+', '!']));
            for role in roles {
                let is_known = super::super::path_use(role).is_some()
                    || among(" text data header message chdir shell run rest sub", role);
                assert!(is_known, "{role} in {text}");
            }
            assert!(
                line.handler.is_empty() || super::super::handler(line.handler).is_some(),
                "{text}"
            );
            let mut traits = line.traits.split(' ').take_while(|word| *word != "unless");
            assert!(
                traits.all(|word| among(" prints copies opaque", word)),
                "{text}"
            );
            for name in text.split(" |").next().unwrap().split(' ') {
                assert!(
                    seen.insert(name)
                        && Line::find(name).is_some_and(|found| found.options == line.options),
                    "{name}"
                );
            }
        }
    }
}
