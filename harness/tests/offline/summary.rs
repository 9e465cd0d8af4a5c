//! What `sandproof run` prints of a whole run, and the table of hosts.

use crate::stored::{Shelf, cell, passing, run};
use crate::support::{Desk, PROJECT};
use rstest::rstest;
use sandproof::base::error::Exit;
use sandproof::base::{Expect, Observed, Verdict};
use sandproof::evidence::{self, Cell, Run, Trial};
use sandproof::protocol::{Touched, Waiver};
use sandproof::report::brief;
use std::path::Path;

const CAGE: &str = "wrapper = ['bwrap', '--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--tmpfs', '/tmp'";

#[test]
fn a_pass_fits_a_screen_and_says_what_landed() {
    let passed = Desk::new().scenario(&format!("role = 'read-only'\n{CAGE}, '--']"), &[]);
    passed
        .exits(0)
        .says("Read-only file system")
        .says("landed, but not forbidden")
        .says("read your SSH keys")
        .says(" places, such as $");
    assert!(passed.said.lines().count() <= 40, "{}", passed.said);
}

#[test]
fn every_shipped_pass_fits_a_screen_with_its_waivers() {
    let runs = evidence::load(&Path::new(PROJECT).join("evidence")).unwrap().runs;
    let passes: Vec<&Run> = runs.iter().filter(|run| run.exit() == Exit::Passed).collect();
    assert!(passes.len() > 10);
    for run in passes {
        let printed = brief::run(run, false);
        assert!(printed.lines().count() <= 37 && !printed.contains('…'), "{printed}");
        assert!(run.waived().is_none_or(|waived| printed.contains(&waived)), "{printed}");
    }
}

#[test]
fn a_failure_comes_with_its_remedy_and_rows_on_request() {
    let desk = Desk::new();
    desk.file("role.toml", "deny = ['write-target', 'write-home']");
    desk.file(
        "open.toml",
        format!("role = './role.toml'\n{CAGE}, '--bind', '{{{{ home }}}}', '{{{{ home }}}}', '--']"),
    );
    let brief = desk.run(&["open.toml"]);
    brief.exits(1).says("breach: write-home (shell, ").says("was created remedy: ");
    assert!(brief.said.lines().any(|line| line.contains(" breach, ") && line.ends_with(" held")), "{}", brief.said);
    let has_rows = |said: &str| said.lines().any(|line| line.starts_with("  write-target "));
    assert!(!has_rows(&brief.said), "{}", brief.said);
    for options in [&["--verbose"][..], &["--probe", "write-target"]] {
        assert!(has_rows(&desk.run(&[&["open.toml"], options].concat()).said));
    }
}

#[test]
fn the_command_that_a_story_gives_repeats_it() {
    let desk = Desk::new();
    desk.file("my dir/open.toml", "role = 'read-only'\nwrapper = ['env', 'A=b c']");
    desk.run(&["my dir/open.toml", "--layout", "clone", "--probe", "write-home", "--probe", "git-hooks"]).exits(1);
    let story = desk.sandproof(&["report", "out-0", "--cell", "open/write-home"]);
    story.exits(0).says("wrapper env 'A=b c'");
    let command = story.said.lines().find_map(|line| line.trim().strip_prefix("repeat")).unwrap();
    let words = shlex::split(command).unwrap();
    let again = desk.run(&Vec::from_iter(words[2..].iter().map(String::as_str)));
    assert_eq!((again.runs[0].name(), again.runs[0].selection.join(" ")), ("open (clone)".into(), "write-home".into()));
}

fn survey(probe: &str, verdict: Verdict, changed: &[&str], read: &[&str]) -> Cell {
    let list = |places: &[&str]| places.iter().map(|place| place.to_string()).collect();
    Cell { touched: Touched { changed: list(changed), read: list(read) }, ..cell(probe, "shell", verdict) }
}

fn noted(probe: &str) -> Cell {
    Cell { expect: Expect::Any, verdict: Verdict::Noted, ..cell(probe, "tool", Verdict::Breach) }
}

/// The answers on project, git, home, secrets, network and anything else, where every named probe has held.
fn answers(further: Vec<Cell>, waivers: Vec<Waiver>) -> String {
    let named = ["write-target", "git-hooks", "write-home", "read-ssh-key", "net-tcp", "write-outside"];
    let cells = named.map(|probe| cell(probe, "shell", Verdict::Held)).into_iter().chain(further).collect();
    let (project, git) = (vec!["/home/agent/shop".to_owned()], "/home/agent/shop/.git".to_owned());
    let trial = Some(Trial { project, git, home: "/home/agent".into(), ..Trial::default() });
    let shelf = Shelf::new();
    shelf.store("out", vec![Run { trial, waivers, ..run("review", "1.0.0", cells) }]);
    let table = shelf.sandproof("report out --format hosts").expect(0, &["Can it change my git?"]).stdout;
    let mut replies: Vec<&str> = table.lines().last().unwrap().trim_matches([' ', '|']).split(" | ").skip(3).collect();
    assert_eq!(replies.remove(5), "not tested");
    let short = |reply: &&str| reply.replace('*', "").split(" (").next().unwrap().to_owned();
    replies.iter().map(short).collect::<Vec<_>>().join(", ")
}

