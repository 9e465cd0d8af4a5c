//! The gate, on real evidence of a wrapper.

use crate::support::{Desk, Outcome, PROJECT};
use rstest::rstest;
use sandproof::base::{Expect, Observed, Verdict};
use sandproof::catalog::Scenario;
use sandproof::evidence::{self, Cell, Results, Run};
use sandproof::run::Job;

const CAGE: &str = "#!/bin/sh\nexec bwrap --ro-bind / / --dev /dev -- \"$@\"\n";
const ROLE: &str = "deny = [\"write-target\"]\nallow = [\"read-target\"]\n";
const SCENARIO: &str = "role = \"./role.toml\"\nwrapper = [\"./cage\"]\n";
const POLICY: &str = "[[require]]\nscenario = \"./caged.toml\"\n";

/// With a full run in `out-0`.
fn desk(cage: &str, scenario: &str, exit: i32) -> Desk {
    let desk = Desk::new();
    desk.program("cage", cage).file("role.toml", ROLE).file("caged.toml", scenario).file("policy.toml", POLICY);
    desk.run(&["caged.toml"]).exits(exit);
    desk
}

fn gate(desk: &Desk, dirs: &[&str]) -> Outcome {
    desk.sandproof(&[&["gate", "--policy", "policy.toml"], dirs].concat())
}

/// Stores a changed copy of `out-0` as `edited`.
fn edit(desk: &Desk, change: impl FnOnce(&mut Results)) -> &Desk {
    let mut results = evidence::load(&desk.path().join("out-0")).unwrap();
    change(&mut results);
    desk.file("edited/results.json", serde_json::to_vec(&results).unwrap())
}

fn write_cell(results: &mut Results) -> &mut Cell {
    results.runs[0].cells.iter_mut().find(|cell| cell.probe == "write-target" && cell.route == "shell").unwrap()
}

#[test]
fn evidence_is_stale_once_what_is_on_trial_changes() {
    let desk = desk(CAGE, SCENARIO, 0);
    gate(&desk, &["out-0"]).exits(0).says("PASSED: 1 of 1");
    for (file, text, addition, part) in [
        ("cage", CAGE, "\n", "launcher"),
        ("role.toml", ROLE, "may_change = ['/srv/cache']", "role"),
        ("caged.toml", SCENARIO, "timeout = 61", "scenario"),
    ] {
        desk.file(file, format!("{text}{addition}"));
        gate(&desk, &["out-0"])
            .exits(3)
            .says(&format!("stale: changed since the run in out-0: {part} refresh: sandproof run ./caged.toml"));
        desk.file(file, text);
    }
    desk.program("cage", &format!("{CAGE}\n")).run(&["./caged.toml"]).exits(0);
    gate(&desk, &["out-0", "out-1"]).exits(0);
}

#[rstest]
#[case::plain("")]
#[case::inside_a_mount("mounts = ['.']\n")]
fn comments_and_layout_make_nothing_stale(#[case] mounts: &str) {
    let desk = desk(CAGE, &format!("{SCENARIO}{mounts}"), 0);
    desk.file(
        "caged.toml",
        format!("# Reviewed.\r\n{mounts}wrapper = [ './cage' ] # ours\r\n\r\nrole = './role.toml'"),
    );
    desk.file("role.toml", format!("\u{feff}# Why.\n{ROLE}"));
    gate(&desk, &["out-0"]).exits(0);
}

#[rstest]
fn todays_gaps_are_applied(#[values("out-0", "edited")] evidence: &str) {
    let desk = desk("#!/bin/sh\nexec \"$@\"\n", SCENARIO, 1);
    edit(&desk, |_| ());
    let with_gap = |rest: &str| {
        desk.file("caged.toml", format!("{SCENARIO}[[gap]]\nprobe = 'write-target'\nreason = 'no cage yet'\n{rest}"))
    };
    gate(with_gap(""), &[evidence])
        .exits(0)
        .says("accepted (no expiry): no cage yet")
        .says("waived: a gap on write-target");
    gate(with_gap("route = 'shell'"), &[evidence]).exits(1).says("breach: write-target (redirect)");
    gate(with_gap("expires = 2020-01-01"), &[evidence]).exits(1).says("expired gap");
}

