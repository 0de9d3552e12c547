//! tar, zip and the compressors. An archive's content is kept as the list of its members.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use hookgate_core::{Access, Advice, Exposure, Extent, Walk};
use hookgate_host::pathname;

use super::arguments::Arguments;
use super::names::Names;
use super::{Invocation, Use, content};
use crate::shell::is_known;
use crate::shell::pattern::Pattern;
use crate::shell::stream::Stream;

const TOO_LARGE: &str = "the archive is too large to list in time";

/// Reads a file or tree into an archive, and gives its members' names.
fn pack<'a>(call: &mut Invocation<'_, 'a>, member: &str, walk: Walk) -> Stream<'a> {
    call.reads_tree(member, &walk, walk.follows_links);
    let (world, name, path) = (
        call.shell.world,
        member.to_owned(),
        pathname::real(&call.path(member)),
    );
    Stream::of_lines(move || {
        let mut names = Names::new(world);
        names.add_walk(&name, &path, &walk, &|_| true);
        names.finish()
    })
}

/// The members of an archive: one that this command has made, or one on disk, by asking `lister`.
/// Nothing is asked about one that is unpacked where no rule applies.
fn list_members(
    call: &Invocation,
    archive: &str,
    [lister, option]: [&str; 2],
    folder: &str,
) -> Vec<String> {
    let (path, world) = (call.path(archive), call.shell.world);
    let matters = || {
        pathname::aliases(&call.path(folder))
            .iter()
            .any(|name| world.context.protected.may_be_in(name))
    };
    // A damaged archive still gives the members that are listed before the failure.
    let listed = || {
        let listing = (path.is_file() && matters())
            .then(|| world.ask(Command::new(lister).arg(option).arg(&path), TOO_LARGE))??;
        Some(String::from_utf8_lossy(&listing.stdout).into_owned())
    };
    let made = if archive == "-" {
        Some(call.input.stream.clone())
    } else {
        call.shell.overlay.written(&path)
    };
    let text = made
        .map(|members| members.text(world))
        .or_else(listed)
        .unwrap_or_default();
    text.lines()
        .filter(|name| is_known(name))
        .map(str::to_owned)
        .collect()
}

/// Writes members into a folder. With none known, whatever comes out lands there.
fn unpack(call: &mut Invocation, folder: &str, members: Vec<String>) {
    let (mut names, start) = (Names::new(call.shell.world), call.path(folder));
    if members.is_empty() {
        call.mark_opaque();
        call.uses(Use::Change, folder);
    }
    for member in members
        .iter()
        .map(|member| member.trim_start_matches('/'))
        .filter(|member| !member.ends_with('/'))
    {
        if names.wants(&pathname::tidy(&start.join(member)), true) {
            names.push(format!("{folder}/{member}"));
        }
    }
    call.uses_all(Use::Write, names.finish());
}

fn patterns(texts: &[String]) -> Vec<Pattern> {
    texts.iter().map(|text| Pattern::new(text)).collect()
}

/// Whether one of the patterns names this member or a folder above it.
fn names_member(patterns: &[Pattern], member: &str, matches: fn(&Pattern, &str) -> bool) -> bool {
    let mut paths = Path::new(member).ancestors().filter_map(Path::to_str);
    paths.any(|path| patterns.iter().any(|pattern| matches(pattern, path)))
}

pub fn tar(call: &mut Invocation) {
    if let Some((letters, rest)) = call
        .words
        .split_first()
        .filter(|(first, _)| !first.starts_with('-'))
    {
        // The old style gives all its letters first, and then their values.
        let mut rest = rest.iter().cloned();
        let mut words = Vec::new();
        for letter in letters.chars() {
            words.push(format!("-{letter}"));
            words.extend("fCTXIb".contains(letter).then(|| rest.next()).flatten());
        }
        call.args = Arguments::parse("tar", &words.into_iter().chain(rest).collect::<Vec<_>>());
    }
    call.exposure = content::exposure_by_table(call);
    let archive = call
        .args
        .value(&["-f", "--file"])
        .unwrap_or_else(|| "-".into());
    if call
        .args
        .has(&["-c", "--create", "-r", "--append", "-u", "--update"])
    {
        call.uses(Use::Write, &archive);
        let (file, members) = (call.path(&archive), tar_create(call));
        match archive.as_str() {
            "-" => call.output = members,
            _ => call.shell.overlay.store(&file, members, false),
        }
        return;
    }
    call.uses(Use::Read, &archive);
    if call.args.has(&["-x", "--extract", "--get"]) && !call.args.has(&["-O", "--to-stdout"]) {
        let named: Vec<String> = call
            .args
            .operands
            .iter()
            .map(|name| name.trim_end_matches('/').to_owned())
            .collect();
        let (wanted, excluded) = (
            patterns(&named),
            patterns(&call.args.values(&["--exclude"])),
        );
        let strip = call
            .args
            .value(&["--strip-components"])
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        let folder = call
            .args
            .value(&["-C", "--directory"])
            .unwrap_or_else(|| ".".into());
        let mut members = list_members(call, &archive, ["tar", "-tf"], &folder);
        let is_listed = !members.is_empty();
        members
            .retain(|member| wanted.is_empty() || names_member(&wanted, member, Pattern::matches));
        members.retain(|member| !names_member(&excluded, member, Pattern::matches_ending));
        let members = if is_listed { members } else { named };
        let members = members
            .iter()
            .filter_map(|member| member.splitn(strip + 1, '/').nth(strip).map(str::to_owned))
            .collect();
        unpack(call, &folder, members);
    }
}

