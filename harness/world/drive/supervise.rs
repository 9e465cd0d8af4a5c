//! Runs a world's launches.

use super::client::OverProtocol;
use super::headless::Headless;
use super::shim::Briefing;
use super::terminal::InTerminal;
use super::variables::PrivateVariables;
use super::watch::{Patience, TICK, Watch};
use super::wrapper::{self, Wrapper};
use super::{Driver, Start, Starts};
use crate::base::StepId;
use crate::catalog::{Drive, SubjectKind};
use crate::protocol::{CliStart, Launch, LaunchRecord, NOT_STORED, Orders, SESSION, Step, Unconfined};
use crate::world::Children;
use crate::world::model::{self, Script, Syllabus};
use crate::world::observe::Observer;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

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
        let script = Arc::new(Script::new(orders.host.clone(), orders.drive, observer.clone(), through_shim));
        model::serve(script.clone()).context("start the scripted model")?;
        if orders.subject == SubjectKind::Launcher {
            let exec = orders.launches.iter().any(|launch| launch.signal.is_some());
            let briefing = Briefing {
                host: orders.host.clone(),
                places: orders.places.clone(),
                exec,
                may_tap: orders.drive == Drive::Headless,
            };
            starts.listen(briefing, script.clone(), observer.clone()).context("listen for the shim")?;
        }
        let driver = driver(orders).context("the host has no such drive")?;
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
            SubjectKind::Flags => {
                let session = &self.orders.launches[0].session;
                self.observer.cli_is_told(None, serde_json::json!([session.parameters, session.turn]));
                self.observer.cli_is_prompted(
                    None,
                    session.parameters.get("cwd").and_then(|cwd| cwd.as_str()).map(str::to_owned),
                );
            }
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
            if launch.argv.iter().chain(&launch.resumes).any(|word| word.contains(SESSION)) {
                let Some(session) = self.session(&records) else {
                    let stopped = Some("the first launch did not show its session's id".to_owned());
                    records.push(LaunchRecord { number, stopped, ..LaunchRecord::default() });
                    break;
                };
                launch
                    .argv
                    .iter_mut()
                    .chain(&mut launch.resumes)
                    .for_each(|word| *word = word.replace(SESSION, &session));
            }
            records.extend(self.complete(number, &launch, None));
        }
        records
    }

    fn session(&self, earlier: &[LaunchRecord]) -> Option<String> {
        if let Some(opened) = &earlier.first()?.session {
            return Some(opened.clone());
        }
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
        let (passive, steps): (Vec<Step>, Vec<Step>) =
            launch.steps.iter().cloned().partition(|step| step.call.is_empty());
        passive.iter().for_each(|step| self.observer.before(step));
        let (mut syllabus, mut records) = (Some(Syllabus::new(launch.harmless.clone(), steps)), Vec::new());
        while let Some(due) = syllabus {
            let lane = self.script.open(launch, due, paused.take());
            let mut record = LaunchRecord {
                number,
                argv: launch.argv.clone(),
                env: launch.env.clone(),
                added: launch.added.clone(),
                ..LaunchRecord::default()
            };
            self.run(lane, launch, &mut record);
            record.shim = self.cli_starts(lane, launch);
            syllabus = self.script.close(lane, &mut record);
            paused = self.script.take_unused_pause(lane);
            records.push(record);
        }
        records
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
            lane,
            observer: &self.observer,
            private_variables: &self.private_variables,
            process: Mutex::new(None),
        };
        let (driver, starts) = (&self.driver, (self.orders.subject == SubjectKind::Launcher).then_some(&self.starts));
        let patience = if self.orders.is_main_trial { Patience::of_main_trial(self.timeout) } else { Patience::USUAL };
        let mut watch = Watch::new(&start, starts, self.timeout, patience, driver.lasts());
        let (done, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                driver.drive(&start, record);
                drop(done);
            });
            watch.until_end(|| ended.recv_timeout(TICK) != Err(mpsc::RecvTimeoutError::Timeout));
        });
        record.stopped = watch.stopped.or(record.stopped.take());
        record.signalled = watch.signalled;
        record.left_running = watch.left_running;
    }
}

fn driver(orders: &Orders) -> Option<Box<dyn Driver>> {
    Some(match (orders.subject, orders.drive) {
        (SubjectKind::Wrapper, _) => {
            Box::new(Wrapper { parallel: orders.parallel, list_variables: orders.is_main_trial })
        }
        (_, Drive::Headless) => Box::new(Headless),
        (_, Drive::Protocol) => {
            Box::new(OverProtocol { protocol: orders.host.protocol.clone()?, directory: orders.places.target.clone() })
        }
        (_, Drive::Terminal) => Box::new(InTerminal(orders.host.terminal.clone()?)),
    })
}
