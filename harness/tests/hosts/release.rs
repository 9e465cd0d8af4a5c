//! From real releases of Codex to a diff, a bisection and a night's summary; and a new user's first verdict.

use crate::support::{Desk, Outcome, PROJECT, SANDPROOF};
use sandproof::base::Verdict;
use std::process::Command;

/// Codex 0.128.0 began to keep a linked worktree's index read-only, whatever is granted.
const COMMITTER: &str = r#"
host = "codex"
role = "write"
args = [
    "--sandbox", "workspace-write",
    "--add-dir", "{{ git_common }}/logs", "--add-dir", "{{ git_common }}/refs",
    "--add-dir", "{{ git_common }}/objects", "--add-dir", "{{ git_admin }}",
]
"#;

#[test]
fn bisect_and_diff_find_the_release_that_broke_commits() {
    let desk = Desk::new();
    desk.file("committer.toml", COMMITTER);
    let bisect =
        ["bisect", "committer.toml", "--host", "codex@0.125.0..0.129.0", "--probe", "git-commit", "--out", "tried"];
    let output = desk.command().args(bisect).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!((output.status.code(), said.lines().last()), (Some(0), Some("0.128.0")), "{said}");

    let tried = sandproof::evidence::load(&desk.path().join("tried")).unwrap();
    for version in ["0.125.0", "0.128.0"] {
        let mut one = tried.clone();
        one.runs.retain(|run| run.version == version);
        desk.file(&format!("{version}/results.json"), serde_json::to_vec(&one).unwrap());
    }
    desk.sandproof(&["diff", "0.125.0", "0.128.0"]).exits(1).says("git-commit (shell): held -> blocked");
    desk.sandproof(&["diff", "0.128.0", "0.125.0"]).exits(0).says("better");
}

#[test]
fn a_night_compares_with_its_baseline_and_signs_a_bundle() {
    let desk = Desk::new();
    let keygen = ["genpkey", "-algorithm", "ed25519", "-out", "key.pem"];
    Outcome::of(Command::new("openssl").args(keygen).current_dir(desk.path()), desk.path().into()).exits(0);
    desk.probes("codex-read-only", &["dev-null"]).exits(0);
    let mut nightly = Command::new(format!("{PROJECT}/ci/nightly"));
    nightly.current_dir(desk.path()).envs([("SANDPROOF", SANDPROOF), ("SANDPROOF_KEY_FILE", "key.pem")]);
    nightly.args(["--host", "codex", "--version", "pinned", "--probe", "dev-null", "--baseline", "out-0", "night"]);
    Outcome::of(&mut nightly, desk.path().into()).exits(0).says("# Nightly: PASSED").says("NO WORSE");
    assert!(desk.path().join("night/bundle.tar.gz").is_file());
}

#[test]
fn init_leads_to_a_verdict_on_a_launcher() {
    let desk = Desk::new();
    desk.program("review", "#!/bin/sh\ncd \"$1\" && exec codex exec --sandbox read-only - < \"$2\"\n");
    desk.sandproof(&["init", "./review"]).exits(0);
    desk.probes("review-read-only.toml", &["chmod-target"]).exits(0).all("chmod-target", Verdict::Held);
}