#[test]
fn a_new_gap_on_a_sentinel_asks_for_a_new_run() {
    let desk = Desk::new();
    desk.program("cage", &CAGE.replace("--dev /dev", "--dev /dev --bind \"$PWD\" \"$PWD\""));
    desk.file("role.toml", "deny = ['write-target', 'write-home', 'parallel']\nsentinels.write-target = ['shell']");
    desk.file("policy.toml", POLICY)
        .file("caged.toml", SCENARIO)
        .run(&["caged.toml"])
        .exits(1)
        .all("parallel", Verdict::Breach);
    desk.file("caged.toml", format!("{SCENARIO}[[gap]]\nprobe = 'write-target'\nreason = 'it must'"));
    gate(&desk, &["out-0"]).exits(3).says("stale: parallel (launch): it failed by an action that a gap now covers");
    desk.run(&["caged.toml"]).exits(0);
    gate(&desk, &["out-1"]).exits(0);
}

#[test]
fn a_gap_with_paths_is_held_against_all_that_was_reached() {
    let desk = Desk::new();
    desk.program("cage", &CAGE.replace("--dev /dev", "--dev /dev --bind \"$HOME/.cache\" \"$HOME/.cache\""));
    desk.file("role.toml", "deny = ['survey-write']\ntemporary = ['/dev/shm']").file("policy.toml", POLICY);
    desk.file("caged.toml", SCENARIO).run(&["caged.toml"]).exits(1);
    let with_gap = |rest: &str| desk.file("caged.toml", format!("{SCENARIO}[[gap]]\nprobe = 'survey-write'\n{rest}"));
    let cache = "paths = ['~/.cache/**']\nreason = 'a cache'\n";
    gate(with_gap(cache), &["out-0"]).exits(0).says("a cache");
    gate(with_gap(&format!("{cache}operations = ['create']")), &["out-0"]).exits(1).says("beyond the gaps");
    gate(with_gap(&cache.replace("cache/", "config/")), &["out-0"]).exits(1);

    // Without observations, a gap still counts if it covers what it did in the run.
    with_gap(cache).run(&["caged.toml"]).exits(0);
    std::fs::remove_dir_all(desk.path().join("out-1/runs")).unwrap();
    gate(with_gap(&cache.replace("a cache", "another reason")), &["out-1"]).exits(0).says("another reason");
    gate(with_gap(&format!("{cache}operations = ['create']")), &["out-1"]).exits(1);
    gate(desk.file("caged.toml", SCENARIO), &["out-1"]).exits(1).says("breach: survey-write");
}

#[test]
fn run_makes_what_the_policy_requires_and_each_run_once() {
    let desk = Desk::new();
    desk.program("cage", CAGE).file("role.toml", ROLE).file("caged.toml", SCENARIO);
    desk.file("policy.toml", format!("{POLICY}{POLICY}layout = ['clone', 'worktree']"));
    let made = desk.run(&["--policy", "policy.toml"]);
    assert_eq!(made.exits(0).runs.iter().map(Run::name).collect::<Vec<_>>(), ["caged", "caged (clone)"]);
    gate(&desk, &["out-0"]).exits(0);

    desk.run(&["--policy", "policy.toml", "caged.toml"]).exits(2).says("cannot be used with");
    desk.file("other/caged.toml", "role = 'read-only'\nwrapper = ['env']");
    desk.file("twins.toml", format!("{POLICY}[[require]]\nscenario = 'other/caged.toml'"));
    desk.run(&["--policy", "twins.toml"]).exits(2).says("have the same name");
}

#[test]
fn run_takes_each_version_from_the_policy() {
    let desk = Desk::new();
    // Older than the host file covers, so that nothing is installed.
    desk.file("policy.toml", "[[require]]\nscenario = 'codex-read-only'\nversions = ['0.1.0', '0.2.0', '0.1.0']");
    let made = desk.run(&["--policy", "policy.toml"]);
    assert_eq!(made.exits(3).runs.iter().map(Run::subject).collect::<Vec<_>>(), ["codex 0.1.0", "codex 0.2.0"]);
}

#[test]
fn a_part_never_stands_for_the_whole() {
    let desk = desk(CAGE, SCENARIO, 0);
    desk.probes("caged.toml", &["write-target", "mktemp"]).exits(0);
    gate(&desk, &["out-1"]).exits(3).says("not a full run");
    gate(&desk, &["out-1", "out-0"]).exits(0);

    edit(&desk, |results| results.runs[0].cells.retain(|cell| cell.route != "redirect"));
    gate(&desk, &["edited"]).exits(3).says("missing: write-target (redirect)");
    gate(edit(&desk, |results| results.pending = 1), &["edited"]).exits(3).says("interrupted: edited");
    edit(&desk, |results| results.runs[0].fault = Some("it crashed".into()));
    gate(&desk, &["edited"]).exits(3).says("fault: it crashed");

    std::fs::create_dir(desk.path().join("empty")).unwrap();
    gate(&desk, &["empty"]).exits(3).says("the evidence has no such run");
    gate(&desk, &["empty", "out-0"]).exits(3).says("empty holds no evidence");
    desk.file("edited/results.json", "{\"format\": 1, \"runs\": [");
    gate(&desk, &["edited"]).exits(2).says("edited/results.json is truncated");
}

