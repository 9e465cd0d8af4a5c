//! Runs the CLI behind the wall, and waits until nothing is left there.
//!
//! The launcher is two processes. The *front* is the one that the user started, and only passes signals on. The
//! *supervisor* does the work, and takes the front's death for a TERM: so even KILL ends in a clean-up and a record.

use super::log::Log;
use super::wall::keeper::{self, Account, Orders};
use super::wall::{Login, Wall};
use crate::base::process::capture::Capture;
use crate::base::process::{self, ENDING};
use crate::base::text;
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{getppid, setsid};
use signal_hook::iterator::Signals;
use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

/// How long a refreshed login may wait until it is saved.
const TICK: Duration = Duration::from_millis(20);

/// In a session of its own, it outlives a KILL to the front's group, and the CLI cannot reach the user's terminal.
pub fn become_supervisor(front: i32) -> io::Result<()> {
    setsid()?;
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    if getppid().as_raw() == front { Ok(()) } else { Err(io::Error::other("the launch was cancelled")) }
}

enum Event {
    Signal(i32),
    /// Nothing is left behind the wall. With the keeper's last account, if the CLI was started.
    Empty(Option<Account>),
}

/// From its making on, a signal no longer ends this process.
pub(super) struct Inbox {
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
}

pub(super) struct Ended {
    pub account: Account,
    /// The signal for which the CLI was told to end.
    pub signal: Option<i32>,
    pub stdout: Log,
    /// Its head and tail.
    pub stderr: String,
    /// What went wrong beside the CLI.
    pub troubles: Vec<String>,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let mut signals = Signals::new(ENDING)?;
        let (sender, events) = mpsc::channel();
        let on_signal = sender.clone();
        std::thread::Builder::new()
            .spawn(move || signals.forever().try_for_each(|signal| on_signal.send(Event::Signal(signal))))?;
        Ok(Self { sender, events })
    }

    /// `logs` take stdout and stderr. An error means that the CLI was not started.
    pub fn run(&self, wall: &Wall, orders: &Orders, logins: &mut [Login], logs: [Log; 2]) -> io::Result<Ended> {
        if self.events.try_recv().is_ok() {
            return Err(io::Error::other("the launch was cancelled"));
        }
        let (mut socket, keepers_end) = UnixStream::pair()?;
        let accounts = BufReader::new(socket.try_clone()?).lines();
        let mut command = wall.command();
        command.arg(process::executable().map_err(|error| io::Error::other(error.message))?).arg(keeper::FLAG);
        let mut bwrap =
            command.stdin(OwnedFd::from(keepers_end)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        drop(command);
        let [stdout, stderr] = logs;
        let out = Capture::start(bwrap.stdout.take().expect("piped"), Some(Box::new(stdout.clone())))?;
        let err = Capture::start(bwrap.stderr.take().expect("piped"), Some(Box::new(stderr.clone())))?;
        let sender = self.sender.clone();
        std::thread::Builder::new().spawn(move || {
            let last = accounts.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()).last();
            let _ = bwrap.wait();
            sender.send(Event::Empty(last))
        })?;
        // If the wall did not come up, its own words say why.
        let _ = socket.write_all((serde_json::to_string(orders)? + "\n").as_bytes());

        let mut signal = None;
        let account = loop {
            match self.events.recv_timeout(TICK) {
                Ok(Event::Empty(account)) => break account,
                Ok(Event::Signal(number)) => {
                    signal = signal.or(Some(number));
                    let _ = socket.shutdown(Shutdown::Write);
                }
                Err(_) => logins.iter_mut().for_each(|login| drop(login.exchange())),
            }
        };
        out.finish();
        let said = err.finish();
        let account = account.ok_or_else(|| io::Error::other(text::one_line(&said, 600)))?;
        let mut troubles: Vec<String> = logins.iter_mut().filter_map(|login| login.exchange().err()).collect();
        troubles.extend([&stdout, &stderr].into_iter().filter_map(Log::close));
        Ok(Ended { account, signal, stdout, stderr: said, troubles })
    }
}
