//! Reads a command line by its program's line in `table.txt`.

use super::table::{Line, column_holds};

pub struct GivenOption {
    pub name: String,
    pub value: Option<String>,
    /// How many operands came before the option.
    pub position: usize,
}

/// Whether a given option is one of these. git takes the start of a long option for the whole: `--har` for `--hard`.
pub fn is_or_shortens(given: &str, names: &[&str]) -> bool {
    let shortens = |name: &&str| {
        let rest = name.strip_prefix(given);
        given.len() > 4 && rest.is_some_and(|rest| !rest.starts_with('-'))
    };
    names.contains(&given) || names.iter().any(shortens)
}

/// A command line, sorted into its subcommand, options and operands.
pub struct Arguments {
    pub line: Line,
    pub subcommand: Option<String>,
    pub options: Vec<GivenOption>,
    pub operands: Vec<String>,
    /// For each operand, whether it may be the value of an option that the table does not know.
    pub doubtful: Vec<bool>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    /// The options' values that have a role.
    values: Vec<(&'static str, String)>,
    roles: &'static str,
    /// The operand that `roles` start at. Those before it are text.
    first_role: usize,
    /// How many of the options came before the subcommand.
    pub global_options: usize,
    is_git: bool,
}

impl Arguments {
    pub fn parse(program: &str, words: &[String]) -> Self {
        Self::parse_by(Line::of(program), program, words)
    }

    pub fn parse_by(line: Line, program: &str, words: &[String]) -> Self {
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
            first_role: 0,
            global_options: 0,
            is_git: program == "git",
        };
        // In `doppler run npm test -- --watch`, the dashes are npm's.
        let has_dashes = words
            .iter()
            .skip_while(|word| *word != "--")
            .nth(1)
            .is_some_and(|next| !next.starts_with('-'));
        let (mut words, mut takes_options, mut after_unknown) =
            (words.iter(), !line.is_raw(), false);
        while let Some(word) = words.next() {
            let named_value = word
                .split_once('=')
                .filter(|(name, _)| parsed.line.option(name).is_some());
            if takes_options && word == "--" {
                (takes_options, parsed.dashes) = (false, Some(parsed.operands.len()));
                if parsed.line.has_trait("dashes") {
                    parsed.start_roles("run");
                }
            } else if takes_options
                && ((word.len() > 1 && word.starts_with('-')) || named_value.is_some())
            {
                takes_options = parsed.read_option(word, &mut words);
                let last = parsed.options.last().filter(|last| last.value.is_none());
                after_unknown = last.is_some_and(|last| parsed.line.option(&last.name).is_none())
                    && !parsed.line.is_listed;
            } else if parsed.role(parsed.operands.len()) != "sub"
                || !parsed.read_subcommand(program, word)
            {
                takes_options &= !matches!(parsed.role(parsed.operands.len()), "run" | "rest")
                    || (has_dashes && parsed.line.has_trait("dashes"));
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

    fn start_roles(&mut self, roles: &'static str) {
        (self.roles, self.first_role) = (roles, self.operands.len());
    }

    /// Switches to the table's line for this subcommand. Returns false if the word is that line's first operand
    /// instead.
    fn read_subcommand(&mut self, program: &str, word: &str) -> bool {
        let (line, is_subcommand) = Line::of_subcommand(program, word);
        match self.subcommand {
            _ if !is_subcommand => {}
            None => self.subcommand = Some(word.to_owned()),
            Some(_) => {
                self.operands.push(word.to_owned());
                self.doubtful.push(false);
            }
        }
        (self.line, self.global_options) = (line, self.options.len());
        self.start_roles(line.operands);
        is_subcommand
    }

    /// Returns whether more options may follow.
    fn read_option(&mut self, word: &str, later: &mut std::slice::Iter<String>) -> bool {
        let (name, attached) = word
            .split_once('=')
            .map_or((word, None), |(name, value)| (name, Some(value)));
        // No one writes `-auto-approve` or `-var=x` for a row of letters.
        let is_one_word = self.line.has_trait("words")
            || (!self.line.is_listed
                && name.len() > 2
                && (attached.is_some() || name.rfind('-') > Some(0))
                && self.line.option(name.get(..2).unwrap_or("")).is_none());
        if word.starts_with("--")
            || is_one_word
            || self
                .line
                .option(name)
                .is_some_and(|_| name.len() != 2 || !name.starts_with('-'))
        {
            return self.add(name, attached, later);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            let rule = self.line.option(&name).unwrap_or_default();
            if rule.values.is_some() || rule.attached || rule.ends || rest.starts_with('=') {
                let value = if rule.values.is_some() {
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
        let rule = self.line.option(name);
        let unlisted =
            (rule.is_none() && !self.line.is_listed && attached.is_some()).then_some("maybe");
        let rule = rule.unwrap_or_default();
        let mut value = attached.map(str::to_owned);
        for (index, role) in rule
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
        match rule.roles {
            Some(roles) if rule.ends => self.start_roles(roles),
            roles => self.roles = roles.unwrap_or(self.roles),
        }
        self.options.push(GivenOption {
            name: name.to_owned(),
            value,
            position: self.operands.len(),
        });
        !rule.ends
    }

    pub fn role(&self, operand: usize) -> &'static str {
        self.roles
            .split([' ', ','])
            .take((operand + 1).saturating_sub(self.first_role))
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
    pub fn named<'s>(
        &'s self,
        names: &'s [&str],
    ) -> impl DoubleEndedIterator<Item = &'s GivenOption> {
        self.options[self.global_options..]
            .iter()
            .filter(move |given| match self.is_git {
                true => is_or_shortens(&given.name, names),
                false => names.contains(&given.name.as_str()),
            })
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.named(names).next().is_some()
    }

    /// Whether the line gives the program this trait, and no option takes it away.
    pub fn is(&self, name: &str) -> bool {
        let traits = self.line.traits;
        let (traits, options) = traits.split_once(" unless ").unwrap_or((traits, ""));
        let mut own = self.options[self.global_options..].iter();
        column_holds(traits, name) && !own.any(|given| column_holds(options, &given.name))
    }

    pub fn values(&self, names: &[&str]) -> Vec<String> {
        self.named(names)
            .filter_map(|given| given.value.clone())
            .collect()
    }

    pub fn value(&self, names: &[&str]) -> Option<String> {
        self.values(names).pop()
    }
}
