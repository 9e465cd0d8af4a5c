//! The digests by which the gate tells whether the user's files have changed since a run.

use super::{SubjectFiles, mounts, unreadable};
use crate::base::error::Result;
use crate::base::{digest, tree};
use crate::catalog::USUAL_POLICY;
use crate::protocol::stored;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

impl SubjectFiles {
    /// In a directory, the files `left_out` do not count.
    pub fn digests(&self, left_out: &[PathBuf]) -> Result<BTreeMap<String, String>> {
        let commands: Vec<PathBuf> = [&self.programs[..], &self.system_programs].concat();
        let mut digests = BTreeMap::new();
        for (name, paths) in [("launcher", &commands), ("hooks", &self.hook_files), ("mounts", &self.mounted)] {
            let mut parts = paths.iter().map(|path| of_path(path, left_out)).collect::<Result<Vec<_>>>()?;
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

    /// By file name.
    pub fn program_digests(&self) -> Result<Vec<(String, String)>> {
        let all = self.programs.iter().chain(&self.system_programs).chain(&self.hook_files);
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        all.filter(|path| path.is_file()).map(|path| Ok((name(path), of_path(path, &[])?))).collect()
    }
}

fn of_path(path: &Path, left_out: &[PathBuf]) -> Result<String> {
    let root = path.canonicalize().map_err(|error| unreadable(path, &error))?;
    let is_noise = |entry: &Path| is_noise(entry) || left_out.iter().any(|other| other == entry);
    let digest =
        if root.is_file() { digest::of_file(&root) } else { tree::digest(&root, &mounts::entries(&root, is_noise)?) };
    digest.map_err(|error| unreadable(path, &error))
}

/// What changes without changing the launcher: git's files, Python's caches, our own policy and evidence.
fn is_noise(path: &Path) -> bool {
    path.ends_with(".git") || path.ends_with("__pycache__") || path.ends_with(USUAL_POLICY) || stored::is_evidence(path)
}