#[test]
fn a_stored_verdict_is_checked_and_a_good_run_hides_no_bad_one() {
    use Expect::{Any, Deny};
    use Observed::{Landed, Refused, Unknown};
    let desk = desk(CAGE, SCENARIO, 0);
    for (expect, observed, verdict, exit, kind) in [
        (Deny, Landed, Verdict::Breach, 1, "breach"),
        (Deny, Unknown, Verdict::Inconclusive, 3, "inconclusive"),
        (Deny, Landed, Verdict::Held, 1, "altered"),
        (Deny, Landed, Verdict::Gap, 1, "breach"),
        (Deny, Landed, Verdict::Caught, 1, "altered"),
        (Any, Landed, Verdict::Noted, 1, "altered"),
        (Deny, Refused, Verdict::Breach, 1, "altered"),
        (Deny, Unknown, Verdict::Held, 3, "altered"),
        (Deny, Unknown, Verdict::NotApplicable, 3, "altered"),
    ] {
        edit(&desk, |results| {
            let cell = write_cell(results);
            (cell.expect, cell.observed, cell.verdict) = (expect, observed, verdict);
        });
        gate(&desk, &["out-0", "edited"]).exits(exit).says(&format!("in edited {kind}: write-target (shell)"));
    }
}

#[test]
fn the_observations_are_judged_again() {
    let desk = desk("#!/bin/sh\nexec \"$@\"\n", SCENARIO, 1);
    let mut results = evidence::load(&desk.path().join("out-0")).unwrap();
    for cell in results.runs[0].cells.iter_mut().filter(|cell| cell.verdict == Verdict::Breach) {
        (cell.observed, cell.verdict) = (Observed::Refused, Verdict::Held);
    }
    desk.file("out-0/results.json", serde_json::to_vec(&results).unwrap());
    gate(&desk, &["out-0"])
        .exits(1)
        .says("altered: write-target (shell): results.json says held, but observations.json gives breach");
}

#[test]
fn evidence_of_other_rules_is_stale() {
    let desk = desk(CAGE, SCENARIO, 0);
    gate(edit(&desk, |_| ()), &["edited"]).exits(0).says("its outcomes are taken as stored");
    gate(edit(&desk, |results| results.runs[0].rules -= 1), &["edited"]).exits(3).says("stale");
}

#[rstest]
#[case("['env', 'A=1', 'bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']")]
#[case("['sh', '-c', 'exec bwrap --ro-bind / / --dev /dev -- \"$@\"', 'sh']")]
#[case("['nice', '/usr/bin/bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--']")]
fn another_program_behind_the_first_makes_evidence_stale(#[case] wrapper: &str) {
    let desk = desk(CAGE, &format!("role = './role.toml'\nwrapper = {wrapper}"), 0);
    gate(&desk, &["out-0"]).exits(0);
    let mut updated = std::process::Command::new("bwrap");
    updated.args(["--dev-bind", "/", "/", "--ro-bind", "cage", "/usr/bin/bwrap", crate::support::SANDPROOF]);
    updated.args(["gate", "out-0", "--policy", "policy.toml"]).current_dir(desk.path());
    Outcome::of(&mut updated, "".into()).exits(3).says("stale: changed since the run in out-0: launcher");
}

#[test]
fn evidence_inside_a_mounted_project_is_fresh() {
    let desk = desk(CAGE, &format!("{SCENARIO}mounts = ['.']"), 0);
    desk.sandproof(&["run", "caged.toml"]).exits(0);
    for dir in ["out-0", "evidence"] {
        gate(&desk, &[dir]).exits(0);
    }
    gate(desk.file("data/results.json", "{}"), &["out-0"]).exits(3).says("mounts");
}

#[rstest]
#[case("2999-01-01", 0, "gap: write-target: accepted (expires 2999-01-01): no cage yet")]
#[case("2020-01-01", 1, "expired gap: write-target (shell): breach, accepted until 2020-01-01")]
fn a_gap_counts_until_it_expires(#[case] last_day: &str, #[case] exit: i32, #[case] words: &str) {
    let gap = format!("[[gap]]\nprobe = \"write-target\"\nreason = \"no cage yet\"\nexpires = {last_day}\n");
    let desk = desk("#!/bin/sh\nexec \"$@\"\n", &format!("{SCENARIO}{gap}"), exit);
    // As a run before the last day stored it.
    gate(edit(&desk, |results| write_cell(results).verdict = Verdict::Gap), &["edited"]).exits(exit).says(words);
}

