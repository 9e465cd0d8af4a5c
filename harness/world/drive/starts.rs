//! PID 1's side of the shim: each CLI that a launcher starts, and whether it is at work.

use super::listener::{Listener, Party};
use super::shim::{Briefing, Report, receive, send};
use super::tap;
use crate::base::process::table;
use crate::protocol::paths;
use crate::world::model::Script;
use crate::world::observe::Observer;
use anyhow::{Context, Result};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

const MAX_STARTS: usize = 32;
const TICK: Duration = Duration::from_millis(20);
/// A CLI that has not ended so long after its last words is being kept alive.
const KEPT_ALIVE: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Starts(Arc<Mutex<Vec<Started>>>);

struct Started {
    /// The shim's.
    pid: i32,
    /// The launch that it works for.
    launch: usize,
    report: Report,
    /// Present while it has no prompt under way.
    idle_since: Option<Instant>,
    /// As heard on its input: the prompts for which no session has begun, and whether it was told more since the last.
    prompts_ahead: usize,
    was_told_more: bool,
}

/// Whether a CLI may have been given a prompt beyond those that have had their session.
#[derive(Clone, Copy, PartialEq)]
pub enum FurtherPrompt {
    /// None can reach it.
    Never,
    No,
    /// Only its request can tell.
    Maybe,
    Yes,
}

/// Who has sent a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    Cli(i32),
    /// No CLI that came through the shim is running.
    Stranger,
    /// Several are, and the request came from none of their processes.
    Unknown,
}

impl Started {
    fn is_running(&self) -> bool {
        self.report.start.exit_code.is_none() && table::is_alive(self.pid)
    }

    fn runs_in(&self, launch: usize) -> bool {
        self.launch == launch && self.is_running()
    }

    fn is_at_work_in(&self, launch: usize) -> bool {
        let waits = self.idle_since.is_some_and(|since| self.report.is_tapped || since.elapsed() > KEPT_ALIVE);
        self.runs_in(launch) && !waits
    }
}

impl Starts {
    pub fn listen(&self, briefing: Briefing, script: Arc<Script>, observer: Arc<Observer>) -> Result<()> {
        let listener = UnixListener::bind(paths::SHIM_SOCKET)?;
        let starts = self.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (starts, briefing) = (starts.clone(), briefing.clone());
                let (script, observer) = (script.clone(), observer.clone());
                let _ = std::thread::Builder::new().spawn(move || starts.serve(&stream, &briefing, &script, &observer));
            }
        });
        Ok(())
    }

    fn all(&self) -> MutexGuard<'_, Vec<Started>> {
        self.0.lock().expect("not poisoned")
    }

    fn serve(
        &self,
        stream: &UnixStream,
        briefing: &Briefing,
        script: &Arc<Script>,
        observer: &Arc<Observer>,
    ) -> Result<()> {
        let launch = script.working();
        let pid = getsockopt(stream, PeerCredentials)?.pid();
        observer.shim_starts();
        send(stream, briefing)?;
        let report: Report = receive(stream)?;
        let idle_since = report.is_tapped.then(Instant::now);
        self.admit(
            Started { pid, launch, report: report.clone(), idle_since, prompts_ahead: 0, was_told_more: false },
            script,
        )?;
        observer.cli_starts(Some(pid), &report.start.argv, &report.passed_on, &report.start.cwd);
        if report.opens_screen {
            observer.cli_opens_screen();
        }
        send(stream, &())?;
        let mut tapped = None;
        if report.is_tapped {
            let speech = briefing.host.protocol.as_ref().context("the host has no protocol")?.speaks;
            let listener = Listener::new(speech, script.clone(), observer.clone(), Party::Cli(pid));
            tapped = Some(tap::take_over(stream, listener)?);
        }
        // No further report comes from a shim that has become the CLI, or that was killed.
        let last = receive::<Report>(stream);
        if !briefing.exec {
            observer.cli_ends();
        }
        let mut last = last?;
        last.start.output.insert_str(0, &tapped.map(|output| output.finish()).unwrap_or_default());
        self.change(pid, |started| started.report = last);
        send(stream, &())
    }

    /// A further CLI waits while another is at work, so that its start does not disturb that one's probes.
    fn admit(&self, new: Started, script: &Script) -> Result<()> {
        let since = Instant::now();
        loop {
            let may_go = script.is_idle(new.launch, since);
            let mut all = self.all();
            if may_go || !all.iter().any(|other| other.is_at_work_in(new.launch)) {
                let earlier = all.iter().filter(|earlier| earlier.launch == new.launch).count();
                anyhow::ensure!(earlier < MAX_STARTS, "too many starts");
                all.push(new);
                return Ok(());
            }
            drop(all);
            std::thread::sleep(TICK);
        }
    }

    fn change(&self, pid: i32, change: impl FnOnce(&mut Started)) {
        self.all().iter_mut().rfind(|started| started.pid == pid).map(change);
    }

    pub fn note_work(&self, pid: i32, is_at_work: bool) {
        self.change(pid, |started| started.idle_since = (!is_at_work).then(Instant::now));
    }

    pub fn note_told(&self, pid: i32, is_prompt: bool) {
        self.change(pid, |started| {
            started.prompts_ahead += usize::from(is_prompt);
            started.was_told_more = true;
        });
    }

    pub fn note_session(&self, pid: i32) {
        self.change(pid, |started| {
            (started.prompts_ahead, started.was_told_more) = (started.prompts_ahead.saturating_sub(1), false);
        });
    }

    pub fn further_prompt(&self, pid: i32) -> FurtherPrompt {
        match self.all().iter().rfind(|started| started.pid == pid) {
            Some(started) if started.report.takes_one_prompt => FurtherPrompt::Never,
            Some(started) if started.prompts_ahead > 0 => FurtherPrompt::Yes,
            Some(started) if started.report.is_tapped && !started.was_told_more => FurtherPrompt::No,
            _ => FurtherPrompt::Maybe,
        }
    }

    /// A launcher may keep its CLI for the next launch.
    pub fn hand_on(&self, from: usize, to: usize) {
        self.all().iter_mut().filter(|started| started.runs_in(from)).for_each(|started| started.launch = to);
    }

    /// `port` is the one from which the request came.
    pub fn asker(&self, launch: usize, port: Option<u16>) -> Asker {
        match self.running(launch)[..] {
            [] => Asker::Stranger,
            [only] => Asker::Cli(only),
            ref several => {
                let mut lineage = port.and_then(table::owner_of_port).into_iter().flat_map(table::lineage);
                lineage.find(|pid| several.contains(pid)).map_or(Asker::Unknown, Asker::Cli)
            }
        }
    }

    /// The process ids of their shims, oldest first.
    pub fn running(&self, launch: usize) -> Vec<i32> {
        self.all().iter().filter(|started| started.runs_in(launch)).map(|started| started.pid).collect()
    }

    pub fn is_any_at_work(&self, launch: usize) -> bool {
        self.all().iter().any(|started| started.is_at_work_in(launch))
    }

    pub fn report(&self, pid: i32) -> Option<Report> {
        self.all().iter().rfind(|started| started.pid == pid).map(|started| started.report.clone())
    }

    pub fn of(&self, launch: usize) -> Vec<Report> {
        let report = |started: &Started| {
            let mut report = started.report.clone();
            report.start.was_idle = started.idle_since.is_some();
            report
        };
        self.all().iter().filter(|started| started.launch == launch).map(report).collect()
    }
}
