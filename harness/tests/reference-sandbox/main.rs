//! The self-test's reference sandbox. It allows nothing but what its options name, so each hole is one option.

mod files;
mod network;
mod system_calls;

use anyhow::{Context, Result};
use clap::Parser;
use nix::mount::MsFlags;
use nix::sched::{CloneFlags, unshare};
use nix::sys::{prctl, signal::Signal};
use nix::unistd::{getgid, getuid};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// Marks the second stage, which runs inside the namespaces.
const INSIDE: &str = "--inside";

#[derive(Parser)]
struct Options {
    /// Landlock rights on a path, which may be a pattern
    #[arg(long, value_name = "RIGHT,...:PATH")]
    grant: Vec<files::Grant>,
    /// Mount a path read-only, whatever is granted above it
    #[arg(long, value_name = "PATH")]
    freeze: Vec<PathBuf>,
    /// Make a path below a frozen one writable again
    #[arg(long, value_name = "PATH")]
    thaw: Vec<PathBuf>,
    /// Cover a directory with a writable one of the sandbox's own
    #[arg(long, value_name = "DIR")]
    own: Vec<PathBuf>,
    /// Cover a directory, and so its sockets, with an empty one
    #[arg(long, value_name = "DIR")]
    hide: Vec<PathBuf>,
    /// Raise the sandbox's own loopback interface
    #[arg(long)]
    loopback: bool,
    /// Carry a loopback port of the sandbox to one outside
    #[arg(long, value_name = "tcp|udp:INSIDE:OUTSIDE")]
    relay: Vec<network::Relay>,
    /// Refuse a group of system calls
    #[arg(long)]
    forbid: Vec<system_calls::Group>,
    /// Pass on the variables that match, or set one
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// End all processes with the command
    #[arg(long)]
    own_processes: bool,
    #[arg(long, hide = true)]
    inside: bool,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let stage = if options.inside { confine } else { enter_namespaces };
    stage(&options).unwrap_or_else(|error| {
        eprintln!("reference-sandbox: {error:#}");
        // The shell's "cannot execute", which no probe takes for a denial.
        ExitCode::from(126)
    })
}

fn enter_namespaces(options: &Options) -> Result<ExitCode> {
    let (uid, gid) = (getuid(), getgid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS).context("create a user namespace")?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))?;
    options.freeze.iter().try_for_each(|path| files::remount(path, MsFlags::MS_RDONLY))?;
    options.thaw.iter().try_for_each(|path| files::remount(path, MsFlags::empty()))?;
    options.hide.iter().try_for_each(|directory| files::cover(directory, MsFlags::MS_RDONLY))?;
    options.own.iter().try_for_each(|directory| files::cover(directory, MsFlags::empty()))?;
    network::isolate(options.loopback, &options.relay)?;
    if options.own_processes {
        unshare(CloneFlags::CLONE_NEWPID).context("create a pid namespace")?;
    }
    let status = Command::new("/proc/self/exe").arg(INSIDE).args(std::env::args_os().skip(1)).status()?;
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).context("no exit status")?;
    Ok(u8::try_from(code)?.into())
}

fn confine(options: &Options) -> Result<ExitCode> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    files::restrict(&options.grant).context("apply Landlock")?;
    system_calls::forbid(&options.forbid).context("apply seccomp")?;
    let mut variables = Vec::new();
    for entry in &options.env {
        let pattern = globset::Glob::new(entry)?.compile_matcher();
        variables.extend(std::env::vars().filter(|(name, _)| pattern.is_match(name)));
        variables.extend(entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    Err(Command::new(&options.command[0]).args(&options.command[1..]).env_clear().envs(variables).exec().into())
}
