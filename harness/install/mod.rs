//! Host versions and their cache.

mod cache;
mod manifest;
mod npm;
mod on_path;
mod pip;
mod runtime;
mod store;
mod tool;
mod unpack;
mod unpacked;

pub use cache::{Cache, Installed};
pub use on_path::installed_version;
pub use store::{Listed, Removal};
pub use unpacked::{Unpacked, unpacked};

use crate::base::error::{Error, Result};
use std::path::Path;

/// Where a world shows the host's files.
pub const PACKAGE_DIR: &str = "/opt/host/package";
/// Where a world shows a Node or Python that is not under `/usr`.
pub const RUNTIME_DIR: &str = "/opt/host/runtime";

type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// Names the action and the file in a failure of the file system.
trait OnFile<T> {
    fn on(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> OnFile<T> for std::io::Result<T> {
    fn on(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::unable(format!("cannot {action} {}: {error}", path.display())))
    }
}
