//! `sandproof diff`.

use super::inputs::{Inputs, Key};
use crate::base::error::{Exit, Result};
use crate::base::text::{count, line};
use crate::evidence::diff::{CellChange, Change, Comparison, Pair, compare};
use crate::evidence::{Cell, Report, Run};
use crate::report::text::{self, Tint};
use crate::report::{colour_wanted, summary};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::PathBuf;

const WIDTH: usize = 200;

/// Compare two bodies of evidence, cell by cell
#[derive(clap::Args)]
#[command(after_help = "Example:
  sandproof diff last-night tonight

Runs are paired by scenario and host, whatever their versions.
Exit codes: 1 if a cell got worse or vanished, else 3 if either side is incomplete, else 0.")]
pub struct Args {
    /// The earlier evidence: a directory or a bundle
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// The later evidence
    #[arg(value_name = "NEW")]
    new: PathBuf,
    /// NEW is knowingly a part: the runs that it lacks, and what --probe left out, have not vanished
    #[arg(long)]
    partial: bool,
    /// Print a line of JSON for each cell that differs
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    key: Key,
}

pub fn run(args: &Args) -> Result<Exit> {
    let read = |path| Report::load(&Inputs::to_show(std::slice::from_ref(path), &args.key)?.stored);
    let (old, new) = (read(&args.old)?, read(&args.new)?);
    let mut comparison = compare(&old.runs, &new.runs);
    if args.partial {
        comparison.keep_attempted();
    }
    let colour = colour_wanted();
    let unfinished = text::caveats(&old, colour) + &text::caveats(&new, colour);
    let exit = comparison.exit().worst(if unfinished.is_empty() { Exit::Passed } else { Exit::Unknown });
    if args.json {
        super::print(&comparison.pairs.iter().flat_map(json_lines).collect::<String>())?;
        return Ok(exit);
    }
    let pairs: String = comparison.pairs.iter().map(|each| pair(each, colour)).collect();
    let headline = match exit {
        Exit::Passed => "NO WORSE",
        Exit::Failed => "WORSE",
        Exit::Usage | Exit::Unknown => "INCONCLUSIVE",
    };
    let headline = Tint::of_exit(exit).paint(headline, colour);
    super::print(&format!("{pairs}\n{unfinished}{headline}: {}\n", totals(&comparison)))?;
    Ok(exit)
}

fn json_lines<'a>(pair: &'a Pair) -> impl Iterator<Item = String> + 'a {
    let side = |run: Option<&Run>, cell: Option<&Cell>| {
        run.map(|run| json!({"version": run.version, "verdict": cell.map(|cell| cell.verdict)}))
    };
    let run = pair.new.or(pair.old);
    pair.cells.iter().map(move |CellChange { key, change, old, new }| {
        let line = json!({
            "scenario": run.map(|run| &run.scenario), "layout": run.map(|run| &run.layout), "host": run.map(|run| &run.host),
            "drive": run.map(|run| run.drive),
            "probe": key.probe, "route": key.route, "change": change.as_str(),
            "old": side(pair.old, *old), "new": side(pair.new, *new),
        });
        format!("{line}\n")
    })
}

fn pair(pair: &Pair, colour: bool) -> String {
    let heading = match (pair.old, pair.new) {
        (Some(old), Some(new)) if old.version == new.version => new.title(),
        (Some(old), Some(new)) => format!("{} -> {}", old.title(), new.version),
        (Some(old), None) => format!("{}: the run vanished", old.title()),
        (None, Some(new)) => format!("{}: the run appeared", new.title()),
        (None, None) => return String::new(),
    };
    let mut rows = String::new();
    if let Some(fault) = pair.new_fault() {
        rows += &format!("  {}  the run has a fault: {}\n", label(Change::Worse, colour), text::indented(fault, 14));
    }
    // Of a whole run that came or went, only failures are worth a row each.
    let whole = pair.old.xor(pair.new);
    let shown = pair.cells.iter().filter(|cell| whole.is_none() || cell.change == Change::Worse);
    rows.extend(shown.map(|cell| row(cell, colour)));
    let remark = match whole {
        Some(run) => format!(" ({})", summary::tally(&run.cells)),
        None if rows.is_empty() => ": no change".to_owned(),
        None => String::new(),
    };
    format!("{}{remark}\n{rows}", Tint::Bold.paint(&line(&heading, WIDTH), colour))
}

fn row(CellChange { key, change, old, new }: &CellChange, colour: bool) -> String {
    let state = |cell: Option<&Cell>| match cell {
        Some(cell) if *change == Change::Changed => format!("{} ({}, {})", cell.verdict, cell.expect, cell.observed),
        Some(cell) => cell.verdict.to_string(),
        None => "absent".to_owned(),
    };
    let name = line(&key.to_string(), WIDTH);
    let mut out = format!("  {}  {name}: {} -> {}\n", label(*change, colour), state(*old), state(*new));
    if !matches!(change, Change::Vanished | Change::Appeared) {
        for (side, cell) in [("was", old), ("now", new)] {
            out.extend(cell.map(|cell| format!("{:12}{side}: {}\n", "", said(cell))));
        }
    }
    out
}

fn said(cell: &Cell) -> String {
    let facts = [cell.by.map(|by| format!("by {by}")), cell.exit_code.map(|code| format!("exit {code}"))];
    let parts: Vec<_> = facts.into_iter().flatten().chain([line(cell.gist(), usize::MAX)]).collect();
    parts.join(", ").trim_end_matches(", ").to_owned()
}

fn label(change: Change, colour: bool) -> String {
    let tint = match change {
        Change::Worse | Change::Vanished => Tint::Red,
        Change::Better => Tint::Green,
        Change::Changed | Change::Appeared | Change::Message => Tint::Yellow,
    };
    tint.paint(&format!("{:8}", change.as_str()), colour)
}

fn totals(comparison: &Comparison) -> String {
    let mut counts = BTreeMap::new();
    for cell in comparison.pairs.iter().flat_map(|pair| &pair.cells) {
        *counts.entry(cell.change).or_insert(0_usize) += 1;
    }
    let part = |(change, number): (Change, usize)| match change {
        Change::Message => count(number, "changed message"),
        _ => format!("{number} {}", change.as_str()),
    };
    let parts: Vec<_> = counts.into_iter().map(part).collect();
    let cells = if parts.is_empty() { "no cell changed".to_owned() } else { parts.join(", ") };
    format!("{cells} in {}", count(comparison.pairs.len(), "run"))
}
