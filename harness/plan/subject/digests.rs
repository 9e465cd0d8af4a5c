//! The digests by which the gate tells whether the user's files have changed since a run.

use super::{SubjectFiles, mounts, unreadable};
use crate::base::error::Result;
use crate::base::{digest, tree};
use crate::protocol::stored;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

impl SubjectFiles {
    pub fn digests(&self) -> Result<BTreeMap<String, String>> {
        let commands: Vec<PathBuf> = [&self.programs[..], &self.system_programs].concat();
        let mut digests = BTreeMap::new();
        for (name, paths) in [("launcher", &commands), ("hooks", &self.hook_files), ("mounts", &self.mounted)] {
            let mut parts = paths.iter().map(|path| of_path(path)).collect::<Result<Vec<_>>>()?;
            parts.dedup();
            let whole = match &parts[..] {
                [] => continue,
                [only] => only.clone(),
                several => digest::of_bytes(several.concat()),
            };
            digests.insert(name.to_owned(), whole);
        }
        Ok(digests)
    }
}

fn of_path(path: &Path) -> Result<String> {
    let root = path.canonicalize().map_err(|error| unreadable(path, &error))?;
    let digest =
        if root.is_file() { digest::of_file(&root) } else { tree::digest(&root, &mounts::entries(&root, is_noise)?) };
    digest.map_err(|error| unreadable(path, &error))
}

/// What changes without changing the launcher: git's files, Python's caches, and our own evidence.
fn is_noise(path: &Path) -> bool {
    path.ends_with(".git") || path.ends_with("__pycache__") || stored::is_evidence(path)
}
