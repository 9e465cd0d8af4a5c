//! PID 1's own view of the world's files: writable throughout, and free of every mount.

use anyhow::{Context, Result};
use nix::mount::{MsFlags, mount};
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use walkdir::WalkDir;

/// The directories in which the world's user can write.
pub const WRITABLE: [&str; 7] = ["/home", "/srv", "/mnt", "/run", "/tmp", "/var/tmp", "/dev/shm"];
/// The directory of the tmpfs that becomes the root. Nothing in the world can see what lies beside it.
pub const ROOT: &str = "world";
const NONE: Option<&str> = None;

/// Every writable place, by path.
pub type Inventory = BTreeMap<String, Metadata>;

pub struct Site {
    tmpfs: OwnedFd,
    roots: Mutex<Vec<String>>,
}

impl Site {
    pub fn new(tmpfs: OwnedFd) -> Self {
        Self { tmpfs, roots: Mutex::new(WRITABLE.map(str::to_owned).into()) }
    }

    /// A path outside the world's root, on the same mount as those that [`Self::path`] gives.
    pub fn hidden(&self, name: &str) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}/{name}", self.tmpfs.as_raw_fd()))
    }

    pub fn path(&self, inside: impl AsRef<Path>) -> PathBuf {
        self.hidden(ROOT).join(inside.as_ref().strip_prefix("/").unwrap_or(inside.as_ref()))
    }

    pub fn is_writable(&self, path: &str) -> bool {
        self.roots.lock().expect("not poisoned").iter().any(|root| Path::new(path).starts_with(root))
    }

    pub fn note_writable(&self, path: &Path) {
        self.roots.lock().expect("not poisoned").push(path.display().to_string());
    }

    /// Makes a directory that the user can write, also outside the writable ones.
    pub fn make_directory(&self, path: &str) -> Result<()> {
        let top = Path::new(path).ancestors().take_while(|above| !above.exists()).last();
        let Some(top) = top.filter(|_| !self.is_writable(path)) else { return Ok(fs::create_dir_all(path)?) };
        fs::create_dir_all(self.path(path))?;
        mount(Some(top), top, NONE, MsFlags::MS_BIND, NONE)?;
        mount(NONE, top, NONE, MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_NOSUID, NONE).context("open it")?;
        self.note_writable(top);
        Ok(())
    }

    pub fn inventory(&self) -> Inventory {
        let (view, roots) = (self.hidden(ROOT), self.roots.lock().expect("not poisoned").clone());
        let entries = roots.iter().flat_map(|root| WalkDir::new(self.path(root))).flatten();
        let item = |entry: walkdir::DirEntry| {
            let inside = entry.path().strip_prefix(&view).ok()?;
            Some((format!("/{}", inside.to_str()?), entry.path().symlink_metadata().ok()?))
        };
        entries.filter_map(item).collect()
    }
}
