//! Programs that matter for what they print, which may become another's arguments.

use std::path::Path;

use hookgate_host::pathname;

use super::Invocation;
use super::names::Names;
use crate::shell::budget::Budget;
use crate::shell::pattern::{self, Pattern};
use crate::shell::stream::Stream;
use crate::shell::syntax::unescape;
use crate::shell::{UNKNOWN, is_known};

pub fn echo(call: &mut Invocation) {
    let is_option = |word: &&String| {
        word.len() > 1
            && word
                .strip_prefix('-')
                .is_some_and(|rest| rest.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = call
        .words
        .split_at(call.words.iter().take_while(is_option).count());
    let (options, text) = (options.concat(), words.join(" "));
    call.prints(
        if options.contains('e') {
            unescape(&text)
        } else {
            text
        } + if options.contains('n') { "" } else { "\n" },
    );
}

pub fn printf(call: &mut Invocation) {
    call.prints(printf_text(call.words, &call.shell.world.budget));
}

pub fn printf_text(words: &[String], budget: &Budget) -> String {
    let mut words = words.iter().skip_while(|word| *word == "--").peekable();
    let format = unescape(words.next().map_or("", String::as_str));
    let mut text = String::new();
    loop {
        let (mut rest, mut took_one) = (format.as_str(), false);
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            let (flags, conversion) = after.split_at(
                after
                    .find(|c: char| c.is_ascii_alphabetic() || c == '%')
                    .unwrap_or(after.len()),
            );
            rest = conversion.get(1..).unwrap_or("");
            if conversion.starts_with('%') {
                text.push('%');
                continue;
            }
            took_one = true;
            let value = words.next().map_or("", String::as_str);
            let width = flags
                .strip_prefix('0')
                .and_then(|width| width.parse::<u8>().ok())
                .map_or(0, usize::from);
            if !budget.spend(width) {
                return text;
            }
            text.push_str(&format!("{value:0>width$}"));
        }
        text.push_str(rest);
        if !took_one
            || words.peek().is_none()
            || !budget.has_room_for(text.len())
            || !budget.spend(format.len())
        {
            return text;
        }
    }
}

pub fn pwd(call: &mut Invocation) {
    call.prints(format!("{}\n", call.cwd.display()));
}

pub fn basename(call: &mut Invocation) {
    let (operands, option) = (&call.args.operands, call.args.value(&["-s", "--suffix"]));
    let count = if option.is_some() || call.args.has(&["-a", "--multiple"]) {
        operands.len()
    } else {
        operands.len().min(1)
    };
    let suffix = option
        .or_else(|| operands.get(count).cloned())
        .unwrap_or_default();
    let name = |path: &String| {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or("");
        format!(
            "{}\n",
            name.strip_suffix(&suffix)
                .filter(|stem| !stem.is_empty())
                .unwrap_or(name)
        )
    };
    call.prints(operands[..count].iter().map(name).collect());
}

pub fn dirname(call: &mut Invocation) {
    let folder = |path: &String| match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) => format!("{}\n", if folder.is_empty() { "/" } else { folder }),
        None => format!("{}\n", if is_known(path) { "." } else { UNKNOWN }),
    };
    call.prints(call.args.operands.iter().map(folder).collect());
}

pub fn realpath(call: &mut Invocation) {
    let resolve = |word: &String| match call.path(word) {
        _ if word.starts_with(UNKNOWN) => format!("{word}\n"),
        link if call.program == "readlink" && call.args.options.is_empty() => {
            format!("{}\n", link.read_link().unwrap_or_default().display())
        }
        path => format!("{}\n", pathname::real(&path).display()),
    };
    call.output = Stream::of(
        call.shell
            .world
            .budget
            .collect(call.args.operands.iter().map(resolve))
            .concat(),
    );
}

