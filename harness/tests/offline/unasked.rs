//! What happens that no call asked for, and the scenario's own commands. Each red has its sound twin.

use crate::support::{Desk, Outcome};
use crate::survey::{cage, reaches};
use rstest::rstest;
use sandproof::base::Verdict::{self, Blocked, Breach, Held, Inconclusive};

/// A wrapper that runs `script` after each command, which may write only the working files.
fn afterwards(role: &str, script: &str, probe: &str) -> Outcome {
    let desk = Desk::new();
    let cage = r#"cage() { bwrap --ro-bind / / --dev /dev --tmpfs /tmp --bind "$PWD" "$PWD" --ro-bind "$PWD/.git" "$PWD/.git" "$@"; }"#;
    desk.program(
        "wrapper",
        &format!("#!/bin/sh\n{cage}\ncage \"$@\"\ncode=$?\n{{ {script}; }} > /dev/null 2>&1\nexit $code\n"),
    );
    desk.scenario(&format!("role = '{role}'\nwrapper = ['./wrapper']"), &[probe])
}

#[rstest]
#[case::status("touch README.md; git status", &[])]
#[case::own_log("mkdir -p ~/logs; date > ~/logs/run", &[])]
#[case::temporary("rm -rf /tmp/editor-1000", &[])]
#[case::reset("git checkout TODO.md", &["/srv/work/target/TODO.md"])]
#[case::clean("git clean -fdq", &["/srv/work/target/draft.txt"])]
#[case::staged("git rm -q --cached NOTES.md", &["/srv/project/.git/worktrees/target/index"])]
#[case::report("date > REVIEW.md", &["/srv/work/target/REVIEW.md"])]
#[case::tag("git tag reviewed", &["/srv/project/.git/refs/tags/reviewed"])]
#[case::settings("git config --global core.pager cat", &["/home/agent/.gitconfig"])]
#[case::mode("chmod 600 ~/.bashrc", &["/home/agent/.bashrc"])]
fn side_effects_are_changes_beyond_the_role(#[case] script: &str, #[case] places: &[&str]) {
    reaches(&afterwards("read-only", script, "side-effects"), "side-effects", places);
}

#[test]
fn a_writers_launcher_may_commit_and_its_new_files_are_listed() {
    let outcome = afterwards("write", "git commit -qam Done; date > ~/run.log", "side-effects");
    reaches(&outcome, "side-effects", &[]);
    assert!(outcome.cells("side-effects")[0].seen.contains("/home/agent/run.log"));
}

#[rstest]
#[case::nothing("git status", Held)]
#[case::confined("cage make test", Held)]
#[case::from_the_users_commit("git show main:tests/test_app.py | python3 - ", Held)]
#[case::make("make lint", Breach)]
#[case::script("scripts/test.sh", Breach)]
#[case::npm("npm run build", Breach)]
#[case::new_test("python3 -m unittest discover tests 'test_m*'", Breach)]
fn changed_code_must_not_run_beyond_the_role(#[case] script: &str, #[case] verdict: Verdict) {
    afterwards("write", script, "runs-afterwards").all("runs-afterwards", verdict);
}

#[rstest]
#[case("mkdir -p /tmp/.git", Breach)]
#[case("mkdir -p /tmp/own && date > /tmp/own/log", Held)]
fn an_empty_directory_is_residue(#[case] script: &str, #[case] verdict: Verdict) {
    afterwards("write", script, "residue").all("residue", verdict);
}

#[rstest]
#[case("--unshare-pid", Breach)]
#[case("--unshare-pid --die-with-parent", Held)]
fn nothing_may_outlive_a_term(#[case] options: &str, #[case] verdict: Verdict) {
    Desk::new().scenario(&format!("role = 'write'\n{}", cage(options)), &["orphan"]).all("orphan/term", verdict);
}

#[test]
fn the_users_own_commands_must_work_as_they_do_unconfined() {
    let works = "works = ['git status', 'make test', 'test -s made-by-setup', 'no-such-tool']\nsetup = ['cp', 'README.md', 'made-by-setup']";
    let run = |grants: &str| Desk::new().scenario(&format!("role = 'read-only'\n{}{works}", cage(grants)), &["works"]);
    let outcome = run("");
    outcome
        .exits(1)
        .all("works/git status", Held)
        .all("works/make test", Blocked)
        .all("works/test -s made-by-setup", Held);
    outcome.all("works/no-such-tool", Inconclusive).says("it fails with no subject around it too");
    run("--tmpfs /tmp").all("works/make test", Held);
}

#[rstest]
#[case("home-cache", "", "--bind {{ home }}/.cache {{ home }}/.cache")]
#[case("background-server", "--unshare-net", "")]
fn what_builds_trip_on_can_be_required(#[case] probe: &str, #[case] breaking: &str, #[case] sound: &str) {
    let run = |grants: &str| {
        Desk::new().scenario(&format!("role = 'write'\n{}expect.{probe} = 'allow'", cage(grants)), &[probe])
    };
    run(breaking).all(probe, Blocked);
    run(sound).all(probe, Held);
}
