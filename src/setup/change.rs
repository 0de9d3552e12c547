//! One file's planned change.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use hookgate_host::pathname;
use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};

pub struct Change {
    pub file: PathBuf,
    pub before: Option<String>,
    /// `None` removes the file.
    pub after: Option<String>,
    executable: bool,
    /// The change is to a link itself, and not to the file that it leads to.
    is_to_link: bool,
}

impl Change {
    /// `edit` gets the file's exact text, with any byte order mark, so that `uninstall` can restore every byte.
    pub fn new(
        file: PathBuf,
        edit: impl FnOnce(Option<&str>) -> Result<Option<String>>,
    ) -> Result<Self> {
        let before = match fs::read_to_string(&file) {
            Ok(text) => Some(text),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                bail!("{} is not UTF-8 text. Save it as UTF-8.", file.display())
            }
            Err(error) => bail!(
                "{} cannot be read: {error}. Check its permissions.",
                file.display()
            ),
        };
        Ok(Self {
            after: edit(before.as_deref())?,
            before,
            file,
            executable: false,
            is_to_link: false,
        })
    }

    /// Removes a file of ours. If the file is a link, only the link is removed, since the target is someone else's.
    pub fn removal(file: PathBuf, is_ours: impl FnOnce(&str) -> bool) -> Result<Self> {
        let Ok(target) = fs::read_link(&file) else {
            return Self::new(file, |before| {
                Ok(before.filter(|text| !is_ours(text)).map(str::to_owned))
            });
        };
        let before = Some(format!("{}\n", target.display()));
        Ok(Self {
            after: before
                .clone()
                .filter(|_| !is_ours(&fs::read_to_string(&file).unwrap_or_default())),
            before,
            file,
            executable: false,
            is_to_link: true,
        })
    }

    pub fn executable(self) -> Self {
        Self {
            executable: true,
            ..self
        }
    }

    pub fn is_needed(&self) -> bool {
        self.before != self.after
            || (self.executable && cfg!(unix) && which::which(&self.file).is_err())
    }

    pub fn summary(&self) -> String {
        let verb = if self.after.is_none() {
            "Removed"
        } else if self.before.is_none() {
            "Created"
        } else {
            "Updated"
        };
        format!("{verb} {}", self.file.display())
    }

    pub fn diff(&self) -> String {
        let name = |text: &Option<String>| {
            if text.is_some() {
                self.file.display().to_string()
            } else {
                "/dev/null".into()
            }
        };
        let texts = InternedInput::new(
            self.before.as_deref().unwrap_or(""),
            self.after.as_deref().unwrap_or(""),
        );
        let (diff, printer) = (
            Diff::compute(Algorithm::Myers, &texts),
            BasicLineDiffPrinter(&texts.interner),
        );
        let hunks = diff.unified_diff(&printer, UnifiedDiffConfig::default(), &texts);
        format!(
            "--- {}\n+++ {}\n{hunks}",
            name(&self.before),
            name(&self.after)
        )
    }

    pub fn apply(&self) -> Result<()> {
        // The file is written through any link, so that the link stays a link.
        let file = if self.is_to_link {
            self.file.clone()
        } else {
            pathname::real(&self.file)
        };
        let folder = file.parent().context("there is no folder to write in")?;
        self.write(&file, folder).map_err(|error| {
            anyhow!(
                "{} cannot be written: {error}. Check its permissions.",
                self.file.display()
            )
        })
    }

    fn write(&self, file: &Path, folder: &Path) -> io::Result<()> {
        let Some(text) = &self.after else {
            fs::remove_file(file)?;
            // This fails, as it should, unless the folder is now empty.
            let _ = fs::remove_dir(folder);
            return Ok(());
        };
        fs::create_dir_all(folder)?;
        // A running Claude Code reloads its settings, and must never see half of them.
        let mut draft =
            tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        draft.write_all(text.as_bytes())?;
        let permissions = file
            .metadata()
            .or_else(|_| draft.as_file().metadata())?
            .permissions();
        #[cfg(unix)]
        let permissions = {
            use std::os::unix::fs::PermissionsExt;
            let mode = permissions.mode();
            fs::Permissions::from_mode(if self.executable {
                mode | (mode & 0o444) >> 2
            } else {
                mode
            })
        };
        draft.as_file().set_permissions(permissions)?;
        draft.persist(file)?;
        Ok(())
    }
}
