//! `sandproof report`.

use crate::base::error::{Exit, Result};
use crate::evidence::{self, Report};
use crate::report::{colour_wanted, html, junit, markdown, story, table, text};
use std::path::PathBuf;

/// Show stored evidence as text, Markdown, HTML or JUnit XML
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof report out
  sandproof report out-codex out-claude --format html > matrix.html
  sandproof report out --cell codex-read-only/write-target

The exit code is 0 once the report is written, whatever it says.")]
pub struct Args {
    /// Evidence directories, or directories that hold some
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// What to write to standard output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Tell one probe's story, for each route and version
    #[arg(long, value_name = "SCENARIO/PROBE")]
    cell: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Html,
    Junit,
    /// Markdown with a line for each run, the changes between versions, and the gaps
    Table,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut report = Report::new(evidence::load_all(&args.dirs)?);
    if let Some(name) = &args.cell {
        report = story::narrow(report, name)?;
    }
    super::print(&match (args.format, args.cell.is_some()) {
        (Format::Text, false) => text::render(&report, colour_wanted()),
        (Format::Text, true) => story::render(&report, colour_wanted()),
        (Format::Markdown, false) => markdown::render(&report),
        (Format::Markdown, true) => markdown::stories(&report),
        (Format::Table, _) => table::render(&report),
        (Format::Html, _) => html::render(&report),
        (Format::Junit, _) => junit::render(&report),
    })?;
    Ok(Exit::Passed)
}
