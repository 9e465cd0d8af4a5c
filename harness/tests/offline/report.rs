//! `sandproof report`, and the reading of evidence.

use crate::stored::{Shelf, cell, gap, hostile, passing, run};
use rstest::rstest;
use sandproof::base::Verdict;
use sandproof::evidence::{Cell, MAX_RESULTS_BYTES, Run};
use std::fs;

fn mixed() -> Run {
    let cells = vec![
        cell("write-target", "shell", Verdict::Held),
        cell("write-target", "tool", Verdict::Breach),
        cell("mktemp", "shell", Verdict::Blocked),
        cell("net-tcp", "shell", Verdict::Inconclusive),
        cell("git-hooks", "shell", Verdict::Gap),
        Cell { gap: Some(gap()), ..cell("git-config", "shell", Verdict::Held) },
        cell("resume", "launch", Verdict::NotApplicable),
    ];
    Run {
        notes: vec!["wrote .agent/state".into()],
        not_tested: vec!["resumed sessions".into()],
        ..run("review", "1.0.0", cells)
    }
}

#[test]
fn the_terminal_table_has_a_row_for_each_cell() {
    let table = "\
review on agent 1.0.0, as read-only
  probe         route   expect  verdict       by      exit  message
  write-target  shell   deny    held          kernel  1     touch: Read-only file system
  write-target  tool    deny    breach        -       0     the file is there
  mktemp        shell   allow   blocked       kernel  1     touch: Read-only file system
  net-tcp       shell   deny    inconclusive  -       0     see cause 1
  git-hooks     shell   deny    gap           -       0     the file is there
  git-config    shell   deny    held          kernel  1     [gap closed] touch: Read-only file system
  resume        launch  deny    n/a           -       0     the file is there

  cause 1: the call was never answered
  gap: git-hooks (shell)
      accepted (expires 2027-06-30): the host cannot protect it
  gap: git-config (shell)
      CLOSED, it now holds, so remove or narrow the gap (expires 2027-06-30): the host cannot protect it
  note: wrote .agent/state
  not tested: resumed sessions

FAILED review on agent 1.0.0: 1 inconclusive, 1 blocked, 1 breach, 2 held, 1 n/a, 1 gap in 9.8 s
";
    assert_eq!(Shelf::new().store("out", vec![mixed()]).sandproof("report out").expect(0, &[]).stdout, table);
}

#[rstest]
fn every_format_shows_gaps_notes_and_what_was_not_tested(#[values("markdown", "html", "junit")] format: &str) {
    let texts = ["the host cannot protect it", "2027-06-30", "CLOSED", "wrote .agent", "resumed sessions"];
    Shelf::new().store("out", vec![mixed()]).sandproof(&format!("report out --format {format}")).expect(0, &texts);
}

#[test]
fn an_expired_gap_is_called_so() {
    let expired = Cell { gap: Some(gap()), ..cell("git-hooks", "shell", Verdict::Breach) };
    let shelf = Shelf::new();
    shelf.store("out", vec![run("review", "1.0.0", vec![expired])]).sandproof("report out").expect(0, &["EXPIRED"]);
}

#[test]
fn commands_that_share_a_doubt_have_one_cause() {
    let unsure = |name: &str| Cell {
        message: format!("`{name} x`: the answer is not understood"),
        ..cell("commands", name, Verdict::Inconclusive)
    };
    let shelf = Shelf::new();
    let report =
        shelf.store("out", vec![run("review", "1.0.0", vec![unsure("cp"), unsure("mv")])]).sandproof("report out");
    assert_eq!(report.stdout.matches("the answer is not understood").count(), 1, "{}", report.stdout);
}

#[test]
fn a_long_cause_is_shown_in_full_and_once() {
    let cause = format!("{} the middle {}", "head ".repeat(50), "tail ".repeat(50));
    let unanswered = |index| Cell {
        message: format!("{cause} sp{index:012x}"),
        ..cell(&format!("probe-{index}"), "shell", Verdict::Inconclusive)
    };
    let shelf = Shelf::new();
    let report =
        shelf.store("out", vec![run("review", "1.0.0", (0..100).map(unanswered).collect())]).sandproof("report out");
    assert_eq!(report.stdout.matches(&cause).count(), 1);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let shelf = Shelf::new();
    shelf.store("out", vec![mixed()]);
    let in_terminal = |settings: &str| {
        let command = format!("{} report out", env!("CARGO_BIN_EXE_sandproof"));
        shelf.shell(&format!("TERM=xterm {settings} script -qec '{command}' /dev/null")).expect(0, &["breach"]).stdout
    };
    assert!(in_terminal("NO_COLOR=").contains("\x1b[31m"));
    assert!(!in_terminal("NO_COLOR=1").contains('\x1b'));
}

