//! Process 1 behind the wall. It starts the CLI, ends it when told to, and then ends whatever else is left.
//!
//! Its stdin is a socket to the supervisor: orders come in, and the end of that stream means "stop".

use crate::base::process::{Ending, complain, pid_of, table};
use crate::base::text;
use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// The first argument that makes this program the keeper.
pub const FLAG: &str = "__keeper";
/// From TERM to KILL, for the CLI and for what it left behind.
const CLI_GRACE: Duration = Duration::from_secs(5);
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(5);

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub program: PathBuf,
    /// With the name by which the program is called.
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub stdin: PathBuf,
    pub timeout: Option<Duration>,
}

/// Sent with nothing in it once the CLI runs, and again at the end.
#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    /// 128 and the number, for a signal. None if the CLI outlasted its grace.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub elapsed: Duration,
    /// The command lines of the processes that outlived the CLI.
    pub stopped: Vec<String>,
}

enum Event {
    ChildEnded,
    Stop,
}

pub fn main() -> ExitCode {
    keep().map_or_else(
        |error| {
            complain(format_args!("{error:#}"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn keep() -> Result<()> {
    anyhow::ensure!(std::process::id() == 1, "the keeper runs only behind the wall");
    // No command may reach the socket through /proc.
    nix::sys::prctl::set_dumpable(false)?;
    let mut supervisor = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut send =
        |account: &Account| -> Result<()> { Ok(writeln!(supervisor, "{}", serde_json::to_string(account)?)?) };
    let orders: Orders = serde_json::from_str(&io::stdin().lines().next().context("no orders came")??)?;
    let events = listen()?;

    let began = Instant::now();
    let mut cli = Command::new(&orders.program);
    cli.arg0(&orders.argv[0]).args(&orders.argv[1..]).env_clear().envs(&orders.env).current_dir(&orders.cwd);
    cli.stdin(File::open(&orders.stdin)?).process_group(0);
    let child = cli.spawn().with_context(|| format!("cannot start {}", orders.program.display()))?;
    send(&Account::default())?;
    let mut account = wait(pid_of(&child), orders.timeout.and_then(|timeout| began.checked_add(timeout)), &events);
    account.elapsed = began.elapsed();
    account.stopped = stop_the_rest();
    send(&account)
}

fn listen() -> io::Result<mpsc::Receiver<Event>> {
    let (sender, receiver) = mpsc::channel();
    let (mut signals, on_signal) = (Signals::new([SIGCHLD])?, sender.clone());
    std::thread::Builder::new().spawn(move || signals.forever().try_for_each(|_| on_signal.send(Event::ChildEnded)))?;
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        sender.send(Event::Stop)
    })?;
    Ok(receiver)
}

fn wait(cli: Pid, mut deadline: Option<Instant>, events: &mpsc::Receiver<Event>) -> Account {
    let (mut account, mut is_told) = (Account::default(), false);
    loop {
        reap(|status| {
            if status.pid() == Some(cli) {
                account.exit_code = Ending::of(status).map(Ending::code);
            }
        });
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        if account.exit_code.is_some() || (left.is_zero() && is_told) {
            return account;
        }
        match events.recv_timeout(left) {
            _ if left.is_zero() => account.timed_out = true,
            Ok(Event::Stop) if !is_told => {}
            _ => continue,
        }
        let _ = kill(cli, Signal::SIGTERM);
        (is_told, deadline) = (true, Some(Instant::now() + CLI_GRACE));
    }
}

/// Collects the children that have ended. False if none is left.
fn reap(mut hear: impl FnMut(WaitStatus)) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(status) => hear(status),
            Err(Errno::ECHILD) => return false,
            Err(_) => {}
        }
    }
}

/// Gives their command lines. The kernel kills those that withstand TERM, when this process ends.
fn stop_the_rest() -> Vec<String> {
    let began = Instant::now();
    let mut seen = BTreeMap::new();
    while reap(drop) && began.elapsed() < ORPHAN_GRACE {
        for process in table::alive() {
            seen.entry(process.pid).or_insert_with(|| {
                let _ = kill(Pid::from_raw(process.pid), Signal::SIGTERM);
                text::one_line(&process.argv.join(" "), 200)
            });
        }
        std::thread::sleep(TICK);
    }
    seen.into_values().filter(|line| !line.is_empty()).collect()
}
