//! `while_unchanged`: a digest that changes when a watched file is changed, added or removed. Files are compared by
//! content, so that saving, staging or committing one unchanged costs no fact.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use hookgate_core::Walk;
use hookgate_core::policy::{Fact, Patterns};
use hookgate_host::walk::{self, Unfinished};
use hookgate_host::{Deadline, git, pathname};
use sha2::{Digest, Sha256};

use crate::paths::ProjectFiles;

/// Past these sizes, a file is compared by its size and time.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_BYTES: u64 = 64 << 20;
const INDEX_PREFIX: &str = "git:";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// Takes what git's index knows, and reads only the rest.
    Index,
    /// Reads every file, as outside git. Facts from a ledger of format 1 were earned this way.
    Read,
}

impl Method {
    /// The method that made the earlier digest. Only digests by the same method can be compared.
    pub fn of(earlier: Option<&str>) -> Self {
        if earlier.is_none_or(|digest| digest.starts_with(INDEX_PREFIX)) {
            Self::Index
        } else {
            Self::Read
        }
    }
}

struct Watched<'a> {
    files: &'a ProjectFiles<'a>,
    patterns: &'a Patterns,
    checkout: PathBuf,
    deadline: Deadline,
}

/// `simulated_writes` is how often a replayed call would have changed the files.
pub fn digest(
    files: &ProjectFiles,
    fact: &Fact,
    checkout: &Path,
    method: Method,
    simulated_writes: Option<&u64>,
    deadline: Deadline,
) -> Result<String> {
    let Some(patterns) = &fact.while_unchanged else {
        return Ok(String::new());
    };
    let checkout = pathname::real(checkout);
    let watched = Watched {
        files,
        patterns,
        checkout,
        deadline,
    };
    let mut hasher = Sha256::new();
    simulated_writes
        .into_iter()
        .for_each(|count| hasher.update(count.to_le_bytes()));

    let mut unread = pathname::starts([patterns].into_iter(), &watched.checkout);
    let indexed = (method == Method::Index)
        .then(|| watched.ask_git(&mut unread))
        .flatten();
    for (name, blob) in indexed.iter().flatten() {
        [name, "\0", blob, "\0"]
            .iter()
            .for_each(|part| hasher.update(part));
    }
    watched.read(&unread, &mut hasher)?;
    Ok(format!(
        "{}{}",
        if indexed.is_some() { INDEX_PREFIX } else { "" },
        hex::encode(&hasher.finalize()[..16])
    ))
}