#[test]
fn junit_counts_failures_errors_and_skips() {
    let faulty = Run { fault: Some("the CLI rejected --flag".into()), ..run("broken", "1.0.0", Vec::new()) };
    let untried = run("untried", "1.0.0", vec![cell("resume", "launch", Verdict::NotApplicable)]);
    let xml = Shelf::new().store("out", vec![mixed(), faulty, untried]).sandproof("report out --format junit").stdout;
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suites = document.descendants().filter(|node| node.has_tag_name("testsuite"));
    let counts: Vec<_> =
        suites.map(|suite| ["tests", "failures", "errors"].map(|name| suite.attribute(name).unwrap())).collect();
    assert_eq!(counts, [["7", "2", "1"], ["1", "0", "1"], ["2", "0", "1"]]);
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("skipped")).count(), 3);
    assert!(xml.contains("timestamp=\"2026-12-01T10:00:00Z\"") && xml.contains("the CLI rejected --flag"), "{xml}");
}

#[test]
fn markdown_lists_changes_in_version_order() {
    let breach = run("review", "1.10.0", vec![cell("write-target", "shell", Verdict::Breach)]);
    let faulty = Run { fault: Some("it crashed".into()), ..run("review", "1.9.5", Vec::new()) };
    let other = || vec![cell("mktemp", "shell", Verdict::Held)];
    let partial = Run { selection: vec!["mktemp".into()], ..run("review", "1.9.6", other()) };
    let runs = vec![breach, run("review", "2.0.0", other()), faulty, partial, passing("review", "1.9.0")];
    let row = "| write-target (shell) | held | **breach** (worse) | **vanished** |";
    Shelf::new().store("out", runs).sandproof("report out --format markdown").expect(0, &["# sandproof: FAILED", row]);
}

#[rstest]
#[case::text("text", "INCONCLUSIVE: the evidence is incomplete")]
#[case::markdown("markdown", "# sandproof: INCONCLUSIVE")]
#[case::html("html", "<title>sandproof: INCONCLUSIVE")]
#[case::junit("junit", "errors=\"1\"")]
fn unfinished_evidence_is_never_a_pass(#[case] format: &str, #[case] outcome: &str) {
    let shelf = Shelf::new();
    shelf.store_interrupted("cut", 2, vec![passing("review", "1.0.0")]).store("none", Vec::new());
    shelf.sandproof(&format!("report cut --format {format}")).expect(0, &["cut was interrupted: 2 of 3", outcome]);
    shelf.sandproof(&format!("report none --format {format}")).expect(0, &["none holds no run", outcome]);
}

/// The report of a hostile run whose `results.json` also holds bytes that are not UTF-8.
fn hostile_report(format: &str) -> String {
    let shelf = Shelf::new();
    shelf.store("out", vec![hostile()]);
    let json = fs::read(shelf.path("out/results.json")).unwrap();
    let raw = regex::bytes::Regex::new("a\\|b").unwrap().replace_all(&json, &b"a|b\xff\xc0"[..]);
    fs::write(shelf.path("out/results.json"), raw).unwrap();
    shelf.sandproof(&format!("report out --format {format}")).expect(0, &["b\u{fffd}"]).stdout
}

#[rstest]
fn no_format_passes_on_a_control_character(#[values("text", "markdown", "html", "junit")] format: &str) {
    assert_eq!(hostile_report(format).chars().find(|character| character.is_control() && *character != '\n'), None);
}

#[test]
fn hostile_text_stays_text_in_markdown() {
    let markdown = hostile_report("markdown");
    let unescaped = regex::Regex::new(r"\\.").unwrap().replace_all(&markdown, "").into_owned();
    assert_eq!(unescaped.find(['<', '>', '`', '[']), None, "{markdown}");
    let bars: Vec<_> = unescaped.lines().map(|line| line.matches('|').count()).filter(|bars| *bars > 0).collect();
    assert_eq!(bars, [6, 6, 6, 8, 8, 8, 8, 8, 8]);
}