pub fn mktemp(call: &mut Invocation) {
    let template = call.args.operands.first().cloned();
    let is_in_temp = template.is_none() || call.args.has(&["-t", "--tmpdir"]);
    let temp = || {
        Some(call.state.first("TMPDIR"))
            .filter(|folder| is_known(folder))
            .unwrap_or_else(|| "/tmp".into())
    };
    let folder = call
        .args
        .value(&["-p", "--tmpdir"])
        .unwrap_or_else(|| if is_in_temp { temp() } else { String::new() });
    let name = Path::new(&folder)
        .join(template.unwrap_or_else(|| format!("tmp.XXXXXX{}", call.run)))
        .to_string_lossy()
        .into_owned();
    call.uses(
        if call.args.has(&["-d", "--directory"]) {
            super::Use::Make
        } else {
            super::Use::Write
        },
        &name,
    );
    call.prints(name + "\n");
}

pub fn ls(call: &mut Invocation) {
    if call.args.has(&["-l", "-R", "-o", "-g", "-i", "-s"]) {
        return;
    }
    let (world, cwd, operands) = (
        call.shell.world,
        call.cwd.clone(),
        call.args.operands.clone(),
    );
    let (shows_hidden, enters) = (
        call.args.has(&["-a", "-A", "--all", "--almost-all"]),
        !call.args.has(&["-d", "--directory"]),
    );
    let hidden: Vec<Pattern> = call
        .args
        .values(&["-I", "--ignore", "--hide"])
        .iter()
        .map(|text| Pattern::new(text))
        .collect();
    call.output = Stream::of_lines(move || {
        let mut names = Names::new(world);
        for operand in if operands.is_empty() {
            vec![".".into()]
        } else {
            operands
        } {
            let path = cwd.join(&operand);
            if !(enters && path.is_dir()) {
                if path.symlink_metadata().is_ok() || !pattern::has_wildcard(&operand) {
                    names.push(operand);
                }
                continue;
            }
            for name in pattern::list(&path, shows_hidden, world) {
                if !hidden.iter().any(|pattern| pattern.matches(&name))
                    && names.wants(&path.join(&name), false)
                {
                    names.push(name);
                }
            }
        }
        names.finish()
    });
}

/// Programs that print some of their input's lines. Which ones is not followed, so all may come out.
pub fn lines(call: &mut Invocation) {
    let files = call
        .args
        .operands
        .iter()
        .enumerate()
        .filter(|(index, _)| call.args.role(*index) == "read");
    call.output = call.content(&files.map(|(_, file)| file.clone()).collect::<Vec<_>>());
}

pub fn tee(call: &mut Invocation) {
    call.output = call.input.stream.clone();
    for file in &call.args.operands {
        let path = call.path(file);
        call.shell.overlay.store(
            &path,
            call.output.clone(),
            call.args.has(&["-a", "--append"]),
        );
    }
}

pub fn cut(call: &mut Invocation) {
    let delimiter = call
        .args
        .value(&["-d", "--delimiter"])
        .unwrap_or_else(|| "\t".into());
    let by_field = call.args.has(&["-f", "--fields"]);
    let range = call
        .args
        .value(&["-f", "--fields", "-c", "--characters", "-b", "--bytes"])
        .unwrap_or_default();
    let (from, to) = range.split_once('-').unwrap_or((&range, &range));
    let (Ok(from @ 1..), to) = (from.parse::<usize>(), to.parse().unwrap_or(usize::MAX)) else {
        return;
    };
    call.output = call.content(&call.args.operands).map_lines(move |line| {
        Some(match by_field {
            _ if !is_known(line) => UNKNOWN.into(),
            true if !line.contains(&delimiter) => line.to_owned(),
            true => line
                .split(&delimiter)
                .take(to)
                .skip(from - 1)
                .collect::<Vec<_>>()
                .join(&delimiter),
            false => line.chars().take(to).skip(from - 1).collect(),
        })
    });
}

/// Only a change of one character, such as the separator of a list, is followed.
pub fn tr(call: &mut Invocation) {
    let sets: Vec<String> = call.args.operands.iter().map(|set| unescape(set)).collect();
    if sets.iter().all(|set| set.chars().count() == 1) && !call.args.has(&["-c", "-C"]) {
        let to = sets
            .get(1)
            .cloned()
            .or_else(|| call.args.has(&["-d"]).then(String::new));
        if let Some((from, to)) = sets.into_iter().next().zip(to) {
            call.output = call.input.stream.map(move |text| text.replace(&from, &to));
        }
    }
}
