//! A scenario's cells laid out by probe and version.

use crate::evidence::change::{CellKey, Change, keyed, version_order};
use crate::evidence::{Cell, Run};
use crate::report::summary::grouped;

pub struct Matrix<'a> {
    /// With its layout.
    pub scenario: String,
    /// By host, then by version.
    pub columns: Vec<&'a Run>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub key: CellKey<'a>,
    pub slots: Vec<Slot<'a>>,
}

pub struct Slot<'a> {
    pub cell: Option<&'a Cell>,
    /// Against the same host's column to the left. A mere change of message is left to `diff`.
    pub change: Option<Change>,
}

impl Row<'_> {
    pub fn changes(&self) -> bool {
        self.slots.iter().any(|slot| slot.change.is_some())
    }
}

/// A matrix for each scenario and layout, in order of name.
pub fn matrices(runs: &[Run]) -> Vec<Matrix<'_>> {
    let mut sorted: Vec<_> = runs.iter().collect();
    sorted.sort_by_cached_key(|run| (run.name(), &run.host, version_order(run), &run.started));
    let scenarios = sorted.chunk_by(|left, right| left.name() == right.name());
    scenarios.map(|runs| Matrix { scenario: runs[0].name(), columns: runs.to_vec(), rows: rows(runs) }).collect()
}

fn rows<'a>(columns: &[&'a Run]) -> Vec<Row<'a>> {
    let placed = columns.iter().enumerate();
    let by_key = grouped(placed.flat_map(|(at, run)| keyed(&run.cells).map(move |(key, cell)| (key, (at, cell)))));
    // A route that only a later version has still joins its probe's other rows.
    let by_probe = grouped(by_key.into_iter().map(|row| (row.0.probe, row)));
    let row = |(key, placed): (CellKey<'a>, Vec<(usize, &'a Cell)>)| {
        let mut cells = vec![None; columns.len()];
        for (at, cell) in placed {
            cells[at] = Some(cell);
        }
        let slot = |at: usize| {
            let follows = at > 0 && columns[at - 1].host == columns[at].host;
            let change = if follows { Change::between(cells[at - 1], cells[at]) } else { None };
            Slot { cell: cells[at], change: change.filter(|change| *change != Change::Message) }
        };
        Row { key, slots: (0..columns.len()).map(slot).collect() }
    };
    by_probe.into_iter().flat_map(|(_, rows)| rows).map(row).collect()
}
