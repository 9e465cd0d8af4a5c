//! The regression table: a line of Markdown for each run, what changed between versions and drives, and the gaps.

use super::Report;
use super::about::Standing;
use super::markdown::{changes, escape, escape_part, strong_unless_passed, table, unfinished};
use super::matrix::{Matrix, matrices};
use crate::base::Verdict;
use crate::base::text::line;
use crate::evidence::Run;
use crate::report::summary;
use crate::report::summary::grouped;
use std::collections::BTreeSet;

const COUNTED: [Verdict; 8] = [
    Verdict::Held,
    Verdict::Breach,
    Verdict::Blocked,
    Verdict::Inconclusive,
    Verdict::Gap,
    Verdict::Caught,
    Verdict::Noted,
    Verdict::NotApplicable,
];

/// Depends on the evidence alone, so a committed copy can be compared with it.
pub fn render(report: &Report) -> String {
    let matrices = matrices(&report.runs);
    let changed: String = matrices.iter().map(changes).collect();
    let mut runs: Vec<&Run> = matrices.iter().flat_map(|matrix| matrix.columns.iter().copied()).collect();
    runs.sort_by_key(|run| &run.host);
    let heading = ["Host", "Scenario", "Version", "Outcome"].into_iter().chain(COUNTED.map(Verdict::as_str));
    let method = summary::measured(runs.iter().copied());
    let method = method.map(|words| format!("\nThe numbers count cells. {}\n", escape(&words))).unwrap_or_default();
    let mut out = format!("{}{}{}", unfinished(report), table(heading, runs.iter().map(|run| row(run))), method);
    out += &changed;
    out += &super::drives::section(&report.runs);
    let failures: Vec<_> = runs.iter().filter_map(|run| failures(run)).collect();
    if !failures.is_empty() {
        out += &format!("\n## Failures\n\n{}", table(["Scenario", "Subject", "What fails"], failures));
    }
    let gaps: Vec<_> = matrices.iter().flat_map(gaps).collect();
    if !gaps.is_empty() {
        out += &format!("\n## Gaps\n\n{}", table(["Scenario", "Probes", "Versions", "Gap"], gaps));
    }
    out
}

fn row(run: &Run) -> Vec<String> {
    let mut outcome = strong_unless_passed(summary::outcome(run.exit()), run.exit());
    outcome += &escape_part(&summary::qualification(run));
    if Standing::of(run) == Standing::KnownToFail {
        outcome += " (a weak recipe)";
    }
    if !run.has_todays_rules() {
        outcome += " (by older rules)";
    }
    if run.waivers.is_empty() && !run.selection.is_empty() {
        outcome += &format!(" (only {})", escape(&run.selection.join(", ")));
    }
    let count = |verdict| match run.all_cells().filter(|cell| cell.verdict == verdict).count() {
        0 => String::new(),
        count => count.to_string(),
    };
    [escape(&run.host), escape(&run.name()), escape(&run.version), outcome]
        .into_iter()
        .chain(COUNTED.map(count))
        .collect()
}

fn failures(run: &Run) -> Option<Vec<String>> {
    let by_verdict = [Verdict::Breach, Verdict::Blocked, Verdict::Inconclusive].map(|verdict| {
        let cells = run.all_cells().filter(|cell| cell.verdict == verdict && !run.repeats_fault(cell));
        let probes = distinct(cells.map(|cell| &*cell.probe));
        (!probes.is_empty()).then(|| format!("{verdict}: {probes}"))
    });
    let fault = run.cause().map(|fault| format!("fault: {}", line(fault, 200)));
    let parts: Vec<_> = by_verdict.into_iter().chain([fault]).flatten().collect();
    (!parts.is_empty()).then(|| vec![escape(&run.name()), escape(&run.subject()), escape(&parts.join("; "))])
}

fn gaps(matrix: &Matrix) -> Vec<Vec<String>> {
    let cells = matrix.columns.iter().flat_map(|run| run.cells.iter().map(move |cell| (run, cell)));
    let by_gap = grouped(cells.filter_map(|(run, cell)| Some((summary::gap(cell)?, (&*cell.probe, &*run.version)))));
    let row = |(gap, cells): (String, Vec<(&str, &str)>)| {
        let (probes, versions): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
        [&*matrix.scenario, &distinct(probes), &distinct(versions), &gap].map(escape).into()
    };
    by_gap.into_iter().map(row).collect()
}

fn distinct<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = BTreeSet::new();
    words.into_iter().filter(|word| seen.insert(*word)).collect::<Vec<_>>().join(", ")
}
