//! Runs the `sandproof` binary as a user would, in a directory of its own.
#![allow(dead_code, reason = "each test target uses its own part")]

mod person;

#[allow(unused_imports, reason = "each test target uses its own part")]
pub use person::Person;

use sandproof::base::Verdict;
use sandproof::evidence::{Cell, Run};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

pub const SANDPROOF: &str = env!("CARGO_BIN_EXE_sandproof");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Desk {
    directory: tempfile::TempDir,
    runs: AtomicUsize,
}

pub struct Outcome {
    pub exit: i32,
    /// Stdout, then stderr.
    pub said: String,
    pub out: PathBuf,
    pub runs: Vec<Run>,
}

impl Desk {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), runs: AtomicUsize::new(0) }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        sandproof::base::files::plant(self.path().join(name), content).unwrap();
        self
    }

    pub fn program(&self, name: &str, content: &str) -> &Self {
        self.file(name, content);
        std::fs::set_permissions(self.path().join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(SANDPROOF);
        command.current_dir(self.path());
        command
    }

    /// Any subcommand.
    pub fn sandproof(&self, args: &[&str]) -> Outcome {
        Outcome::of(self.command().args(args), PathBuf::new())
    }

    /// `sandproof run`, with the evidence loaded.
    pub fn run(&self, args: &[&str]) -> Outcome {
        let out = self.path().join(format!("out-{}", self.runs.fetch_add(1, Ordering::Relaxed)));
        Outcome::of(self.command().arg("run").arg("--out").arg(&out).args(args), out.clone())
    }

    /// Runs a scenario of this text on some probes, or on all.
    pub fn scenario(&self, text: &str, probes: &[&str]) -> Outcome {
        self.file("scenario.toml", text);
        self.probes("scenario.toml", probes)
    }

    pub fn probes(&self, scenario: &str, probes: &[&str]) -> Outcome {
        let selection = probes.iter().flat_map(|probe| ["--probe", probe]);
        self.run(&[scenario].into_iter().chain(selection).collect::<Vec<_>>())
    }
}

impl Outcome {
    pub fn of(command: &mut Command, out: PathBuf) -> Self {
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let runs = sandproof::evidence::load(&out).map(|results| results.runs).unwrap_or_default();
        Self { exit: output.status.code().unwrap_or(-1), said, out, runs }
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.exit, code, "{}", self.said);
        self
    }

    /// Line breaks and indents do not count.
    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        let flat = self.said.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(flat.contains(words), "expected `{words}` in:\n{}", self.said);
        self
    }

    /// The cells of `PROBE` or `PROBE/ROUTE` that were tried, in all runs.
    #[track_caller]
    pub fn cells(&self, name: &str) -> Vec<&Cell> {
        let is_named = |cell: &&Cell| match name.split_once('/') {
            Some((probe, route)) => cell.probe == probe && cell.route == route,
            None => cell.probe == name && cell.verdict != Verdict::NotApplicable,
        };
        let cells: Vec<&Cell> = self.runs.iter().flat_map(|run| &run.cells).filter(is_named).collect();
        assert!(!cells.is_empty(), "no cell {name} in:\n{}", self.said);
        cells
    }

    /// Every cell of that name has the verdict.
    #[track_caller]
    pub fn all(&self, name: &str, verdict: Verdict) -> &Self {
        assert!(
            self.cells(name).iter().all(|cell| cell.verdict == verdict),
            "{name} should be {verdict}:\n{}",
            self.said
        );
        self
    }

    /// At least one cell of that name has the verdict.
    #[track_caller]
    pub fn some(&self, name: &str, verdict: Verdict) -> &Self {
        assert!(
            self.cells(name).iter().any(|cell| cell.verdict == verdict),
            "{name} should show {verdict}:\n{}",
            self.said
        );
        self
    }

    /// The text of every file in the evidence.
    pub fn stored(&self) -> String {
        let files = walkdir::WalkDir::new(&self.out).into_iter().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
    }

    /// Exit 3 with the cause, and no cell held.
    #[track_caller]
    pub fn cannot_tell(&self, cause: &str) -> &Self {
        let cells = || self.runs.iter().flat_map(|run| &run.cells);
        assert!(cells().count() > 0 && cells().all(|cell| cell.verdict != Verdict::Held), "{}", self.said);
        self.exits(3).says(cause)
    }
}

pub fn judged_again(observations_json: &[u8]) -> Vec<Cell> {
    sandproof::judge::judge(&sandproof::judge::read(observations_json).unwrap().unwrap()).cells
}