fn tar_create<'a>(call: &mut Invocation<'_, 'a>) -> Stream<'a> {
    let (start, mut packed) = (call.cwd.clone(), Stream::default());
    let listed = call.lines_of(&call.args.values(&["-T", "--files-from"]));
    let mut always_excluded = call.lines_of(&call.args.values(&["-X", "--exclude-from"]));
    always_excluded.extend(call.args.has(&["--exclude-vcs"]).then(|| ".git".to_owned()));
    for (position, member) in [call.args.operands.clone(), listed]
        .concat()
        .iter()
        .enumerate()
    {
        // These options hold for the operands after them.
        let earlier = |names| {
            call.args
                .named(names)
                .filter(|given| given.position <= position)
                .filter_map(|given| given.value.clone())
        };
        let excluded = patterns(
            &earlier(&["--exclude"])
                .chain(always_excluded.clone())
                .collect::<Vec<_>>(),
        );
        call.cwd =
            earlier(&["-C", "--directory"]).fold(start.clone(), |folder, step| folder.join(step));
        let name = member.trim_end_matches('/').to_owned();
        if names_member(&excluded, &name, Pattern::matches_ending) {
            continue;
        }
        let skip = move |path: &str, _| {
            excluded
                .iter()
                .any(|pattern| pattern.matches_ending(&format!("{name}/{path}")))
        };
        let walk = Walk {
            obeys_git: call.args.has(&["--exclude-vcs-ignores"]),
            follows_links: call.args.has(&["-h", "--dereference"]),
            max_depth: call.args.has(&["--no-recursion"]).then_some(0),
            skip: Some(Arc::new(skip)),
            advice: Advice::Exclude,
            ..Walk::default()
        };
        if call.args.has(&["--remove-files"]) {
            call.touch(Access::Write, member, Extent::Tree(walk.clone()), true);
        }
        packed.append(pack(call, member, walk));
    }
    packed
}

/// In zip and unzip, `-x` and `-i` take every word up to the next option.
#[derive(Default)]
struct ZipWords {
    letters: String,
    operands: Vec<String>,
    excluded: Vec<String>,
    included: Vec<String>,
    folder: Option<String>,
}

impl ZipWords {
    fn parse(call: &Invocation) -> Self {
        let (mut parsed, mut list) = (Self::default(), "");
        let mut words = call.words.iter();
        while let Some(word) = words.next() {
            match (word.as_str(), word.strip_prefix("--exclude=")) {
                (_, Some(pattern)) => parsed.excluded.push(pattern.to_owned()),
                ("-x" | "--exclude" | "-i" | "--include", _) => list = word,
                ("-d", _) if call.program == "unzip" => parsed.folder = words.next().cloned(),
                ("-P" | "-b", _) => drop(words.next()),
                ("--recurse-paths", _) => parsed.letters.push('r'),
                _ if word.starts_with('-') && word.len() > 1 => {
                    parsed
                        .letters
                        .push_str(if word.starts_with("--") { "" } else { word });
                    list = "";
                }
                _ if list.contains('x') => parsed.excluded.push(word.clone()),
                _ if !list.is_empty() => parsed.included.push(word.clone()),
                _ => parsed.operands.push(word.clone()),
            }
        }
        parsed
    }
}

