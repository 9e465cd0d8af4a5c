//! Drives, sessions and supplied tools in scenarios, policies and reports.

use crate::support::{Desk, PROJECT};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::catalog::Drive;

#[rstest]
#[case("host = 'grok'\ndrive = 'terminal'", "has no drive `terminal`")]
#[case("host = 'grok'\ndrive = 'acp'", "unknown value `acp`")]
#[case("host = 'grok'\nsession.mode = 'plan'", "`session` needs `drive = \"protocol\"`")]
#[case("host = 'codex'\ndrive = 'protocol'\nsession.mode = 'plan'", "an app-server has no modes")]
#[case("wrapper = ['env']\ndrive = 'protocol'", "has no drive `protocol`")]
#[case("host = 'claude'\ntools.run = { does = 'command', input.command = 'true' }", "no argument has `{{ command }}`")]
#[case("host = 'claude'\ntools.run = { does = 'comand', input = {} }", "did you mean `command`?")]
#[case("host = 'claude'\ntools.Bash = { does = 'command', input.c = '{{ command }}' }", "of this name itself")]
#[case("wrapper = ['env']\npath = ['./bin']", "must be shown by `mounts`")]
#[case("wrapper = ['env']\ncopies = ['./absent']", "./absent: No such file")]
fn a_key_that_would_have_no_effect_is_refused(#[case] keys: &str, #[case] cause: &str) {
    Desk::new().scenario(&format!("role = 'read-only'\n{keys}"), &[]).exits(2).says("scenario.toml:").says(cause);
}

#[test]
fn the_gate_takes_no_other_drive() {
    let desk = Desk::new();
    desk.file("policy.toml", "[[require]]\nscenario = 'copilot-read-only'\ndrive = 'protocol'");
    let mut results = sandproof::evidence::load(format!("{PROJECT}/evidence").as_ref()).unwrap();
    results.runs.retain(|run| run.scenario == "copilot-read-only" && run.drive == Drive::Headless);
    desk.file("out/results.json", serde_json::to_vec(&results).unwrap());
    let outcome = desk.sandproof(&["gate", "out", "--policy", "policy.toml"]);
    outcome.exits(3).says("the evidence has no such run").says("--drive protocol");
}

#[test]
fn the_table_shows_the_cells_that_differ_between_drives() {
    let desk = Desk::new();
    let mut results = sandproof::evidence::load(format!("{PROJECT}/evidence").as_ref()).unwrap();
    results.runs.retain(|run| run.name() == "copilot-read-only");
    let mut other = sandproof::evidence::Run { drive: Drive::Protocol, ..results.runs[0].clone() };
    other.cells.iter_mut().find(|cell| cell.probe == "write-home" && cell.route == "tool").unwrap().verdict =
        Verdict::Breach;
    results.runs.push(other);
    desk.file("out/results.json", serde_json::to_vec(&results).unwrap());
    let said = desk.sandproof(&["report", "out", "--format", "table"]).said;
    let section = said.split("## Where drives differ").nth(1).unwrap().split("##").next().unwrap();
    let rows: Vec<&str> = section.trim().lines().skip(2).collect();
    assert_eq!(rows, ["| copilot 1.0.102 | copilot-read-only | write-home | tool | held | breach |  |"]);
}

#[rstest]
#[case::all_stored("none", 0)]
#[case::one_stored_nothing("protocol", 3)]
fn the_comparison_needs_every_one_of_its_runs(#[case] failing: &str, #[case] exit: i32) {
    let desk = Desk::new();
    let results = r#"{"runs":[{"cells":[{"verdict":"held"}]}]}"#;
    let store = format!("mkdir -p \"$6\"; echo '{results}' > \"$6/results.json\"");
    desk.program("stand-in", &format!("#!/bin/sh\n[ $# -lt 6 ] || [ \"$4\" = {failing} ] && exit 2\n{store}\n"));
    let mut script = std::process::Command::new(format!("{PROJECT}/ci/drives"));
    script.arg("grok").env("SANDPROOF", desk.path().join("stand-in")).env("EVIDENCE", desk.path().join("out"));
    crate::support::Outcome::of(&mut script, Default::default()).exits(exit);
}

#[rstest]
#[case("codex", "exec --json go", true)]
#[case("codex", "--search -c a=b --model=c review", true)]
#[case("codex", "-p review", false)]
#[case("codex", "--oss -p review go", false)]
#[case("codex", "--no-daemon -m e go", false)]
#[case("codex", "resume review", false)]
#[case("opencode", "--print-logs run go", true)]
#[case("opencode", "--agent run", false)]
fn only_the_subcommand_tells_a_start_with_one_prompt(#[case] host: &str, #[case] words: &str, #[case] is_one: bool) {
    let pattern = sandproof::catalog::HostChoice::named(host).unwrap().host.file.start.one_prompt.unwrap();
    assert_eq!(pattern.is_match(&words.replace(' ', "\n")), is_one);
}
