//! Follows a secret file's content to where it ends up.
//!
//! A stream knows the reads whose content is in it. Where a stream becomes text, each unknown part gets a tag that
//! stands for those reads, so they are followed through variables and arguments too.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use hookgate_core::{Access, Exposure, Extent};

use super::{Shell, UNKNOWN, World};

/// Tags are characters for private use, each directly after [`UNKNOWN`].
const FIRST_TAG: u32 = 0x10_0000;
/// With nothing after its `=`, a longer word may be the end of an encoded key.
const MAX_BARE_NAME: usize = 12;

/// This number stands for a download in a set of reads.
const DOWNLOAD: usize = usize::MAX;

/// The reads whose content is in a stream, each as its index in the touches.
#[derive(Clone, Default, PartialEq)]
pub struct Sources(Option<Rc<BTreeSet<usize>>>);

impl Sources {
    pub fn download() -> Self {
        Self(Some(Rc::new([DOWNLOAD].into())))
    }

    pub fn has_download(&self) -> bool {
        self.iter().any(|read| read == DOWNLOAD)
    }

    pub fn without_reads(&self) -> Self {
        match self.has_download() {
            true => Self::download(),
            false => Self::default(),
        }
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|reads| reads.iter().copied())
    }

    fn insert(&mut self, read: usize) {
        Rc::make_mut(self.0.get_or_insert_default()).insert(read);
    }

    pub fn add(&mut self, more: &Self) {
        match self.0 {
            None => self.clone_from(more),
            Some(_) => more.iter().for_each(|read| self.insert(read)),
        }
    }
}

fn leading_tag(text: &str) -> Option<usize> {
    let number = u32::from(text.chars().next()?).checked_sub(FIRST_TAG)?;
    usize::try_from(number).ok()
}

fn with_unknown_as(unknown: &str, text: &str) -> String {
    let mut parts = text.split(UNKNOWN);
    let start = parts.next().unwrap_or("").to_owned();
    parts.fold(start, |text, part| {
        let tag_bytes = leading_tag(part).map_or(0, |_| part.ceil_char_boundary(1));
        text + unknown + &part[tag_bytes..]
    })
}

pub fn untagged(text: &str) -> String {
    with_unknown_as(UNKNOWN, text)
}

pub fn tagged(world: &World, text: String, sources: &Sources) -> String {
    if sources.0.is_none() {
        return text;
    }
    let mut tags = world.tags.borrow_mut();
    if tags.last() != Some(sources) {
        tags.push(sources.clone());
    }
    let tag = u32::try_from(tags.len() - 1)
        .ok()
        .and_then(|number| char::from_u32(FIRST_TAG + number));
    match tag.filter(|_| world.budget.spend(text.len())) {
        Some(tag) => with_unknown_as(&format!("{UNKNOWN}{tag}"), &text),
        None => {
            world.give_up();
            text
        }
    }
}

pub fn sources_in(world: &World, text: &str) -> Sources {
    let found: BTreeSet<usize> = text
        .split(UNKNOWN)
        .skip(1)
        .filter_map(leading_tag)
        .collect();
    let (tags, mut sources) = (world.tags.borrow(), Sources::default());
    found
        .into_iter()
        .filter_map(|tag| tags.get(tag))
        .for_each(|more| sources.add(more));
    sources
}

/// Whether the text starts with what a download gives.
pub fn is_download(world: &World, text: &str) -> bool {
    let start = text.trim_start();
    let start = &start[..start.ceil_char_boundary(UNKNOWN.len() + 1)];
    sources_in(world, start).has_download()
}

/// Returns the reads that `run` has made since touch `first`, of files that may be secret and that `is_wanted` accepts.
/// None of the run's reads counts as exposed until its content is seen to arrive somewhere.
pub fn take_sources(
    shell: &mut Shell,
    first: usize,
    run: Option<usize>,
    is_wanted: impl Fn(&Path) -> bool,
) -> Sources {
    let (protected, mut sources) = (shell.world.context.protected, Sources::default());
    for (index, touch) in shell.effects.touches.iter_mut().enumerate().skip(first) {
        if touch.run != run || touch.access != Access::Read || touch.exposure == Exposure::None {
            continue;
        }
        touch.exposure = Exposure::None;
        let is_file = matches!(touch.extent, Extent::File);
        if is_wanted(&touch.path) && (!is_file || protected.is_secret(&touch.path)) {
            sources.insert(index);
        }
    }
    sources
}

pub fn without_dotenv(shell: &Shell, sources: &Sources) -> Sources {
    let is_other =
        |read: &usize| *read == DOWNLOAD || !is_dotenv(&shell.effects.touches[*read].path);
    let mut others = Sources::default();
    sources
        .iter()
        .filter(is_other)
        .for_each(|read| others.insert(read));
    others
}

pub fn expose(shell: &mut Shell, sources: &Sources, exposure: Exposure) {
    for read in sources.iter().filter(|read| *read != DOWNLOAD) {
        let touch = &mut shell.effects.touches[read];
        touch.exposure = touch.exposure.max(exposure);
    }
}

fn is_dotenv(file: &Path) -> bool {
    file.file_name()
        .is_some_and(|name| name.to_string_lossy().contains("env"))
}

/// A secret file's text with only the names of its variables left.
pub fn without_values(file: &Path, text: &str) -> String {
    let is_dotenv = is_dotenv(file);
    let is_setting = |(name, value): &(&str, &str)| {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_upper = !name.contains(char::is_lowercase);
        is_name
            && match value.chars().next() {
                None => is_upper && (name.contains('_') || name.len() <= MAX_BARE_NAME),
                Some('=' | '"' | '\'') if value.trim_matches(['=', '"', '\'']).is_empty() => {
                    is_upper && value.len() == 2 && !value.contains('=')
                }
                Some(_) => is_upper || is_dotenv,
            }
    };
    let without_value = |line: &str| {
        let setting = line.strip_prefix("export ").unwrap_or(line).split_once('=');
        match setting.filter(is_setting) {
            Some((name, _)) => format!("{name}={UNKNOWN}\n"),
            None => format!("{UNKNOWN}\n"),
        }
    };
    let lines = text.lines().map(str::trim);
    // Filters keep every unknown line, so a comment would pass for a command.
    let kept: String = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(without_value)
        .collect();
    if kept.is_empty() {
        UNKNOWN.into()
    } else {
        kept
    }
}
