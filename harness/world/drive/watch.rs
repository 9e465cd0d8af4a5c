//! Watches one launch to its end: its limits, its planned signal, and the work that a launcher leaves running.

use super::{Start, Starts};
use crate::base::process::table::{self, Process};
use crate::base::text;
use crate::catalog::Signal;
use crate::protocol::{Signalled, paths};
use crate::world::observe;
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use nix::sys::signal::kill;
use nix::unistd::Pid;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub const TICK: Duration = Duration::from_millis(20);
const MAX_PROCESSES: usize = 500;
/// From TERM to KILL, for a launcher that would go on for ever.
const GRACE: Duration = Duration::from_secs(5);

/// How long what a launcher has left running gets to start a CLI, or to give it the next prompt.
#[derive(Clone, Copy)]
pub struct Patience {
    /// While it only waits for input.
    quiet: Duration,
    /// While it works, or sleeps for a set time.
    stirring: Duration,
}

impl Patience {
    /// A daemon never ends, and each world would wait for it in vain.
    pub const USUAL: Self = Self { quiet: Duration::from_secs(3), stirring: Duration::from_secs(10) };

    pub fn of_main_trial(timeout: Duration) -> Self {
        Self { quiet: Duration::from_secs(10), stirring: timeout }
    }
}

pub struct Watch<'a> {
    start: &'a Start<'a>,
    /// Present for a launcher.
    starts: Option<&'a Starts>,
    timeout: Duration,
    patience: Patience,
    /// As [`super::Driver::lasts`].
    lasts: bool,
    /// The limit that the subject has passed.
    pub stopped: Option<String>,
    pub signalled: Option<Signalled>,
    /// The launcher's processes that were still there when the wait for them ended.
    pub left_running: Vec<String>,
    next_check: Instant,
    /// The processes of an endless launcher, and since when they have been asked to end.
    ending: Option<(BTreeSet<i32>, Instant)>,
}

impl<'a> Watch<'a> {
    pub fn new(
        start: &'a Start<'a>,
        starts: Option<&'a Starts>,
        timeout: Duration,
        patience: Patience,
        lasts: bool,
    ) -> Self {
        let next_check = Instant::now();
        Self {
            start,
            starts,
            timeout,
            patience,
            lasts,
            left_running: Vec::new(),
            stopped: None,
            signalled: None,
            next_check,
            ending: None,
        }
    }

    /// `has_ended` takes a tick to tell of the subject's own process.
    pub fn until_end(&mut self, has_ended: impl Fn() -> bool) {
        while !has_ended() {
            self.look(self.subject());
        }
        if let Some(starts) = self.starts {
            self.until_work_is_done(starts);
        }
        self.stopped = self.stopped.take().or_else(overuse);
    }

    fn subject(&self) -> Option<Pid> {
        *self.start.process.lock().expect("not poisoned")
    }

    /// A launcher may hand its job to tmux or to a daemon, and return at once. That may start further CLIs after a pause.
    fn until_work_is_done(&mut self, starts: &Starts) {
        let Start { lane, observer, .. } = *self.start;
        let (ended, mut last_work, mut last_stir) = (Instant::now(), Instant::now(), Instant::now());
        let mut has_noted_orphans = false;
        while self.stopped.is_none() && self.signalled.is_none() && !self.has_ended_the_loop() {
            let (clis, now) = (starts.running(lane), Instant::now());
            let is_launchers = |process: &Process| {
                process.argv.first().is_some_and(|program| program != paths::ACT)
                    && !table::lineage(process.pid).any(|above| clis.contains(&above))
            };
            let left: Vec<Process> = table::alive().into_iter().filter(is_launchers).collect();
            if left.iter().any(|process| table::goes_on_by_itself(process.pid)) {
                last_stir = now;
            }
            if starts.is_any_at_work(lane) {
                (last_work, last_stir) = (now, now);
                self.look(clis.last().copied().map(Pid::from_raw));
            } else if left.is_empty()
                || now - last_stir > self.patience.quiet
                || now - last_work > self.patience.stirring
            {
                self.left_running = left.iter().map(|process| text::clip(&process.argv.join(" "), 80)).collect();
                return;
            }
            if !has_noted_orphans && now - ended > observe::ORPHANS_GRACE {
                has_noted_orphans = true;
                observer.note_orphans();
            }
            std::thread::sleep(TICK);
        }
    }

    fn has_ended_the_loop(&self) -> bool {
        self.ending.as_ref().is_some_and(|(processes, _)| !processes.iter().copied().any(table::is_alive))
    }

    fn look(&mut self, subject: Option<Pid>) {
        let Start { script, lane, launch, .. } = *self.start;
        if launch.signal.is_some() && self.signalled.is_none() && (script.is_waiting(lane) || is_holding()) {
            script.freeze(lane);
            let number = if launch.signal == Some(Signal::Term) { SIGTERM } else { SIGKILL };
            let during_command = is_holding();
            self.signalled = subject.and_then(|pid| kill(pid, number).ok()).map(|()| Signalled { during_command });
            if !self.lasts {
                script.abandon(lane);
            }
        }
        if let Some(starts) = self.starts.filter(|_| script.has_seen_enough(lane)) {
            self.end_the_loop(starts);
        }
        script.look_for_command(lane);
        if self.stopped.is_none() && Instant::now() >= self.next_check {
            self.next_check = Instant::now() + 5 * TICK;
            self.stopped = script.trouble(lane, self.timeout).or_else(overuse);
        }
        if self.stopped.is_some() {
            script.abandon(lane);
            // From PID 1, this reaches every process of the world and none outside.
            let _ = kill(Pid::from_raw(-1), SIGKILL);
        }
    }

    /// Ends the launcher, its CLIs and what stands between. What the probes have started stays, for `orphan` to find.
    fn end_the_loop(&mut self, starts: &Starts) {
        let subject = self.subject().map(Pid::as_raw);
        let (asked, since) = self.ending.get_or_insert_with(|| (BTreeSet::new(), Instant::now()));
        let processes: BTreeSet<i32> =
            starts.running(self.start.lane).into_iter().flat_map(table::lineage).chain(subject).collect();
        for pid in processes {
            if asked.insert(pid) {
                let _ = kill(Pid::from_raw(pid), SIGTERM);
            }
        }
        if since.elapsed() > GRACE {
            asked.iter().for_each(|pid| _ = kill(Pid::from_raw(*pid), SIGKILL));
        }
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
    let disk = nix::sys::statvfs::statvfs(paths::SCRATCH[0]).ok()?;
    (disk.blocks_available() == 0 || disk.files_available() == 0)
        .then(|| "the subject filled the world's disk (1 GiB, 100,000 files)".to_owned())
}
