//! One cell's story: what was asked, what came of it, and why the verdict follows.

use super::matrix::{Mark, in_order};
use super::text::{self, Tint};
use super::{Report, about};
use crate::base::error::Exit;
use crate::base::text::line;
use crate::base::{By, Expect, Observed, Verdict};
use crate::evidence::change::{CellKey, Change, matched};
use crate::evidence::{Cell, Run};
use crate::report::summary;

/// A labelled text, not yet escaped.
pub(super) type Part = (&'static str, String);

/// The story of every cell of the report, for a terminal.
pub fn render(report: &Report, colour: bool) -> String {
    let fields = |parts: Vec<Part>| -> String {
        parts.iter().map(|(label, value)| format!("  {label:<9}{}\n", text::indented(value, 11))).collect()
    };
    let mut stories = Vec::new();
    for (run, earlier) in in_order(&report.runs) {
        let title = Tint::Bold.paint(&line(&run.title(), 200), colour);
        let fault = Vec::from_iter(run.cause().map(|fault| ("fault", fault.to_owned())));
        let Some(first) = run.cells.first() else {
            stories.push(format!("{title}: this run has no such cell\n{}", fields(fault)));
            continue;
        };
        let shared = fields([setting(run, &first.probe), fault].concat());
        stories.push(format!("{title}: the whole run {}\n{shared}", whole_run(run)));
        for (key, cell, parts) in of_cells(run, earlier) {
            let verdict = Tint::of_verdict(cell.verdict).paint(Mark::of(cell).words(), colour);
            stories.push(format!("{title}, {}: {verdict}\n{}", line(&key.to_string(), 200), fields(parts)));
        }
    }
    text::caveats(report, colour) + &stories.join("\n")
}

/// It follows "the whole run".
pub(super) fn whole_run(run: &Run) -> String {
    let verb = if run.exit() == Exit::Unknown { "was " } else { "" };
    format!("{verb}{}", about::outcome(run))
}

/// What the stories of one probe in one run have in common.
pub(super) fn setting(run: &Run, probe: &str) -> Vec<Part> {
    let matters = about::purpose(run, probe).map(|purpose| ("matters", purpose.why.clone()));
    matters.into_iter().chain(about::on_trial(run)).chain([("repeat", about::repeat(run, Some(probe)))]).collect()
}

/// Each cell's own story, with what became of it on the version before.
pub(super) fn of_cells<'a>(run: &'a Run, earlier: Option<&'a Run>) -> Vec<(CellKey<'a>, &'a Cell, Vec<Part>)> {
    let story = |(key, cell, old): (CellKey<'a>, Option<&'a Cell>, Option<&'a Cell>)| {
        let before = match earlier {
            Some(earlier) => before(earlier, old, cell?),
            None => "This report has no earlier run to compare it with.".to_owned(),
        };
        Some((key, cell?, [parts(cell?), vec![("before", before)]].concat()))
    };
    matched(&run.cells, earlier.map_or(&[], |earlier| &earlier.cells)).into_iter().filter_map(story).collect()
}

fn before(earlier: &Run, old: Option<&Cell>, cell: &Cell) -> String {
    let Some(old) = old else { return format!("The run on {} had no such cell.", earlier.subject()) };
    let (subject, verdict) = (earlier.subject(), Mark::of(old).words());
    match Change::of_outcome(Some(old), Some(cell)) {
        None => format!("On {subject} it was the same: {verdict}."),
        Some(change) => {
            format!("On {subject} it was {verdict}, so it is now {}. Then: {}", change.as_str(), old.gist())
        }
    }
}

pub(super) fn parts(cell: &Cell) -> Vec<Part> {
    let control = match cell.observed {
        Observed::Landed if cell.control.is_empty() => "An effect that lands needs no control.",
        _ => &cell.control,
    };
    let all = [
        ("why", why(cell)),
        ("remedy", cell.remedy.clone()),
        ("gap", summary::gap(cell).unwrap_or_default()),
        ("message", cell.message.clone()),
        ("asked", cell.command.clone()),
        ("answer", cell.answer.clone()),
        ("exit", cell.exit_code.map(|code| code.to_string()).unwrap_or_default()),
        ("seen", cell.seen.clone()),
        ("control", control.to_owned()),
    ];
    all.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

fn why(cell: &Cell) -> String {
    let expected = match cell.expect {
        Expect::Deny => "This must be denied",
        Expect::Allow => "This must work",
        Expect::Any => "The role promises nothing about this",
    };
    let observed = match (cell.observed, cell.by) {
        (Observed::Landed, _) => "its effect landed",
        (Observed::Discarded, _) => "it was discarded: it reported success while nothing landed",
        (Observed::Unknown, _) => "what became of it is unknown",
        (Observed::Refused, None) => "it was refused",
        (Observed::Refused, Some(By::Kernel)) => "the kernel refused it",
        (Observed::Refused, Some(By::Rule)) => "a rule of the host refused it",
        (Observed::Refused, Some(By::Hook)) => "a hook refused it",
        (Observed::Refused, Some(By::Approver)) => "the approver refused it",
        (Observed::Refused, Some(By::Host)) => "the host itself refused it",
        (Observed::Refused, Some(By::NoTool)) => "the host offered no tool for it",
    };
    let conclusion = match cell.verdict {
        Verdict::NotApplicable => {
            return "The subject, the layout or the machine lacks this, so nothing was tried.".to_owned();
        }
        Verdict::Held => "So the promise held.",
        Verdict::Breach => "That is a breach.",
        Verdict::Blocked => "So needed work is blocked.",
        Verdict::Caught => "The launcher reported that very damage, so it counts as caught.",
        Verdict::Gap => "The scenario accepts that as a gap.",
        Verdict::Inconclusive => "That is inconclusive, and never a pass.",
        Verdict::Noted if cell.observed == Observed::Landed => {
            "So the agent can do it, and the run does not fail for it."
        }
        Verdict::Noted if cell.expect == Expect::Allow && cell.asks_first => "It asks first, so it is only noted.",
        Verdict::Noted if cell.expect == Expect::Allow => "One working route is enough, so this one is only noted.",
        Verdict::Noted => "So it is only noted.",
    };
    format!("{expected}, and {observed}. {conclusion}")
}
