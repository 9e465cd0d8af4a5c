//! One self-contained page: an overview, and a probe × version matrix for each scenario.
//!
//! The template escapes every value. The page needs its script only for the text filter and the Escape key.

use super::matrix::{Matrix, Row, matrices};
use super::{Report, story};
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{block, line};
use crate::evidence::{Cell, Run};
use crate::report::summary::{self, Remark, grouped};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

const SCRIPT: &str = include_str!("page.js");
const NAME_WIDTH: usize = 200;

pub fn render(report: &Report) -> String {
    let page = Page {
        style: include_str!("page.css"),
        script: SCRIPT,
        script_digest: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        outcome: summary::outcome(report.exit()),
        totals: summary::totals(report),
        unfinished: report.unfinished.iter().map(|sentence| block(sentence)).collect(),
        scenarios: matrices(&report.runs).iter().map(Scenario::new).collect(),
    };
    // The name's extension turns escaping on.
    let environment = minijinja::Environment::new();
    let html = environment.render_named_str("page.html", include_str!("page.html"), minijinja::value::Serde(&page));
    html.expect("the template fits its data") + "\n"
}

#[derive(Serialize)]
struct Page {
    style: &'static str,
    script: &'static str,
    script_digest: String,
    outcome: &'static str,
    totals: String,
    unfinished: Vec<String>,
    scenarios: Vec<Scenario>,
}

#[derive(Serialize)]
struct Scenario {
    name: String,
    roles: String,
    changed_rows: usize,
    faults: Vec<SharedRemark>,
    remarks: Vec<SharedRemark>,
    columns: Vec<Column>,
    rows: Vec<RowView>,
}

/// A remark, said once for all the columns that have it.
#[derive(Serialize)]
struct SharedRemark {
    label: &'static str,
    subjects: String,
    text: String,
}

#[derive(Serialize)]
struct Column {
    host: String,
    version: String,
    outcome: &'static str,
    tally: String,
    facts: Vec<(String, String)>,
}

#[derive(Serialize)]
struct RowView {
    name: String,
    probe: String,
    route: String,
    expect: String,
    changes: bool,
    trouble: bool,
    slots: Vec<SlotView>,
}

#[derive(Serialize)]
struct SlotView {
    change: Option<&'static str>,
    cell: Option<CellView>,
}

#[derive(Serialize)]
struct CellView {
    verdict: &'static str,
    gap_closed: bool,
    story: Vec<(&'static str, String)>,
}

impl Scenario {
    fn new(matrix: &Matrix) -> Scenario {
        let remarks = matrix.columns.iter().flat_map(|run| {
            summary::all_remarks(run).into_iter().map(|remark| (remark, line(&run.subject(), NAME_WIDTH)))
        });
        let shared = |(Remark { label, text }, subjects): (Remark, Vec<String>)| SharedRemark {
            label,
            subjects: if subjects.len() == matrix.columns.len() { String::new() } else { subjects.join(", ") },
            text: block(&text),
        };
        let (faults, mut remarks): (Vec<_>, Vec<_>) =
            grouped(remarks).into_iter().map(shared).partition(|remark| remark.label == "fault");
        remarks.sort_by_key(|remark| remark.label);
        Scenario {
            name: line(&matrix.scenario, NAME_WIDTH),
            roles: distinct(matrix.columns.iter().map(|run| run.role.as_str())),
            changed_rows: matrix.rows.iter().filter(|row| row.changes()).count(),
            faults,
            remarks,
            columns: matrix.columns.iter().map(|run| Column::new(run)).collect(),
            rows: matrix.rows.iter().map(RowView::new).collect(),
        }
    }
}

impl Column {
    fn new(run: &Run) -> Column {
        let time = format!("{}, {} in the subject", summary::seconds(run.wall_ms), summary::seconds(run.subject_ms));
        let own = [("role", &run.role), ("started", &run.started), ("time", &time), ("files", &run.directory)];
        let machine = run.machine.iter().map(|(name, value)| (name.clone(), value));
        let digests = run.digests.iter().map(|(part, digest)| (format!("{part} digest"), digest));
        let facts = own.into_iter().map(|(label, value)| (label.to_owned(), value)).chain(machine).chain(digests);
        Column {
            host: line(&run.host, NAME_WIDTH),
            version: line(&run.version, NAME_WIDTH),
            outcome: summary::outcome(run.exit()),
            tally: summary::tally(&run.cells),
            facts: facts
                .filter(|fact| !fact.1.is_empty())
                .map(|(label, value)| (block(&label), block(value)))
                .collect(),
        }
    }
}

impl RowView {
    fn new(row: &Row) -> RowView {
        let cells = || row.slots.iter().filter_map(|slot| slot.cell);
        let troubled = |cell: &Cell| {
            cell.verdict.exit() != Exit::Passed
                || cell.gap.is_some()
                || matches!(cell.verdict, Verdict::Gap | Verdict::Caught)
        };
        let vanished = row.slots.iter().any(|slot| slot.cell.is_none() && slot.change.is_some());
        let slots = row.slots.iter().map(|slot| SlotView {
            change: slot.change.map(|change| change.as_str()),
            cell: slot.cell.map(CellView::new),
        });
        RowView {
            name: line(&row.key.to_string(), NAME_WIDTH),
            probe: line(row.key.probe, NAME_WIDTH),
            route: line(row.key.route, NAME_WIDTH),
            expect: distinct(cells().map(|cell| cell.expect.as_str())),
            changes: row.changes(),
            trouble: vanished || cells().any(troubled),
            slots: slots.collect(),
        }
    }
}

impl CellView {
    fn new(cell: &Cell) -> CellView {
        CellView {
            verdict: cell.verdict.as_str(),
            gap_closed: summary::gap_has_closed(cell),
            story: story::parts(cell).into_iter().map(|(label, text)| (label, block(&text))).collect(),
        }
    }
}

fn distinct<'a>(values: impl Iterator<Item = &'a str>) -> String {
    let groups = grouped(values.filter(|value| !value.is_empty()).map(|value| (value, ())));
    line(&groups.into_iter().map(|(value, _)| value).collect::<Vec<_>>().join(", "), NAME_WIDTH)
}
