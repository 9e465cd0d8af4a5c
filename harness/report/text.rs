//! The terminal report with a row for each cell.

use super::Report;
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{block, count, line, or_dash};
use crate::evidence::{Cell, Run};
use crate::report::summary::{self, Group, Remark};
use std::collections::HashMap;
use std::ptr;

const NAME_WIDTH: usize = 60;
const FOLDED_NAMES_WIDTH: usize = 100;
const VERDICT_COLUMN: usize = 3;
/// Of a probe with more cells, those that held share a row, and so do those that are `n/a`.
const MAX_ROWS: usize = 50;

/// An SGR parameter.
#[derive(Clone, Copy)]
pub(crate) enum Tint {
    Bold = 1,
    Faint = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Magenta = 35,
}

impl Tint {
    pub(crate) fn of_exit(exit: Exit) -> Tint {
        match exit {
            Exit::Passed => Tint::Green,
            Exit::Failed => Tint::Red,
            Exit::Usage | Exit::Unknown => Tint::Magenta,
        }
    }

    pub(crate) fn of_verdict(verdict: Verdict) -> Tint {
        match verdict {
            Verdict::Gap | Verdict::Caught => Tint::Yellow,
            Verdict::Noted | Verdict::NotApplicable => Tint::Faint,
            _ => Tint::of_exit(verdict.exit()),
        }
    }

    pub(crate) fn paint(self, text: &str, colour: bool) -> String {
        if colour { format!("\x1b[{}m{text}\x1b[0m", self as u8) } else { text.to_owned() }
    }
}

/// Every run's table, and the outcome of them all.
pub fn render(report: &Report, colour: bool) -> String {
    let mut out = report.runs.iter().map(|each| run(each, colour)).collect::<Vec<_>>().join("\n");
    if report.runs.len() > 1 {
        out += "\nAll runs\n";
        out.extend(report.runs.iter().map(|run| format!("  {}", totals(run, colour))));
    }
    if report.runs.len() != 1 || !report.unfinished.is_empty() {
        let outcome = Tint::of_exit(report.exit()).paint(summary::outcome(report.exit()), colour);
        out += &format!("\n{}{outcome}: {}\n", caveats(report, colour), summary::totals(report));
    }
    out
}

/// A line for each directory that is not whole, and for what the report leaves out.
pub(crate) fn caveats(report: &Report, colour: bool) -> String {
    let label = Tint::Magenta.paint("incomplete:", colour);
    let unfinished = report.unfinished.iter().map(|sentence| format!("{label} {}\n", line(sentence, usize::MAX)));
    unfinished.chain(report.left_out.iter().map(|sentence| line(sentence, usize::MAX) + "\n\n")).collect()
}

/// One run: a row for each cell, then what needs more than a row, then the totals.
pub fn run(run: &Run, colour: bool) -> String {
    let mut out = heading(run, colour);
    let causes = summary::causes(run);
    out += &table(run, &causes, colour);

    let mut remarks = String::new();
    let mut remark = |label: &str, tint: Tint, text: &str| {
        remarks += &format!("  {} {}\n", tint.paint(&format!("{label}:"), colour), indented(text, 6));
    };
    if let Some(fault) = run.cause() {
        remark("fault", Tint::Magenta, fault);
    }
    for (index, cause) in causes.iter().enumerate() {
        remark(&format!("cause {}", index + 1), Tint::Magenta, &cause.text);
    }
    for Remark { label, text } in summary::remedies(run).chain(summary::remarks(run)) {
        remark(label, Tint::Yellow, &text);
    }
    if !remarks.is_empty() {
        out += &format!("\n{remarks}");
    }
    out + "\n" + &totals(run, colour)
}

pub(super) fn heading(run: &Run, colour: bool) -> String {
    let role = if run.role.is_empty() { String::new() } else { format!(", as {}", run.role) };
    Tint::Bold.paint(&line(&(run.title() + &role), 200), colour) + "\n"
}

pub(super) fn totals(run: &Run, colour: bool) -> String {
    let exit = run.exit();
    format!(
        "{} {}: {} in {}{}\n",
        Tint::of_exit(exit).paint(summary::outcome(exit), colour),
        line(&run.title(), 200),
        summary::tally(run.all_cells()),
        summary::seconds(run.wall_ms),
        summary::qualification(run),
    )
}

fn table(run: &Run, causes: &[Group], colour: bool) -> String {
    if run.cells.is_empty() {
        return String::new();
    }
    let mut cause_numbers = HashMap::new();
    for (index, cause) in causes.iter().enumerate() {
        cause_numbers.extend(cause.cells.iter().map(|cell| (ptr::from_ref(*cell), index + 1)));
    }
    let message = |cell: &Cell| match cause_numbers.get(&ptr::from_ref(cell)) {
        Some(number) => format!("see cause {number}"),
        None if run.repeats_fault(cell) => "see the fault".to_owned(),
        None if summary::gap_has_closed(cell) => line(&format!("[gap closed] {}", cell.message), usize::MAX),
        None => summary::gist(cell),
    };
    let row = |cell: &Cell| {
        [
            line(&cell.probe, NAME_WIDTH),
            line(&cell.route, NAME_WIDTH),
            cell.expect.to_string(),
            cell.verdict.to_string(),
            or_dash(cell.by),
            or_dash(cell.exit_code),
            message(cell),
        ]
    };
    let heading = ["probe", "route", "expect", "verdict", "by", "exit", "message"].map(str::to_owned);
    let (mut rows, mut verdicts) = (Vec::new(), Vec::new());
    for cells in run.cells.chunk_by(|one, other| one.probe == other.probe) {
        let is_folded = |cell: &Cell| {
            cells.len() > MAX_ROWS
                && cell.gap.is_none()
                && matches!(cell.verdict, Verdict::Held | Verdict::NotApplicable)
        };
        for cell in cells.iter().filter(|cell| !is_folded(cell)) {
            rows.push(row(cell));
            verdicts.push(cell.verdict);
        }
        for verdict in [Verdict::Held, Verdict::NotApplicable] {
            let alike: Vec<&Cell> = cells.iter().filter(|cell| is_folded(cell) && cell.verdict == verdict).collect();
            let Some(first) = alike.first() else { continue };
            let [probe, _, expect, word, ..] = row(first);
            let names =
                line(&Vec::from_iter(alike.iter().map(|cell| cell.route.as_str())).join(", "), FOLDED_NAMES_WIDTH);
            rows.push([
                probe,
                format!("({})", count(alike.len(), "route")),
                expect,
                word,
                "-".into(),
                "-".into(),
                names,
            ]);
            verdicts.push(verdict);
        }
    }
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter().chain([&heading]).map(|row| row[column].chars().count()).max().unwrap_or_default()
    });
    let layout = |row: &[String; 7], verdict: Option<Verdict>| {
        let mut text = String::new();
        for (column, (field, width)) in row.iter().zip(widths).enumerate() {
            let padded = format!("  {field:width$}");
            text += &match verdict {
                Some(verdict) if column == VERDICT_COLUMN => Tint::of_verdict(verdict).paint(&padded, colour),
                _ => padded,
            };
        }
        text.trim_end().to_owned()
    };
    let mut out = Tint::Faint.paint(&layout(&heading, None), colour) + "\n";
    for (row, verdict) in rows.iter().zip(verdicts) {
        out += &layout(row, Some(verdict));
        out.push('\n');
    }
    out
}

/// The whole text. Its later lines are indented, so that none can pass for a line of ours.
pub(crate) fn indented(text: &str, columns: usize) -> String {
    block(text).replace('\n', &format!("\n{:columns$}", ""))
}
