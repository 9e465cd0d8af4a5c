//! Standing in for a child: it gets our signals, and we end as it did.

use super::{Ending, pid_of};
use nix::sys::signal::{Signal, kill, raise};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io;
use std::process::{Child, ExitCode};

/// The signals by which a process is asked to end.
pub const ENDING: [i32; 4] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT];

/// Make it before the child starts, so that no signal falls between the two.
pub struct Relay(Signals);

impl Relay {
    pub fn new() -> io::Result<Self> {
        Signals::new(ENDING.iter().chain(&[SIGCHLD])).map(Self)
    }

    /// Passes signals on until the child has ended.
    pub fn wait(mut self, child: &mut Child) -> io::Result<Ending> {
        for signal in self.0.forever() {
            if let Some(status) = child.try_wait()? {
                return Ok(status.into());
            }
            if signal != SIGCHLD {
                kill(pid_of(child), Signal::try_from(signal).ok())?;
            }
        }
        child.wait().map(Ending::from)
    }
}

/// Dies of the same signal, or gives the same exit code.
pub fn end_like(ending: Ending) -> io::Result<ExitCode> {
    match ending {
        Ending::Signal(SIGKILL) => raise(Signal::SIGKILL)?,
        Ending::Signal(number) => signal_hook::low_level::emulate_default_handler(number)?,
        Ending::Exit(_) => {}
    }
    Ok(u8::try_from(ending.code()).map_or(ExitCode::FAILURE, ExitCode::from))
}
