//! A launch's private directory. It lies outside the home and `/tmp`, which recipes close. The CLI sees only parts of it.

use super::record::RECORD_FILE;
use super::{OnFile, private, remove_tree};
use crate::base::files;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PARENT: &str = "/var/tmp";
const PREFIX: &str = "sandproof-launch-";
/// Holds the path of the launch's `out` directory.
const OWNER: &str = "out";
/// How long after its last turn a launch can be resumed.
const LIFETIME: Duration = Duration::from_hours(7 * 24);

pub struct Scratch {
    pub root: PathBuf,
    /// Keeps other launches from sweeping it away.
    _lock: File,
}

/// Where a dry run says that it would lie.
pub fn example() -> PathBuf {
    Path::new(PARENT).join(format!("{PREFIX}XXXXXX"))
}

/// The part that the child gets as `TMPDIR`.
pub fn temporary(root: &Path) -> PathBuf {
    root.join("tmp")
}

/// The part that holds the stand-ins for the host's directories, with a copy of the login.
pub fn stand_ins(root: &Path) -> PathBuf {
    root.join("host")
}

/// What tells this launch from others.
pub fn id(root: &Path) -> String {
    root.file_name().unwrap_or_default().to_string_lossy().replace(PREFIX, "").to_lowercase()
}

impl Scratch {
    pub fn create(out: &Path) -> Result<Self, String> {
        sweep();
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let made = builder.tempdir_in(PARENT).or_else(|_| builder.tempdir());
        let root = made.and_then(|made| made.keep().canonicalize()).on("make a directory in", Path::new(PARENT))?;
        Self::reopen(&root, out).ok_or_else(|| format!("cannot use {}", root.display()))
    }

    pub fn reopen(root: &Path, out: &Path) -> Option<Self> {
        let scratch = Self::lock(root)?;
        fs::create_dir_all(temporary(root)).ok()?;
        super::replace_file(&root.join(OWNER), out.as_os_str().as_encoded_bytes()).ok()?;
        Some(scratch)
    }

    /// Only a directory of ours that no launch is using.
    fn lock(root: &Path) -> Option<Self> {
        root.file_name()?.to_str()?.strip_prefix(PREFIX)?;
        root.symlink_metadata()
            .ok()
            .filter(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw())?;
        let lock = File::open(root).ok()?;
        lock.try_lock().ok().map(|()| Self { root: root.to_owned(), _lock: lock })
    }

    pub fn remove(self) -> Result<(), String> {
        remove_tree(&self.root)
    }
}

/// Removes the directories of launches whose record is gone, or whose time is up, unless they hold work.
fn sweep() {
    let is_spent = |root: &PathBuf| {
        let owner = root.join(OWNER);
        let Some(out) = files::read(&owner) else { return false };
        let age = owner.metadata().and_then(|owner| owner.modified()).ok().and_then(|written| written.elapsed().ok());
        Path::new(&out).join(RECORD_FILE).try_exists().is_ok_and(|exists| !exists) || age > Some(LIFETIME)
    };
    let entries = fs::read_dir(PARENT).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
    for root in ours.map(|entry| entry.path()) {
        // A launch that was killed has left its copy of the login.
        let waste = if is_spent(&root) && !private::holds_work(&root) { root.clone() } else { stand_ins(&root) };
        if let Some(_unused) = waste.exists().then(|| Scratch::lock(&root)).flatten() {
            let _ = remove_tree(&waste);
        }
    }
}