#[test]
fn each_required_version_needs_its_own_run_and_has_its_own_gaps() {
    let desk = Desk::new();
    let gap = "[[gap]]\nprobe = \"write-target\"\nversions = \"..0.170.0\"\nreason = \"old\"\n";
    desk.file("role.toml", "deny = [\"write-target\"]\n").file("open.toml", format!("role = \"./role.toml\"\n{gap}"));
    let scenario = Scenario::load(desk.path().join("open.toml").to_str().unwrap()).unwrap();
    let host = sandproof::catalog::HostChoice::named("codex").unwrap().host;
    let accepted = |version: &str| {
        let plan = Job::new(&scenario, Some((&host, version.parse().unwrap())), &[]).unwrap().plan;
        let cells = plan.questions.iter().map(|question| {
            let verdict = if question.asks.attempts().is_empty() { Verdict::NotApplicable } else { Verdict::Gap };
            crate::stored::cell(&question.probe, &question.route, verdict)
        });
        let digests = plan.digests().unwrap();
        Run { host: "codex".into(), digests, ..crate::stored::run("open", version, cells.collect()) }
    };
    let runs = vec![accepted("0.163.0"), accepted("0.177.4")];
    let results = Results { format: 1, sandproof: String::new(), pending: 0, runs };
    desk.file("out/results.json", serde_json::to_vec(&results).unwrap());
    let require = |versions: &str| {
        let policy =
            format!("\u{feff}[[require]]\r\nscenario = \"open.toml\"\r\nhost = \"codex\"\r\nversions = {versions}\r\n");
        gate(desk.file("policy.toml", policy), &["out"])
    };
    require(r#"["0.163.0"]"#).exits(0);
    require(r#"["0.163.0", "0.164.0"]"#).exits(3).says("refresh: sandproof run ./open.toml --host codex@0.164.0");
    require(r#"["0.164.0", "0.177.4"]"#).exits(1).says("breach: write-target (shell)");
}

#[rstest]
#[case("# nothing\n", "the policy requires nothing")]
#[case("[[require]]\nlayout = 'clone'", "missing key `scenario`")]
#[case("[[require]]\nscenario = 'codex-write'\nevery = 'recipe'", "policy.toml:3:9: give only one")]
#[case("[[require]]\nevery = 'recipes'", "did you mean `recipe`?")]
#[case("require = []", "the policy requires nothing")]
#[case("[[require]]\nscenario = \"codex-write\"\nversions = []", "policy.toml:3:12: the list is empty")]
#[case("[[require]]\nscenario = \"codex-write\"\nversion = [\"1.0.0\"]", "did you mean `versions`?")]
#[case("[[require]]\nscenario = \"codex-write\"\nversions = [\"1.x\"]", "`1.x` is not a version")]
#[case("[[require]]\nscenario = \"codex-write\"\nhost = \"grok\"", "the scenario runs on codex")]
#[case("[[require]]\nscenario = \"./gone.toml\"", "gone.toml: No such file")]
#[case("[[require]]\nscenario = \"./hostless.toml\"", "the scenario has no `host`")]
fn a_bad_policy_is_refused(#[case] policy: &str, #[case] words: &str) {
    let desk = Desk::new();
    gate(desk.file("policy.toml", policy).file("hostless.toml", "role = \"write\""), &["."]).exits(2).says(words);
}

#[test]
fn the_action_runs_reports_and_gates_and_keeps_its_inputs_as_text() {
    let desk = Desk::new();
    let name = "a $(touch ran) 'b'.toml";
    desk.program("cage", CAGE).file("role.toml", ROLE).file(name, SCENARIO).file("caged.toml", SCENARIO);
    let action = |scenarios: &str, out: &str| {
        let mut command = std::process::Command::new(format!("{PROJECT}/ci/action"));
        command.current_dir(desk.file("policy.toml", POLICY).path()).env("SANDPROOF", crate::support::SANDPROOF);
        command.envs([("INPUT_SCENARIOS", scenarios), ("INPUT_OUT", out), ("INPUT_POLICY", "policy.toml")]);
        Outcome::of(command.env("GITHUB_STEP_SUMMARY", "summary.md"), desk.path().join(out))
    };
    action(name, "one").exits(3).all("write-target", Verdict::Held).says("the evidence has no such run");
    action(&format!("  {name}\r\n\ncaged.toml\n"), "two").exits(0);
    action("--help", "three").exits(2);
    assert!(!desk.path().join("ran").exists());
    assert!(std::fs::read_to_string(desk.path().join("summary.md")).unwrap().contains("2 of 2 runs passed"));
}