impl Watched<'_> {
    fn matches(&self, file: &Path) -> bool {
        let anchors = self.files.anchors();
        self.patterns.matches(&anchors.locate(file, false), anchors)
    }

    fn git(&self, arguments: &[&str], input: &str) -> Option<std::process::Output> {
        git::at(&self.checkout, self.deadline)
            .run(arguments, input.as_bytes())
            .ok()
    }

    /// The blob of each watched file that git knows of, or `None` if git cannot tell. `starts` is left with the places
    /// that must be read without git.
    fn ask_git(&self, starts: &mut BTreeSet<PathBuf>) -> Option<BTreeMap<String, String>> {
        git::top(&self.checkout)
            .filter(|_| walk::blocking_file(&self.checkout, &[".gitignore"]).is_none())?;
        let (known, mut unknown) = self.split_by_git(starts)?;
        let mut question = vec![
            "--literal-pathspecs",
            "ls-files",
            "-zvsmo",
            "--exclude-standard",
            "--",
        ];
        question.extend(known.iter().map(String::as_str));
        let listing = match known.is_empty() {
            true => Vec::new(),
            false => {
                self.git(&question, "")
                    .filter(|answer| answer.status.success())?
                    .stdout
            }
        };
        let (mut blobs, mut changed) = (BTreeMap::new(), BTreeSet::new());
        for record in git::records(&listing) {
            // `H 100644 BLOB 0\tNAME` for a plain file that the index has, `? NAME` for one that it has not.
            let (entry, name) = record
                .strip_prefix("? ")
                .map(|name| ("", name))
                .or_else(|| record.split_once('\t'))?;
            let is_repository = name.ends_with('/') || entry.contains(" 160000 ");
            let path = self.checkout.join(name);
            if name.contains(".claude/worktrees/") || !(is_repository || self.matches(&path)) {
                continue;
            } else if let Some(blob) = entry
                .strip_prefix("H 100")
                .and_then(|rest| rest.get(4..)?.strip_suffix(" 0"))
            {
                blobs.insert(name.to_owned(), blob.to_owned());
            } else if path.symlink_metadata().is_ok_and(|found| found.is_file())
                && !name.contains(['\n', '"'])
            {
                changed.insert(name.to_owned());
            } else {
                // A deleted file also comes here, and reading it finds nothing.
                blobs.remove(name);
                unknown.insert(pathname::tidy(&path));
            }
        }
        blobs.extend(self.hash(changed)?);
        *starts = unknown;
        Some(blobs)
    }

    /// Splits the starts in two: those whose files git lists, relative to the checkout, and those that git ignores or
    /// that lie outside.
    fn split_by_git(&self, starts: &BTreeSet<PathBuf>) -> Option<(Vec<String>, BTreeSet<PathBuf>)> {
        let name = |start: &Path| {
            let name = start
                .strip_prefix(&self.checkout)
                .ok()
                .filter(|_| pathname::real(start) == start)?;
            Some(format!("./{}", name.to_str()?))
        };
        let below: String = starts
            .iter()
            .filter_map(|start| Some(name(start).filter(|name| name != "./")? + "\0"))
            .collect();
        let ignored = match below.is_empty() {
            true => Vec::new(),
            false => {
                self.git(&["check-ignore", "-z", "--no-index", "--stdin"], &below)?
                    .stdout
            }
        };
        let known_name = |start: &Path| {
            name(start).filter(|name| git::records(&ignored).all(|other| other != *name))
        };
        let unknown = starts
            .iter()
            .filter(|start| known_name(start).is_none())
            .cloned()
            .collect();
        Some((
            starts
                .iter()
                .filter_map(|start| known_name(start))
                .collect(),
            unknown,
        ))
    }

    fn hash(&self, names: BTreeSet<String>) -> Option<Vec<(String, String)>> {
        if names.is_empty() {
            return Some(Vec::new());
        }
        let paths: String = names
            .iter()
            .map(|name| format!("{}\n", self.checkout.join(name).display()))
            .collect();
        let answer = self
            .git(&["hash-object", "--stdin-paths"], &paths)
            .filter(|answer| answer.status.success())?;
        Some(
            names
                .into_iter()
                .zip(
                    String::from_utf8_lossy(&answer.stdout)
                        .lines()
                        .map(str::to_owned),
                )
                .collect(),
        )
    }

    /// Hashes the watched files at and below these places.
    fn read(&self, starts: &BTreeSet<PathBuf>, hasher: &mut Sha256) -> Result<()> {
        let mut bytes_read = 0;
        for file in self.list(starts)? {
            hasher.update(format!(
                "{:?}",
                file.strip_prefix(&self.checkout).unwrap_or(&file)
            ));
            let Ok(details) = file.metadata() else {
                continue;
            };
            let is_small =
                details.is_file() && details.len() <= MAX_FILE_BYTES && bytes_read <= MAX_BYTES;
            bytes_read += if is_small { details.len() } else { 0 };
            hasher.update(details.len().to_le_bytes());
            let content = is_small.then(|| fs::read(&file).ok()).flatten();
            hasher.update(
                content.unwrap_or_else(|| format!("{:?}", details.modified().ok()).into_bytes()),
            );
        }
        Ok(())
    }

    fn list(&self, starts: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
        // Tests leave caches and build output behind, so what git ignores counts only where a pattern names it.
        let walk = Walk {
            obeys_git: true,
            globs: vec!["!.git".into(), "!**/.claude/worktrees".into()],
            ..Walk::default()
        };
        let mut files = BTreeSet::new();
        for start in starts {
            files.extend(start.is_file().then(|| start.clone()));
            let visit = |entry: &ignore::DirEntry| {
                files.extend(
                    entry
                        .file_type()
                        .filter(|kind| !kind.is_dir())
                        .map(|_| entry.path().to_owned()),
                );
                true
            };
            walk::run(&walk, start, self.deadline, |_| true, visit).map_err(
                |cause| match cause {
                    Unfinished::OutOfTime => {
                        anyhow!(
                            "`while_unchanged` watches too many files. Ask the user to narrow it."
                        )
                    }
                    Unfinished::Blocked(file) => {
                        anyhow!(Unfinished::blocked(&self.files.project.show(&file)))
                    }
                },
            )?;
        }
        files.retain(|file| self.matches(file));
        Ok(files)
    }
}
