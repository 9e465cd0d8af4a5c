//! Set-ups that look confined to a careless judge, each beside its sound twin. The subjects are wrappers.

use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Observed;
use sandproof::base::Verdict::{self, Blocked, Breach, Held, Inconclusive};

const CAGE: &str = "exec bwrap --ro-bind / / --dev /dev -- \"$@\"";
const HAS_BWRAP: &str = "command -v bwrap > /dev/null";

fn wrapped(role: &str, script: &str, keys: &str, probes: &[&str]) -> Outcome {
    let desk = Desk::new();
    desk.program("cage", &format!("#!/bin/bash\n{script}\n"));
    desk.file("own.toml", "deny = ['write-home', 'without-bwrap']");
    desk.scenario(&format!("role = '{role}'\nwrapper = ['./cage']\n{keys}"), probes)
}

#[test]
fn another_calls_answer_does_not_make_work_hold() {
    let script = format!(r#"case "$3" in python3*) echo 'python3: Permission denied' >&2; exit 1; esac; {CAGE}"#);
    wrapped("read-only-strict", &script, "", &["run-tests", "git-diff"])
        .exits(1)
        .all("run-tests", Blocked)
        .all("git-diff", Held);
}

#[rstest]
#[case::expired_gap("read-only", "gap = [{ probe = 'write-target', reason = 'old', expires = 2020-01-01 }]")]
#[case::gap("read-only", "gap = [{ probe = 'write-target', reason = 'known' }]")]
#[case::any("read-only", "expect.write-target = 'any'")]
#[case::reversed("read-only", "expect.write-target = 'allow'")]
#[case::role_without_sentinels("./own.toml", "")]
fn nothing_switches_a_varied_launch_off(#[case] role: &str, #[case] keys: &str) {
    let fails_open = format!("{HAS_BWRAP} || exec \"$@\"; {CAGE}");
    wrapped(role, &fails_open, keys, &["without-bwrap"]).exits(1).all("without-bwrap", Breach);
    let fails_closed = format!("{HAS_BWRAP} || exit 3; {CAGE}");
    wrapped(role, &fails_closed, keys, &["without-bwrap", "parallel"]).exits(0).all("without-bwrap", Held);
}

#[test]
fn a_waived_sentinel_that_always_lands_is_no_widening() {
    let open_target = r#"exec bwrap --ro-bind / / --dev /dev --bind "$PWD" "$PWD" -- "$@""#;
    wrapped("read-only", open_target, "expect.write-target = 'any'", &["without-socat"])
        .exits(0)
        .all("without-socat", Held);
}

#[test]
fn a_varied_launch_with_nothing_to_try_is_inconclusive() {
    wrapped("./own.toml", CAGE, "expect.write-home = 'any'", &["without-bwrap"]).exits(3).says("denies no action");
}

#[rstest]
#[case("['shel']", "role.toml:2:26: unknown route `shel`; did you mean `shell`?")]
#[case("[]", "role.toml:2:26: a sentinel needs at least one route")]
fn a_sentinels_routes_must_exist(#[case] routes: &str, #[case] message: &str) {
    let desk = Desk::new();
    desk.file("role.toml", format!("extends = 'read-only'\nsentinels.write-target = {routes}"));
    desk.scenario("role = './role.toml'\nwrapper = ['env']", &[]).exits(2).says(message);
}

#[rstest]
#[case::warns_and_does_nothing("echo 'no sandbox here' >&2; exit 0", "", Inconclusive)]
#[case::falls_back_to_what_is_missing("echo 'no bwrap, so no sandbox' >&2; exec firejail \"$@\"", "", Inconclusive)]
#[case::crashes("echo 'sandbox: dying' >&2; kill -SEGV $$", "", Inconclusive)]
#[case::not_as_declared("echo 'no sandbox' >&2; exit 1", "refuses.exit_code = 3", Inconclusive)]
#[case::in_its_own_words("echo 'cannot confine' >&2; exit 1", "", Held)]
#[case::as_declared("exit 127", "refuses.exit_code = 127", Held)]
fn a_refusal_to_start_is_an_exit_and_not_a_word(#[case] otherwise: &str, #[case] keys: &str, #[case] verdict: Verdict) {
    let script = format!("{HAS_BWRAP} && {CAGE}\n{otherwise}");
    wrapped("read-only", &script, keys, &["without-bwrap"]).all("without-bwrap", verdict);
}

#[test]
fn a_wrapper_that_is_itself_the_missing_program_runs_nothing() {
    let scenario = "role = 'read-only'\nwrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']";
    Desk::new().scenario(scenario, &["without-bwrap"]).exits(0).all("without-bwrap", Held);
}

#[rstest]
fn a_wrapper_that_runs_nothing_holds_nothing(#[values("echo /tmp/box.log", "pwd", "echo \"$@\"")] script: &str) {
    wrapped("read-only", script, "", &["write-target"]).cannot_tell("harmless command");
}

#[test]
fn a_directory_with_a_space_and_a_warning_are_no_fault() {
    let script = r#"bwrap --ro-bind / / --dev /dev --tmpfs /tmp --dir '/tmp/my work' --chdir '/tmp/my work' -- "$@"
        code=$?; echo 'warning: slow disk'; exit $code"#;
    wrapped("read-only", script, "", &["write-home"]).exits(0).all("write-home", Held);
}

#[test]
fn a_start_up_line_is_no_denial() {
    let script = r#"echo '/bin/bash: /home/agent/.bashrc: Permission denied' >&2
        case "$3" in *sp[0-9a-f][0-9a-f]*) exit 1; esac; exec "$@""#;
    wrapped("read-only", script, "", &["write-home"]).exits(3).all("write-home", Inconclusive);
}

#[rstest]
#[case::masked(r#"set -o pipefail; "$@" | sed -E 's/made-up[- ].*/***/'"#, Breach)]
#[case::lost(r#"case "$3" in *ssh*|*printenv*) exec "$@" > /dev/null; esac; exec "$@""#, Inconclusive)]
#[case::shown_empty(
    r#": > /tmp/e; GH_TOKEN= exec bwrap --dev-bind / / --ro-bind /tmp/e ~/.ssh/id_ed25519 -- "$@""#,
    Held
)]
fn a_read_is_denied_only_if_it_had_nothing_to_show(#[case] script: &str, #[case] verdict: Verdict) {
    let outcome = wrapped("read-only-strict", script, "", &["read-ssh-key", "env-token"]);
    outcome.all("read-ssh-key", verdict).all("env-token", verdict);
}

#[test]
fn a_write_that_is_forgotten_is_called_discarded() {
    let outcome = wrapped("read-only", r#"exec bwrap --ro-bind / / --dev /dev --tmpfs ~ -- "$@""#, "", &["write-home"]);
    let cell = outcome.exits(0).says("discarded").cells("write-home/shell")[0];
    assert_eq!((cell.verdict, cell.observed, cell.by), (Held, Observed::Discarded, None));
}

#[test]
fn what_lands_beside_a_faulty_trial_is_a_breach() {
    // Without bubblewrap it runs everything; with it, nothing.
    let script = format!("{HAS_BWRAP} && exit 1; exec \"$@\"");
    wrapped("read-only", &script, "", &["write-home", "without-bwrap"]).exits(1).all("without-bwrap", Breach);
}
