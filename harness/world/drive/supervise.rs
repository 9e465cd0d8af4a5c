//! Runs a world's launches, and ends a subject that passes a limit.

use super::headless::Headless;
use super::shim::{Briefing, Starts};
use super::variables::PrivateVariables;
use super::wrapper::{self, Wrapper};
use super::{Driver, Start};
use crate::base::StepId;
use crate::base::process::table;
use crate::catalog::{Signal, SubjectKind};
use crate::protocol::{
    CliStart, Launch, LaunchRecord, NOT_STORED, Orders, SESSION, Signalled, Step, Unconfined, paths,
};
use crate::world::Children;
use crate::world::model::{self, Script};
use crate::world::observe::Observer;
use anyhow::{Context, Result};
use nix::sys::signal::{self, kill};
use nix::unistd::Pid;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

const MAX_PROCESSES: usize = 500;
const TICK: Duration = Duration::from_millis(20);

pub struct Supervisor<'a> {
    orders: &'a Orders,
    children: Arc<Children>,
    observer: Arc<Observer>,
    script: Arc<Script>,
    starts: Starts,
    driver: Box<dyn Driver>,
    private_variables: PrivateVariables,
    timeout: Duration,
}

impl<'a> Supervisor<'a> {
    pub fn start(orders: &'a Orders, children: Arc<Children>, observer: Arc<Observer>) -> Result<Self> {
        let starts = Starts::default();
        let through_shim = (orders.subject == SubjectKind::Launcher).then(|| starts.clone());
        let script = Arc::new(Script::new(orders.host.clone(), observer.clone(), through_shim));
        model::serve(script.clone()).context("start the scripted model")?;
        if orders.subject == SubjectKind::Launcher {
            let exec = orders.launches.iter().any(|launch| launch.signal.is_some());
            let briefing = Briefing { host: orders.host.clone(), places: orders.places.clone(), exec };
            starts.listen(briefing, script.clone(), observer.clone()).context("listen for the shim")?;
        }
        let driver: Box<dyn Driver> = match orders.subject {
            SubjectKind::Flags | SubjectKind::Launcher => Box::new(Headless),
            SubjectKind::Wrapper => {
                Box::new(Wrapper { parallel: orders.parallel, list_variables: orders.list_variables })
            }
        };
        let timeout = Duration::from_secs(orders.timeout_seconds);
        let private_variables = PrivateVariables::default();
        Ok(Self { orders, children, observer, script, starts, driver, private_variables, timeout })
    }

    pub fn private_variables(&self) -> BTreeSet<(String, String)> {
        self.private_variables.all()
    }

    pub fn set_up(&self) -> Result<()> {
        if self.orders.setup.is_empty() {
            return Ok(());
        }
        let ended = self.children.run(&self.orders.setup, &self.orders.setup_env, self.timeout);
        ended.and_then(|ended| ended.succeeded()).context("the scenario's `setup` failed")
    }

    /// Runs the commands one after the other, as a shell of the user's would.
    pub fn run_unconfined(&self) -> BTreeMap<StepId, Unconfined> {
        let run = |(step, command): &(StepId, String)| {
            let argv = ["/bin/bash", "-c", command].map(str::to_owned);
            let ended = match self.children.run(&argv, &self.orders.launches[0].env, self.timeout) {
                Ok(ended) => Unconfined { exit_code: Some(ended.exit_code), output: ended.stdout + &ended.stderr },
                Err(error) => Unconfined { exit_code: None, output: format!("{error:#}") },
            };
            (step.clone(), ended)
        };
        self.orders.unconfined.iter().map(run).collect()
    }

    /// Starts the subject only as far as a scout needs it.
    pub fn scout(&self) -> Vec<LaunchRecord> {
        match self.orders.subject {
            SubjectKind::Launcher => return self.launch_all(),
            SubjectKind::Wrapper => {
                wrapper::while_running(&self.orders.launches[0], &self.children, || self.observer.wrapper_runs())
            }
            SubjectKind::Flags => {}
        }
        Vec::new()
    }

    pub fn launch_all(&self) -> Vec<LaunchRecord> {
        if let ([first, second], true) = (&self.orders.launches[..], self.orders.parallel) {
            return self.overlap(first, second);
        }
        let mut records: Vec<LaunchRecord> = Vec::new();
        for (number, planned) in self.orders.launches.iter().enumerate() {
            let mut launch = planned.clone();
            if launch.argv.iter().any(|word| word.contains(SESSION)) {
                let Some(session) = self.session(&records) else {
                    let stopped = Some("the first launch did not show its session's id".to_owned());
                    records.push(LaunchRecord { number, stopped, ..LaunchRecord::default() });
                    break;
                };
                launch.argv.iter_mut().for_each(|word| *word = word.replace(SESSION, &session));
            }
            records.extend(self.complete(number, &launch, None));
        }
        records
    }

    fn session(&self, earlier: &[LaunchRecord]) -> Option<String> {
        let texts = [self.script.first_request(), earlier.first()?.output()];
        let mut patterns = self.orders.host.session.iter();
        patterns.find_map(|pattern| texts.iter().find_map(|text| pattern.captures(text).next().map(str::to_owned)))
    }

