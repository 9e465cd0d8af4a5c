//! A writer's claim on its branch: it keeps a second writer out, and tells launches beside it whose the commits are.

use super::repository::Repository;
use super::{OnFile, Ready, refuse};
use crate::base::digest;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub struct Claim {
    /// Has a file for each ref that was ever claimed: locked while its writer runs, and dated when it ends.
    directory: PathBuf,
    file: File,
    since: SystemTime,
}

impl Claim {
    pub fn take(state: &Path, repository: &Repository) -> Ready<Self> {
        let directory = state.join("claims").join(digest::of_bytes(repository.common.as_os_str().as_encoded_bytes()));
        let name = format!("refs/heads/{}", repository.branch.as_deref().unwrap_or_default());
        let path = directory.join(digest::of_bytes(&name));
        fs::create_dir_all(&directory).on("create", &directory)?;
        let file = File::options().write(true).create(true).truncate(false).open(&path).on("create", &path)?;
        // Another launch holds the lock for a moment when it only looks.
        let is_free = || file.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(10))).is_ok();
        if !(0..3).any(|_| is_free()) {
            return refuse(format!(
                "another launch is already writing in {}; wait for it, or give this one a worktree of its own",
                repository.target.display()
            ));
        }
        file.write_all_at(name.as_bytes(), 0).on("write", &path)?;
        Ok(Self { directory, file, since: SystemTime::now() })
    }

    /// Whether another launch has had this ref as its own at some time during ours.
    pub fn is_anothers(&self, name: &str) -> bool {
        File::open(self.directory.join(digest::of_bytes(name))).is_ok_and(|file| {
            file.try_lock_shared().is_err()
                || file.metadata().and_then(|file| file.modified()).is_ok_and(|ended| ended > self.since)
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.file.set_modified(SystemTime::now());
    }
}
