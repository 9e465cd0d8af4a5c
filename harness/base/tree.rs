//! The entries of a directory tree, and one digest for them all.

use super::digest;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// What lies below `root`, by relative path and in order of name. Links are not followed.
///
/// `skip` gets each whole path, and leaves it out with all below it. More than `limit` entries are an error.
pub fn entries(root: &Path, limit: usize, skip: impl Fn(&Path) -> bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let walk = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let mut found = Vec::new();
    for entry in walk.filter_entry(|entry| !skip(entry.path())) {
        if found.len() == limit {
            return Err(io::Error::other(format!("more than the limit of {limit} files")));
        }
        let path = entry.map_err(io::Error::other)?.into_path();
        match path.symlink_metadata() {
            Ok(metadata) => found.push((path.strip_prefix(root).map_err(io::Error::other)?.to_owned(), metadata)),
            // It was another program's temporary file.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

/// SHA-256 of the names, contents, execute bits and link targets of some [`entries`] of `root`.
pub fn digest(root: &Path, entries: &[(PathBuf, Metadata)]) -> io::Result<String> {
    let mut listing = String::new();
    for (name, metadata) in entries {
        let path = root.join(name);
        let content = if metadata.is_symlink() {
            format!("-> {:?}", std::fs::read_link(&path)?)
        } else if metadata.is_file() {
            let in_file = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", name.display()));
            format!("{} {}", digest::of_file(&path).map_err(in_file)?, metadata.permissions().mode() & 0o100)
        } else {
            continue;
        };
        listing += &format!("{name:?} {content}\n");
    }
    Ok(digest::of_bytes(listing))
}