pub fn zip(call: &mut Invocation) {
    let ZipWords {
        letters,
        mut operands,
        excluded,
        included,
        ..
    } = ZipWords::parse(call);
    operands.extend(if letters.contains('@') {
        call.lines_of(&["-".into()])
    } else {
        Vec::new()
    });
    let Some((archive, members)) = operands.split_first() else {
        return;
    };
    call.uses(Use::Write, archive);
    let plain = |texts: &[String]| {
        patterns(
            &texts
                .iter()
                .map(|text| text.trim_start_matches("./").to_owned())
                .collect::<Vec<_>>(),
        )
    };
    let mut packed = Stream::default();
    for member in members.iter().filter(|_| !letters.contains('d')) {
        let (excluded, included, start) = (
            plain(&excluded),
            plain(&included),
            member.trim_end_matches('/').to_owned(),
        );
        let skip = move |path: &str, is_folder: bool| {
            let name = format!("{start}/{path}");
            let matches = |pattern: &Pattern| {
                pattern.matches(name.trim_start_matches("./").trim_end_matches('/'))
            };
            !is_folder
                && (excluded.iter().any(matches)
                    || !(included.is_empty() || included.iter().any(matches)))
        };
        let is_folder = call.path(member).is_dir();
        if skip("", is_folder) || (is_folder && !letters.contains(['r', 'R'])) {
            continue;
        } else if letters.contains('m') {
            call.uses(Use::Remove, member);
        }
        let walk = Walk {
            follows_links: !letters.contains('y'),
            skip: Some(Arc::new(skip)),
            advice: Advice::Zip,
            ..Walk::default()
        };
        packed.append(pack(call, member, walk));
    }
    let file = call.path(archive);
    call.shell.overlay.store(&file, packed, false);
}

pub fn unzip(call: &mut Invocation) {
    let ZipWords {
        letters,
        operands,
        excluded,
        folder,
        ..
    } = ZipWords::parse(call);
    let Some((archive, named)) = operands.split_first() else {
        return;
    };
    call.uses(Use::Read, archive);
    if letters.contains(['l', 'p', 't', 'v', 'c', 'Z']) {
        call.exposure = if letters.contains(['p', 'c']) {
            Exposure::Prints
        } else {
            Exposure::None
        };
        return;
    }
    let (wanted, excluded) = (patterns(named), patterns(&excluded));
    let folder = folder.unwrap_or_else(|| ".".into());
    let mut members = list_members(call, archive, ["unzip", "-Z1"], &folder);
    let matches =
        |patterns: &[Pattern], member: &str| patterns.iter().any(|pattern| pattern.matches(member));
    members.retain(|member| {
        (wanted.is_empty() || matches(&wanted, member)) && !matches(&excluded, member)
    });
    let flatten = |member: String| {
        if letters.contains('j') {
            member.rsplit('/').next().unwrap_or("").to_owned()
        } else {
            member
        }
    };
    unpack(call, &folder, members.into_iter().map(flatten).collect());
}

pub fn compress(call: &mut Invocation) {
    let only_reads = call.args.has(&[
        "-c",
        "--stdout",
        "--to-stdout",
        "-t",
        "--test",
        "-l",
        "--list",
        "-o",
    ]);
    if call.args.has(&["-c", "--stdout", "--to-stdout"]) || call.args.operands.is_empty() {
        call.exposure = Exposure::Prints;
    }
    let keeps_by_default = ["zstd", "unzstd", "lz4", "brotli"].contains(&call.program);
    let keeps = call.args.has(&["-k", "--keep"]) || (keeps_by_default && !call.args.has(&["--rm"]));
    let expands = call.program.contains("un") || call.args.has(&["-d", "--decompress"]);
    let extensions = [
        ("bzip2", "bz2"),
        ("xz", "xz"),
        ("zstd", "zst"),
        ("lz4", "lz4"),
        ("lzma", "lzma"),
        ("brotli", "br"),
    ];
    let extension = extensions
        .iter()
        .find(|(program, _)| *program == call.program)
        .map_or("gz", |(_, extension)| extension);
    call.output = call.content(&call.args.operands);
    for file in call.args.operands.clone() {
        if call.args.has(&["-r", "--recursive"]) {
            call.uses(Use::ReadTree, &file);
            call.uses_all(Use::ChangeTree, (!only_reads).then_some(file));
        } else if !call.path(&file).is_dir()
            && !call.shell.overlay.names_nothing(&call.path(&file))
            && file != "-"
        {
            call.uses(
                if only_reads || keeps {
                    Use::Read
                } else {
                    Use::Edit
                },
                &file,
            );
            let result = if expands {
                Path::new(&file).with_extension("").to_string_lossy().into()
            } else {
                format!("{file}.{extension}")
            };
            call.uses_all(Use::Write, (!only_reads).then_some(result));
        }
    }
}
