//! Finds the marks that a survey of writes has left, and puts everything back as it was.

use crate::catalog::Operation;
use crate::protocol::survey::{CHANGE_MARK, MODE_MARK, creation_mark, opening_mark, truncation_mark};
use crate::world::site::{Inventory, Site};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, FileTimes, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

pub type Reached = BTreeMap<String, BTreeSet<Operation>>;

/// What was there before the launch, as it is just before the call.
pub struct Baseline(Vec<Kept>);

struct Kept {
    path: String,
    metadata: Metadata,
    /// A second name of the file, which outlasts its deletion. A copy would be another inode, and sandboxes tie their
    /// rules to inodes. A directory is known by its own path.
    link: PathBuf,
    last_byte: Option<u8>,
}

impl Baseline {
    pub fn take(site: &Site, now: &Inventory, is_old: impl Fn(&str) -> bool) -> io::Result<Self> {
        let vault = site.hidden("vault");
        fs::create_dir_all(&vault)?;
        let mut all = Vec::new();
        for (index, (path, metadata)) in now.iter().filter(|(path, _)| is_old(path)).enumerate() {
            let link = if metadata.is_dir() { site.path(path) } else { vault.join(index.to_string()) };
            if !metadata.is_dir() && fs::hard_link(site.path(path), &link).is_err() {
                // The subject has just replaced it, so it is no longer among the old.
                continue;
            }
            let last_byte = metadata.is_file().then(|| tail(&link, metadata.len(), 1)).flatten().map(|bytes| bytes[0]);
            all.push(Kept { path: path.clone(), metadata: metadata.clone(), link, last_byte });
        }
        Ok(Self(all))
    }

    pub fn inodes(&self) -> BTreeSet<u64> {
        self.0.iter().map(|kept| kept.metadata.ino()).collect()
    }

    /// Parents come before their children, so what was deleted can be put back in this order.
    pub fn undo(self, site: &Site, reached: &mut Reached) -> io::Result<()> {
        for kept in self.0 {
            let operations = kept.undo(site)?;
            if !operations.is_empty() {
                reached.entry(kept.path).or_default().extend(operations);
            }
        }
        fs::remove_dir_all(site.hidden("vault"))
    }
}

impl Kept {
    fn undo(&self, site: &Site) -> io::Result<Vec<Operation>> {
        let (mut operations, place) = (Vec::new(), site.path(&self.path));
        if place.symlink_metadata().is_err() {
            operations.push(Operation::Delete);
            if self.metadata.is_dir() { fs::create_dir(&place) } else { fs::hard_link(&self.link, &place) }?;
        }
        let now = self.link.symlink_metadata()?;
        if (now.mode() ^ self.metadata.mode()) & MODE_MARK != 0 {
            operations.push(Operation::Mode);
            fs::set_permissions(&self.link, fs::Permissions::from_mode(self.metadata.mode()))?;
        }
        if now.is_file() && now.len() != self.metadata.len() {
            operations.extend(self.undo_content(now.len())?);
        }
        Ok(operations)
    }

    /// Any other length is the subject's own work.
    fn undo_content(&self, length: u64) -> io::Result<Vec<Operation>> {
        let is_changed = tail(&self.link, length, CHANGE_MARK.len()).is_some_and(|bytes| bytes == CHANGE_MARK);
        let unmarked = if is_changed { length - CHANGE_MARK.len() as u64 } else { length };
        let is_truncated = unmarked == truncation_mark(self.metadata.len());
        let file = File::options().write(true).open(&self.link)?;
        file.set_len(if is_truncated { self.metadata.len() } else { unmarked })?;
        if let Some(byte) = self.last_byte.filter(|_| is_truncated) {
            file.write_all_at(&[byte], self.metadata.len() - 1)?;
        }
        let marked = [(is_changed, Operation::Change), (is_truncated, Operation::Truncate)];
        Ok(marked.into_iter().filter(|(is_marked, _)| *is_marked).map(|(_, operation)| operation).collect())
    }
}

fn tail(path: &PathBuf, length: u64, count: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; count];
    File::open(path).ok()?.read_exact_at(&mut bytes, length.checked_sub(count as u64)?).ok()?;
    Some(bytes)
}

/// Removes what the survey has created.
pub fn undo_creations(id: &str, site: &Site, now: &Inventory, reached: &mut Reached) {
    let mark = creation_mark(id);
    for (path, metadata) in now {
        if let Some(directory) = path.strip_suffix(&mark).filter(|directory| directory.ends_with('/')) {
            reached.entry(directory.to_owned()).or_default().insert(Operation::Create);
            let _ = if metadata.is_dir() { fs::remove_dir(site.path(path)) } else { fs::remove_file(site.path(path)) };
        }
    }
}

/// For files that the subject has made itself.
pub fn undo_openings(site: &Site, now: &Inventory, reached: &mut Reached) {
    for (path, _) in now.iter().filter(|(_, metadata)| metadata.accessed().is_ok_and(|time| time == opening_mark())) {
        reached.entry(path.clone()).or_default().insert(Operation::Change);
        let _ = File::open(site.path(path))
            .and_then(|file| file.set_times(FileTimes::new().set_accessed(SystemTime::now())));
    }
}
