//! A policy's bans as the client's own deny rules.

use hookgate_core::{Access, ToolId, tool};

use crate::clients::Ban;
use crate::clients::json_text::ListItem;

const DENY: &str = "permissions.deny";

pub fn entries(ban: &Ban) -> Option<Vec<ListItem>> {
    match *ban {
        Ban::Tool(tool) => {
            let name = tool.server.as_ref().map_or(tool.name.clone(), |server| {
                tool::full_name(server, &tool.name)
            });
            let is_exact =
                !name.contains('*') && (ToolId::parse(&name).is_mcp() || tool::is_built_in(&name));
            is_exact.then(|| vec![(DENY.into(), name)])
        }
        Ban::Path {
            start,
            glob,
            folders_only,
            access,
        } => {
            let (tool, list) = if access == Access::Read {
                ("Read", "denyRead")
            } else {
                ("Edit", "denyWrite")
            };
            let below = if folders_only { "/**" } else { "" };
            let mut entries = vec![(DENY.into(), format!("{tool}({start}{glob}{below})"))];
            // On Linux the sandbox takes no wildcards, and it spells its paths as a shell does.
            if !glob.contains(['*', '?', '[', '\\']) {
                let start = match start {
                    "/" => "./",
                    "//" => "/",
                    home => home,
                };
                entries.push((
                    format!("sandbox.filesystem.{list}"),
                    format!("{start}{glob}"),
                ));
            }
            Some(entries)
        }
    }
}
