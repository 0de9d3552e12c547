//! Reads `table.txt`.

const TABLE: &str = include_str!("table.txt");

/// The options of a program whose operands the table does not know. They mean the same almost everywhere.
#[rustfmt::skip]
const UNLISTED: &[&str] = &[
    "-m,--message,--title,--description,--subject,--grep,--exclude,--ignore,--ignore-pattern,--ignore-glob,--filter,--name,--jq,--query,-k=",
    "--body,--comment=message", "--output,--out,--outfile=write",
    "--config,--config-file,--env-file,--kubeconfig,--key-file,--identity,--credentials=load",
];

const GNU: &[&str] = &[
    "awk", "base64", "basename", "cat", "chmod", "chown", "comm", "cp", "cut", "date", "dd",
    "diff", "dirname", "du", "echo", "egrep", "env", "fgrep", "find", "grep", "head", "install",
    "join", "ln", "ls", "mkdir", "mktemp", "mv", "nice", "nl", "nohup", "od", "paste", "patch",
    "printf", "readlink", "realpath", "rm", "rmdir", "sed", "shred", "shuf", "sort", "split",
    "stat", "stdbuf", "tac", "tail", "tar", "tee", "time", "timeout", "touch", "tr", "truncate",
    "uniq", "wc", "xargs",
];

#[derive(Clone, Copy)]
pub struct Line {
    names: &'static str,
    pub operands: &'static str,
    options: &'static str,
    pub handler: &'static str,
    pub traits: &'static str,
    pub is_listed: bool,
}

impl Line {
    fn parse(text: &'static str) -> Self {
        let mut columns = text.split('|').map(str::trim);
        let mut next = || columns.next().unwrap_or("");
        let (names, operands) = (next(), next());
        Self {
            names,
            operands: if operands.is_empty() {
                "maybe"
            } else {
                operands
            },
            options: next(),
            handler: next(),
            traits: next(),
            is_listed: !operands.is_empty(),
        }
    }

    /// This line, as if the table did not know the program's operands.
    pub fn unlisted(self) -> Self {
        Self {
            operands: "maybe",
            is_listed: false,
            ..self
        }
    }

    /// Whether only the program's handler can tell its options from its operands.
    pub fn is_raw(&self) -> bool {
        self.operands == "rest" && self.options.is_empty()
    }

    /// Whether the line lists this trait, even if an option would take it away.
    pub fn has_trait(&self, name: &str) -> bool {
        column_holds(self.traits, name)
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
                    .is_some_and(|(names, _)| column_holds(names, name))
        };
        memchr::memmem::find_iter(TABLE.as_bytes(), name)
            .filter(is_word)
            .filter_map(line_around)
            .find(names_it)
            .map(Self::parse)
    }

    /// `python3.12` and `git.exe` are found too, and GNU's tools under Homebrew's names, such as `ggrep`.
    pub fn of(program: &str) -> Self {
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let found = Self::find(program).or_else(|| {
            (unversioned != program)
                .then(|| Self::find(unversioned))
                .flatten()
        });
        let from_gnu = || {
            Self::find(
                program
                    .strip_prefix('g')
                    .filter(|name| GNU.contains(name))?,
            )
        };
        found.or_else(from_gnu).unwrap_or_else(|| Self::parse(""))
    }

    /// The line of a subcommand, and whether it is one at all: in `pnpm prisma`, the word starts a command.
    pub fn of_subcommand(program: &str, word: &str) -> (Self, bool) {
        let first_name = Self::of(program).names.split(' ').next().unwrap_or("");
        let find = |word| {
            Self::find(&format!("{program}:{word}"))
                .or_else(|| Self::find(&format!("{first_name}:{word}")))
        };
        match (find(word), find("*")) {
            (Some(line), _) => (line, true),
            (None, Some(line)) => (line, !["run", "rest"].contains(&line.operands)),
            (None, None) => (Self::parse(""), true),
        }
    }

    pub fn option(&self, name: &str) -> Option<OptionRule> {
        let usual = if self.is_listed { &[] } else { UNLISTED };
        self.options
            .split_whitespace()
            .chain(usual.iter().copied())
            .find_map(|entry| {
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
                    .then_some(OptionRule {
                        values,
                        attached,
                        ends,
                        roles,
                    })
            })
    }
}

/// Whether a column of the table, or a part of one, holds this word.
pub fn column_holds(column: &str, word: &str) -> bool {
    // Each command asks many times, and a split by characters is several times slower than one by bytes.
    (column.as_bytes().split(|byte| *byte == b' ')).any(|entry| entry == word.as_bytes())
}

#[derive(Default)]
pub struct OptionRule {
    pub values: Option<&'static str>,
    pub attached: bool,
    pub ends: bool,
    pub roles: Option<&'static str>,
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
                let is_known = super::super::roles::path_use(role).is_some()
                    || [
                        "", "text", "data", "header", "message", "chdir", "shell", "run", "rest",
                        "sub",
                    ]
                    .contains(&role);
                assert!(is_known, "{role} in {text}");
            }
            assert!(
                line.handler.is_empty() || super::super::handler(line.handler, |_| {}).is_some(),
                "{text}"
            );
            let mut traits = line.traits.split(' ').take_while(|word| *word != "unless");
            assert!(
                traits.all(|word| [
                    "", "prints", "copies", "opaque", "words", "package", "dashes"
                ]
                .contains(&word)),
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
