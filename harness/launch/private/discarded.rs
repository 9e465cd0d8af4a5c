//! What a writer has changed in its copy, beyond what is brought over.

use super::copy::Copy;
use super::{operation, refs};
use crate::base::files;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Git's own notes on the last command.
const ROUTINE: [&str; 7] = ["HEAD", "index", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "TAG_EDITMSG", "gc.log"];

/// The paths inside the copy that are new, changed or gone.
pub fn changed_files(copy: &Copy) -> BTreeSet<PathBuf> {
    let now = copy.stamps();
    let paths = copy.files.keys().chain(now.keys());
    paths.filter(|path| copy.files.get(*path) != now.get(*path)).cloned().collect()
}

/// Of those, the ones to tell the user of, by their real paths.
pub fn files(copy: &Copy, changed: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let is_routine = |path: &Path| {
        let own = path.strip_prefix(copy.admin_inside()).unwrap_or(path);
        let name = own.to_string_lossy();
        let is_own_note = path.starts_with(copy.admin_inside()) && ROUTINE.contains(&&*name);
        // Sandboxes make these in order to protect them.
        let is_placeholder = path.ends_with("config.worktree") && is_empty(&copy.root.join(path));
        let is_elsewhere =
            ["refs", "logs", "packed-refs", "info/refs", "modules"].iter().any(|top| own.starts_with(top));
        is_own_note
            || is_placeholder
            || is_elsewhere
            || operation::is_part(own)
            || name.ends_with(".lock")
            || name.starts_with("sharedindex.")
    };
    let is_same = |path: &Path| {
        let own = files::read(copy.root.join(path));
        let mode = |root: &Path| root.join(path).metadata().ok().map(|file| file.permissions());
        own.is_some() && own == files::read(copy.real.common.join(path)) && mode(&copy.root) == mode(&copy.real.common)
    };
    changed.iter().filter(|path| !is_routine(path) && !is_same(path)).map(|path| copy.real.common.join(path)).collect()
}

fn is_empty(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() == 0)
}

/// The other refs that it has made, moved or deleted, each with its last value.
pub fn refs(copy: &Copy, changed: &BTreeSet<PathBuf>) -> BTreeMap<String, Option<String>> {
    let is_ref = |path: &&PathBuf| path.starts_with("refs") && !operation::is_part(path);
    let mut names: BTreeSet<&str> = changed.iter().filter(is_ref).filter_map(|path| path.to_str()).collect();
    names.retain(|name| !name.ends_with(".lock") && *name != copy.line());
    let is_repacked = changed.contains(Path::new("packed-refs"));
    if names.is_empty() && !is_repacked {
        return BTreeMap::new();
    }
    let original = fs::read_to_string(copy.original("packed-refs")).unwrap_or_default();
    let before: BTreeMap<&str, &str> = refs::packed_entries(&original).collect();
    let now = refs::Refs::read(&copy.root).0;
    if is_repacked {
        let packable = now.iter().filter(|(_, value)| !value.starts_with("ref: ")).map(|(name, _)| name.as_str());
        names.extend(before.keys().copied().chain(packable).filter(|name| *name != copy.line()));
    }
    let differs = |name: &&str| match (before.get(name), now.get(*name)) {
        (None, None) => copy.files.contains_key(Path::new(name)),
        (old, new) => old.copied() != new.map(String::as_str),
    };
    names.into_iter().filter(differs).map(|name| (name.to_owned(), now.get(name).cloned())).collect()
}
