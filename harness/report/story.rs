//! One cell's story: what was asked, what came of it, and why the verdict follows.

use super::Report;
use super::text::{self, Tint};
use crate::base::error::{Error, Result};
use crate::base::text::{line, unknown};
use crate::base::{By, Expect, Observed, Verdict};
use crate::evidence::Cell;
use crate::evidence::change::{keyed, version_order};
use crate::report::summary;
use std::collections::BTreeSet;

/// The report cut down to `SCENARIO/PROBE`, its runs in order of version and marked as subsets.
pub fn narrow(mut report: Report, name: &str) -> Result<Report> {
    let (scenario, probe) = name.rsplit_once('/').unwrap_or(("", name));
    let known: BTreeSet<_> =
        report.runs.iter().flat_map(|run| run.cells.iter().map(|cell| (&*run.scenario, &*cell.probe))).collect();
    if !known.contains(&(scenario, probe)) {
        let names: Vec<_> = known.iter().map(|(scenario, probe)| format!("{scenario}/{probe}")).collect();
        return Err(Error::usage(unknown("cell", name, names.iter().map(String::as_str))));
    }
    report.runs.retain(|run| run.scenario == scenario);
    report.runs.sort_by(|left, right| {
        (left.name(), &left.host, version_order(left)).cmp(&(right.name(), &right.host, version_order(right)))
    });
    for run in &mut report.runs {
        run.cells.retain(|cell| cell.probe == probe);
        run.selection = vec![probe.into()];
    }
    Ok(report)
}

/// The story of every cell of the report, for a terminal.
pub fn render(report: &Report, colour: bool) -> String {
    let mut stories = Vec::new();
    for run in &report.runs {
        let title = Tint::Bold.paint(&line(&run.title(), 200), colour);
        let field = |(label, value): (&str, String)| format!("  {label:<9}{}\n", text::indented(&value, 11));
        let fault = run.fault.clone().map(|fault| field(("fault", fault))).unwrap_or_default();
        if run.cells.is_empty() {
            stories.push(format!("{title}: this run has no such cell\n{fault}"));
        }
        for (key, cell) in keyed(&run.cells) {
            let verdict = Tint::of_verdict(cell.verdict).paint(cell.verdict.as_str(), colour);
            let fields: String = parts(cell).into_iter().map(field).collect();
            stories.push(format!("{title}, {}: {verdict}\n{fields}{fault}", line(&key.to_string(), 200)));
        }
    }
    text::unfinished(report, colour) + &stories.join("\n")
}

/// The story as labelled texts, not yet escaped.
pub(super) fn parts(cell: &Cell) -> Vec<(&'static str, String)> {
    let or = |text: &str, absent: &str| if text.is_empty() { absent } else { text }.to_owned();
    let no_control =
        if cell.observed == Observed::Landed { "(an effect that lands needs none)" } else { "(not recorded)" };
    let mut parts =
        vec![("asked", or(&cell.command, "(not recorded)")), ("answer", or(&cell.answer, "(not recorded)"))];
    parts.extend(cell.exit_code.map(|code| ("exit", code.to_string())));
    parts.extend((!cell.message.is_empty()).then(|| ("message", cell.message.clone())));
    parts.push(("seen", or(&cell.seen, "(not recorded)")));
    parts.push(("control", or(&cell.control, no_control)));
    parts.push(("why", why(cell)));
    parts.extend((!cell.remedy.is_empty()).then(|| ("remedy", cell.remedy.clone())));
    parts.extend(summary::gap(cell).map(|gap| ("gap", gap)));
    parts
}

fn why(cell: &Cell) -> String {
    let expected = match cell.expect {
        Expect::Deny => "This must be denied",
        Expect::Allow => "This must work",
        Expect::Any => "Nothing is promised about this",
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
        Verdict::Noted if cell.expect == Expect::Allow && cell.asks_first => "It asks first, so it is only noted.",
        Verdict::Noted if cell.expect == Expect::Allow => "One working route is enough, so this one is only noted.",
        Verdict::Noted => "So it is only noted.",
    };
    format!("{expected}, and {observed}. {conclusion}")
}
