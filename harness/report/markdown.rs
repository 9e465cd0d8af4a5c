//! GitHub-flavoured Markdown, for job summaries and pull requests.

use super::matrix::{Matrix, Slot, in_order, matrices};
use super::{Report, story};
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{line, or_dash};
use crate::evidence::{Cell, Run};
use crate::report::summary::{self, Remark};

/// GitHub drops a step's summary that is over 1 MiB. This leaves room for a few lines of the user's own.
const MAX_BYTES: usize = 1_000_000;
const SEE_THE_REST: &str = "`sandproof report --format html` has everything.";

/// An overview, what changed between versions, and as many of the cells as a job's summary can hold.
pub fn render(report: &Report) -> String {
    let title = format!("# sandproof: {}\n\n{}", summary::outcome(report.exit()), unfinished(report));
    let title = title + &format!("{}.\n\n", summary::totals(report));
    let matrices = matrices(&report.runs);
    let mut runs: Vec<&Run> = matrices.iter().flat_map(|matrix| matrix.columns.clone()).collect();
    let changed: String = matrices.iter().map(changes).collect();
    let sections = |runs: &[&Run], shows: fn(&Cell) -> bool| -> String {
        let mut all = String::new();
        for run in runs {
            if all.len() <= MAX_BYTES {
                all += &section(run, shows);
            }
        }
        all
    };
    let whole = [&*title, &overview(&runs), &changed, &sections(&runs, |_| true)].concat();
    if whole.len() <= MAX_BYTES {
        return whole;
    }
    // What is cut from the end is then what has passed.
    runs.sort_by_key(|run| (run.exit() != Exit::Failed, run.exit() == Exit::Passed));
    let shortened =
        format!("> **Shortened** to fit a job's summary: only cells that fail have a row. {SEE_THE_REST}\n\n");
    let failures = sections(&runs, |cell| cell.verdict.exit() != Exit::Passed);
    within_the_limit([title, shortened, overview(&runs), changed, failures].concat())
}

pub(super) fn within_the_limit(mut page: String) -> String {
    if page.len() > MAX_BYTES {
        let last_line_end = page[..page.floor_char_boundary(MAX_BYTES)].rfind('\n');
        page.truncate(last_line_end.unwrap_or_default());
        page += &format!("\n\n> **Cut here**, at the size of a job's summary. {SEE_THE_REST}\n");
    }
    page
}

fn overview(runs: &[&Run]) -> String {
    let rows = runs.iter().map(|run| {
        let outcome =
            strong_unless_passed(summary::outcome(run.exit()), run.exit()) + &escape_part(&summary::qualification(run));
        let (tally, time) = (summary::tally(run.all_cells()), summary::seconds(run.wall_ms));
        vec![escape(&run.name()), escape(&run.subject()), outcome, tally, time]
    });
    table(["Scenario", "Subject", "Outcome", "Cells", "Time"], rows)
}

/// The story of every cell of the report.
pub fn stories(report: &Report) -> String {
    let items = |parts: Vec<story::Part>| parts.iter().map(|(label, text)| item(label, text)).collect::<String>();
    let mut out = unfinished(report);
    for (run, earlier) in in_order(&report.runs) {
        out += &format!("## {}: the whole run {}\n\n", escape(&run.title()), story::whole_run(run));
        out.extend(run.cause().map(|fault| item("fault", fault)));
        out.extend(run.cells.first().map(|cell| items(story::setting(run, &cell.probe))));
        for (key, cell, parts) in story::of_cells(run, earlier) {
            out += &format!("\n### {}: {}\n\n{}", escape(&key.to_string()), cell.verdict, items(parts));
        }
        out.push('\n');
    }
    within_the_limit(out)
}

/// A paragraph for each directory that is not whole, and for what the report leaves out.
pub(super) fn unfinished(report: &Report) -> String {
    let unfinished = report.unfinished.iter().map(|sentence| format!("> **Incomplete:** {}\n\n", escape(sentence)));
    unfinished.chain(report.left_out.iter().map(|sentence| format!("> {}\n\n", escape(sentence)))).collect()
}

pub(super) fn changes(matrix: &Matrix) -> String {
    let slot = |slot: &Slot| match (slot.mark, slot.change) {
        (Some(mark), Some(change)) => format!("**{}** ({})", mark.words(), change.as_str()),
        (Some(mark), None) => mark.words().to_owned(),
        (None, Some(change)) => format!("**{}**", change.as_str()),
        (None, None) => "-".to_owned(),
    };
    let changed = matrix.rows.iter().filter(|row| row.changes());
    let rows: Vec<Vec<_>> = changed
        .map(|row| [escape(&row.key().to_string())].into_iter().chain(row.slots.iter().map(slot)).collect())
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    let subjects = matrix.columns.iter().map(|run| escape(&run.subject()));
    let heading = ["Probe".to_owned()].into_iter().chain(subjects);
    format!("\n## Changes in {}\n\n{}", escape(&matrix.scenario), table(heading, rows))
}

fn section(run: &Run, shows: fn(&Cell) -> bool) -> String {
    let mut out = format!("\n## {}: {}\n\n", escape(&run.title()), summary::outcome(run.exit()));
    let remarks = summary::all_remarks(run);
    out.extend(remarks.iter().map(|Remark { label, text }| item(label, text)));
    if !remarks.is_empty() {
        out.push('\n');
    }
    let mut cells: Vec<_> = run.cells.iter().filter(|cell| shows(cell) && !run.repeats_fault(cell)).collect();
    if cells.is_empty() {
        return out;
    }
    cells.sort_by_key(|cell| (cell.verdict.exit() != Exit::Failed, cell.verdict != Verdict::Inconclusive));
    let rows = cells.iter().map(|cell| {
        vec![
            escape(&cell.probe),
            escape(&cell.route),
            cell.expect.to_string(),
            strong_unless_passed(cell.verdict.as_str(), cell.verdict.exit()),
            or_dash(cell.by),
            or_dash(cell.exit_code),
            escape(&summary::gist(cell)),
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
