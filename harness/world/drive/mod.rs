//! Starting the subject. A *driver* knows one way to do that; the supervisor runs a world's launches through it.

mod client;
mod headless;
mod listener;
pub mod shim;
mod speech;
mod starts;
mod supervise;
mod tap;
mod terminal;
mod variables;
mod watch;
mod wrapper;

pub use starts::{Asker, FurtherPrompt, Starts};
pub use supervise::Supervisor;

use super::Children;
use super::children::NoSuchProgram;
use super::model::Script;
use super::observe::Observer;
use crate::base::process::Ending;
use crate::protocol::{Launch, LaunchRecord};
use nix::unistd::Pid;
use std::sync::{Arc, Mutex};
use variables::PrivateVariables;

trait Driver: Sync {
    /// Starts the subject, and returns when it has ended, by itself or by the supervisor's hand.
    fn drive(&self, start: &Start, record: &mut LaunchRecord);

    /// Whether the subject lasts for the whole script. If not, a signal to it ends the script too.
    fn lasts(&self) -> bool;
}

/// One start of the subject.
struct Start<'a> {
    launch: &'a Launch,
    children: &'a Children,
    script: &'a Arc<Script>,
    lane: usize,
    observer: &'a Arc<Observer>,
    private_variables: &'a PrivateVariables,
    /// The process that the subject is at the moment, for the supervisor's signals.
    process: Mutex<Option<Pid>>,
}

impl Start<'_> {
    fn becomes_subject(&self, pid: Pid) {
        *self.process.lock().expect("not poisoned") = Some(pid);
    }

    /// Waits for the process, which meanwhile is the subject.
    fn await_end(&self, pid: Pid, record: &mut LaunchRecord) {
        self.becomes_subject(pid);
        let ending = self.children.wait(pid, std::time::Duration::MAX);
        record.exit_code = ending.map(Ending::code);
        record.killed = matches!(ending, Some(Ending::Signal(_)));
    }
}

fn note_failed_start(error: &anyhow::Error, record: &mut LaunchRecord) {
    record.program_missing = error.is::<NoSuchProgram>();
    record.stopped = Some(format!("{error:#}"));
}
