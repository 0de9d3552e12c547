//! The folder in which the hooks leave what the filter needs. It is a temporary one, because a sandbox may hide the
//! home folder, and with it the state folder and hookgate itself.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use hookgate_core::text;
use hookgate_host::project::{self, Project};
use hookgate_host::store;

/// Only this user can enter the folder. If another user has taken its name, the state folder is used.
pub fn folder() -> io::Result<PathBuf> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let is_at_home =
            |folder: &PathBuf| env::home_dir().is_some_and(|home| folder.starts_with(home));
        let temporary =
            Some(env::temp_dir()).filter(|folder| folder.is_absolute() && !is_at_home(folder));
        let user = rustix::process::geteuid().as_raw();
        let folder = temporary
            .unwrap_or("/tmp".into())
            .join(format!("hookgate-{user}"));
        let found = (folder.symlink_metadata())
            .or_else(|_| project::create_private(&folder).and_then(|()| folder.symlink_metadata()));
        if found.is_ok_and(|found| {
            found.is_dir() && found.uid() == user && found.mode() & 0o777 == 0o700
        }) {
            return Ok(folder);
        }
    }
    let folder = match cfg!(windows) {
        // On Windows, each user has their own temporary folder.
        true => env::temp_dir().join("hookgate"),
        false => project::state_home()
            .map_err(io::Error::other)?
            .join("shared"),
    };
    project::create_private(&folder).map(|()| folder)
}

/// The filter's copy of what is known of this project.
pub fn known_file(project: &Project) -> io::Result<PathBuf> {
    let state = project.state().map_err(io::Error::other)?;
    let key = text::digest(state.as_os_str().as_encoded_bytes());
    Ok(folder()?.join(format!("known-{}", &key[..16])))
}

/// Where the copy of this program is kept, which outlasts an upgrade too.
pub fn program_file(program: &Path) -> io::Result<PathBuf> {
    let found = program.metadata()?;
    let key = text::digest(format!("{}{:?}", found.len(), found.modified()?));
    Ok(folder()?.join(format!("hookgate-{}", &key[..16])))
}

pub fn copy_program(to: &Path) -> io::Result<()> {
    if !to.is_file() {
        store::prune(&folder()?, 7 * store::DAY);
        // Nobody sees half of the copy.
        let new = tempfile::NamedTempFile::new_in(folder()?)?.into_temp_path();
        fs::copy(env::current_exe()?, &new)?;
        new.persist(to)?;
    }
    Ok(())
}
