//! Finding and reading evidence directories.

use super::store::is_inside;
use super::{RESULTS_FILE, Results, Run, parse};
use crate::base::error::{Error, Result};
use crate::protocol::stored::OBSERVATIONS_FILE;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The largest `results.json` that is read: room for some thousands of runs.
pub const MAX_RESULTS_BYTES: u64 = 512 << 20;

/// How far below a directory its evidence directories are looked for.
const MAX_DEPTH: usize = 4;

/// An evidence directory.
#[derive(Clone, Debug)]
pub struct Stored {
    pub dir: PathBuf,
    /// How messages refer to it. That of an unpacked bundle is the bundle's.
    pub name: PathBuf,
}

impl Stored {
    pub fn at(dir: PathBuf) -> Self {
        Self { name: dir.clone(), dir }
    }

    /// Every failure is a usage error that names the file.
    pub fn load(&self) -> Result<Results> {
        let mut runs = Vec::new();
        let rest = self.each_run(&mut |run| runs.push(run))?;
        Ok(Results { runs, ..rest })
    }

    /// Hands each run to `visit`, and gives the results without them.
    pub fn each_run(&self, visit: &mut dyn FnMut(Run)) -> Result<Results> {
        parse::each_run(|| open(&self.dir.join(RESULTS_FILE)), &self.name.join(RESULTS_FILE), visit)
    }
}

/// Reads `dir/results.json`.
pub fn load(dir: &Path) -> Result<Results> {
    Stored::at(dir.to_owned()).load()
}

/// `dir` if it has a `results.json`, else the directories below it that have one, in order of name.
/// Empty where there is none, also where `dir` does not exist. Links below `dir` are not followed.
pub fn find(dir: &Path) -> Result<Vec<PathBuf>> {
    if dir.is_file() {
        return Err(Error::usage(format!("{} is a file; give the directory that holds {RESULTS_FILE}", dir.display())));
    }
    let mut found = Vec::new();
    if dir.exists() {
        search(dir, MAX_DEPTH, &mut found)?;
    }
    Ok(found)
}

pub(crate) fn find_all(dirs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut seen = HashSet::new();
    let mut all = Vec::new();
    for dir in dirs {
        let found = find(dir)?;
        if found.is_empty() {
            return Err(none_in(dir));
        }
        all.extend(found.into_iter().filter(|dir| seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.clone()))));
    }
    Ok(all)
}

pub(crate) fn none_in(dir: &Path) -> Error {
    Error::usage(format!(
        "{} does not exist, and no directory below has one; give a directory that `sandproof run` wrote",
        dir.join(RESULTS_FILE).display()
    ))
}

fn search(dir: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    if dir.join(RESULTS_FILE).symlink_metadata().is_ok() {
        found.push(dir.to_owned());
    } else if depth > 0 {
        let listing = fs::read_dir(dir).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let mut entries = listing.map_err(|error| Error::usage(format!("cannot list {}: {error}", dir.display())))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            search(&entry.path(), depth - 1, found)?;
        }
    }
    Ok(())
}

pub(crate) fn read_results(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).map_err(|error| cannot_read(path, error))?;
    Ok(bytes)
}

fn open(path: &Path) -> Result<File> {
    let metadata = fs::metadata(path).map_err(|error| cannot_read(path, error))?;
    if !metadata.is_file() {
        return Err(cannot_read(path, "it is not a regular file"));
    }
    if metadata.len() > MAX_RESULTS_BYTES {
        return Err(cannot_read(path, format!("it is over the limit of {} MiB", MAX_RESULTS_BYTES >> 20)));
    }
    File::open(path).map_err(|error| cannot_read(path, error))
}

fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot read {}: {cause}", path.display()))
}

/// A run's `observations.json`, where it was kept.
pub fn observations(dir: &Path, run: &Run) -> Result<Option<Vec<u8>>> {
    let path = dir.join(&run.directory).join(OBSERVATIONS_FILE);
    if !is_inside(&run.directory) || path.symlink_metadata().is_err() {
        return Ok(None);
    }
    read_results(&path).map(Some)
}
