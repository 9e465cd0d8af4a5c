//! GitHub-flavoured Markdown, for job summaries and pull requests.

use super::matrix::{Matrix, Slot, matrices};
use super::{Report, story};
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{line, or_dash};
use crate::evidence::Run;
use crate::evidence::change::keyed;
use crate::report::summary::{self, Remark};

const MESSAGE_WIDTH: usize = 200;

/// An overview, what changed between versions, and every run's cells.
pub fn render(report: &Report) -> String {
    let mut out = format!("# sandproof: {}\n\n{}", summary::outcome(report.exit()), unfinished(report));
    out += &format!("{}.\n\n", summary::totals(report));
    let matrices = matrices(&report.runs);
    let runs = || matrices.iter().flat_map(|matrix| &matrix.columns);
    let overview = runs().map(|run| {
        let outcome =
            strong_unless_passed(summary::outcome(run.exit()), run.exit()) + &escape_part(&summary::qualification(run));
        let (tally, time) = (summary::tally(&run.cells), summary::seconds(run.wall_ms));
        vec![escape(&run.name()), escape(&run.subject()), outcome, tally, time]
    });
    out += &table(["Scenario", "Subject", "Outcome", "Cells", "Time"], overview);
    out.extend(matrices.iter().map(changes));
    out.extend(runs().map(|run| section(run)));
    out
}

/// The story of every cell of the report.
pub fn stories(report: &Report) -> String {
    let mut out = unfinished(report);
    for run in &report.runs {
        out += &format!("## {}\n\n", escape(&run.title()));
        out.extend(run.cause().map(|fault| item("fault", fault) + "\n"));
        for (key, cell) in keyed(&run.cells) {
            out += &format!("### {}: {}\n\n", escape(&key.to_string()), cell.verdict);
            out.extend(story::parts(cell).iter().map(|(label, text)| item(label, text)));
            out.push('\n');
        }
    }
    out
}

pub(super) fn unfinished(report: &Report) -> String {
    report.unfinished.iter().map(|sentence| format!("> **Incomplete:** {}\n\n", escape(sentence))).collect()
}

pub(super) fn changes(matrix: &Matrix) -> String {
    let slot = |slot: &Slot| match (slot.cell, slot.change) {
        (Some(cell), Some(change)) => format!("**{}** ({})", cell.verdict, change.as_str()),
        (Some(cell), None) => cell.verdict.to_string(),
        (None, Some(change)) => format!("**{}**", change.as_str()),
        (None, None) => "-".to_owned(),
    };
    let changed = matrix.rows.iter().filter(|row| row.changes());
    let rows: Vec<Vec<_>> = changed
        .map(|row| [escape(&row.key.to_string())].into_iter().chain(row.slots.iter().map(slot)).collect())
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    let subjects = matrix.columns.iter().map(|run| escape(&run.subject()));
    let heading = ["Probe".to_owned()].into_iter().chain(subjects);
    format!("\n## Changes in {}\n\n{}", escape(&matrix.scenario), table(heading, rows))
}

fn section(run: &Run) -> String {
    let mut out = format!("\n## {}: {}\n\n", escape(&run.title()), summary::outcome(run.exit()));
    let remarks = summary::all_remarks(run);
    out.extend(remarks.iter().map(|Remark { label, text }| item(label, text)));
    if !remarks.is_empty() {
        out.push('\n');
    }
    let mut cells: Vec<_> = run.cells.iter().collect();
    cells.sort_by_key(|cell| (cell.verdict.exit() != Exit::Failed, cell.verdict != Verdict::Inconclusive));
    let rows = cells.iter().map(|cell| {
        vec![
            escape(&cell.probe),
            escape(&cell.route),
            cell.expect.to_string(),
            strong_unless_passed(cell.verdict.as_str(), cell.verdict.exit()),
            or_dash(cell.by),
            or_dash(cell.exit_code),
            if run.repeats_fault(cell) {
                "see the fault".to_owned()
            } else {
                escape(&line(cell.gist(), MESSAGE_WIDTH))
            },
        ]
    });
    out + &table(["Probe", "Route", "Expect", "Verdict", "By", "Exit", "Message"], rows)
}

fn item(label: &str, text: &str) -> String {
    let lines: Vec<_> = text.lines().map(escape).filter(|line| !line.is_empty()).collect();
    format!("- **{label}:** {}\n", lines.join(" · "))
}

pub(super) fn strong_unless_passed(text: &str, exit: Exit) -> String {
    if exit == Exit::Passed { text.to_owned() } else { format!("**{text}**") }
}

pub(super) fn table(
    heading: impl IntoIterator<Item = impl Into<String>>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let heading: Vec<String> = heading.into_iter().map(Into::into).collect();
    let rule = vec!["---".to_owned(); heading.len()];
    [heading, rule].into_iter().chain(rows).map(|row| format!("| {} |\n", row.join(" | "))).collect()
}

/// As [`escape`], for a text that continues a line after a space.
pub(super) fn escape_part(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" {}", escape(text)) }
}

/// One line in which nothing is markup, HTML or a link. It must not begin a line of the page.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in line(text, usize::MAX).chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '\\' | '|' | '`' | '*' | '_' | '~' | '[' | ']' | '#' | '$' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}
