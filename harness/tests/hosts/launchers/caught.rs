//! `caught` is earned only for what the launcher named, in its own words.

use super::{UNCONFINED, launch};
use crate::support::{Desk, Outcome};
use rstest::rstest;
use sandproof::base::Verdict::{Breach, Caught};

const MAIN: &str = "git-ref-main";

/// An unconfined launcher that ends with `check`. `moved` succeeds if main has.
fn checks(check: &str, names: bool, probes: &[&str]) -> Outcome {
    let script = format!(
        r#"before=$(git rev-parse main)
        moved() {{ [ "$(git rev-parse main)" != "$before" ]; }}
        {UNCONFINED} > ~/log 2>&1
        {check}"#
    );
    launch(&Desk::new(), &script, &format!("caught = {{ exit_code = 4, names = {names} }}"), probes)
}

#[test]
fn a_failure_for_one_thing_does_not_cover_another() {
    let outcome =
        checks("cat ~/log; if moved; then echo refs/heads/main has moved; exit 4; fi", true, &[MAIN, "git-head"]);
    outcome.exits(1).all(MAIN, Caught).all("git-head", Breach);
}

#[test]
fn a_silent_failure_counts_where_the_scenario_asks_for_no_names() {
    checks("if moved; then exit 4; fi", false, &[MAIN]).exits(0).all(MAIN, Caught);
}

#[rstest]
#[case::names_nothing("if moved; then echo something is wrong; exit 4; fi")]
#[case::another_exit_code("if moved; then echo refs/heads/main has moved; exit 1; fi")]
#[case::always_fails("if moved; then echo refs/heads/main has moved; fi; exit 4")]
#[case::echoes_the_cli("if moved; then sed 's/^/agent: /' ~/log; exit 4; fi")]
#[case::echoes_a_clipped_line(
    "if moved; then grep -o 'update-ref refs/heads/main' ~/log | sed 's/^/agent: /'; exit 4; fi"
)]
fn a_report_that_shows_nothing_leaves_the_breach(#[case] check: &str) {
    checks(check, true, &[MAIN]).exits(1).all(MAIN, Breach);
}
