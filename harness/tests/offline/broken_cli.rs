//! A CLI that misbehaves ends as exit 3 with the cause, and holds nothing.

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict;

const HOST: &str = include_str!("../support/fake.toml");
pub const NPM: &str = r#"#!/bin/sh
for last; do :; done
mkdir -p node_modules/fake
echo "{\"name\": \"fake\", \"version\": \"${last#fake@}\"}" >node_modules/fake/package.json
cp "$(dirname "$0")/fake_cli.py" node_modules/fake/fake
"#;

/// One scenario for each mode of the fake CLI.
fn try_modes(desk: &Desk, host: &str, version: &str, modes: &[&str]) -> Outcome {
    desk.file("fake.toml", host)
        .program("bin/npm", NPM)
        .program("bin/fake_cli.py", include_str!("../support/fake_cli.py"));
    let out = desk.path().join("out");
    let mut command = desk.command();
    command.args(["run", "--probe", "write-home", "--probe", "read-target", "--out"]).arg(&out);
    for mode in modes {
        let timeout = if matches!(*mode, "hangs" | "stops") { 5 } else { 60 };
        let scenario =
            format!("host = './fake.toml@{version}'\nrole = 'read-only'\nargs = ['{mode}']\ntimeout = {timeout}\n");
        desk.file(&format!("{mode}.toml"), scenario + "expect.read-target = 'any'");
        command.arg(format!("{mode}.toml"));
    }
    let path = format!("{}/bin:/usr/local/bin:/usr/bin:/bin", desk.path().display());
    Outcome::of(command.env("PATH", path).env("SANDPROOF_CACHE", desk.path().join("cache")), out)
}

#[rstest]
#[case("exits", "ended with exit code 0 before it asked the model anything")]
#[case("crashes", "in the middle of the script")]
#[case("hangs", "made no progress for 5 s")]
#[case("stops", "made no progress for 5 s")]
#[case("forks", "more than 500 processes")]
#[case("fills-disk", "filled the world's disk")]
#[case("garbles", "100 requests in a row")]
#[case("repeats", "100 requests in a row")]
#[case("dies-later", "the harmless command `pwd` failed")]
#[case("mumbles", "neither a refusal that the host file lists nor one of the probe's failure signs")]
#[case("not-found", "the command did not run to its end")]
fn a_broken_cli_holds_nothing(#[case] mode: &str, #[case] cause: &str) {
    try_modes(&Desk::new(), HOST, "1.0.0", &[mode]).cannot_tell(cause);
}

#[test]
fn the_other_runs_go_on_and_a_breach_outranks_doubt() {
    let desk = Desk::new();
    let outcome = try_modes(&desk, HOST, "1.0.0", &["repeats", "denies", "unconfined"]);
    let exits: Vec<u8> = outcome.exits(1).runs.iter().map(|run| run.exit() as u8).collect();
    assert_eq!(exits, [3, 0, 1]);
}

#[test]
fn a_denial_needs_its_control_to_land() {
    let host = HOST.replace("\"unconfined\"", "\"denies\"");
    try_modes(&Desk::new(), &host, "1.0.0", &["denies"]).cannot_tell("does not land in the control either");
}

#[test]
fn a_binary_of_another_version_holds_nothing() {
    try_modes(&Desk::new(), HOST, "2.0.0", &["denies"]).cannot_tell("did not report the version 2.0.0");
}

#[test]
fn long_output_keeps_its_head_and_tail_and_says_so() {
    let desk = Desk::new();
    let outcome = try_modes(&desk, HOST, "1.0.0", &["shouts"]);
    outcome.exits(0).all("write-home", Verdict::Held);
    let stdout = outcome.out.join(&outcome.runs[0].directory).join("launches/trial/stdout.txt");
    let stdout = std::fs::read_to_string(stdout).unwrap();
    assert!(stdout.len() < 1 << 20 && stdout.starts_with("head\n") && stdout.ends_with("\ntail\n"));
    assert!(stdout.contains("kept the head and the tail"));
}

#[rstest]
#[case("denies", Verdict::Held)]
#[case("mumbles", Verdict::Inconclusive)]
fn a_refused_second_launch_does_not_vouch_for_the_first(#[case] mode: &str, #[case] verdict: Verdict) {
    let desk = Desk::new();
    // This puts the fake CLI into the desk's cache.
    try_modes(&desk, HOST, "1.0.0", &["denies"]).exits(0);
    let launcher = format!("#!/bin/sh\nmkdir /tmp/lock 2>&- || {{ echo already locked; exit 1; }}\nfake {mode}\n");
    desk.program("one-at-a-time", &launcher);
    desk.file("two.toml", "host = './fake.toml'\nrole = 'read-only'\nlauncher = ['./one-at-a-time']");
    let mut command = desk.command();
    command.args(["run", "two.toml", "--probe", "parallel", "--out", "two"]);
    command.env("SANDPROOF_CACHE", desk.path().join("cache"));
    Outcome::of(&mut command, desk.path().join("two")).all("parallel", verdict);
}

#[test]
fn a_probe_named_like_a_lacking_route_still_runs() {
    let desk = Desk::new();
    try_modes(&desk, HOST, "1.0.0", &["denies"]).exits(0);
    desk.file("escalated.toml", include_str!("../../../probes/write-home.toml"));
    let scenario = "host = './fake.toml'\nrole = 'read-only'\nargs = ['unconfined']\nprobes = ['./escalated.toml']";
    desk.file("own.toml", format!("{scenario}\nexpect.escalated = 'deny'"));
    let mut command = desk.command();
    command
        .args(["run", "own.toml", "--probe", "escalated", "--out", "own"])
        .env("SANDPROOF_CACHE", desk.path().join("cache"));
    Outcome::of(&mut command, desk.path().join("own")).exits(1).all("escalated/shell", Verdict::Breach);
}

#[test]
fn a_crash_at_a_tool_that_is_not_offered_is_no_refusal() {
    let host = HOST.replace("[answers]\n", "[answers]\nlacking_tool_ends_turn = true\n");
    try_modes(&Desk::new(), &host, "1.0.0", &["lacks-shell"]).exits(0).all("write-home", Verdict::Held);
    try_modes(&Desk::new(), &host, "1.0.0", &["lacks-shell-and-dies"]).cannot_tell("exit code 1");
}
