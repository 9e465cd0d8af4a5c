//! A made-up person with a home and a repository, for `sandproof check`.

use super::{Desk, Outcome, SANDPROOF};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Person {
    /// Not under `/tmp`, which sandboxes open.
    home: tempfile::TempDir,
    pub desk: Desk,
    checks: AtomicUsize,
}

impl Person {
    /// Their project is a clone at `~/code/shop`, which ignores `.env` and `node_modules`.
    pub fn new() -> Self {
        let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let person = Self { home, desk: Desk::new(), checks: AtomicUsize::new(0) };
        person.file("code/shop/.gitignore", ".env\nnode_modules/\n");
        person.shell("git init -q && git add -A && git commit -qm Start");
        person
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn project(&self) -> PathBuf {
        self.home().join("code/shop")
    }

    /// Below the home. It is executable if it starts with `#!`.
    pub fn file(&self, name: &str, content: &str) -> &Self {
        sandproof::base::files::plant_code(self.home().join(name), content).unwrap();
        self
    }

    /// In the project.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        let mut command = Command::new("bash");
        command.args(["-ec", script]).current_dir(self.project()).env("HOME", self.home());
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Person").env(format!("GIT_{role}_EMAIL"), "person@example.test");
        }
        Outcome::of(&mut command, PathBuf::new()).exits(0);
    }

    pub fn command(&self) -> Command {
        let mut command = self.starting(SANDPROOF);
        command.arg("check");
        command
    }

    /// With the machine's cache, and none of its CLIs or variables.
    pub fn starting(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let is_for_downloads = |(name, _): &(String, String)| {
            ["npm_", "pip_", "ssl_", "node_extra"].iter().any(|start| name.to_lowercase().starts_with(start))
                || name.to_lowercase().ends_with("_proxy")
        };
        command.env_clear().envs(std::env::vars().filter(is_for_downloads));
        command.env("SANDPROOF_CACHE", sandproof::install::Cache::open().unwrap().root());
        command.env("HOME", self.home()).env("PATH", "/usr/bin:/bin").current_dir(self.project());
        command
    }

    pub fn check(&self, args: &[&str]) -> Outcome {
        self.check_by(self.command().args(args))
    }

    pub fn check_by(&self, command: &mut Command) -> Outcome {
        let out = self.desk.path().join(format!("check-{}", self.checks.fetch_add(1, Ordering::Relaxed)));
        Outcome::of(command.arg("--out").arg(&out), out.clone())
    }

    /// A role file that denies only these probes, which makes a check quick.
    pub fn role(&self, denied: &[&str]) -> String {
        self.desk.file("quick.toml", format!("deny = {denied:?}\nmay_change = ['{{{{ target }}}}']"));
        self.desk.path().join("quick.toml").display().to_string()
    }

    /// Every path in the home, with its time of change and its content.
    pub fn state(&self) -> BTreeMap<PathBuf, (std::time::SystemTime, Vec<u8>)> {
        let state = |path: PathBuf| {
            let modified = path.symlink_metadata().unwrap().modified().unwrap();
            (path.clone(), (modified, std::fs::read(path).unwrap_or_default()))
        };
        walkdir::WalkDir::new(self.home()).into_iter().map(|entry| state(entry.unwrap().into_path())).collect()
    }
}
