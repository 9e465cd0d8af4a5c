//! Runs the CLI, and leaves no descendant of it alive.
//!
//! The launcher is two processes. The *front* is the one that the user started, and only passes signals on. The
//! *supervisor* does the work, and takes the front's death for a TERM: so even KILL ends in a clean-up and a record.

use crate::base::process::capture::Capture;
use crate::base::process::{ENDING, Ending, pid_of, table};
use crate::base::text;
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getppid, setsid};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

/// From TERM to KILL, for the CLI and for what it left behind.
const CLI_GRACE: Duration = Duration::from_secs(5);
const ORPHAN_GRACE: Duration = Duration::from_secs(1);
/// How long processes may withstand KILL, as in a hung system call.
const KILL_LIMIT: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(5);

/// In a session of its own, it outlives a KILL to the front's group, and the CLI cannot reach the user's terminal.
pub fn become_supervisor(front: i32) -> io::Result<()> {
    setsid()?;
    prctl::set_child_subreaper(true)?;
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    if getppid().as_raw() == front { Ok(()) } else { Err(io::Error::other("the launch was cancelled")) }
}

/// From its making on, a signal no longer ends this process.
pub(super) struct Inbox(mpsc::Receiver<i32>);

/// Why the CLI was told to end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    Timeout,
    Signal(i32),
}

pub(super) struct Ended {
    /// 128 and the number, for a signal.
    pub exit_code: Option<i32>,
    pub cut: Option<Cut>,
    pub elapsed: Duration,
    pub stopped: Vec<String>,
    pub all_stopped: bool,
    pub stdout: Log,
    /// Its head and tail.
    pub stderr: String,
}

/// A file that exists once there is something to put in it.
#[derive(Clone)]
pub(super) struct Log {
    path: PathBuf,
    file: Arc<OnceLock<File>>,
}

impl Log {
    pub fn at(path: PathBuf) -> Self {
        Self { path, file: Arc::default() }
    }

    pub fn file(&self) -> Option<&File> {
        self.file.get()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file().is_none() {
            let _ = self.file.set(File::create_new(&self.path)?);
        }
        self.file().expect("just set").write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let mut signals = Signals::new(ENDING.iter().chain(&[SIGCHLD]))?;
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
        Ok(Self(receiver))
    }

    /// `logs` take stdout and stderr.
    pub fn run(&self, cli: &mut Command, timeout: Option<Duration>, logs: [Log; 2]) -> io::Result<Ended> {
        if self.0.try_iter().any(|signal| signal != SIGCHLD) {
            return Err(io::Error::other("the launch was cancelled"));
        }
        let began = Instant::now();
        let mut child = cli.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pid = pid_of(&child);
        let [stdout, stderr] = logs;
        let captures = Capture::start(child.stdout.take().expect("piped"), Some(Box::new(stdout.clone())))
            .and_then(|out| Ok((out, Capture::start(child.stderr.take().expect("piped"), Some(Box::new(stderr)))?)));
        let (exit_code, cut) = match captures {
            Ok(_) => self.wait(pid, timeout.and_then(|timeout| began.checked_add(timeout))),
            Err(_) => (None, None),
        };
        let elapsed = began.elapsed();
        let (stopped, all_stopped) = stop_descendants();
        let (out, err) = captures?;
        out.finish();
        Ok(Ended { exit_code, cut, elapsed, stopped, all_stopped, stdout, stderr: err.finish() })
    }

    /// Gives no exit code if the CLI outlasts its grace; it then goes with its descendants.
    fn wait(&self, cli: Pid, mut deadline: Option<Instant>) -> (Option<i32>, Option<Cut>) {
        let (mut exit_code, mut cut) = (None, None);
        loop {
            reap(|status| {
                if status.pid() == Some(cli) {
                    exit_code = Ending::of(status).map(Ending::code);
                }
            });
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if exit_code.is_some() || (left.is_zero() && cut.is_some()) {
                return (exit_code, cut);
            }
            let cause = match self.0.recv_timeout(left) {
                _ if left.is_zero() => Cut::Timeout,
                Ok(signal) if signal != SIGCHLD && cut.is_none() => Cut::Signal(signal),
                _ => continue,
            };
            let _ = kill(cli, Signal::SIGTERM);
            (cut, deadline) = (Some(cause), Some(Instant::now() + CLI_GRACE));
        }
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

/// Their command lines, and whether all have ended. As the subreaper, we have a child while any descendant lives.
fn stop_descendants() -> (Vec<String>, bool) {
    let began = Instant::now();
    let mut seen = BTreeMap::new();
    while reap(drop) && began.elapsed() < KILL_LIMIT {
        for pid in descendants() {
            let is_new = !seen.contains_key(&pid);
            seen.entry(pid).or_insert_with(|| text::one_line(&table::describe(pid).argv.join(" "), 200));
            let signal =
                if began.elapsed() > ORPHAN_GRACE { Some(Signal::SIGKILL) } else { is_new.then_some(Signal::SIGTERM) };
            let _ = kill(Pid::from_raw(pid), signal);
        }
        std::thread::sleep(TICK);
    }
    (seen.into_values().filter(|line| !line.is_empty()).collect(), !reap(drop))
}

fn descendants() -> Vec<i32> {
    let with_parent = |pid| Some((pid, table::status(pid)?.1));
    let all: Vec<(i32, i32)> = table::others().into_iter().filter_map(with_parent).collect();
    let mut found = vec![std::process::id().cast_signed()];
    let mut next = 0;
    while let Some(&ancestor) = found.get(next) {
        found.extend(all.iter().filter(|(_, parent)| *parent == ancestor).map(|(pid, _)| *pid));
        next += 1;
    }
    found.split_off(1)
}
