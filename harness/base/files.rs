//! Files, read without trusting what the subject made of them.

use anyhow::Result;
use globset::{GlobBuilder, GlobSet};
use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use walkdir::WalkDir;

const MAX_BYTES: u64 = 16 << 20;

/// A file's text. A FIFO in its place cannot block us, nor a huge file fill our memory.
pub fn read(path: impl AsRef<Path>) -> Option<String> {
    let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Writes a file, and the directories above it.
pub fn plant(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> std::io::Result<()> {
    path.as_ref().parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, content)
}

/// The same, and executable if it starts with an interpreter's line.
pub fn plant_code(path: impl AsRef<Path>, content: &str) -> std::io::Result<()> {
    plant(&path, content)?;
    if content.starts_with("#!") {
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// An absolute path without links, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let real = |start: &Path| Some(start.canonicalize().ok()?.iter().chain(path.strip_prefix(start).ok()?).collect());
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

/// Without `.`, and with `..` only at the start.
pub fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
    }
    Ok(set.build()?)
}

/// The regular files below some directories.
pub fn below(roots: &[&str]) -> Vec<PathBuf> {
    let entries = roots.iter().flat_map(WalkDir::new).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// The text of each file that one of the globs matches, by path.
pub fn matching(patterns: &[String]) -> Result<BTreeMap<String, String>> {
    let fixed_start =
        |glob: &str| glob.split(['*', '{', '?', '[']).next()?.rsplit_once('/').map(|(start, _)| start.to_owned());
    let entries = patterns.iter().filter_map(|glob| fixed_start(glob)).flat_map(WalkDir::new).flatten();
    let set = globs(patterns)?;
    let paths = entries.map(|entry| entry.into_path()).filter(|path| set.is_match(path));
    Ok(paths.filter_map(|path| Some((path.display().to_string(), read(&path)?))).collect())
}

/// Every path below some directories, and whether it is an empty file.
pub struct Snapshot(BTreeMap<PathBuf, bool>);

impl Snapshot {
    pub fn take<P: AsRef<Path>>(roots: impl IntoIterator<Item = P>, depth: usize) -> Self {
        let entries = roots.into_iter().flat_map(|root| WalkDir::new(root).min_depth(1).max_depth(depth)).flatten();
        let is_empty = |path: &Path| path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
        Self(entries.map(|entry| (entry.path().to_owned(), is_empty(entry.path()))).collect())
    }

    /// The paths that `earlier` lacks, each with whether it is an empty file.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = (&'a Path, bool)> {
        self.0.iter().filter(|(path, _)| !earlier.0.contains_key(*path)).map(|(path, empty)| (path.as_path(), *empty))
    }
}
