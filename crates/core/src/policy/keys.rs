//! Every key that a policy may hold. The check for unknown keys and the JSON Schema both come from here.

use super::{Denied, EarnedOn, IfChanged, Mode, On, Only, Untidy};
use crate::Verdict;
use crate::money::Units;

pub const VERDICTS: &[(&str, Verdict)] = &[
    ("halt", Verdict::Halt),
    ("deny", Verdict::Deny),
    ("approve", Verdict::Approve),
    ("ask", Verdict::Ask),
    ("warn", Verdict::Warn),
];
pub const ON_VALUES: &[(&str, On)] = &[
    ("call", On::Call),
    ("result", On::Result),
    ("stop", On::Stop),
];
pub const DENIED: &[(&str, Denied)] = &[
    ("read", Denied::Read),
    ("show", Denied::Show),
    ("values", Denied::Values),
    ("write", Denied::Write),
    ("create", Denied::Create),
    ("change", Denied::Change),
];
pub const IF_CHANGED: &[(&str, IfChanged)] = &[
    ("tell", IfChanged::Tell),
    ("restore", IfChanged::Restore),
    ("ignore", IfChanged::Ignore),
];

pub const ONLY: &[(&str, Only)] = &[
    ("committed", Only::Committed),
    ("untracked", Only::Untracked),
];
pub const EARNED_ON: &[(&str, EarnedOn)] = &[
    ("success", EarnedOn::Success),
    ("failure", EarnedOn::Failure),
    ("prompt", EarnedOn::Prompt),
];
pub const UNTIDY: &[(&str, Untidy)] = &[
    ("changes", Untidy::Changes),
    ("whole", Untidy::Whole),
    ("skip", Untidy::Skip),
];
pub const UNITS: &[(&str, Units)] = &[
    ("major", Units::Major),
    ("minor", Units::Minor),
    ("hundredths", Units::Hundredths),
];
pub const MODES: &[(&str, Mode)] = &[("enforce", Mode::Enforce), ("warn", Mode::Warn)];

