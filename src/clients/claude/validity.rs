//! The values for which Claude Code drops a whole settings file, and says nothing. tests/client holds this
//! against the real client.

use hookgate_core::text;
use serde_json::Value;

use crate::clients::json_text::items;

#[derive(Clone, Copy)]
enum Wanted {
    Object,
    Flag,
    Text,
    Number,
    Positive,
    Count,
    List,
    Texts,
    OneOf(&'static [&'static str]),
}
use Wanted::{Count, Flag, List, Number, Object, OneOf, Positive, Text, Texts};

/// Groups of keys, each with what its keys must hold. `!` marks a key that must be present if its parent object is.
type Shape = &'static [(&'static [&'static str], Wanted)];

#[rustfmt::skip]
const SETTINGS: Shape = &[
    (&["hooks", "permissions", "env", "sandbox", "enabledPlugins", "statusLine", "fileSuggestion"], Object),
    (&["disableAllHooks", "enableAllProjectMcpServers", "includeCoAuthoredBy", "alwaysThinkingEnabled"], Flag),
    (&["respectGitignore", "spinnerTipsEnabled", "autoMemoryEnabled"], Flag),
    (&["sandbox.enabled", "sandbox.autoAllowBashIfSandboxed", "sandbox.allowUnsandboxedCommands"], Flag),
    (&["model", "outputStyle", "apiKeyHelper", "language", "plansDirectory", "agent"], Text),
    (&["attribution.commit", "attribution.pr"], Text),
    (&["statusLine.type!", "fileSuggestion.type!"], OneOf(&["command"])),
    (&["statusLine.command!", "fileSuggestion.command!"], Text),
    (&["statusLine.padding"], Number),
    (&["cleanupPeriodDays"], Count),
    (&["permissions.allow", "permissions.deny", "permissions.ask", "hooks.PreToolUse"], List),
    (&["enabledMcpjsonServers", "disabledMcpjsonServers", "companyAnnouncements", "availableModels"], Texts),
    (&["permissions.additionalDirectories", "sandbox.excludedCommands", "sandbox.network.allowedDomains"], Texts),
    (&["sandbox.filesystem.denyRead", "sandbox.filesystem.denyWrite", "sandbox.filesystem.allowWrite"], Texts),
    (&["permissions.defaultMode"],
        OneOf(&["default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"])),
    (&["permissions.disableBypassPermissionsMode"], OneOf(&["disable"])),
];
/// On other events, the client passes over a bad hook.
const STRICT_EVENTS: [&str; 2] = ["PreToolUse", "PermissionRequest"];
const GROUP: Shape = &[(&["matcher"], Text), (&["hooks!"], List)];
const HOOK: Shape = &[
    (
        &["type!"],
        OneOf(&["command", "prompt", "agent", "http", "mcp_tool"]),
    ),
    (&["timeout"], Positive),
    (&["statusMessage", "if"], Text),
    (&["once"], Flag),
];
const COMMAND: Shape = &[
    (&["command!"], Text),
    (&["args"], Texts),
    (&["async"], Flag),
    (&["shell"], OneOf(&["bash", "powershell"])),
    (&["onFailure"], OneOf(&["block", "continue"])),
];

impl Wanted {
    /// Says what belongs in the value's place, or `None` if the value fits.
    fn lack(self, value: &Value) -> Option<String> {
        let (fits, name) = match self {
            Object => (value.is_object(), "a JSON object"),
            Flag => (value.is_boolean(), "true or false"),
            Text => (value.is_string(), "a string"),
            Number => (value.is_number(), "a number"),
            Positive => (value.as_f64() > Some(0.0), "a number above 0"),
            Count => (
                value
                    .as_f64()
                    .is_some_and(|count| count > 0.0 && count.fract() == 0.0),
                "a whole number above 0",
            ),
            List => (value.is_array(), "a list"),
            Texts => (
                value
                    .as_array()
                    .is_some_and(|items| items.iter().all(Value::is_string)),
                "a list of strings",
            ),
            OneOf(words) => {
                let fits = value.as_str().is_some_and(|word| words.contains(&word));
                return (!fits).then(|| format!("\"{}\"", words.join("\" or \"")));
            }
        };
        (!fits).then(|| name.into())
    }

    fn fault(self, value: Option<&Value>, name: &str) -> Option<String> {
        let shown = || value.map_or("missing".into(), |value| text::brief(&value.to_string()));
        self.lack(value.unwrap_or(&Value::Null))
            .map(|wanted| format!("`{name}` is {}, where {wanted} belongs", shown()))
    }
}

/// `place` leads each key's name in a message.
fn misfit(value: &Value, shape: Shape, place: &str) -> Option<String> {
    let mut keys = shape
        .iter()
        .flat_map(|(keys, wanted)| keys.iter().map(move |key| (*key, wanted)));
    keys.find_map(|(key, wanted)| {
        let name = key.trim_end_matches('!');
        let (owner, last) = name.rsplit_once('.').unwrap_or(("", name));
        let found = owner
            .split_terminator('.')
            .try_fold(value, |value, step| value.get(step))?
            .get(last);
        (found.is_some() || key != name).then(|| wanted.fault(found, &format!("{place}{name}")))?
    })
}

fn in_each(
    list: &Value,
    name: &str,
    check: impl Fn(&Value, &str) -> Option<String>,
) -> Option<String> {
    items(list)
        .iter()
        .enumerate()
        .find_map(|(position, item)| check(item, &format!("{name}[{position}].")))
}

pub fn hook_fault(hook: &Value, place: &str) -> Option<String> {
    let of_its_type: Shape = match hook["type"].as_str() {
        Some("command") => COMMAND,
        Some("prompt" | "agent") => &[(&["prompt!"], Text)],
        Some("http") => &[(&["url!"], Text)],
        _ => &[],
    };
    misfit(hook, HOOK, place).or_else(|| misfit(hook, of_its_type, place))
}

/// Why the client would drop these settings.
pub fn fault(settings: &Value) -> Option<String> {
    if !settings.is_object() && !settings.is_null() {
        return Some("it is not a JSON object".into());
    }
    let in_group = |group: &Value, place: &str| {
        misfit(group, GROUP, place)
            .or_else(|| in_each(&group["hooks"], &format!("{place}hooks"), hook_fault))
    };
    let mut plugins = settings["enabledPlugins"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, on)| !on.is_array());
    misfit(settings, SETTINGS, "")
        .or_else(|| {
            STRICT_EVENTS.iter().find_map(|event| {
                in_each(
                    &settings["hooks"][event],
                    &format!("hooks.{event}"),
                    in_group,
                )
            })
        })
        .or_else(|| {
            plugins.find_map(|(name, on)| {
                Flag.fault(Some(on), &format!("enabledPlugins.{}", text::brief(name)))
            })
        })
}
