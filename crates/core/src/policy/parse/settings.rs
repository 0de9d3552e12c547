//! The tables that are no entries. Within a layer the last file that has a key decides it, and the layers add up.

use crate::policy::keys::{self, Key};
use crate::policy::layers::Layer;
use crate::policy::table::Table;
use crate::policy::{
    Approvals, CommandPattern, CustomFormatter, Format, Log, Patterns, Problem, Restore, Severity,
    Untidy,
};

const TABLES: &[(&str, &[Key])] = &[
    ("gate", keys::GATE),
    ("secrets", keys::SECRETS),
    ("restore", keys::RESTORE),
    ("log", keys::LOG),
    ("approvals", keys::APPROVALS),
    ("format", keys::FORMAT),
];

pub struct Settings<'a>(Vec<(Layer, Table<'a>)>);

impl<'a> Settings<'a> {
    pub fn new<'t>(tops: impl Iterator<Item = (Layer, &'t Table<'a>)>) -> Self
    where
        'a: 't,
    {
        let mut tables = Vec::new();
        for (layer, top) in tops {
            for (name, keys) in TABLES {
                let table = top.table(name).inspect(|table| table.allow_only(keys));
                tables.extend(table.map(|table| (layer, table)));
            }
        }
        Self(tables)
    }

    pub fn tables(&self) -> &[(Layer, Table<'a>)] {
        &self.0
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Table<'a>> {
        self.0
            .iter()
            .map(|(_, table)| table)
            .filter(move |table| table.name == name)
    }

    pub fn of_layer<T>(
        &self,
        layer: Layer,
        name: &str,
        read: impl Fn(&Table) -> Option<T>,
    ) -> Option<T> {
        let tables = self
            .0
            .iter()
            .filter(|(its, table)| *its == layer && table.name == name);
        tables.fold(None, |earlier, (_, table)| read(table).or(earlier))
    }

    /// The value of each layer that has one, the project's first.
    fn of_layers<T>(&self, name: &str, read: impl Fn(&Table) -> Option<T>) -> Vec<T> {
        let layers = [Layer::Project, Layer::User, Layer::System].into_iter();
        layers
            .filter_map(|layer| self.of_layer(layer, name, &read))
            .collect()
    }

    pub fn shared_ledger(&self) -> bool {
        self.of_layers("gate", |gate| gate.flag("shared_ledger"))
            .contains(&true)
    }

    pub fn ledger(&self) -> Option<String> {
        self.of_layer(Layer::Project, "gate", |gate| {
            let name = gate.text("ledger")?;
            if !super::is_ledger_name(name) {
                gate.mistyped(
                    "ledger",
                    "up to 100 letters, digits, `-`, `_` and `.`",
                    "\"shop-7f3a91\"",
                );
                return None;
            }
            Some(name.to_owned())
        })
    }

    pub fn runners(&self) -> Vec<CommandPattern> {
        self.all("gate")
            .flat_map(|gate| gate.commands("runners"))
            .collect()
    }

    pub fn public_names(&self) -> Vec<String> {
        self.all("secrets")
            .flat_map(|secrets| secrets.strings("public"))
            .collect()
    }

    pub fn restore(&self) -> Restore {
        let keep = self.of_layers("restore", |table| table.time_span("keep")?.to_std().ok());
        let (sizes, default) = (
            self.of_layers("restore", |table| table.size("max_size")),
            Restore::default(),
        );
        Restore {
            keep: keep.first().copied().unwrap_or(default.keep),
            max_bytes: sizes.first().copied().unwrap_or(default.max_bytes),
        }
    }

    pub fn log(&self) -> Log {
        let keep = |log: &Table| log.time_span("keep");
        // The log is the project's, so no other layer has it keep less.
        let longest = self.of_layers("log", keep).into_iter().max();
        Log {
            mask: self
                .all("log")
                .flat_map(|log| log.strings("mask"))
                .collect(),
            keep: self.of_layer(Layer::Project, "log", keep).and(longest),
        }
    }

    pub fn approvals(&self) -> Approvals {
        let commands = |key| {
            let mut commands = self.of_layers("approvals", |table| {
                table.has(key).then(|| table.strings(key))
            });
            commands.retain(|words| !words.is_empty());
            commands
        };
        let shortest = |key| {
            let spans = self.of_layers("approvals", |table| table.time_span(key));
            spans.into_iter().min()
        };
        let has_notify = !commands("notify").is_empty();
        for table in self
            .all("approvals")
            .filter(|table| table.has("remind") && !has_notify)
        {
            let help = "Add a line such as `notify = [\"./scripts/page-support-lead\"]`.";
            let problem = Problem::new(
                &table.span_of("remind"),
                "`remind` reminds nobody without `notify`",
                help,
            );
            table.report(problem.with(Severity::Slip));
        }
        let inbox = self.of_layers("approvals", |table| {
            let url = table.text("inbox")?;
            if !url.starts_with("https://") && !url.starts_with("http://") {
                table.mistyped("inbox", "an address", "\"https://inbox.example.com\"");
            }
            Some(url.trim_end_matches('/').to_owned())
        });
        Approvals {
            inbox: inbox
                .into_iter()
                .next()
                .unwrap_or(Approvals::default().inbox),
            expires: shortest("expires").unwrap_or(Approvals::default().expires),
            remind: shortest("remind"),
            notify: commands("notify"),
            on_decision: commands("on_decision"),
        }
    }

    pub fn format(&self, customs: &[CustomFormatter]) -> Format {
        let mut known: Vec<&str> = keys::FORMATTER_NAMES.to_vec();
        known.extend(customs.iter().map(|custom| custom.name.as_str()));
        let (mut format, mut exclude) = (Format::default(), Vec::new());
        for table in self.all("format") {
            for (name, span) in table.texts("disable") {
                if !known.contains(&name) {
                    table.report(Problem::unknown(&span, "formatter", name, &known));
                }
                format.disable.push(name.to_owned());
            }
            if !table.strings("exclude").is_empty() {
                exclude.extend(table.patterns("exclude"));
            }
        }
        let timeouts = self.of_layers("format", |table| table.time_span("timeout"));
        let chosen = self.of_layers("format", |table| table.choice("untidy", keys::UNTIDY));
        // The layer that changes least decides.
        let untidy = [Untidy::Skip, Untidy::Changes, Untidy::Whole]
            .into_iter()
            .find(|untidy| chosen.contains(untidy))
            .unwrap_or(format.untidy);
        Format {
            exclude: Patterns::new(exclude),
            timeout: timeouts.first().copied().unwrap_or(format.timeout),
            check_timeout: timeouts.first().copied().unwrap_or(format.check_timeout),
            untidy,
            ..format
        }
    }
}