#[derive(Clone, Copy)]
pub enum Shape {
    Version,
    Text,
    Texts,
    Flag,
    Span,
    Within,
    NumberOrText,
    Denied,
    IfChanged,
    Verdict,
    On,
    Only,
    EarnedOn,
    CheckOn,
    Mode,
    Untidy,
    Units,
    Count,
    NamedTexts,
    Table(&'static [Key]),
    NamedTables(&'static [Key]),
}

/// A name, which `!` marks as required, its shape, and what an editor says of it.
pub struct Key(pub &'static str, pub Shape, pub &'static str);

impl Key {
    pub fn name(&self) -> &'static str {
        self.0.trim_end_matches('!')
    }
}

pub const TOP: &[Key] = &[
    Key("version!", Shape::Version, "The policy's format."),
    Key(
        "extends",
        Shape::Texts,
        "Packs such as `hookgate:git`, and other policy files, whose entries this one inherits.",
    ),
    Key(
        "off",
        Shape::Texts,
        "The names of inherited entries to switch off.",
    ),
    Key(
        "let",
        Shape::NamedTexts,
        "Named expressions, evaluated when used.",
    ),
    Key("paths", Shape::NamedTables(PATH), "Paths guard files."),
    Key("facts", Shape::NamedTables(FACT), "Facts remember results."),
    Key("rules", Shape::NamedTables(RULE), "Rules test one call."),
    Key("limits", Shape::NamedTables(LIMIT), "Limits add calls up."),
    Key(
        "gate",
        Shape::Table(GATE),
        "What the policy needs of hookgate.",
    ),
    Key(
        "secrets",
        Shape::Table(SECRETS),
        "Adjusts which values are hidden.",
    ),
    Key(
        "restore",
        Shape::Table(RESTORE),
        "How much of what was replaced is kept.",
    ),
    Key("log", Shape::Table(LOG), "What the log keeps."),
    Key(
        "approvals",
        Shape::Table(APPROVALS),
        "The queue of calls that wait for a person.",
    ),
    Key("format", Shape::Table(FORMAT), "Adjusts formatting."),
    Key(
        "formatters",
        Shape::NamedTables(FORMATTER),
        "Adds or replaces formatters.",
    ),
    Key(
        "checks",
        Shape::NamedTables(CHECK),
        "Linters and type checkers, whose new findings Claude is told.",
    ),
];

const TOOL: Key = Key(
    "tool",
    Shape::Texts,
    "`Write`, `process_refund` or `support/process_refund`. `*` is a wildcard.",
);
const COMMAND: Key = Key(
    "command",
    Shape::Texts,
    "A command that the shell text really runs, such as `git push -f`.",
);
const WHEN: Key = Key(
    "when",
    Shape::Text,
    "A CEL expression that narrows the choice.",
);
const MATCH: Key = Key(
    "match!",
    Shape::Texts,
    "Patterns in gitignore syntax, from the root. Also `~/…` and `//…`.",
);
const REASON: Key = Key(
    "reason!",
    Shape::Text,
    "What Claude is told. Name the next step. It may hold `{expression}`.",
);
const OTHERWISE: Key = Key(
    "otherwise",
    Shape::Verdict,
    "What happens when it is broken. The default is `deny`.",
);
const WHY: Key = Key(
    "why",
    Shape::Text,
    "Under `approve`: why the call is held, in words for the person who decides.",
);
const WHO: Key = Key(
    "approvers",
    Shape::Table(APPROVERS),
    "Under `approve`: who must approve, each with a token of their own.",
);
pub const APPROVERS: &[Key] = &[
    Key("count", Shape::Count, "How many. The default is 1."),
    Key(
        "role",
        Shape::Text,
        "The role that each one's token must have.",
    ),
];

pub const PATH: &[Key] = &[
    Key("match", MATCH.1, MATCH.2),
    Key(
        "match_from",
        Shape::Texts,
        "Files of more patterns, named from the root, such as `.claudeignore`. Each is guarded like the policy.",
    ),
    Key(
        "may_start",
        Shape::Flag,
        "A file may be started as a program or a script, although it may not be read.",
    ),
    Key(
        "elsewhere",
        Shape::Texts,
        "File names for which `match` also holds outside the project, when a call names such a file. `*` is a wildcard.",
    ),
    Key(
        "deny!",
        Shape::Denied,
        "Under `show`, programs may use the file but Claude may not see it. Under `values`, Claude may read and edit it, and only its secrets are hidden. `write` is `create` and `change`, which includes moving, deleting and changing the mode.",
    ),
    Key(
        "only",
        Shape::Only,
        "Only for files in HEAD, or only for those that git does not track.",
    ),
    Key(
        "if_changed",
        Shape::IfChanged,
        "What happens when a command changes the file anyway. The default is `tell`.",
    ),
    Key(
        "unless_command",
        Shape::Texts,
        "Commands that this rule does not apply to.",
    ),
    REASON,
    OTHERWISE,
    WHY,
    WHO,
];
pub const FACT: &[Key] = &[
    TOOL,
    COMMAND,
    WHEN,
    Key(
        "on",
        Shape::EarnedOn,
        "What earns it: a call that ends this way, or the user's prompt. The default is `success`.",
    ),
    Key(
        "key",
        Shape::Text,
        "An expression. Keeps one fact for each record.",
    ),
    Key(
        "each",
        Shape::Text,
        "An expression for the list of records in a result.",
    ),
    Key(
        "each_key",
        Shape::Text,
        "An expression for the key of each `item`.",
    ),
    Key(
        "value",
        Shape::Text,
        "An expression for what to keep, if not the whole result.",
    ),
    Key(
        "fixed",
        Shape::Text,
        "An expression. Once the fact is earned, another value earns nothing in that session.",
    ),
    Key(
        "withdrawn_by",
        Shape::Texts,
        "Tools. When one of them is let through, the fact under that call's `key` is gone.",
    ),
    Key(
        "keep_on_failure",
        Shape::Flag,
        "A later call that fails to earn it does not withdraw it.",
    ),
    Key("expires", Shape::Span, "How long it lasts."),
    Key(
        "while_unchanged",
        Shape::Texts,
        "Patterns. The fact lapses when such a file changes.",
    ),
];
pub const RULE: &[Key] = &[
    TOOL,
    COMMAND,
    Key(
        "remote",
        Shape::Flag,
        "Also choose a command that runs in a container or on another machine.",
    ),
    WHEN,
    Key("on", Shape::On, "When it is judged. The default is `call`."),
    Key("needs", Shape::Texts, "The facts that must be held."),
    Key("require", Shape::Text, "An expression that must be true."),
    REASON,
    OTHERWISE,
    WHY,
    WHO,
];
pub const LIMIT: &[Key] = &[
    TOOL,
    COMMAND,
    WHEN,
    Key(
        "amount",
        Shape::Text,
        "An expression. Without it each call counts 1.",
    ),
    Key(
        "title",
        Shape::Text,
        "What people call such a call, such as `Refund`.",
    ),
    Key(
        "currency",
        Shape::Text,
        "The amount's currency: three letters, or an expression that gives them.",
    ),
    Key(
        "units",
        Shape::Units,
        "What the amount counts. The default is `major`; cents are `minor`.",
    ),
    Key("max!", Shape::NumberOrText, "A number or an expression."),
    Key(
        "within",
        Shape::Within,
        "`session`, or a span across sessions. Without it each call is judged alone.",
    ),
    Key(
        "per",
        Shape::Text,
        "An expression. Keeps a sum for each value.",
    ),
    Key(
        "release_when",
        Shape::Text,
        "An expression on `error` or `result` that gives the amount back.",
    ),
    Key(
        "confirm_when",
        Shape::Text,
        "An expression on `result`. The call has succeeded only if it holds, and is else unconfirmed.",
    ),
    Key(
        "idempotency_key",
        Shape::Text,
        "The field of the input that the gate writes a key to, such as `request.idempotency_key`. Only for a server that honours it.",
    ),
    Key(
        "pooled",
        Shape::Flag,
        "Unrelated calls share the sum, so its growth voids no approval.",
    ),
    Key(
        "count_held",
        Shape::Flag,
        "Requests that have not been paid count toward the sum for other calls.",
    ),
    REASON,
    OTHERWISE,
    WHY,
    WHO,
];
pub const GATE: &[Key] = &[
    Key(
        "mode",
        Shape::Mode,
        "Under `warn`, paths and rules on calls only warn. The default is `enforce`.",
    ),
    Key(
        "runners",
        Shape::Texts,
        "Commands that run the rest of their line, such as `with-secrets` or `just exec`.",
    ),
    Key(
        "min_version",
        Shape::Text,
        "The lowest hookgate version that may judge by this policy.",
    ),
    Key(
        "ledger",
        Shape::Text,
        "A name that the ledger is found by, so that it does not depend on the project's folder.",
    ),
    Key(
        "shared_ledger",
        Shape::Flag,
        "Refuse to run unless HOOKGATE_LEDGER names a PostgreSQL database.",
    ),
];
pub const SECRETS: &[Key] = &[Key(
    "public",
    Shape::Texts,
    "Names whose values are no secret, such as `SENTRY_DSN`. `*` is a wildcard.",
)];

pub const RESTORE: &[Key] = &[
    Key(
        "keep",
        Shape::Span,
        "How long a version is kept after it was replaced. The default is 14d.",
    ),
    Key(
        "max_size",
        Shape::Text,
        "How much room a project's versions may take. The default is 1GiB.",
    ),
];

pub const LOG: &[Key] = &[
    Key(
        "mask",
        Shape::Texts,
        "Fields whose values are never logged.",
    ),
    Key("keep", Shape::Span, "How long entries are kept."),
];
pub const APPROVALS: &[Key] = &[
    Key(
        "expires",
        Shape::Span,
        "How long a grant lasts. The default is 24h.",
    ),
    Key(
        "remind",
        Shape::Span,
        "How long a request may wait before `notify` gets it again.",
    ),
    Key(
        "notify",
        Shape::Texts,
        "A command that gets each new request as JSON on stdin.",
    ),
    Key(
        "inbox",
        Shape::Text,
        "Where approvers reach the inbox, for the link that `notify` gets. The default is http://127.0.0.1:7411.",
    ),
    Key(
        "on_decision",
        Shape::Texts,
        "A command that gets each decision as JSON on stdin.",
    ),
];
pub const FORMAT: &[Key] = &[
    Key("disable", Shape::Texts, "Formatters to switch off."),
    Key("exclude", Shape::Texts, "Patterns of files to leave alone."),
    Key(
        "timeout",
        Shape::Span,
        "How long one file may take. The default is 20s.",
    ),
    Key(
        "untidy",
        Shape::Untidy,
        "What to format in a file that was untidy before Claude's edit. The default is changes.",
    ),
];
pub const FORMATTER: &[Key] = &[
    MATCH,
    Key(
        "command!",
        Shape::Texts,
        "A program and its arguments, with `{file}`.",
    ),
];

pub const CHECK: &[Key] = &[
    MATCH,
    Key(
        "command!",
        Shape::Texts,
        "A program and its arguments. Without `{files}`, it runs once if a matching file has changed.",
    ),
    Key(
        "on",
        Shape::CheckOn,
        "At `stop`, the default, new findings send Claude back. After an `edit` they are only context.",
    ),
];
pub const CHECK_ON: &[(&str, super::CheckOn)] = &[
    ("stop", super::CheckOn::Stop),
    ("edit", super::CheckOn::Edit),
];

/// The built-in formatters, which `[format] disable` may name.
pub const FORMATTER_NAMES: &[&str] = &[
    "biome",
    "oxfmt",
    "dprint",
    "prettier",
    "ruff",
    "black",
    "rustfmt",
    "gofmt",
    "clang-format",
    "shfmt",
    "taplo",
    "stylua",
    "tofu",
];
