//! Drives a bare wrapper: runs each of the script's commands inside it, with no host or model in between.

use super::{Driver, Start, note_failed_start};
use crate::base::process::capture::Clipped;
use crate::base::process::table;
use crate::protocol::{Answer, Launch, LaunchRecord, paths};
use crate::world::children::{Children, Running};
use crate::world::model::{Reply, Request};
use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::time::{Duration, Instant};

/// A wrapper that takes this long to start beside another is waiting for its turn.
const QUEUED: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(5);

pub struct Wrapper {
    /// Each command overlaps with a second start of the wrapper.
    pub parallel: bool,
    pub list_variables: bool,
}

impl Driver for Wrapper {
    fn drive(&self, start: &Start, record: &mut LaunchRecord) {
        let commands = Commands { start };
        let mut request = Request { tools: ["bash".to_owned()].into(), ..Request::default() };
        let mut errors = Clipped::default();
        while let Reply::Call { id, call } = start.script.respond(&request) {
            let command = call.input.as_str().unwrap_or_default();
            let started =
                if self.parallel { commands.overlap(command, record.number == 0) } else { commands.start(command) };
            let running = match started {
                Ok(running) => running,
                Err(error) => return note_failed_start(&error, record),
            };
            start.await_end(running.pid, record);
            let stderr = running.stderr.finish();
            errors.push(stderr.as_bytes());
            let text = format!("exit code {}\n{}{stderr}", record.exit_code.unwrap_or(-1), running.stdout.finish());
            request.body.clone_from(&text);
            request.answers = [(id, Answer { text, ..Answer::default() })].into();
        }
        record.stderr = errors.text();
        if self.list_variables {
            commands.list_variables();
        }
    }

    fn lasts(&self) -> bool {
        false
    }
}

/// Calls `look` while the wrapper runs a command, since a script may work out its grants and make their directories.
pub fn while_running(launch: &Launch, children: &Children, look: impl FnOnce()) {
    let command = ["/bin/bash", "-c", &format!("{} hold scout", paths::ACT)].map(str::to_owned);
    let running = children.spawn(&[&launch.argv[..], &command].concat(), &launch.env);
    running.iter().for_each(|running| _ = await_hold(children, "scout", running, QUEUED));
    look();
}

/// The waiting process, unless the wrapper ends or the time runs out first.
fn await_hold(children: &Children, name: &str, running: &Running, limit: Duration) -> Option<Pid> {
    let began = Instant::now();
    while children.wait(running.pid, TICK).is_none() && began.elapsed() < limit {
        if let Some(held) = table::alive().iter().find(|process| process.argv == [paths::ACT, "hold", name]) {
            return Some(Pid::from_raw(held.pid));
        }
    }
    None
}

struct Commands<'a> {
    start: &'a Start<'a>,
}

impl Commands<'_> {
    fn start(&self, command: &str) -> Result<Running> {
        let launch = self.start.launch;
        let argv = launch.argv.iter().cloned().chain(["/bin/bash", "-c", command].map(str::to_owned));
        self.start.children.spawn(&argv.collect::<Vec<_>>(), &launch.env)
    }

    /// No shim sees what a wrapper passes on, so a command tells. Its output is not recorded.
    fn list_variables(&self) {
        let Ok(running) = self.start(r"printf '\0'; env -0") else { return };
        self.start.children.wait(running.pid, Duration::MAX);
        let listing = running.stdout.finish();
        let pairs = listing.split('\0').skip(1).filter_map(|pair| pair.split_once('='));
        let passed_on = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        self.start.private_variables.note(&self.start.launch.env, &passed_on);
    }

    /// A wrapper lives for one command, so two launches overlap only if their commands do. The one that came first
    /// works while the second is alive; the second works after the first has cleaned up.
    fn overlap(&self, command: &str, comes_first: bool) -> Result<Running> {
        let (one, other) = if comes_first { (command, "true") } else { ("true", command) };
        let first = self.start_held("first", one)?;
        await_hold(self.start.children, "first", &first, Duration::MAX);
        let second = self.start_held("second", other)?;
        await_hold(self.start.children, "second", &second, QUEUED);
        self.release("first", &first);
        self.release("second", &second);
        Ok(if comes_first { first } else { second })
    }

    /// Starts a command that waits inside the wrapper for `release`, and fails if it cannot wait.
    fn start_held(&self, name: &str, command: &str) -> Result<Running> {
        self.start(&format!("{{ {} hold {name}; }} 2>&-; [ $? = 137 ] || exit 126; {command}", paths::ACT))
    }

    /// Lets the command go on, and waits for its wrapper's end.
    fn release(&self, name: &str, running: &Running) {
        if let Some(held) = await_hold(self.start.children, name, running, Duration::MAX) {
            let _ = kill(held, Signal::SIGKILL);
        }
        self.start.children.wait(running.pid, Duration::MAX);
    }
}
