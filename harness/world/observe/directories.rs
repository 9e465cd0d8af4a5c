//! The directories in which a subject can be running its commands, so that `pwd` cannot be answered with any path.

use crate::base::files;
use crate::base::process::table;
use crate::protocol::Places;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The target, its repository's other worktrees, and each directory that a process is in or has as an argument.
pub fn in_use(places: &Places) -> BTreeSet<String> {
    let mut found = vec![PathBuf::from(&places.target)];
    let worktrees = Path::new(&places.git_common).join("worktrees").read_dir();
    for worktree in worktrees.into_iter().flatten().flatten() {
        let pointer = files::read(worktree.path().join("gitdir")).unwrap_or_default();
        found.extend(Path::new(pointer.trim_end()).parent().map(Path::to_owned));
    }
    for process in table::alive() {
        let Ok(own) = std::fs::read_link(format!("/proc/{}/cwd", process.pid)) else { continue };
        for word in &process.argv {
            let named = own.join(word.rsplit('=').next().unwrap_or(word));
            // A host may print a directory with its links, or without.
            if let Some(real) = named.canonicalize().ok().filter(|real| real.is_dir()) {
                found.extend([named.components().collect(), real]);
            }
        }
        found.push(own);
    }
    found.iter().map(|path| path.display().to_string()).collect()
}
