//! The launcher's text, with what a team has chosen for teammates who have no binary.

use hookgate_core::text::quote;
use serde_json::Value;

use crate::clients;

const SOURCE: &str = include_str!("../../hooks/hookgate");
const POWERSHELL_SOURCE: &str = include_str!("../../hooks/hookgate.ps1");
/// The user's stand-ins start with these lines. They find the root, and read its launcher if it has one. Without a
/// binary, they block only in a project that is still wired.
const STAND_IN: &str = include_str!("../../hooks/stand-in.sh");
const POWERSHELL_STAND_IN: &str = include_str!("../../hooks/stand-in.ps1");
/// Without these attributes, a clone under `core.autocrlf` would get a launcher that cannot run.
pub const ATTRIBUTES: &str = "/hookgate text eol=lf\n";
pub const ATTRIBUTES_FILE: &str = ".claude/hooks/.gitattributes";
const DEFAULTS: &str = "optional=false\nhint_json=''\nhint=''\n";

#[derive(Default)]
pub struct Launcher {
    /// Without a binary, the launcher warns once a session and does not block.
    pub is_optional: bool,
    /// How to install hookgate. If this is empty, the launcher uses its usual words.
    pub hint: String,
}

impl Launcher {
    /// The choices that an earlier run has written.
    pub fn read(text: &str) -> Self {
        let value = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        let hint = |word: &str| {
            let quoted = word
                .strip_prefix('\'')
                .and_then(|rest| rest.strip_suffix('\''));
            let json = quoted.unwrap_or(word).replace(r"'\''", "'");
            serde_json::from_str(&format!("\"{json}\"")).ok()
        };
        Self {
            is_optional: value("optional=") == Some("true"),
            hint: value("hint_json=").and_then(hint).unwrap_or_default(),
        }
    }

    /// Whether some release of hookgate has written this text.
    pub fn is_ours(text: &str) -> bool {
        text.contains("# Finds the hookgate binary")
    }

    /// The scripts that run where the project's launcher is not found: one for sh, and one for PowerShell.
    pub fn stand_ins() -> [String; 2] {
        let settings = clients::DEFAULT.project_file();
        let unwired =
            &format!("\ncommand -p grep -qs hookgate \"$root/{settings}\" || exit 0\n# No binary.");
        let powershell_unwired = &format!(
            "\nif (-not (Select-String hookgate -LiteralPath \"$root/{settings}\" -Quiet -ErrorAction Ignore)) {{ [Environment]::Exit(0) }}\n$sent ="
        );
        [
            STAND_IN.to_owned() + &SOURCE.replacen("\n# No binary.", unwired, 1),
            POWERSHELL_STAND_IN.to_owned()
                + &POWERSHELL_SOURCE.replacen("\n$sent =", powershell_unwired, 1),
        ]
    }

    pub fn powershell_text(&self) -> String {
        // The hint is written as JSON in ASCII, so that no kind of quote and no encoding can change it.
        let escaped = |unit: u16| match char::from_u32(unit.into()) {
            Some(plain) if plain.is_ascii_alphanumeric() || " .,:/-`".contains(plain) => {
                plain.to_string()
            }
            _ => format!("\\u{unit:04x}"),
        };
        let hint: String = self.hint.encode_utf16().map(escaped).collect();
        let choices = format!("$optional = ${}\n$hint = '{hint}'\n", self.is_optional);
        POWERSHELL_SOURCE.replacen("$optional = $false\n$hint = ''\n", &choices, 1)
    }

    pub fn text(&self) -> String {
        // The shell cannot escape JSON, so it gets the hint in both forms.
        let json = Value::from(self.hint.as_str()).to_string();
        let choices = format!(
            "optional={}\nhint_json={}\nhint={}\n",
            self.is_optional,
            quote(&json[1..json.len() - 1]),
            quote(&self.hint)
        );
        SOURCE.replacen(DEFAULTS, &choices, 1)
    }
}