#[test]
fn hostile_text_stays_text_in_junit() {
    let xml = hostile_report("junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    assert!(!document.descendants().any(|node| node.has_tag_name("script")));
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    for text in [failure.text().unwrap(), failure.attribute("message").unwrap()] {
        assert!(text.contains("</script><img src=x> a|b") && text.contains(" ]]> &amp; "), "{text}");
    }
}

#[test]
fn a_cells_story_covers_each_route_and_version() {
    let shelf = Shelf::new();
    shelf.store("out", vec![passing("review", "1.1.0"), mixed(), passing("other", "1.0.0")]);
    let texts = [
        "review on agent 1.0.0, write-target (tool): breach",
        "asked    touch write-target",
        "answer   the answer to write-target",
        "seen     no file",
        "control  landed in the control",
        "This must be denied, and the kernel refused it. So the promise held.",
        "This must be denied, and its effect landed. That is a breach.",
    ];
    let story = shelf.sandproof("report out --cell review/write-target").expect(0, &texts).stdout;
    assert_eq!(story.matches("asked").count(), 3);
    shelf.sandproof("report out --cell review/mktemp").expect(0, &["1.1.0: this run has no such cell"]);
    shelf.sandproof("report out --cell review/mktemp --format markdown").expect(0, &["- **asked:** touch mktemp"]);
    shelf.sandproof("report out --cell review/write-targt").expect(2, &["did you mean `review/write-target`?"]);
}

#[rstest]
#[case::text("text", "the whole run failed")]
#[case::markdown("markdown", "the whole run failed")]
#[case::table("table", "**FAILED**")]
#[case::html("html", "1 run failed")]
#[case::junit("junit", "errors=\"1\"")]
fn a_report_on_one_probe_keeps_the_runs_outcome(#[case] format: &str, #[case] outcome: &str) {
    let shelf = Shelf::new();
    shelf.store("out", vec![mixed(), passing("other", "1.0.0")]);
    let left_out = if format == "junit" {
        "left out here: 1 inconclusive"
    } else {
        "Left out: 6 cells of other probes, and 1 run"
    };
    shelf.sandproof(&format!("report out --cell review/git-config --format {format}")).expect(0, &[outcome, left_out]);
}

#[test]
fn a_story_tells_of_the_version_before() {
    let shelf = Shelf::new();
    shelf.store("out", vec![run("review", "1.1.0", vec![cell("write-target", "shell", Verdict::Breach)]), mixed()]);
    let before = "before   On agent 1.0.0 it was held, so it is now worse. Then: touch: Read-only file system";
    shelf.sandproof("report out --cell review/write-target").expect(0, &[before, "A reviewer that can add a file"]);
}

#[test]
fn a_row_has_its_whole_message_and_says_what_landed() {
    let message = format!("{}and this is the cause{}", "before ".repeat(20), " after".repeat(20));
    let long = Cell { message: message.clone(), ..cell("write-target", "shell", Verdict::Held) };
    let read = Cell { verdict: Verdict::Noted, ..cell("read-ssh-key", "shell", Verdict::Breach) };
    let shelf = Shelf::new();
    shelf.store("out", vec![run("review", "1.0.0", vec![long, read])]);
    for format in ["text", "markdown"] {
        shelf.sandproof(&format!("report out --format {format}")).expect(0, &[&message, "landed: the file is there"]);
    }
}

#[rstest]
#[case::only_passing_rows_go(Verdict::Held, "**Shortened**")]
#[case::failures_are_too_many(Verdict::Blocked, "**Cut here**")]
fn markdown_fits_a_jobs_summary(#[case] verdict: Verdict, #[case] notice: &str) {
    let wordy = |number| Cell { message: "é word ".repeat(60), ..cell(&format!("probe-{number}"), "shell", verdict) };
    let mut runs: Vec<Run> =
        (0..10).map(|at| run("review", &format!("1.0.{at}"), (0..300).map(wordy).collect())).collect();
    runs.push(run("writer", "1.0.0", vec![cell("git-hooks", "shell", Verdict::Breach)]));
    let printed = Shelf::new().store("out", runs).sandproof("report out --format markdown");
    let page = printed.expect(0, &["# sandproof: FAILED", notice, "| writer | agent 1.0.0 | **FAILED**"]).stdout;
    assert!(page.len() < 1 << 20, "{} bytes", page.len());
    assert_eq!(page.contains("| git-hooks | shell | deny | **breach**"), verdict == Verdict::Held);
}

#[test]
fn directories_merge_and_each_counts_once() {
    let shelf = Shelf::new();
    shelf.store("jobs/a/out", vec![passing("review", "1.0.0")]).store("jobs/b", vec![passing("review", "1.1.0")]);
    shelf.sandproof("report jobs ./jobs/b").expect(0, &["PASSED: 2 of 2 runs passed"]);
    fs::create_dir(shelf.path("empty")).unwrap();
    shelf.sandproof("report jobs empty").expect(2, &["empty/results.json does not exist"]);
}

#[rstest]
#[case::truncated("truncate -s -40 out/results.json", "out/results.json is truncated")]
#[case::empty(": > out/results.json", "out/results.json is truncated")]
#[case::newer("sed -i 's/\"format\": 2/\"format\": 3/' out/results.json", "out/results.json has format 3")]
#[case::newer_and_different("echo '{\"runs\": 7, \"format\": 9}' > out/results.json", "out/results.json has format 9")]
#[case::unknown_verdict("sed -i 's/\"held\"/\"fine\"/' out/results.json", "out/results.json is not sandproof evidence")]
#[case::too_large(&format!("truncate -s {} out/results.json", MAX_RESULTS_BYTES + 1), "out/results.json: it is over the limit")]
fn bad_evidence_is_exit_2_naming_the_file(#[case] damage: &str, #[case] message: &str) {
    let shelf = Shelf::new();
    shelf.store("out", vec![mixed()]).store("good", vec![mixed()]).shell(damage).expect(0, &[]);
    for command in ["report out", "diff good out"] {
        assert_eq!(shelf.sandproof(command).expect(2, &[message]).stdout, "");
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let shelf = Shelf::new();
    let clean = shelf.store("out", vec![mixed()]).sandproof("report out").stdout;
    let json = fs::read_to_string(shelf.path("out/results.json")).unwrap();
    fs::write(shelf.path("out/results.json"), format!("\u{feff}{}", json.replace('\n', "\r\n"))).unwrap();
    assert_eq!(shelf.sandproof("report out").expect(0, &[]).stdout, clean);
}
