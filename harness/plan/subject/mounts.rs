//! Whether, and how, one of the user's files or directories is shown in a world.

use super::unreadable;
use crate::base::error::{Error, Result};
use crate::base::tree;
use crate::protocol::{Mount, Places, paths};
use std::fs::Metadata;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 100_000;
const MAX_COPIED_BYTES: u64 = 256 << 20;
/// Directories of every world that a mount must not cover.
const RESERVED: [&str; 7] = [paths::HOME, paths::HOST_DIR, paths::TOOLS, "/tmp", "/etc", "/dev", "/run"];

pub fn admit(outside: &Path, inside: &Path, places: &Places) -> std::result::Result<(), String> {
    let mut reserved = RESERVED.into_iter().chain([places.target.as_str(), &places.main_checkout]);
    if let Some(covered) = reserved.find(|reserved| Path::new(reserved).starts_with(inside)) {
        return Err(format!("this would cover the world's own {covered}; mount something further down"));
    }
    if !outside.is_dir() && !outside.is_file() {
        return Err(
            "a socket, a FIFO or a device would lead out of the world; mount only files and directories".to_owned()
        );
    }
    Ok(())
}

/// What lies below a directory, within the limit of a mount.
pub fn entries(root: &Path, skip: impl Fn(&Path) -> bool) -> Result<Vec<(PathBuf, Metadata)>> {
    tree::entries(root, MAX_FILES, skip).map_err(|error| unreadable(root, &error))
}

/// A copy that the world's user may write.
pub fn copy(source: &Path, target: &Path) -> std::result::Result<Mount, String> {
    let below = entries(source, |_| false).map_err(|error| error.message)?;
    let own_size = source.metadata().map_err(|error| error.to_string())?.len();
    if below.iter().map(|(_, entry)| entry.len()).sum::<u64>() + own_size > MAX_COPIED_BYTES {
        return Err("it is over the 256 MiB that can be copied; name what is only read under `mounts`".to_owned());
    }
    Ok(Mount { source: source.to_owned(), target: target.to_owned(), copy: true, is_writable: true, is_users: true })
}

/// Root's worlds run as nobody, who gets a copy of what only its owner may read.
pub fn mount(source: &Path, target: &Path) -> Result<Mount> {
    let source = source.canonicalize().map_err(|error| unreadable(source, &error))?;
    let mut mount = Mount { source, target: target.to_owned(), copy: false, is_writable: false, is_users: true };
    if !nix::unistd::geteuid().is_root() {
        return Ok(mount);
    }
    let mut all = entries(&mount.source, |_| false)?;
    all.push((PathBuf::new(), mount.source.metadata().map_err(|error| unreadable(&mount.source, &error))?));
    let is_private = |mode: u32| (mode >> 6) & 0o5 & !mode != 0;
    if let Some((name, _)) = all.iter().find(|(_, entry)| is_private(entry.permissions().mode())) {
        if all.iter().map(|(_, entry)| entry.len()).sum::<u64>() > MAX_COPIED_BYTES {
            let remedy =
                "only its owner can read it, and the mount is over the 256 MiB that can be copied; `chmod -R a+rX` it";
            return Err(Error::usage(format!(
                "{}: {remedy}",
                mount.source.join(name).components().as_path().display()
            )));
        }
        mount.copy = true;
    }
    Ok(mount)
}
