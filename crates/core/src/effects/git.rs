//! One of git's command lines, sorted.

#[derive(Default)]
pub struct GitCommand {
    pub subcommand: String,
    /// The values of `-c` before the subcommand.
    pub settings: Vec<String>,
    /// The subcommand's own.
    pub options: Vec<(String, Option<String>)>,
    pub operands: Vec<String>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
}

impl GitCommand {
    pub fn is(&self, subcommands: &[&str]) -> bool {
        subcommands.contains(&self.subcommand.as_str())
    }

    /// Whether the first operand is one of these, as in `stash drop`.
    pub fn does(&self, actions: &[&str]) -> bool {
        self.dashes != Some(0) && actions.contains(&self.operand(0).unwrap_or("-"))
    }

    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    /// The value, if any, of each of these options. git lets a long one be cut short.
    pub fn given<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = Option<&'a str>> {
        let is_named = |given: &str| {
            let is_cut = |name: &str| {
                let rest = name.strip_prefix(given);
                given.len() > 4 && rest.is_some_and(|rest| !rest.starts_with('-'))
            };
            names.contains(&given) || names.iter().copied().any(is_cut)
        };
        let options = self.options.iter().filter(move |(name, _)| is_named(name));
        options.map(|(_, value)| value.as_deref())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.given(names).next().is_some()
    }

    pub fn value<'a>(&'a self, names: &'a [&str]) -> Option<&'a str> {
        self.given(names).flatten().last()
    }
}

/// git, or a walk through files, has not ended in time. It holds the words that say so.
#[derive(Clone, Debug)]
pub struct TooSlow(pub String);

impl std::fmt::Display for TooSlow {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for TooSlow {}
