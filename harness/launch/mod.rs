//! The reference launcher: starts the user's own CLI behind a wall, with a recipe for its role.

mod claim;
mod flags;
mod git;
mod guard;
mod invocation;
mod leftovers;
mod limits;
mod log;
mod machine;
mod out;
mod output;
mod place;
mod preview;
mod private;
mod program;
mod prompt;
mod record;
mod repository;
mod request;
mod review;
mod scratch;
mod session;
pub mod supervise;
mod turn;
mod vetting;
mod wall;

pub use preview::{Preview, preview};
pub use record::{Record, Status};
pub use request::{Request, Role};
pub use turn::{resume, start};
pub use wall::keeper;

use crate::base::error::Error;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Hears what the user should know while a launch is being prepared.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// Why the CLI is not started.
#[derive(Debug)]
struct Refusal {
    status: Status,
    cause: String,
}

type Ready<T> = Result<T, Refusal>;

fn refuse<T>(cause: impl Into<String>) -> Ready<T> {
    Err(cause.into().into())
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self { status: Status::NotRun, cause }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        error.message.into()
    }
}

/// Names the action and the file in a failure of the file system.
trait OnFile<T> {
    fn on(self, action: &str, path: &Path) -> Result<T, String>;
}

impl<T> OnFile<T> for std::io::Result<T> {
    fn on(self, action: &str, path: &Path) -> Result<T, String> {
        self.map_err(|error| format!("cannot {action} {}: {error}", path.display()))
    }
}

/// Replaces a file in one step, so that no reader sees half of it and no link in its place is followed.
fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), String> {
    let write = || {
        let directory = path.parent().unwrap_or(path);
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        std::io::Write::write_all(&mut file, content.as_ref())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().on("write", path)
}

/// Removes a file or a directory, if it is there. A CLI may have left directories that their owner cannot enter.
fn remove_tree(path: &Path) -> Result<(), String> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).on("remove", path);
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).on("open", path)?;
    fs::read_dir(path).on("read", path)?.flatten().try_for_each(|entry| remove_tree(&entry.path()))?;
    fs::remove_dir(path).on("remove", path)
}
