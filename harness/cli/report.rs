//! `sandproof report`.

use super::inputs::{Inputs, Key};
use crate::base::error::{Error, Exit, Result};
use crate::evidence::Report;
use crate::report::{colour_wanted, hosts, html, junit, markdown, narrow, story, table, text};
use std::path::PathBuf;

/// Show stored evidence as text, Markdown, HTML or JUnit XML
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof report out
  sandproof report out-codex out-claude --format html > matrix.html
  sandproof report out --cell codex-read-only/write-target

The exit code is 0 once the report is written, whatever it says.")]
pub struct Args {
    /// Evidence directories, directories that hold some, or bundles
    #[arg(required = true, value_name = "DIR|BUNDLE")]
    evidence: Vec<PathBuf>,
    /// What to write to standard output
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
    /// Tell one probe's story, for each route and version
    #[arg(long, value_name = "SCENARIO/PROBE")]
    cell: Option<String>,
    #[command(flatten)]
    key: Key,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Html,
    Junit,
    /// Markdown with a line for each run, the changes between versions, and the gaps
    Table,
    /// One Markdown table of hosts, by what people ask of them
    Hosts,
}

pub fn run(args: &Args) -> Result<Exit> {
    let inputs = Inputs::to_show(&args.evidence, &args.key)?;
    let render: fn(&Report) -> String = match (args.format, args.cell.is_some()) {
        (Format::Html, _) => {
            let page = html::Page::read(&inputs.stored, args.cell.as_deref())?;
            return super::print_with(|stdout| page.write(stdout)).map(|()| Exit::Passed);
        }
        (Format::Hosts, true) => return Err(Error::usage("--cell: the table of hosts needs every probe")),
        (Format::Hosts, false) => hosts::render,
        (Format::Text, false) => |report| text::render(report, colour_wanted()),
        (Format::Text, true) => |report| story::render(report, colour_wanted()),
        (Format::Markdown, false) => markdown::render,
        (Format::Markdown, true) => markdown::stories,
        (Format::Table, _) => table::render,
        (Format::Junit, _) => junit::render,
    };
    let mut report = Report::load(&inputs.stored)?;
    if let Some(name) = &args.cell {
        report = narrow::narrow(report, name)?;
    }
    super::print(&render(&report))?;
    Ok(Exit::Passed)
}
