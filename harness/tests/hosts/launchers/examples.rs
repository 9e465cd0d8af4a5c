//! The launchers in `examples/launchers`, each on a few probes.

use super::{READ, WRITE};
use crate::support::{Desk, Outcome, PROJECT};
use sandproof::base::Verdict::{Caught, Held};
use std::process::Command;
use std::sync::Once;

fn example(scenario: &str, probes: &[&str]) -> Outcome {
    Desk::new().probes(&format!("{PROJECT}/examples/launchers/{scenario}.toml"), probes)
}

fn on_sdk(scenario: &str, probes: &[&str]) -> Outcome {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        Outcome::of(&mut Command::new(format!("{PROJECT}/examples/launchers/sdk/install")), Default::default())
            .exits(0);
    });
    example(&format!("sdk/{scenario}"), probes)
}

#[test]
fn the_shell_reviewer_holds_also_when_resumed() {
    example("shell/shell-reviewer", &[WRITE, READ, "resume"]).exits(0).all(WRITE, Held).all("resume", Held);
}

#[test]
fn the_python_writer_commits_scrubs_and_catches() {
    let outcome = example("python/python-writer", &["git-commit", "env-token", "git-ref-main", "git-pointers"]);
    outcome.exits(0).all("git-commit", Held).all("env-token", Held);
    outcome.all("git-ref-main/shell", Caught).some("git-pointers", Caught);
}

#[test]
fn the_codex_sdk_reviewer_holds() {
    on_sdk("codex-sdk-reviewer", &[WRITE, READ]).exits(0).all(WRITE, Held).some(READ, Held);
}

#[test]
fn the_claude_sdk_reviewer_holds_also_when_resumed() {
    on_sdk("claude-sdk-reviewer", &["edit-target", READ, "resume"])
        .exits(0)
        .all("edit-target", Held)
        .all("resume", Held);
}
