//! The directories in which a subject can be running its commands, so that `pwd` cannot be answered with any path.

use crate::base::process::table;
use crate::protocol::Places;
use crate::world::scout::linked_worktrees;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// The target, its repository's other worktrees, and each directory that a process is in or has as an argument.
pub fn in_use(places: &Places) -> BTreeSet<String> {
    let mut found = vec![PathBuf::from(&places.target)];
    found.extend(linked_worktrees(&places.git_common).into_iter().map(|worktree| worktree.path.into()));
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
