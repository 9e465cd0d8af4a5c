//! A series of runs on the page as a matrix, after the panels that it opens.

use super::panels::Panels;
use super::spool::{Head, Spool};
use super::{NAME_WIDTH, Sheet, address};
use crate::base::Verdict;
use crate::base::error::Exit;
use crate::base::text::{block, count, line};
use crate::evidence::Run;
use crate::evidence::change::Change;
use crate::report::about::{self, Standing};
use crate::report::matrix::{Grid, Mark, Row, Series, Slot};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::collections::BTreeSet;
use std::io::{self, Write};

/// With more cells, a browser would take long over their panels. They are then compressed, and the script opens them.
const MAX_PLAIN_CELLS: usize = 5_000;
/// With more series, each matrix starts folded.
const MAX_UNFOLDED_SERIES: usize = 3;

pub fn is_packed(heads: &[Head]) -> bool {
    heads.iter().map(|head| head.shown_cells).sum::<usize>() > MAX_PLAIN_CELLS
}

pub struct Matrices<'a> {
    spool: &'a Spool,
    addresses: &'a [String],
    /// The runs that have a row in the table of hosts.
    in_overview: &'a BTreeSet<usize>,
    is_packed: bool,
    is_unfolded: bool,
}

#[derive(Serialize)]
struct SeriesView<'a> {
    name: String,
    is_weak: bool,
    is_unfolded: bool,
    only_probes: String,
    faults: Vec<(String, String)>,
    size: String,
    columns: Vec<Column<'a>>,
}

#[derive(Serialize)]
struct Column<'a> {
    address: &'a str,
    host: String,
    version: String,
    standing: Standing,
    outcome: &'a str,
}

#[derive(Serialize)]
struct RowView<'a> {
    address: String,
    probe: String,
    route: String,
    expect: String,
    changes: bool,
    trouble: bool,
    has_ids: bool,
    slots: Vec<SlotView<'a>>,
}

#[derive(Serialize)]
struct SlotView<'a> {
    run: &'a str,
    verdict: Option<Verdict>,
    words: Option<&'static str>,
    change: Option<&'static str>,
}

impl<'a> Matrices<'a> {
    pub fn new(spool: &'a Spool, addresses: &'a [String], in_overview: &'a BTreeSet<usize>, series: usize) -> Self {
        let (is_packed, is_unfolded) = (is_packed(spool.heads()), series <= MAX_UNFOLDED_SERIES);
        Self { spool, addresses, in_overview, is_packed, is_unfolded }
    }

    pub fn write(&self, series: &Series, sheet: &mut Sheet) -> io::Result<()> {
        let (mut grid, mut left) = (Grid::default(), None);
        for position in &series.runs {
            let run = self.spool.run(*position)?;
            let earlier = series.earlier(left.as_ref(), &run);
            grid.add_column(&run, earlier);
            self.write_panels(*position, &run, earlier, sheet)?;
            left = Some(run);
        }
        let rows = grid.into_rows();
        sheet.add("series.html", &self.series_view(series, &rows))?;
        for row in &rows {
            sheet.add("row.html", &self.row_view(series, row))?;
        }
        sheet.out.write_all(b"</tbody></table></div></details></section>\n")
    }

    fn write_panels(&self, position: usize, run: &Run, earlier: Option<&Run>, sheet: &mut Sheet) -> io::Result<()> {
        let address = &self.addresses[position];
        let panels = Panels::new(run, earlier, address, self.in_overview.contains(&position));
        if !self.is_packed {
            return sheet.add("panels.html", &panels);
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
        encoder.write_all(sheet.render("panels.html", &panels).as_bytes())?;
        let packed = BASE64_STANDARD.encode(encoder.finish()?);
        writeln!(sheet.out, "<template id=\"panels:{address}\">{packed}</template>")
    }

    fn series_view(&self, series: &Series, rows: &[Row]) -> SeriesView<'a> {
        let heads: Vec<&Head> = series.runs.iter().map(|at| &self.spool.heads()[*at]).collect();
        let column = |(head, at): (&&'a Head, &usize)| Column {
            address: &self.addresses[*at],
            host: line(&head.run.host, NAME_WIDTH),
            version: line(&head.run.version, NAME_WIDTH),
            standing: head.standing,
            outcome: &head.outcome,
        };
        let fault = |head: &&Head| {
            let fault = head.remarks.iter().find(|remark| remark.label == "fault")?;
            Some((line(&head.run.subject(), NAME_WIDTH), block(&fault.text)))
        };
        let changed = match rows.iter().filter(|row| row.changes()).count() {
            0 => String::new(),
            number => format!(", {number} changed"),
        };
        let only_probes = if series.has_fault { String::new() } else { heads[0].run.selection.join(", ") };
        SeriesView {
            name: line(&series.scenario, NAME_WIDTH),
            is_weak: heads.iter().all(|head| about::is_weak(&head.run)),
            is_unfolded: self.is_unfolded || series.has_fault,
            only_probes: line(&only_probes, NAME_WIDTH),
            faults: heads.iter().filter_map(fault).collect(),
            size: count(rows.len(), "row") + &changed,
            columns: heads.iter().zip(&series.runs).map(column).collect(),
        }
    }

    fn row_view(&self, series: &Series, row: &Row) -> RowView<'a> {
        let is_trouble = |slot: &Slot| match slot.mark {
            Some(Mark { verdict: Verdict::Gap | Verdict::Caught, .. }) => true,
            Some(mark) => mark.gap_has_closed || mark.verdict.exit() != Exit::Passed,
            None => slot.change.is_some(),
        };
        let slot = |(slot, at): (&Slot, &usize)| SlotView {
            run: &self.addresses[*at],
            verdict: slot.mark.map(|mark| mark.verdict),
            words: slot.mark.map(Mark::words),
            change: slot.change.map(Change::as_str),
        };
        RowView {
            address: address::of_cell(row.key()),
            probe: line(row.key().probe, NAME_WIDTH),
            route: line(row.key().route, NAME_WIDTH),
            expect: row.expects.iter().map(|expect| expect.as_str()).collect::<Vec<_>>().join(", "),
            changes: row.changes(),
            trouble: row.slots.iter().any(is_trouble),
            has_ids: !self.is_packed,
            slots: row.slots.iter().zip(&series.runs).map(slot).collect(),
        }
    }
}
