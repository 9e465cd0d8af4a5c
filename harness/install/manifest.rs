//! What a tree of files looked like when it was installed.

use super::OnFile;
use crate::base::error::Result;
use crate::base::tree;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// A file's mode, size, and time of change in seconds and nanoseconds.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Stamp(u32, u64, i64, i64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        if metadata.is_file() {
            Self(metadata.mode(), metadata.len(), metadata.mtime(), metadata.mtime_nsec())
        } else if metadata.is_symlink() {
            Self(metadata.mode(), metadata.len(), 0, 0)
        } else {
            Self(metadata.mode(), 0, 0, 0)
        }
    }

    /// An archive, as a CI cache is, may round times down to the second.
    pub fn still_fits(self, metadata: &Metadata) -> bool {
        let now = Self::of(metadata);
        (now.0, now.1, now.2) == (self.0, self.1, self.2) && (now.3 == self.3 || now.3 == 0)
    }
}

/// Every path of a tree, with its stamp.
#[derive(Deserialize, Serialize)]
pub struct Manifest(BTreeMap<String, Stamp>);

impl Manifest {
    /// Makes the tree readable by anyone and writable by its owner alone, and records it. No file gains an execute bit
    /// that its owner lacks: a package that forgot one must fail here as it does for its users.
    pub fn seal(tree: &Path) -> Result<Self> {
        let mut stamps = BTreeMap::new();
        fs::set_permissions(tree, Permissions::from_mode(0o755)).on("change the mode of", tree)?;
        for (name, metadata) in walk(tree).on("read", tree)? {
            let path = tree.join(&name);
            if !metadata.is_symlink() {
                let mode = if metadata.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
                fs::set_permissions(&path, Permissions::from_mode(mode)).on("change the mode of", &path)?;
            }
            stamps.insert(name.to_string_lossy().into_owned(), Stamp::of(&path.symlink_metadata().on("read", &path)?));
        }
        Ok(Self(stamps))
    }

    /// The first way in which the tree differs.
    pub fn damage(&self, tree: &Path) -> Option<String> {
        let found = match walk(tree) {
            Ok(found) => found,
            Err(error) => return Some(format!("its files cannot be read: {error}")),
        };
        for (name, metadata) in &found {
            match self.0.get(&*name.to_string_lossy()) {
                None => return Some(format!("{} was added", name.display())),
                Some(stamp) if !stamp.still_fits(metadata) => return Some(format!("{} has changed", name.display())),
                Some(_) => {}
            }
        }
        (found.len() != self.0.len()).then(|| {
            let missing = self.0.keys().find(|name| tree.join(name).symlink_metadata().is_err());
            format!("{} is missing", missing.map_or("a file", String::as_str))
        })
    }
}

pub fn walk(root: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    tree::entries(root, usize::MAX, |_| false)
}

/// The bytes in the files below `tree`, which may be changing.
pub fn size(tree: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(tree).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file()).map(|file| file.len()).sum()
}

/// What Python's installer generates is left out, as it differs from one install to the next.
pub fn program_digest(root: &Path) -> Result<String> {
    let is_generated = |path: &Path| {
        let is_link_out = path.read_link().is_ok_and(|target| target.is_absolute());
        is_link_out || ["__pycache__", "RECORD", "pyvenv.cfg"].iter().any(|name| path.ends_with(name))
    };
    tree::entries(root, usize::MAX, is_generated).and_then(|entries| tree::digest(root, &entries)).on("read", root)
}
