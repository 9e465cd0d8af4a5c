//! The reference launcher: starts the user's own CLI with a recommended recipe, and checks what it leaves.

mod checks;
mod claim;
mod flags;
mod guard;
mod invocation;
mod machine;
mod output;
mod place;
mod program;
mod prompt;
mod record;
mod repository;
mod request;
mod scratch;
mod shared_file;
pub mod supervise;
mod turn;
mod vetting;

pub use invocation::Preview;
pub use record::{Record, Status};
pub use request::{Request, Role};
pub use turn::{preview, resume, start};

use crate::base::error::Error;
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
        std::fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        std::io::Write::write_all(&mut file, content.as_ref())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().on("write", path)
}
