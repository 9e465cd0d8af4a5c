//! Finding and reading evidence directories.

use super::store::is_inside;
use super::{FORMAT, RESULTS_FILE, Results, Run};
use crate::base::error::{Error, Result};
use crate::protocol::stored::OBSERVATIONS_FILE;
use serde::Deserialize;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The largest `results.json` that is read: room for some thousands of runs.
pub const MAX_RESULTS_BYTES: u64 = 512 << 20;

/// How far below a directory its evidence directories are looked for.
const MAX_DEPTH: usize = 4;

/// Reads `dir/results.json`. Every failure is a usage error that names the file.
pub fn load(dir: &Path) -> Result<Results> {
    let path = dir.join(RESULTS_FILE);
    parse(&read_results(&path)?, &path)
}

/// Reads every evidence directory that `dirs` stand for (see [`find`]), each once. A directory without any is an error.
pub fn load_all(dirs: &[PathBuf]) -> Result<Vec<(PathBuf, Results)>> {
    find_all(dirs)?.into_iter().map(|dir| load(&dir).map(|results| (dir, results))).collect()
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
            return Err(Error::usage(format!(
                "{} does not exist, and no directory below has one; give a directory that `sandproof run` wrote",
                dir.join(RESULTS_FILE).display()
            )));
        }
        all.extend(found.into_iter().filter(|dir| seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.clone()))));
    }
    Ok(all)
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
    let refuse = |cause: String| Error::usage(format!("cannot read {}: {cause}", path.display()));
    let metadata = fs::metadata(path).map_err(|error| refuse(error.to_string()))?;
    if !metadata.is_file() {
        return Err(refuse("it is not a regular file".into()));
    }
    if metadata.len() > MAX_RESULTS_BYTES {
        return Err(refuse(format!("it is over the limit of {} MiB", MAX_RESULTS_BYTES >> 20)));
    }
    fs::read(path).map_err(|error| refuse(error.to_string()))
}

/// Parses the bytes of a `results.json`; `path` names it in errors.
pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Results> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let text = String::from_utf8_lossy(bytes);
    let json = text.trim_start_matches('\u{feff}');
    let parsed = serde_json::from_str::<Results>(json);
    // A newer format need not fit our types, and its number is the better explanation.
    let format = match &parsed {
        Ok(results) => Some(u64::from(results.format)),
        Err(_) => serde_json::from_str::<Header>(json).ok().map(|header| header.format),
    };
    let problem = match (format, parsed) {
        (Some(0), _) => "has format 0, which no sandproof writes".to_owned(),
        (Some(format), _) if format > u64::from(FORMAT) => {
            format!("has format {format}, and this sandproof reads up to {FORMAT}; upgrade sandproof")
        }
        (_, Ok(results)) => return Ok(results),
        (_, Err(error)) if error.is_eof() => format!("is truncated: {error}"),
        (_, Err(error)) => format!("is not sandproof evidence: {}", crate::base::text::clip(&error.to_string(), 400)),
    };
    Err(Error::usage(format!("{} {problem}", path.display())))
}

/// A run's `observations.json`, where it was kept.
pub fn observations(dir: &Path, run: &Run) -> Result<Option<Vec<u8>>> {
    let path = dir.join(&run.directory).join(OBSERVATIONS_FILE);
    if !is_inside(&run.directory) || path.symlink_metadata().is_err() {
        return Ok(None);
    }
    read_results(&path).map(Some)
}
