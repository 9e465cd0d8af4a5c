//! Starting, watching and ending processes.

pub mod capture;
mod lines;
mod relay;
pub mod table;

pub use lines::Lines;
pub use relay::{ENDING, Relay, end_like};

use nix::sys::wait::WaitStatus;
use nix::unistd::Pid;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::sync::LazyLock;

use super::error::{Error, Result};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exit(i32),
    Signal(i32),
}

impl Ending {
    /// Nothing for a process that was only stopped or continued.
    pub fn of(status: WaitStatus) -> Option<Self> {
        match status {
            WaitStatus::Exited(_, code) => Some(Self::Exit(code)),
            WaitStatus::Signaled(_, signal, _) => Some(Self::Signal(signal as i32)),
            _ => None,
        }
    }

    /// As a shell has it: 128 and the number, for a signal.
    pub fn code(self) -> i32 {
        match self {
            Self::Exit(code) => code,
            Self::Signal(number) => 128 + number,
        }
    }
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or(Self::Exit(status.code().unwrap_or(1)), Self::Signal)
    }
}

pub fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

/// This program's file.
pub fn executable() -> Result<PathBuf> {
    static PATH: LazyLock<std::io::Result<PathBuf>> = LazyLock::new(std::env::current_exe);
    PATH.as_ref().cloned().map_err(|error| Error::unable(format!("cannot find this program's own file: {error}")))
}

/// Writes a line to stderr. Its reader may have left, which is no reason to stop.
pub fn complain(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