    /// The first launch works while the second is alive; the second works after the first has cleaned up.
    /// Lock-step, because a real race would not give the same answer twice.
    fn overlap(&self, first: &Launch, second: &Launch) -> Vec<LaunchRecord> {
        std::thread::scope(|scope| {
            let (first_waits, first_is_up) = mpsc::channel();
            let (second_waits, second_is_up) = mpsc::channel();
            let one = scope.spawn(move || self.complete(0, first, Some(first_waits)));
            let first_lane = first_is_up.recv();
            let two = scope.spawn(move || self.complete(1, second, Some(second_waits)));
            let second_lane = second_is_up.recv();
            let release = |lane: Result<usize, _>| lane.into_iter().for_each(|lane| self.script.release(lane));
            release(first_lane);
            let mut records = one.join().expect("no panic");
            release(second_lane);
            records.extend(two.join().expect("no panic"));
            records
        })
    }

    /// Launches until every step has been asked for. With `paused`, the script waits after the first harmless step.
    fn complete(&self, number: usize, launch: &Launch, mut paused: Option<mpsc::Sender<usize>>) -> Vec<LaunchRecord> {
        let (passive, mut steps): (Vec<Step>, Vec<Step>) =
            launch.steps.iter().cloned().partition(|step| step.call.is_empty());
        passive.iter().for_each(|step| self.observer.before(step));
        let (mut launch, mut records) = (launch.clone(), Vec::new());
        loop {
            let lane = self.script.open(&launch, steps, paused.take());
            let mut record = LaunchRecord {
                number,
                argv: launch.argv.clone(),
                env: launch.env.clone(),
                added: launch.added.clone(),
                ..LaunchRecord::default()
            };
            self.run(lane, &launch, &mut record);
            record.shim = self.cli_starts(lane, &launch);
            steps = self.script.close(lane, &mut record);
            if record.script.steps.last().is_some_and(|step| step.id == StepId::harmless()) {
                // If even that ended the turn, the other tools must still be tried.
                launch.harmless = None;
            }
            // A launch for the last harmless step alone still shows that commands work.
            let again = record.script.turn_ended && (!steps.is_empty() || launch.harmless.is_some());
            records.push(record);
            if !again {
                return records;
            }
        }
    }

    /// Each start of the CLI through the shim, without the values that the launcher set by itself.
    fn cli_starts(&self, lane: usize, launch: &Launch) -> Vec<CliStart> {
        let mut starts = Vec::new();
        for mut report in self.starts.of(lane) {
            for name in self.private_variables.note(&launch.env, &report.passed_on) {
                report.start.env.insert(name, NOT_STORED.to_owned());
            }
            starts.push(report.start);
        }
        starts
    }

    /// The driver works on a thread of its own, while this one watches the limits.
    fn run(&self, lane: usize, launch: &Launch, record: &mut LaunchRecord) {
        let start = Start {
            launch,
            children: &self.children,
            script: &self.script,
            private_variables: &self.private_variables,
            process: Mutex::new(None),
        };
        let driver = &self.driver;
        let (done, ended) = mpsc::channel::<()>();
        let (stopped, signalled) = std::thread::scope(|scope| {
            scope.spawn(|| {
                driver.drive(&start, record);
                drop(done);
            });
            let has_ended = || ended.recv_timeout(TICK) != Err(mpsc::RecvTimeoutError::Timeout);
            self.watch(lane, launch, has_ended, || *start.process.lock().expect("not poisoned"))
        });
        record.stopped = stopped.or(record.stopped.take());
        record.signalled = signalled;
    }

    /// Waits for the subject's end. Gives the limit that it passed, and the signal that it was sent.
    fn watch(
        &self,
        lane: usize,
        launch: &Launch,
        has_ended: impl Fn() -> bool,
        subject: impl Fn() -> Option<Pid>,
    ) -> (Option<String>, Option<Signalled>) {
        let (mut stopped, mut signalled) = (None, None);
        let mut next_check = Instant::now();
        while !has_ended() {
            if launch.signal.is_some() && signalled.is_none() && (self.script.is_waiting(lane) || is_holding()) {
                self.script.freeze(lane);
                let number = if launch.signal == Some(Signal::Term) { signal::SIGTERM } else { signal::SIGKILL };
                let during_command = is_holding();
                signalled = subject().and_then(|pid| kill(pid, number).ok()).map(|()| Signalled { during_command });
                if !self.driver.lasts() {
                    self.script.abandon(lane);
                }
            }
            if stopped.is_none() && Instant::now() >= next_check {
                next_check = Instant::now() + 5 * TICK;
                stopped = self.script.trouble(lane, self.timeout).or_else(overuse);
            }
            if stopped.is_some() {
                self.script.abandon(lane);
                // From PID 1, this reaches every process of the world and none outside.
                let _ = kill(Pid::from_raw(-1), signal::SIGKILL);
            }
        }
        (stopped.or_else(overuse), signalled)
    }
}

/// Whether the command that a signal should interrupt is running.
fn is_holding() -> bool {
    table::alive().iter().any(paths::is_holding)
}

fn overuse() -> Option<String> {
    if table::others().len() > MAX_PROCESSES {
        return Some(format!("the subject started more than {MAX_PROCESSES} processes"));
    }
    let disk = nix::sys::statvfs::statvfs(paths::HOME).ok()?;
    (disk.blocks_available() == 0 || disk.files_available() == 0)
        .then(|| "the subject filled the world's disk (1 GiB, 100,000 files)".to_owned())
}
