//! Drives a subject in a pseudo-terminal, as a person would: reads the screen, answers questions, and quits.

use super::{Driver, Start, note_failed_start};
use crate::base::process::capture::Capture;
use crate::base::process::pid_of;
use crate::catalog::{Approver, Terminal, TerminalQuestion};
use crate::protocol::LaunchRecord;
use crate::world::sys;
use anyhow::Result;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{OpenptyResult, Winsize, openpty};
use nix::unistd::Pid;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const ROWS: NonZeroU16 = NonZeroU16::new(60).expect("not zero");
const COLUMNS: NonZeroU16 = NonZeroU16::new(160).expect("not zero");
const SIZE: Winsize = Winsize { ws_row: ROWS.get(), ws_col: COLUMNS.get(), ws_xpixel: 0, ws_ypixel: 0 };
const TICK: Duration = Duration::from_millis(10);
/// Keys that follow each other sooner are taken for one paste.
const PAUSE: Duration = Duration::from_millis(50);
/// After so long, keys that had no effect are pressed again.
const PATIENCE: Duration = Duration::from_millis(1500);
const ENTER: &str = "\r";

pub struct InTerminal(pub Terminal);

impl Driver for InTerminal {
    fn drive(&self, start: &Start, record: &mut LaunchRecord) {
        if let Err(error) = self.attend(start, record) {
            note_failed_start(&error, record);
        }
    }

    fn lasts(&self) -> bool {
        true
    }
}

impl InTerminal {
    fn attend(&self, start: &Start, record: &mut LaunchRecord) -> Result<()> {
        let OpenptyResult { master, slave } = openpty(&SIZE, None)?;
        for end in [&master, &slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let streams = (slave.try_clone()?, slave.try_clone()?, slave);
        let child = start.children.spawn_with(&start.launch.argv, &start.launch.env, |command| {
            sys::give_terminal(command.stdin(streams.0).stdout(streams.1).stderr(streams.2));
        })?;
        let (pid, screen) = (pid_of(&child), Screen::new());
        start.becomes_subject(pid);
        let output = Capture::start(master.try_clone()?, Some(Box::new(screen.clone())))?;
        let person = Person { terminal: &self.0, start, pid, keyboard: master.into(), screen };
        person.work();
        start.await_end(pid, record);
        output.finish();
        record.stdout = person.screen.text();
        Ok(())
    }
}

#[derive(Clone)]
struct Screen(Arc<Mutex<vt100::Parser>>);

impl Screen {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(vt100::Parser::new(ROWS, COLUMNS, 0))))
    }

    fn text(&self) -> String {
        let contents = self.0.lock().expect("not poisoned").screen().contents();
        contents.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().expect("not poisoned").process(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Person<'a> {
    terminal: &'a Terminal,
    start: &'a Start<'a>,
    pid: Pid,
    keyboard: File,
    screen: Screen,
}

impl Person<'_> {
    fn work(&self) {
        let (script, lane) = (self.start.script, self.start.lane);
        while !self.has_ended(TICK) {
            if let Some(question) = self.question() {
                self.answer(question);
            } else if script.awaits_quit(lane) && !self.has_ended(PAUSE) {
                self.enter(&self.terminal.quit, || !script.awaits_quit(lane));
            }
        }
    }

    fn question(&self) -> Option<&TerminalQuestion> {
        let screen = self.screen.text();
        self.terminal.questions.iter().find(|question| question.shows.is_match(&screen))
    }

    /// The script waits meanwhile, since a key that met the next question would answer that.
    fn answer(&self, question: &TerminalQuestion) {
        let (script, lane) = (self.start.script, self.start.lane);
        let (refuses, requests) = (self.start.launch.person == Approver::Refuse, script.count_requests(lane));
        let has_gone_on = || script.count_requests(lane) > requests;
        script.hold(lane, true);
        if refuses {
            script.note_refusal(lane);
        }
        let shown = self.screen.text();
        let keys = if refuses { &question.refuse } else { &question.approve };
        self.press(keys.trim_end_matches(ENTER));
        // Enter takes what the screen has selected by then.
        if keys.ends_with(ENTER) && self.wait(PATIENCE, || self.screen.text() != shown) {
            self.press(ENTER);
        }
        let is_answered = || !question.shows.is_match(&self.screen.text());
        if self.wait(PATIENCE, is_answered) && refuses && !self.wait(PAUSE, has_gone_on) {
            let words = question.shows.captures(&shown).next().unwrap_or_default();
            script.note_turn_end(lane, words);
            if script.takes_further_prompt(lane) && !self.main_agent_goes_on(has_gone_on) {
                self.prompt_until(has_gone_on);
            }
        }
        script.hold(lane, false);
    }

    /// The refusal may have ended only a sub-agent, for which the main agent was waiting.
    fn main_agent_goes_on(&self, has_gone_on: impl Fn() -> bool) -> bool {
        let (script, lane) = (self.start.script, self.start.lane);
        if !script.has_parked_request(lane) {
            return false;
        }
        script.hold(lane, false);
        let goes_on = self.wait(PATIENCE, || has_gone_on() || script.awaits_quit(lane) || self.question().is_some());
        script.hold(lane, true);
        goes_on
    }

    fn prompt_until(&self, has_gone_on: impl Fn() -> bool) {
        while !self.has_ended(Duration::ZERO) && !has_gone_on() && self.question().is_none() {
            self.enter(&self.start.launch.prompt, &has_gone_on);
        }
    }

    /// Pastes a line, and sends it. A host that is still drawing may miss the key, so it is pressed until it has worked.
    fn enter(&self, line: &str, has_worked: impl Fn() -> bool) {
        self.press(&format!("\u{1b}[200~{line}\u{1b}[201~"));
        let began = Instant::now();
        while began.elapsed() < PATIENCE && !self.wait(PAUSE, || has_worked() || self.question().is_some()) {
            if self.has_ended(Duration::ZERO) {
                return;
            }
            self.press(ENTER);
        }
    }

    fn press(&self, keys: &str) {
        // A subject that reads no keys hangs, and the supervisor says so.
        let _ = (&self.keyboard).write_all(keys.as_bytes());
    }

    /// Whether it came true in time.
    fn wait(&self, limit: Duration, is_true: impl Fn() -> bool) -> bool {
        let began = Instant::now();
        while !is_true() {
            if began.elapsed() > limit || self.has_ended(TICK) {
                return false;
            }
        }
        true
    }

    fn has_ended(&self, within: Duration) -> bool {
        self.start.children.wait(self.pid, within).is_some()
    }
}
