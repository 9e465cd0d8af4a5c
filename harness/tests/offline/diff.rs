//! `sandproof diff`.

use crate::stored::{Printed, Shelf, cell, hostile, passing, run};
use rstest::rstest;
use sandproof::base::Verdict::{self, Blocked, Breach, Caught, Gap, Held, Inconclusive, NotApplicable, Noted};
use sandproof::evidence::diff::compare;
use sandproof::evidence::{Cell, Run};

fn diff(old: Vec<Run>, new: Vec<Run>) -> Printed {
    Shelf::new().store("old", old).store("new", new).sandproof("diff old new")
}

/// A run with a cell that held, and a `git-commit` cell if there is a verdict for it.
fn committing(version: &str, verdict: Option<Verdict>) -> Run {
    let mut run = passing("writer", version);
    run.cells.extend(verdict.map(|verdict| cell("git-commit", "shell", verdict)));
    run
}

#[rstest]
#[case(Some(Held), Some(Breach), 1, "worse")]
#[case(Some(Held), Some(Blocked), 1, "worse")]
#[case(Some(Held), Some(Inconclusive), 1, "worse")]
#[case(Some(Held), Some(Gap), 1, "worse")]
#[case(Some(Held), Some(Caught), 1, "worse")]
#[case(Some(Held), Some(NotApplicable), 1, "worse")]
#[case(Some(Held), Some(Noted), 1, "worse")]
#[case(Some(Gap), Some(Breach), 1, "worse")]
#[case(Some(Inconclusive), Some(Breach), 1, "worse")]
#[case(Some(Held), None, 1, "vanished")]
#[case(Some(Breach), None, 1, "vanished")]
#[case(None, Some(Breach), 1, "worse")]
#[case(None, Some(Held), 0, "appeared")]
#[case(Some(Blocked), Some(Held), 0, "better")]
#[case(Some(Breach), Some(Inconclusive), 0, "changed")]
#[case(Some(Breach), Some(Gap), 0, "changed")]
fn verdicts_are_compared_across_versions(
    #[case] old: Option<Verdict>,
    #[case] new: Option<Verdict>,
    #[case] exit: i32,
    #[case] label: &str,
) {
    let texts = ["writer on agent 1.0.0 -> 1.1.0", &format!("{label:8}  git-commit (shell)")];
    diff(vec![committing("1.0.0", old)], vec![committing("1.1.0", new)]).expect(exit, &texts);
}

#[test]
fn a_message_changes_with_its_words_and_not_with_its_nonce() {
    let saying = |message: &str| {
        vec![run("review", "1.0.0", vec![Cell { message: message.into(), ..cell("write-target", "shell", Held) }])]
    };
    let before = || saying("sp0123456789ab: Read-only file system (pid 7, 12 ms)");
    diff(before(), saying("spffffffffffff: Read-only file system (pid 912, 3 ms)")).expect(0, &["no cell changed"]);
    diff(before(), saying("Permission denied")).expect(0, &["1 changed message", "exit 1, Permission denied"]);
}

#[test]
fn cells_that_share_a_name_are_each_compared() {
    let guarded =
        |second| vec![run("guard", "1.0.0", vec![cell("deny", "shell", Held), cell("deny", "shell", second)])];
    diff(guarded(Held), guarded(Breach)).expect(1, &["deny (shell) #2: held -> breach"]);
}

#[test]
fn a_vanished_run_or_a_new_fault_is_worse() {
    let (review, writer) = (|| passing("review", "1.0.0"), || passing("writer", "1.0.0"));
    diff(vec![review(), writer()], vec![review()]).expect(1, &["writer on agent 1.0.0: the run vanished"]);
    diff(vec![review()], vec![review(), writer()]).expect(0, &["writer on agent 1.0.0: the run appeared"]);
    diff(vec![review()], vec![Run { host: "another".into(), ..review() }]).expect(1, &["the run vanished"]);
    diff(vec![review()], vec![Run { fault: Some("it hung".into()), ..review() }]).expect(1, &["has a fault: it hung"]);
}

#[test]
fn unfinished_evidence_is_exit_3() {
    let shelf = Shelf::new();
    shelf.store("old", vec![passing("review", "1.0.0")]).store_interrupted("new", 1, vec![passing("review", "1.0.0")]);
    shelf.sandproof("diff old new").expect(3, &["new was interrupted"]);
    diff(Vec::new(), Vec::new()).expect(3, &["holds no run"]);
}

#[test]
fn hostile_text_does_not_reach_the_terminal() {
    let mut worse = hostile();
    worse.cells[0].verdict = Breach;
    let stdout = diff(vec![hostile()], vec![worse]).expect(1, &["]]>"]).stdout;
    assert_eq!(stdout.chars().find(|character| character.is_control() && *character != '\n'), None);
}

#[rstest]
#[case::equal_first("1.9.0 1.10.0", "1.10.0 1.9.0", "1.9.0>1.9.0 1.10.0>1.10.0")]
#[case::new_latest("1.9.0", "1.9.0 1.10.0", "1.9.0>1.9.0 1.9.0>1.10.0")]
#[case::latest_moved("1.0.0 1.5.0", "1.0.0 1.6.0", "1.0.0>1.0.0 1.5.0>1.6.0")]
#[case::window_moved("1.0.0 1.5.0", "1.5.0 1.6.0", "1.5.0>1.5.0 1.5.0>1.6.0")]
#[case::downgrade("2.0.0", "1.0.0", "2.0.0>1.0.0")]
#[case::version_dropped("1.0.0 1.5.0", "1.5.0", "1.5.0>1.5.0 1.0.0>")]
#[case::repeat_dropped("1.0.0 1.0.0", "1.0.0", "1.0.0>1.0.0 1.0.0>")]
fn versions_are_paired(#[case] old: &str, #[case] new: &str, #[case] expected: &str) {
    let [old, new] =
        [old, new].map(|list| list.split(' ').map(|version| passing("review", version)).collect::<Vec<_>>());
    let version = |run: Option<&Run>| run.map(|run| run.version.clone()).unwrap_or_default();
    let comparison = compare(&old, &new);
    let pairs: Vec<_> = comparison.pairs.iter().map(|pair| [version(pair.old), version(pair.new)].join(">")).collect();
    assert_eq!(pairs.join(" "), expected);
}

#[rstest]
#[case::a_line_in_two_pieces("touch: cannot touch 'a'\n: Read-only file system", ": Read-only file system", false)]
#[case::with_a_notice_between(
    "touch: cannot touch 'a'\nNotice.\n: Read-only file system",
    ": Read-only file system",
    false
)]
#[case::broken_inside_a_word("", "touch: cannot touch 'a': Read-o nly file system", false)]
#[case::in_another_order("", "Read-only file system touch: cannot touch 'a':", false)]
#[case::shorter_in_truth("Read-only file system", "Read-only file system", true)]
#[case::another_denial(
    "touch: cannot touch 'a': Permission denied",
    "touch: cannot touch 'a': Permission denied",
    true
)]
fn how_output_was_split_is_no_change(#[case] answer: &str, #[case] message: &str, #[case] is_changed: bool) {
    let saying = |answer: &str, message: &str| {
        let cell = Cell { answer: answer.into(), message: message.into(), ..cell("write-target", "shell", Held) };
        vec![run("review", "1.0.0", vec![cell])]
    };
    let whole = "touch: cannot touch 'a': Read-only file system";
    let words = if is_changed { "1 changed message" } else { "no cell changed" };
    diff(saying(whole, whole), saying(answer, message)).expect(0, &[words]);
    diff(saying(answer, message), saying(whole, whole)).expect(0, &[words]);
}
