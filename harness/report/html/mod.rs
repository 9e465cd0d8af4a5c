//! One self-contained page: the table of hosts, a matrix for each scenario, and the record of each run.
//!
//! The templates escape every value. Runs wait in a temporary file, so that only two are in memory at a time.

mod address;
mod cells;
mod overview;
mod panels;
mod record;
mod spool;

use super::Report;
use super::matrix::series;
use super::narrow::Narrowing;
use crate::base::error::Result;
use crate::evidence::{self, Stored};
use serde::Serialize;
use spool::Spool;
use std::collections::BTreeSet;
use std::io::{self, Write};

const SCRIPT: &str = include_str!("page.js");
const NAME_WIDTH: usize = 200;
/// A name's extension turns escaping on.
const TEMPLATES: [(&str, &str); 6] = [
    ("overview.html", include_str!("overview.html")),
    ("legend.html", include_str!("legend.html")),
    ("panels.html", include_str!("panels.html")),
    ("series.html", include_str!("series.html")),
    ("row.html", include_str!("row.html")),
    ("record.html", include_str!("record.html")),
];

pub struct Page {
    spool: Spool,
    unfinished: Vec<String>,
    left_out: Option<String>,
}

impl Page {
    /// `cell` is `SCENARIO/PROBE`, for a page of that alone.
    pub fn read(directories: &[Stored], cell: Option<&str>) -> Result<Self> {
        let (mut spool, mut unfinished) = (Spool::new()?, Vec::new());
        let mut narrowing = cell.map(Narrowing::new);
        for stored in directories {
            let (mut finished, mut spooled) = (0, Ok(()));
            let results = stored.each_run(&mut |run| {
                finished += 1;
                let shown = match &mut narrowing {
                    Some(narrowing) => narrowing.apply(run),
                    None => Some(run),
                };
                if let (Some(run), Ok(())) = (shown, &spooled) {
                    spooled = spool.add(&run);
                }
            })?;
            spooled?;
            unfinished.extend(evidence::unfinished(&stored.name, results.pending, finished));
        }
        Ok(Self { spool, unfinished, left_out: narrowing.map(Narrowing::finish).transpose()? })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let heads = self.spool.heads();
        let all = series(heads.iter().map(|head| (&head.run, head.has_fault)));
        let addresses = address::of_runs(heads);
        let mut sheet = Sheet::new(out);

        let overview = overview::Overview::new(self, &addresses);
        sheet.add("overview.html", &overview)?;
        let in_overview: BTreeSet<usize> = overview.shown_runs().collect();
        let matrices = cells::Matrices::new(&self.spool, &addresses, &in_overview, all.len());
        for series in &all {
            matrices.write(series, &mut sheet)?;
        }
        sheet.out.write_all(b"</div>\n")?;
        // Without a table of hosts, the cells come first.
        if !overview.has_table() {
            sheet.add("legend.html", &overview)?;
        }
        sheet.out.write_all(b"<h2 id=\"record\">The record of each run</h2>\n")?;
        for series in &all {
            sheet.add("record.html", &record::Record::new(series, heads, &addresses))?;
        }
        writeln!(sheet.out, "</main>\n<script>{SCRIPT}</script>\n</body>\n</html>")
    }
}

/// The page of a report that is in memory.
pub fn render(report: &Report) -> Result<Vec<u8>> {
    let mut spool = Spool::new()?;
    report.runs.iter().try_for_each(|run| spool.add(run))?;
    let page = Page { spool, unfinished: report.unfinished.clone(), left_out: report.left_out.clone() };
    let mut html = Vec::new();
    page.write(&mut html).map_err(spool::failed)?;
    Ok(html)
}

/// Where the page goes.
struct Sheet<'a> {
    templates: minijinja::Environment<'static>,
    out: &'a mut dyn Write,
}

impl<'a> Sheet<'a> {
    fn new(out: &'a mut dyn Write) -> Self {
        let mut templates = minijinja::Environment::new();
        for (name, text) in TEMPLATES {
            templates.add_template(name, text).expect("it is valid");
        }
        Self { templates, out }
    }

    fn render(&self, template: &str, view: &impl Serialize) -> String {
        let template = self.templates.get_template(template).expect("it is embedded");
        template.render(minijinja::value::Serde(view)).expect("the template fits its data") + "\n"
    }

    fn add(&mut self, template: &str, view: &impl Serialize) -> io::Result<()> {
        let html = self.render(template, view);
        self.out.write_all(html.as_bytes())
    }
}
