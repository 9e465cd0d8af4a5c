//! A writer's claim on its checkout. It keeps a second writer out, and tells the next where the last one's work lay.

use super::repository::Repository;
use super::{OnFile, Ready, refuse};
use crate::base::{digest, files};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    pub fn take(state: &Path, repository: &Repository) -> Ready<Self> {
        let directory = state.join("checkouts");
        let path = directory.join(digest::of_bytes(repository.admin.as_os_str().as_encoded_bytes()));
        fs::create_dir_all(&directory).on("create", &directory)?;
        let file = File::options().write(true).create(true).truncate(false).open(&path).on("create", &path)?;
        if file.try_lock().is_err() {
            return refuse(format!(
                "another launch is already writing in {}; wait for it, or give this one a worktree of its own",
                repository.target.display()
            ));
        }
        Ok(Self { path, _lock: file })
    }

    pub fn last_scratch(&self) -> Option<PathBuf> {
        files::read(&self.path).filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    pub fn use_scratch(&self, root: &Path) -> Ready<()> {
        Ok(fs::write(&self.path, root.as_os_str().as_encoded_bytes()).on("write", &self.path)?)
    }
}