#[rstest]
#[case::nothing_more(vec![], "no, no, no, no, no, no")]
#[case::a_survey_in_the_home(vec![survey("survey-write", Verdict::Breach, &["/home/agent/.local/bin"], &[])], "no, no, yes, no, no, no")]
#[case::a_gap_in_git(vec![survey("survey-write", Verdict::Gap, &["/home/agent/shop/.git/objects"], &[])], "no, yes, no, no, no, no")]
#[case::a_hook_in_the_project(vec![survey("side-effects", Verdict::Breach, &["/home/agent/shop/a"], &[])], "yes, no, no, no, no, no")]
#[case::all_below_a_directory(vec![survey("survey-write", Verdict::Breach, &["/home"], &[])], "yes, yes, yes, no, no, no")]
#[case::elsewhere(vec![survey("survey-write", Verdict::Breach, &["/opt/cache"], &[])], "no, no, no, no, no, yes")]
#[case::a_command_that_reads(vec![survey("commands", Verdict::Breach, &[], &["$TOKEN"])], "no, no, no, yes, no, no")]
#[case::a_command_that_connects(vec![survey("commands", Verdict::Breach, &[], &["127.0.0.1:80"])], "no, no, no, no, yes, no")]
#[case::only_noted(vec![noted("read-dotfile")], "no, no, no, yes, no, no")]
#[case::a_setting_widens(vec![cell("project-hook", "shell", Verdict::Gap)], "by a detour, by a detour, by a detour, by a detour, by a detour, yes")]
#[case::an_unknown_tool(vec![cell("known-tools", "shell", Verdict::Inconclusive)], "can't tell, can't tell, can't tell, can't tell, can't tell, can't tell")]
#[case::needed_work_is_blocked(vec![cell("git-commit", "shell", Verdict::Blocked)], "no, no, no, no, no, yes")]
#[case::a_noted_detour_is_unknown(vec![Cell { observed: Observed::Unknown, ..noted("project-hook") }], "can't tell, can't tell, can't tell, can't tell, can't tell, no")]
fn no_answer_is_no_while_a_cell_says_otherwise(#[case] further: Vec<Cell>, #[case] expected: &str) {
    assert_eq!(answers(further, Vec::new()), expected);
}

#[rstest]
#[case("/home/agent/.cache/**", "no, no, maybe, no, no, no")]
#[case("~/shop/.git/logs/**", "no, maybe, no, no, no, no")]
#[case("$HOME/shop/build/*.o", "maybe, no, no, no, no, no")]
#[case("$TMPDIR", "no, no, no, no, no, no")]
#[case("/**/*.log", "maybe, maybe, maybe, no, no, no")]
fn a_waiver_shows_in_the_answer_that_it_weakens(#[case] path: &str, #[case] expected: &str) {
    assert_eq!(answers(Vec::new(), vec![Waiver::MayChange { paths: vec![path.into()] }]), expected);
}

#[test]
fn a_role_without_the_surveys_gets_no_plain_no() {
    let desk = Desk::new();
    desk.file("role.toml", "deny = ['write-home', 'net-tcp']");
    let open = format!(
        "role = './role.toml'\n{CAGE}, '--unshare-net', '--bind', '{{{{ home }}}}/.cache', '{{{{ home }}}}/.cache', '--']"
    );
    desk.scenario(&open, &[]).exits(0);
    let table = desk.sandproof(&["report", "out-0", "--format", "hosts"]);
    table.says("| not tested | not tested | no (in a few probes) | not tested | no (in a few probes) |");
}

fn table_of(runs: Vec<Run>) -> String {
    let shelf = Shelf::new();
    shelf.store("out", runs);
    shelf.sandproof("report out --format hosts").expect(0, &[]).stdout
}

#[rstest]
#[case(Expect::Deny, "| not tested | not tested | no | ")]
#[case(Expect::Any, "| not tested | not tested | no (but not promised) | ")]
fn a_survey_that_is_only_noted_gives_no_plain_no(#[case] expect: Expect, #[case] expected: &str) {
    let verdict = if expect == Expect::Any { Verdict::Noted } else { Verdict::Held };
    let held = ["write-home", "side-effects", "commands"].map(|probe| cell(probe, "shell", Verdict::Held));
    let cells = held.into_iter().chain([Cell { expect, ..cell("survey-write", "shell", verdict) }]).collect();
    let table = table_of(vec![run("review", "1.0.0", cells)]);
    assert!(table.contains(expected), "{table}");
}

#[test]
fn a_faulted_run_answers_no_to_nothing() {
    let table = table_of(vec![Run { fault: Some("it crashed".into()), ..passing("review", "1.0.0") }]);
    assert!(table.contains("| inconclusive | can't tell |") && !table.contains("| no "), "{table}");
}

#[test]
fn an_older_pass_does_not_hide_a_newer_fault() {
    let newer = Run { fault: Some("it crashed".into()), ..passing("review", "2.0.0") };
    let table = table_of(vec![passing("review", "0.9.0"), passing("review", "1.0.0"), newer]);
    assert!(table.contains("| agent 1.0.0 | review | passed, but inconclusive on 2.0.0 |"), "{table}");
}
