//! `sandproof init`.

use crate::base::error::{Error, Exit, Result};
use crate::base::text::{printable, shell_words};
use crate::catalog::Subject;
use crate::release::starter::{POLICY, Starter, WORKFLOW};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

/// Write a scenario, a gate policy and a CI workflow for your launcher
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof init ./my-launcher --host codex
  sandproof init ./my-launcher --role write -- --repo '{{ target }}' '{{ prompt }}'
  sandproof init --host claude

The files go into the working directory. None is ever overwritten.")]
pub struct Args {
    /// Your program that starts the CLI [default: none; the host's recommended flags go on trial]
    launcher: Option<String>,
    /// The CLI that it starts [default: the one that the launcher's text names]
    #[arg(long, value_name = "NAME[@VERSIONS]")]
    host: Option<String>,
    /// What it promises: a shipped role, or a role file
    #[arg(long, default_value = "read-only")]
    role: String,
    /// The launcher's arguments [default: '{{ target }}' '{{ prompt_file }}']
    #[arg(last = true, requires = "launcher")]
    arguments: Vec<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let here = std::env::current_dir().map_err(|error| Error::usage(format!("the working directory: {error}")))?;
    let Starter { name, scenario, policy, workflow } =
        Starter::new(&here, args.launcher.as_deref(), &args.arguments, args.host.as_deref(), &args.role)?;
    if !create(&name, &scenario.source.text)? {
        return Err(Error::usage(format!(
            "{name} already exists, and init overwrites nothing; edit it, or move it away"
        )));
    }
    super::print(&format!("wrote {name}\n"))?;
    for (path, text) in [(POLICY, policy), (WORKFLOW, workflow)] {
        let said =
            if create(path, &text)? { format!("wrote {path}") } else { format!("kept  {path}; add {name} to it") };
        super::print(&(said + "\n"))?;
    }
    if scenario.subject() == Subject::Launcher {
        let (command, host) = (shell_words(scenario.command()), scenario.file.host.clone().unwrap_or_default());
        super::print(&printable(&format!(
            "\nThe scenario runs `{command}`, which must start {host}.\nEdit `launcher` if yours takes other arguments.\n"
        )))?;
    }
    super::print(&format!("\nNext: sandproof run {name}\n"))?;
    Ok(Exit::Passed)
}

/// False where something has that name already.
fn create(path: &str, text: &str) -> Result<bool> {
    let cannot_write = |error| Error::unable(format!("cannot write {path}: {error}"));
    Path::new(path).parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot_write)?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(cannot_write),
    }
}
