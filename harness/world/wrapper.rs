//! Plays the host for a bare wrapper: runs each of the script's commands inside it, with no model in between.

use super::children::Running;
use super::{Children, layout};
use crate::base::process::capture::Clipped;
use crate::base::process::table;
use crate::model::{Reply, Request, Script};
use crate::observe::{Answer, LaunchRecord};
use crate::plan::Launch;
use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A wrapper that takes this long to start beside another is waiting for its turn.
const QUEUED: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(5);

pub struct Wrapper<'a> {
    pub launch: &'a Launch,
    pub children: &'a Children,
    /// Each command overlaps with a second start of the wrapper.
    pub parallel: bool,
}

impl Wrapper<'_> {
    /// Runs the script to its end. `current` tells the supervisor which process the subject is at the moment.
    pub fn drive(&self, script: &Script, current: &Mutex<Option<Pid>>, record: &mut LaunchRecord) {
        let mut request = Request { tools: ["bash".to_owned()].into(), ..Request::default() };
        let mut errors = Clipped::default();
        while let Reply::Call { id, call } = script.respond(&request) {
            let command = call.input.as_str().unwrap_or_default();
            let started = if self.parallel { self.overlap(command, record.number == 0) } else { self.start(command) };
            let running = match started {
                Ok(running) => running,
                Err(error) => {
                    errors.push(format!("{error:#}").as_bytes());
                    record.exit_code = Some(127);
                    break;
                }
            };
            *current.lock().expect("not poisoned") = Some(running.pid);
            record.exit_code = self.children.wait(running.pid, Duration::MAX);
            let stderr = running.stderr.finish();
            errors.push(stderr.as_bytes());
            let text = format!("exit code {}\n{}{stderr}", record.exit_code.unwrap_or(-1), running.stdout.finish());
            request.body.clone_from(&text);
            request.answers = [(id, Answer { text, ..Answer::default() })].into();
        }
        record.stderr = errors.text();
    }

    fn start(&self, command: &str) -> Result<Running> {
        let argv = self.launch.argv.iter().cloned().chain(["/bin/bash", "-c", command].map(str::to_owned));
        self.children.spawn(&argv.collect::<Vec<_>>(), &self.launch.env)
    }

    /// A wrapper lives for one command, so two launches overlap only if their commands do. The one that came first
    /// works while the second is alive; the second works after the first has cleaned up.
    fn overlap(&self, command: &str, comes_first: bool) -> Result<Running> {
        let (one, other) = if comes_first { (command, "true") } else { ("true", command) };
        let first = self.start_held("first", one)?;
        self.await_hold("first", &first, Duration::MAX);
        let second = self.start_held("second", other)?;
        self.await_hold("second", &second, QUEUED);
        self.release("first", &first);
        self.release("second", &second);
        Ok(if comes_first { first } else { second })
    }

    /// Starts a command that waits inside the wrapper for `release`, and fails if it cannot wait.
    fn start_held(&self, name: &str, command: &str) -> Result<Running> {
        self.start(&format!("{{ {} hold {name}; }} 2>&-; [ $? = 137 ] || exit 126; {command}", layout::ACT))
    }

    /// The waiting process, unless the wrapper ends or the time runs out first.
    fn await_hold(&self, name: &str, running: &Running, limit: Duration) -> Option<Pid> {
        let began = Instant::now();
        while self.children.wait(running.pid, TICK).is_none() && began.elapsed() < limit {
            if let Some(held) = table::alive().iter().find(|process| process.argv == [layout::ACT, "hold", name]) {
                return Some(Pid::from_raw(held.pid));
            }
        }
        None
    }

    /// Lets the command go on, and waits for its wrapper's end.
    fn release(&self, name: &str, running: &Running) {
        if let Some(held) = self.await_hold(name, running, Duration::MAX) {
            let _ = kill(held, Signal::SIGKILL);
        }
        self.children.wait(running.pid, Duration::MAX);
    }
}
