//! Writing an evidence directory, so that a kill at any moment leaves the finished runs readable.

use super::{FORMAT, RESULTS_FILE, Results, Run};
use crate::base::error::{Error, Result};
use crate::catalog::distinctions;
use crate::protocol::stored::{DRAFT_FILE, RUNS_DIR};
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// A new evidence directory. Runs may be added from several threads.
#[derive(Debug)]
pub struct Store {
    dir: PathBuf,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    /// The position of each of `results.runs`, ascending.
    positions: Vec<usize>,
    results: Results,
}

impl Store {
    /// Makes `dir`, which must not exist, with a `results.json` in which every run is pending.
    pub fn create(dir: &Path, planned_runs: usize) -> Result<Store> {
        let refuse = |error: io::Error| match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => cannot_write(dir, &error),
            _ if dir.symlink_metadata().is_ok() => Error::usage(format!(
                "{} already exists, and evidence is never overwritten; give --out a new directory",
                dir.display()
            )),
            _ => Error::usage(format!("cannot create {}: {error}", dir.display())),
        };
        dir.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::create_dir(dir)).map_err(refuse)?;
        let sandproof = env!("CARGO_PKG_VERSION").to_owned();
        let results = Results { format: FORMAT, sandproof, pending: planned_runs, runs: Vec::new() };
        let store =
            Store { dir: dir.to_owned(), state: Mutex::new(State { positions: Vec::new(), results: results.clone() }) };
        save(dir, &results)?;
        Ok(store)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Stores a finished run with its files, and gives it back with its `directory` set.
    /// `position` orders the runs in `results.json`, whichever finishes first.
    pub fn add(&self, position: usize, mut run: Run, files: Vec<(String, Vec<u8>)>) -> Result<Run> {
        run.directory = self.claim_directory(&run)?;
        let directory = self.dir.join(&run.directory);
        for (name, bytes) in files {
            if !is_inside(&name) {
                return Err(Error::unable(format!("the file name `{name}` leads out of {}", directory.display())));
            }
            let path = directory.join(name);
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes));
            written.map_err(|error| cannot_write(&path, &error))?;
        }
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let index = state.positions.partition_point(|earlier| *earlier <= position);
        state.positions.insert(index, position);
        state.results.runs.insert(index, run.clone());
        state.results.pending = state.results.pending.saturating_sub(1);
        save(&self.dir, &state.results)?;
        Ok(run)
    }

    fn claim_directory(&self, run: &Run) -> Result<String> {
        let distinctions = distinctions(&run.layout, run.drive).join("-");
        let parts = [&run.scenario, &distinctions, &run.host, &run.version].into_iter().filter(|part| !part.is_empty());
        let stem = format!("{RUNS_DIR}/{}", parts.map(|part| file_name(part)).collect::<Vec<_>>().join("-"));
        let runs = self.dir.join(RUNS_DIR);
        fs::create_dir_all(&runs).map_err(|error| cannot_write(&runs, &error))?;
        let mut name = stem.clone();
        let mut copy = 1;
        loop {
            match fs::create_dir(self.dir.join(&name)) {
                Ok(()) => return Ok(name),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => copy += 1,
                Err(error) => return Err(cannot_write(&self.dir.join(name), &error)),
            }
            name = format!("{stem}-{copy}");
        }
    }
}

/// A directory in which no run was stored would only stand in the way of a second try.
impl Drop for Store {
    fn drop(&mut self) {
        if self.state.get_mut().is_ok_and(|state| state.results.runs.is_empty()) {
            let _ = fs::remove_dir_all(self.dir.join(RUNS_DIR));
            let _ = fs::remove_file(self.dir.join(RESULTS_FILE));
            let _ = fs::remove_dir(&self.dir);
        }
    }
}

/// Whether `name` is a relative path that stays below the directory it is joined to.
pub(crate) fn is_inside(name: &str) -> bool {
    !name.is_empty() && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

/// A short name that needs no quoting and is not hidden.
pub(crate) fn file_name(text: &str) -> String {
    let plain = |(index, character): (usize, char)| match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' => character,
        '.' | '-' if index > 0 => character,
        _ => '_',
    };
    text.chars().take(60).enumerate().map(plain).collect()
}

fn save(dir: &Path, results: &Results) -> Result<()> {
    let path = dir.join(RESULTS_FILE);
    let draft = dir.join(DRAFT_FILE);
    let replace = || -> io::Result<()> {
        let mut writer = BufWriter::new(File::create(&draft)?);
        serde_json::to_writer_pretty(&mut writer, results)?;
        writer.write_all(b"\n")?;
        writer.into_inner()?.sync_data()?;
        fs::rename(&draft, &path)
    };
    replace().map_err(|error| {
        let _ = fs::remove_file(&draft);
        cannot_write(&path, &error)
    })
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let remedy = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "; free some space, or give --out a place on another disk",
        _ => "",
    };
    Error::unable(format!("cannot write {}: {error}{remedy}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Exit;
    use crate::evidence::load;

    fn run(scenario: &str) -> Run {
        Run { scenario: scenario.into(), host: "host".into(), version: "1.2.3".into(), ..Run::default() }
    }

    #[test]
    fn runs_are_readable_at_once_and_keep_their_planned_order() {
        let temp = tempfile::tempdir().unwrap();
        let store = Store::create(&temp.path().join("new/out"), 3).unwrap();
        assert_eq!(load(store.dir()).unwrap().pending, 3);
        let late = store.add(2, run("late"), vec![("launches/a/stdout.txt".into(), b"said".to_vec())]).unwrap();
        let early = store.add(0, run("early"), Vec::new()).unwrap();
        assert_eq!(fs::read(store.dir().join("runs/late-host-1.2.3/launches/a/stdout.txt")).unwrap(), b"said");
        let results = load(store.dir()).unwrap();
        assert_eq!((results.pending, results.runs), (1, vec![early, late]));
    }

    #[test]
    fn every_run_gets_a_directory_of_its_own_inside_the_store() {
        let temp = tempfile::tempdir().unwrap();
        let store = Store::create(&temp.path().join("out"), 3).unwrap();
        let add = |files| store.add(0, run("../a b"), files).map(|run| run.directory);
        assert_eq!(add(Vec::new()).unwrap(), "runs/_._a_b-host-1.2.3");
        assert_eq!(add(Vec::new()).unwrap(), "runs/_._a_b-host-1.2.3-2");
        assert!(add(vec![("../../results.json".into(), Vec::new())]).is_err());
        assert_eq!(load(store.dir()).unwrap().pending, 1);
    }

    #[test]
    fn an_existing_directory_is_refused_even_when_empty() {
        let temp = tempfile::tempdir().unwrap();
        assert_eq!(Store::create(temp.path(), 1).unwrap_err().exit, Exit::Usage);
        assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_full_disk_is_named_and_loses_no_earlier_run() {
        let temp = tempfile::tempdir().unwrap();
        let store = Store::create(&temp.path().join("out"), 2).unwrap();
        let first = store.add(0, run("first"), Vec::new()).unwrap();
        std::os::unix::fs::symlink("/dev/full", store.dir().join(".results.json.new")).unwrap();
        let error = store.add(1, run("second"), Vec::new()).unwrap_err();
        assert_eq!(error.exit, Exit::Unknown);
        assert!(error.message.contains("out/results.json") && error.message.contains("free some space"), "{error}");
        assert_eq!(load(store.dir()).unwrap().runs, [first]);
    }
}
