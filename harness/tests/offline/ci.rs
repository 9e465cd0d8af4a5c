//! The files and scripts for CI: the project's own, the action, and those that users get.

mod action;
mod origin;
mod pins;
mod prepare_runner;

use crate::support::{Desk, Outcome, PROJECT};
use std::path::{Path, PathBuf};
use std::process::Command;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn project_file(name: &str) -> String {
    std::fs::read_to_string(Path::new(PROJECT).join(name)).unwrap()
}

/// What `init` says with these options, and the workflow that it writes.
fn init(options: &[&str]) -> (Outcome, String) {
    let desk = Desk::new();
    let outcome = desk.sandproof(&[&["init"], options].concat());
    (outcome, std::fs::read_to_string(desk.path().join(".github/workflows/sandproof.yml")).unwrap_or_default())
}

/// A `PATH` with nothing but what a test puts there.
struct Stubs(Desk);

impl Stubs {
    /// With these of the machine's own programs.
    fn new(real: &[&str]) -> Self {
        let desk = Desk::new();
        std::fs::create_dir(desk.file("calls", "").path().join("bin")).unwrap();
        for name in real {
            std::os::unix::fs::symlink(which::which(name).unwrap(), desk.path().join("bin").join(name)).unwrap();
        }
        Self(desk)
    }

    /// It notes its call, and then runs the script.
    fn add(&self, name: &str, script: &str) -> &Self {
        let calls = self.0.path().join("calls");
        self.0.program(&format!("bin/{name}"), &format!("#!/bin/sh\necho \"{name} $*\" >> {calls:?}\n{script}\n"));
        self
    }

    fn calls(&self) -> String {
        std::fs::read_to_string(self.0.path().join("calls")).unwrap()
    }

    fn run(&self, script: &Path, args: &[&str], variables: &[(&str, &str)]) -> Outcome {
        let mut command = Command::new(which::which("bash").unwrap());
        command.arg(Path::new(PROJECT).join(script)).args(args).current_dir(self.0.path());
        command.env_clear().env("PATH", self.0.path().join("bin")).envs(variables.iter().copied());
        Outcome::of(&mut command, PathBuf::new())
    }
}
