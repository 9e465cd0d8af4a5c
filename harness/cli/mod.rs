//! The `sandproof` command: a file per subcommand.

mod bisect;
mod bundle;
mod cache;
mod check;
mod diff;
mod doctor;
mod gate;
mod init;
mod inputs;
mod launch;
mod list;
pub(crate) mod progress;
mod report;
mod run;
mod schema;

use crate::base::error::{Exit, Result};
use crate::base::process::complain;
use crate::base::text::printable;
use clap::{CommandFactory, Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// Proves what a coding-agent CLI's sandbox flags really hold.
#[derive(Parser)]
#[command(name = "sandproof", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Run(run::Args),
    Init(init::Args),
    List(list::Args),
    /// Check that this machine can run the scenarios, and print the remedy for what it lacks
    Doctor,
    /// List or prune the installed host versions
    Cache(cache::Args),
    Report(report::Args),
    Diff(diff::Args),
    Gate(gate::Args),
    Bisect(bisect::Args),
    Bundle(bundle::Args),
    Launch(Box<launch::Args>),
    Schema(schema::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  sandproof completions bash > ~/.local/share/bash-completion/completions/sandproof"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Check(args) => check::run(&args),
        Command::Run(args) => run::run(&args),
        Command::List(args) => list::run(&args),
        Command::Doctor => doctor::run(),
        Command::Cache(args) => cache::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Gate(args) => gate::run(&args),
        Command::Bisect(args) => bisect::run(&args),
        Command::Init(args) => init::run(&args),
        Command::Schema(args) => schema::run(&args),
        Command::Bundle(args) => bundle::run(&args),
        Command::Launch(args) => launch::run(&args),
        Command::Completions { shell } => completions(shell),
    };
    finish(outcome).into()
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sandproof", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Passed)
}

/// Shows an error, and gives the exit code either way.
pub(crate) fn finish(outcome: Result<Exit>) -> Exit {
    outcome.unwrap_or_else(|error| {
        complain(format_args!("error: {}", printable(&error.message)));
        error.exit
    })
}

/// Writes to stdout. A reader that has left, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    print_with(|stdout| stdout.write_all(text.as_bytes()))
}

fn print_with(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut stdout = std::io::BufWriter::new(std::io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(crate::base::error::Error::unable(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
