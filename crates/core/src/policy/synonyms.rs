//! The spellings that mean the same, for the programs that policies most often name.

use crate::Run;

/// Spellings that mean the same.
type Group = &'static [&'static str];
/// Each row has some programs, and their groups.
type Table = &'static [(&'static [&'static str], &'static [Group])];

/// A spelling in two groups means both: `git branch -D` is `-d -f`.
#[rustfmt::skip]
const FLAGS: Table = &[
    (&["rm"], &[
        &["-r", "-R", "--recursive"], &["-f", "--force"], &["-d", "--dir"], &["-v", "--verbose"],
        &["--no-preserve-root"],
    ]),
    (&["cp"], &[&["-r", "-R", "--recursive"], &["-f", "--force"], &["-a", "--archive"], &["-n", "--no-clobber"]]),
    (&["mv", "ln"], &[&["-f", "--force"], &["-s", "--symbolic"], &["-n", "--no-clobber"]]),
    (&["chmod", "chown", "chgrp"], &[&["-R", "--recursive"]]),
    (&["grep"], &[&["-r", "-R", "--recursive"], &["-i", "--ignore-case"]]),
    (&["sed"], &[&["-i", "--in-place"]]),
    (&["rsync"], &[&["-a", "--archive"], &["-r", "--recursive"], &["-n", "--dry-run"]]),
    (&["git:push"], &[
        &["-f", "--force"], &["-d", "--delete"], &["-n", "--dry-run"], &["-u", "--set-upstream"],
        &["--all", "--branches"], &["--mirror"], &["--no-verify"], &["--force-with-lease"],
    ]),
    (&["git:commit"], &[
        &["-n", "--no-verify"], &["-a", "--all"], &["-m", "--message"], &["-F", "--file"], &["-s", "--signoff"],
        &["-S", "--gpg-sign"], &["--amend"], &["--no-gpg-sign"],
    ]),
    (&["git:add", "git:stage"], &[&["-A", "--all"], &["-f", "--force"], &["-u", "--update"], &["-p", "--patch"]]),
    (&["git:branch"], &[
        &["-d", "--delete", "-D"], &["-f", "--force", "-D", "-M", "-C"], &["-m", "--move", "-M"],
        &["-c", "--copy", "-C"], &["-r", "--remotes"], &["-a", "--all"],
    ]),
    (&["git:tag"], &[&["-d", "--delete"], &["-f", "--force"], &["-a", "--annotate"], &["-s", "--sign"]]),
    (&["git:checkout", "git:rm", "git:mv", "git:fetch", "git:pull", "git:worktree", "git:submodule"], &[
        &["-f", "--force"],
    ]),
    (&["git:switch"], &[
        &["-f", "--force", "--discard-changes"], &["-c", "--create"], &["-C", "--force-create"],
        &["-d", "--detach"],
    ]),
    (&["git:restore"], &[&["-S", "--staged"], &["-W", "--worktree"], &["-s", "--source"]]),
    (&["git:clean"], &[&["-f", "--force"], &["-n", "--dry-run"], &["-i", "--interactive"]]),
    (&["git:reset"], &[&["--hard"]]),
    (&["git:rebase", "git:pull"], &[&["-i", "--interactive"], &["-r", "--rebase"], &["--no-verify"]]),
    (&["git:merge"], &[&["--no-verify"]]),
    (&["git:stash"], &[&["-u", "--include-untracked"], &["-a", "--all"]]),
    (&["npm"], &[
        &["-g", "--global"], &["-f", "--force"], &["-D", "--save-dev"], &["-w", "--workspace"], &["-y", "--yes"],
    ]),
    (&["pnpm"], &[&["-g", "--global"], &["-D", "--save-dev"], &["-r", "--recursive"], &["-F", "--filter"]]),
    (&["pip", "pip3", "uv:pip"], &[&["-U", "--upgrade"], &["-r", "--requirement"], &["-e", "--editable"]]),
    (&["cargo"], &[&["-p", "--package"], &["-r", "--release"], &["--workspace", "--all"]]),
    (&["docker:rm", "docker:rmi", "docker:system", "docker:volume", "docker:image", "docker:container", "docker:network"], &[
        &["-f", "--force"], &["-a", "--all"],
    ]),
    (&["docker:compose", "docker-compose"], &[&["-v", "--volumes"], &["-d", "--detach"]]),
    (&["docker:run"], &[&["-v", "--volume"], &["-d", "--detach"], &["-e", "--env"], &["-p", "--publish"]]),
    (&["kubectl", "helm"], &[
        &["-n", "--namespace"], &["-A", "--all-namespaces"], &["--all"], &["-o", "--output"],
        &["-l", "--selector"],
    ]),
    (&["kubectl"], &[&["-f", "--filename"]]),
    (&["curl"], &[
        &["-X", "--request"], &["-d", "--data"], &["-k", "--insecure"], &["-o", "--output"],
        &["-T", "--upload-file"], &["-F", "--form"], &["-H", "--header"],
    ]),
    (&["psql", "pg_dump", "pg_restore"], &[&["-h", "--host"], &["-d", "--dbname"], &["-U", "--username"]]),
    (&["psql"], &[&["-c", "--command"], &["-f", "--file"]]),
    (&["mysql", "mysqldump"], &[&["-h", "--host"], &["-u", "--user"], &["-e", "--execute"]]),
    (&["pytest"], &[&["-x", "--exitfirst"], &["--lf", "--last-failed"]]),
    (&["manage.py", "django-admin"], &[&["--noinput", "--no-input"]]),
];

#[rustfmt::skip]
const SUBCOMMANDS: Table = &[
    (&["npm"], &[
        &["install", "i", "add"], &["uninstall", "remove", "rm", "un"], &["test", "t"], &["run", "run-script"],
        &["exec", "x"],
    ]),
    (&["pnpm"], &[&["install", "i"], &["remove", "rm", "uninstall", "un"], &["test", "t"], &["run", "run-script"]]),
    (&["bun"], &[&["install", "i"], &["remove", "rm"]]),
    (&["cargo"], &[&["test", "t"], &["build", "b"], &["check", "c"], &["run", "r"]]),
    (&["git"], &[&["add", "stage"]]),
];

fn groups(table: Table, run: &Run) -> impl Iterator<Item = Group> {
    let rows = table.iter().filter(|(programs, _)| run.is_one_of(programs));
    rows.flat_map(|(_, groups)| groups.iter().copied())
}

/// Whether the given options say, in other words, all that this flag says.
pub fn has_flag(run: &Run, flag: &str, given: &[&str]) -> bool {
    let all: Vec<Group> = groups(FLAGS, run).collect();
    // git and the GNU tools take the start of a long option for the whole.
    let shortens = |word: &str, group: Group| {
        word.len() > 3
            && run.is_one_of(&["git", "rm", "cp", "mv", "chmod", "chown"])
            && group.iter().any(|known| known.starts_with(word))
            && !all.iter().any(|group| group.contains(&word))
    };
    let mut meant = all.iter().filter(|group| group.contains(&flag)).peekable();
    meant.peek().is_some()
        && meant.all(|group| {
            given
                .iter()
                .any(|word| group.contains(word) || shortens(word, group))
        })
}

pub fn is_same_subcommand(run: &Run, one: &str, other: &str) -> bool {
    groups(SUBCOMMANDS, run).any(|group| group.contains(&one) && group.contains(&other))
}
