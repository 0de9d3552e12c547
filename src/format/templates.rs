//! Templates, whose extension names only the language that they produce. A formatter of that language would break them.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hookgate_host::{Deadline, process};

use super::detect::Detected;
use super::job::Job;
use crate::workspace::files::{extension, folders, read};

const FILE_INFO_TIMEOUT: Duration = Duration::from_secs(8);
/// In these types, a tag may stand anywhere. In code, a tag is mostly the text of a string.
const MARKUP: [&str; 12] = [
    "html", "htm", "md", "markdown", "yaml", "yml", "css", "scss", "less", "pcss", "postcss",
    "mjml",
];
/// These types have tags of their own, which their formatter knows.
const COMPONENTS: [&str; 11] = [
    "vue", "svelte", "astro", "jsx", "tsx", "mdx", "php", "liquid", "twig", "njk", "erb",
];
const TEMPLATE_FOLDERS: [&str; 9] = [
    "templates",
    "jinja2",
    "layouts",
    "_layouts",
    "_includes",
    "partials",
    "_partials",
    "shortcodes",
    "views",
];
/// Prettier's parsers that take a tag for plain text.
const PLAIN_PARSERS: [&str; 11] = [
    "html",
    "markdown",
    "yaml",
    "css",
    "scss",
    "less",
    "json",
    "jsonc",
    "babel",
    "typescript",
    "mjml",
];

/// Why the text is a template that the formatter would break, if it is one. A formatter in the policy is trusted.
pub fn reason(job: &Job, text: &str) -> Option<String> {
    let detected = job.detected()?;
    let sign = sign(&job.file, &job.top, text)?;
    (!has_parser(job, detected)).then(|| format!("it is a template: it {sign}"))
}

fn sign(file: &Path, top: &Path, text: &str) -> Option<String> {
    let (kind, inner) = (extension(file), file.strip_prefix(top).unwrap_or(file));
    let mut names = inner
        .iter()
        .rev()
        .skip(1)
        .map(|name| name.to_string_lossy());
    let folder = names.find(|name| TEMPLATE_FOLDERS.contains(&&**name) || name.contains("{{"));
    let starts_line = |tags: &[&'static str]| {
        let mut lines = text.lines().map(str::trim_start);
        lines.find_map(|line| tags.iter().copied().find(|tag| line.starts_with(tag)))
    };
    let tag = match kind {
        "hbs" | "handlebars" => return Some("is Handlebars".into()),
        _ if COMPONENTS.contains(&kind) => None,
        // GitHub's actions take other programs' templates as plain text.
        _ if inner.starts_with(".github/workflows")
            || file.file_stem().is_some_and(|name| name == "action") && kind.starts_with('y') =>
        {
            None
        }
        "html" | "htm" if is_angular_or_vue(file, top, text) => tag_in(&text.replace("{{", "")),
        // A part of a page may leave an element open, which a formatter would close.
        "html" | "htm" if folder.is_some() => return folder.map(|name| format!("is in {name}/")),
        "md" | "markdown" => text
            .lines()
            .find_map(|line| line.split('`').step_by(2).find_map(tag_in)),
        _ if MARKUP.contains(&kind) => tag_in(text),
        "json" | "jsonc" | "toml" => text
            .lines()
            .find_map(|line| {
                line.replace("\\\"", "")
                    .split('"')
                    .step_by(2)
                    .find_map(tag_in)
            })
            .filter(|tag| kind != "toml" || *tag != "{{"),
        // Jekyll fills in any file that starts with front matter.
        "js" if text.starts_with("---") => Some("---"),
        "js" | "py"
            if folder
                .as_deref()
                .is_some_and(|name| name == "templates" || name.contains("{{")) =>
        {
            tag_in(&text.replace("={{", ""))
        }
        "js" | "mjs" | "cjs" | "ts" => {
            starts_line(&["{%", "<%", "{{#", "{{-"]).filter(|_| !text.contains('`'))
        }
        _ => None,
    };
    tag.map(|tag| format!("holds `{tag}`"))
}

/// The start of a tag of Django, Jinja, Liquid, Go, Handlebars, ERB, EJS or PHP.
fn tag_in(text: &str) -> Option<&'static str> {
    // `${{ a }}` is an expression of a build service, but `${{ .Price }}` is Go's.
    let is_tag = |(at, _): (usize, &str)| {
        !text[..at].ends_with('$') || text[at + 2..].trim_start().starts_with(['.', '-'])
    };
    let pairs = [
        ("{%", "%}"),
        ("<%", "%>"),
        ("{# ", "#}"),
        ("<?php", ""),
        ("<?=", "?>"),
    ];
    let pair = pairs.into_iter().find(|(open, close)| {
        text.split_once(open)
            .is_some_and(|(_, rest)| rest.contains(close))
    });
    pair.map(|(open, _)| open.trim_end())
        .or_else(|| text.match_indices("{{").any(is_tag).then_some("{{"))
}

fn is_angular_or_vue(file: &Path, top: &Path, text: &str) -> bool {
    let is_component = || read(&file.with_extension("ts")).contains("@Component");
    let depends_on = |package: &str| {
        folders(file, top).any(|folder| read(&folder.join("package.json")).contains(package))
    };
    file.to_string_lossy().ends_with(".component.html")
        || is_component()
        || (file.iter().any(|name| name == "app") && depends_on("\"@angular/core\""))
        || ((text.contains(" v-") || text.contains("createApp(")) && depends_on("\"vue\""))
}

/// Whether the project has given this very file a parser for templates. Only Prettier can tell which its config picks.
fn has_parser(job: &Job, detected: &Detected) -> bool {
    let config = read(&detected.config);
    let is_set_up = config.contains("plugins") || config.contains("parser");
    let Some(program) = job
        .program
        .as_ref()
        .filter(|_| detected.formatter.name == "prettier" && is_set_up)
    else {
        return detected.formatter.name == "prettier" && is_ember(job);
    };
    let mut prettier = Command::new(program);
    prettier
        .arg("--file-info")
        .arg(&job.file)
        .current_dir(detected.config.parent().unwrap_or(&job.top));
    let printed = process::stdout(&mut prettier, b"", Deadline::after(FILE_INFO_TIMEOUT));
    let info: serde_json::Value =
        serde_json::from_slice(&printed.unwrap_or_default()).unwrap_or_default();
    match info["inferredParser"].as_str() {
        // Prettier picks this parser for all Handlebars, but it knows only Ember's dialect.
        Some("glimmer") => config.contains("glimmer") || is_ember(job),
        Some(parser) => !PLAIN_PARSERS.contains(&parser),
        None => false,
    }
}

fn is_ember(job: &Job) -> bool {
    let manifest = folders(&job.file, &job.top)
        .map(|folder| folder.join("package.json"))
        .find(|file| file.is_file());
    extension(&job.file) == "hbs"
        && manifest.is_some_and(|file| read(&file).contains("\"ember-source\""))
}
