//! A scenario's cells laid out by probe and version.

use crate::base::{Expect, Observed, Verdict};
use crate::evidence::change::{CellKey, Change, matched, version_order};
use crate::evidence::{Cell, Run};
use crate::report::summary::{gap_has_closed, grouped};
use std::collections::{BTreeSet, HashMap};

/// Runs that can be compared: of one scenario, layout and drive, and with the same probes.
pub struct Series {
    /// With its layout and drive.
    pub scenario: String,
    /// Its runs have a fault, and are compared with nothing.
    pub has_fault: bool,
    /// Positions among all runs, by host and then by version.
    pub runs: Vec<usize>,
}

/// By name. A scenario's whole runs come first, then those of a few probes, then those with a fault.
pub fn series<'a>(runs_and_faults: impl IntoIterator<Item = (&'a Run, bool)>) -> Vec<Series> {
    let key = |run: &'a Run, has_fault: bool| {
        let probes: BTreeSet<_> = run.selection.iter().filter(|_| !has_fault).collect();
        (run.name(), has_fault, probes)
    };
    let placed = runs_and_faults.into_iter().enumerate();
    let mut groups = grouped(placed.map(|(at, (run, has_fault))| (key(run, has_fault), (at, run))));
    groups.sort_by(|one, other| one.0.cmp(&other.0));
    let series = |((scenario, has_fault, _), mut runs): (_, Vec<(usize, &'a Run)>)| {
        runs.sort_by_cached_key(|(_, run)| (&run.host, version_order(run), &run.started));
        Series { scenario, has_fault, runs: runs.into_iter().map(|(at, _)| at).collect() }
    };
    groups.into_iter().map(series).collect()
}

/// Each run of the report in that order, with the run before it.
pub fn in_order(runs: &[Run]) -> impl Iterator<Item = (&Run, Option<&Run>)> {
    let of_series = move |series: Series| {
        let with_earlier = |column: usize| {
            let run = &runs[series.runs[column]];
            (run, series.earlier(column.checked_sub(1).map(|left| &runs[series.runs[left]]), run))
        };
        (0..series.runs.len()).map(with_earlier).collect::<Vec<_>>()
    };
    series_of(runs).into_iter().flat_map(of_series)
}

fn series_of(runs: &[Run]) -> Vec<Series> {
    series(runs.iter().map(|run| (run, run.cause().is_some())))
}

impl Series {
    /// The run to the left, if `run` is to be compared with it.
    pub fn earlier<'a>(&self, left: Option<&'a Run>, run: &Run) -> Option<&'a Run> {
        left.filter(|left| !self.has_fault && left.host == run.host)
    }
}

/// It keeps no run, so that a column can be forgotten once the next is in.
#[derive(Default)]
pub struct Grid {
    rows: Vec<Row>,
    positions: HashMap<(String, String, usize), usize>,
    columns: usize,
}

pub struct Row {
    probe: String,
    route: String,
    ordinal: usize,
    pub expects: BTreeSet<Expect>,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub mark: Option<Mark>,
    /// Against the same host's column to the left. A mere change of message is left to `diff`.
    pub change: Option<Change>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub verdict: Verdict,
    pub observed: Observed,
    pub gap_has_closed: bool,
}

impl Mark {
    pub fn of(cell: &Cell) -> Self {
        Self { verdict: cell.verdict, observed: cell.observed, gap_has_closed: gap_has_closed(cell) }
    }

    /// `noted` alone would hide whether it landed.
    pub fn words(self) -> &'static str {
        match (self.verdict, self.observed) {
            (Verdict::Noted, Observed::Landed) => "noted: landed",
            (Verdict::Noted, Observed::Unknown) => "noted: unknown",
            (Verdict::Noted, _) => "noted: refused",
            _ if self.gap_has_closed => "held, gap closed",
            (verdict, _) => verdict.as_str(),
        }
    }
}

impl Row {
    pub fn key(&self) -> CellKey<'_> {
        CellKey { probe: &self.probe, route: &self.route, ordinal: self.ordinal }
    }

    pub fn changes(&self) -> bool {
        self.slots.iter().any(|slot| slot.change.is_some())
    }
}

impl Grid {
    /// Of a run with a fault, only the cells that were observed get a row.
    pub fn add_column(&mut self, run: &Run, earlier: Option<&Run>) {
        for (key, old, new) in matched(earlier.map_or(&[], |earlier| &earlier.cells), &run.cells) {
            if run.fault.is_some() && new.is_some_and(|cell| cell.observed == Observed::Unknown) {
                continue;
            }
            let change = earlier.and_then(|_| Change::of_outcome(old, new));
            let columns = self.columns;
            let row = self.row(key);
            row.expects.extend(new.map(|cell| cell.expect));
            row.slots.resize(columns, Slot::default());
            row.slots.push(Slot { mark: new.map(Mark::of), change });
        }
        self.columns += 1;
    }

    fn row(&mut self, CellKey { probe, route, ordinal }: CellKey) -> &mut Row {
        let (probe, route) = (probe.to_owned(), route.to_owned());
        let position = *self.positions.entry((probe.clone(), route.clone(), ordinal)).or_insert(self.rows.len());
        if position == self.rows.len() {
            self.rows.push(Row { probe, route, ordinal, expects: BTreeSet::new(), slots: Vec::new() });
        }
        &mut self.rows[position]
    }

    /// A route that only a later version has still joins its probe's other rows.
    pub fn into_rows(mut self) -> Vec<Row> {
        self.rows.iter_mut().for_each(|row| row.slots.resize(self.columns, Slot::default()));
        grouped(self.rows.into_iter().map(|row| (row.probe.clone(), row)))
            .into_iter()
            .flat_map(|(_, rows)| rows)
            .collect()
    }
}

pub struct Matrix<'a> {
    pub scenario: String,
    pub columns: Vec<&'a Run>,
    pub rows: Vec<Row>,
}

pub fn matrices(runs: &[Run]) -> Vec<Matrix<'_>> {
    let matrix = |series: Series| {
        let (mut grid, mut columns) = (Grid::default(), Vec::new());
        for run in series.runs.iter().map(|at| &runs[*at]) {
            grid.add_column(run, series.earlier(columns.last().copied(), run));
            columns.push(run);
        }
        Matrix { scenario: series.scenario, columns, rows: grid.into_rows() }
    };
    series_of(runs).into_iter().map(matrix).collect()
}
