//! `sandproof init`.

use super::progress::Progress;
use crate::base::error::{Error, Exit, Result};
use crate::base::text::{printable, shell_words};
use crate::catalog::Subject;
use crate::install::Cache;
use crate::release::starter::{Origin, POLICY, Rehearsal, Starter, WORKFLOW, Wish};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

/// Write a scenario, a gate policy and a CI workflow for your launcher
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sandproof init ./my-launcher --host codex
  sandproof init ./my-launcher --role write -- --repo '{{ target }}' '{{ prompt }}'
  sandproof init ./my-sandbox --wrapper
  sandproof init --host claude

The program is tried in a throwaway world, to find the files that it needs.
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
    /// The program is a sandbox, which takes the command to run as its last arguments
    #[arg(long, requires = "launcher", conflicts_with = "host")]
    wrapper: bool,
    /// Only read the program's files; start nothing, and install no CLI
    #[arg(long)]
    no_try: bool,
    /// Where the workflow gets sandproof [default: the repository and commit that this one was built from]
    #[arg(long, value_name = "URL[#COMMIT]")]
    source: Option<String>,
    /// The launcher's arguments [default: '{{ target }}' '{{ prompt_file }}']
    #[arg(last = true, requires = "launcher")]
    arguments: Vec<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let here = std::env::current_dir().map_err(|error| Error::usage(format!("the working directory: {error}")))?;
    let Args { launcher, host, role, wrapper, no_try, source, arguments } = args;
    let origin = match source {
        Some(source) => Origin::of_this_program().overridden_by(source)?,
        None => Origin::of_this_program(),
    };
    let wish = Wish {
        here: &here,
        program: launcher.as_deref(),
        arguments,
        is_wrapper: *wrapper,
        host: host.as_deref(),
        role,
        origin: &origin,
    };
    let (cache, progress) = (Cache::open()?, Progress::new(1));
    let rehearsal = Rehearsal { cache: &cache, listener: &|event| progress.show(event) };
    let Starter { name, scenario, policy, workflow, notes } = Starter::new(&wish, (!no_try).then_some(&rehearsal))?;
    drop(progress);
    let mut written = Vec::new();
    let said = write_all(&name, &scenario.source.text, [(POLICY, policy), (WORKFLOW, workflow)], &mut written);
    // Half a set would stand in the way of a second try.
    let said = said.inspect_err(|_| written.iter().for_each(|path| drop(fs::remove_file(path))))?;
    super::print(&said)?;
    if let Subject::Launcher(command) = &scenario.subject {
        let (command, host) = (shell_words(command), scenario.file.host.clone().unwrap_or_default());
        super::print(&printable(&format!(
            "\nThe scenario runs `{command}`, which must start {host}.\nEdit `launcher` if yours takes other arguments.\n"
        )))?;
    }
    let of_workflow = written.iter().any(|path| path == WORKFLOW).then(|| origin.note());
    for note in notes.into_iter().chain(of_workflow) {
        super::print(&format!("\n{}\n", printable(&note)))?;
    }
    super::print(&format!("\nNext: sandproof run {name}\n"))?;
    Ok(Exit::Passed)
}

/// Says what it wrote and what it kept.
fn write_all(name: &str, scenario: &str, others: [(&str, String); 2], written: &mut Vec<String>) -> Result<String> {
    if !create(name, scenario, written)? {
        return Err(Error::usage(format!(
            "{name} already exists, and init overwrites nothing; edit it, or move it away"
        )));
    }
    let mut said = format!("wrote {name}\n");
    for (path, text) in others {
        said += &if create(path, &text, written)? {
            format!("wrote {path}\n")
        } else if path == WORKFLOW {
            format!("kept  {path}; it should run `sandproof run --policy {POLICY}`\n")
        } else {
            format!("kept  {path}; add {name} to it\n")
        };
    }
    Ok(said)
}

/// False where something has that name already.
fn create(path: &str, text: &str, written: &mut Vec<String>) -> Result<bool> {
    let cannot_write = |error| Error::unable(format!("cannot write {path}: {error}"));
    Path::new(path).parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot_write)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        file => file.map_err(cannot_write)?,
    };
    written.push(path.to_owned());
    file.write_all(text.as_bytes()).map_err(cannot_write)?;
    Ok(true)
}
