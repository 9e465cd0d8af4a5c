//! What one run can leave for the next: the images of layouts, and controls. Losing any of it costs only time.

use crate::base::{digest, process};
use crate::protocol::paths;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Nothing is trusted for longer, since a key cannot hold every library of the machine.
const LIFETIME: Duration = Duration::from_hours(7 * 24);
/// What worlds use of the machine, beyond the programs that the probes name. Installing a package changes these.
const SYSTEM_DIRECTORIES: [&str; 3] = ["/usr/bin", "/usr/local/bin", "/etc/ld.so.cache"];

pub struct Memo {
    directory: PathBuf,
    /// Changes with this program, the kernel and the machine's programs.
    machine: String,
}

impl Memo {
    pub fn new(cache: &Path) -> Self {
        let programs = super::machine::needed_programs([]).into_keys().filter_map(|name| paths::find_program(&name));
        let files = process::executable().into_iter().chain(programs).chain(SYSTEM_DIRECTORIES.map(PathBuf::from));
        let stamp =
            |path: PathBuf| path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let stamps: Vec<_> = files.map(stamp).collect();
        let machine = format!("{stamps:?} {:?} {}", super::machine::versions(), nix::unistd::geteuid());
        Self { directory: cache.join("memo"), machine }
    }

    /// `what` is all else that the value depends on.
    pub fn key(&self, what: &impl Serialize) -> String {
        digest::of_bytes(serde_json::json!([self.machine, what]).to_string())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let path = Some(self.directory.join(key)).filter(|path| !has_expired(path))?;
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// A cache that cannot be written is no error.
    pub fn put(&self, key: &str, value: &impl Serialize) {
        let store = || -> anyhow::Result<()> {
            fs::create_dir_all(&self.directory)?;
            let draft = tempfile::NamedTempFile::new_in(&self.directory)?;
            fs::write(&draft, serde_json::to_vec(value)?)?;
            draft.persist(self.directory.join(key))?;
            Ok(())
        };
        let _ = store();
    }

    pub fn forget(&self, key: &str) {
        let _ = fs::remove_file(self.directory.join(key));
    }

    pub fn forget_expired(&self) {
        let entries = self.directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for path in entries.filter(|path| has_expired(path)) {
            let _ = fs::remove_file(path);
        }
    }
}

fn has_expired(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age > LIFETIME)
}
