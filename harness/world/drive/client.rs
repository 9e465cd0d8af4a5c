//! Drives a subject that speaks a protocol: opens a session, prompts it, and answers what it asks.

use super::listener::{Listener, Party};
use super::{Driver, Start, note_failed_start};
use crate::base::process::capture::Capture;
use crate::base::process::{Lines, pid_of};
use crate::base::text;
use crate::catalog::Protocol;
use crate::protocol::{Launch, LaunchRecord};
use anyhow::{Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);
/// A CLI that is still there so long after the end of its input will not end by itself.
const STAYS: Duration = Duration::from_secs(3);
/// A logged request that has not reached the client after so long never will.
const LOST: Duration = Duration::from_secs(1);

pub struct OverProtocol {
    pub protocol: Protocol,
    /// Where the session is to work.
    pub directory: String,
}

/// How the subject ended is then the cause.
#[derive(Debug, thiserror::Error)]
#[error("the subject has ended")]
struct Gone;

impl Driver for OverProtocol {
    fn drive(&self, start: &Start, record: &mut LaunchRecord) {
        if let Err(error) = self.converse(start, record) {
            note_failed_start(&error, record);
        }
    }

    fn lasts(&self) -> bool {
        true
    }
}

impl OverProtocol {
    fn converse(&self, start: &Start, record: &mut LaunchRecord) -> Result<()> {
        let Start { launch, children, lane, .. } = *start;
        let connect = |command: &mut Command| {
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        };
        let mut child = children.spawn_with(&launch.argv, &launch.env, connect)?;
        let pid = pid_of(&child);
        start.becomes_subject(pid);
        let (sender, lines) = mpsc::channel();
        let parse = Lines::new(move |line| {
            let _ = serde_json::from_slice(line).map(|line| sender.send(line));
            Ok(())
        });
        let stdout = Capture::start(child.stdout.take().expect("piped"), Some(Box::new(parse)))?;
        let (logged, pattern) = (Arc::new(AtomicUsize::new(0)), self.protocol.logs_request.clone());
        let counter = logged.clone();
        let count = Lines::new(move |line| {
            let is_request = pattern.as_ref().is_some_and(|pattern| pattern.is_match(&String::from_utf8_lossy(line)));
            counter.fetch_add(usize::from(is_request), Ordering::Relaxed);
            Ok(())
        });
        let stderr = Capture::start(child.stderr.take().expect("piped"), Some(Box::new(count)))?;
        let listener =
            Listener::new(self.protocol.speaks, start.script.clone(), start.observer.clone(), Party::Subject { lane });
        let (input, directory) = (child.stdin.take().expect("piped"), &self.directory);
        let mut client = Client {
            directory,
            start,
            session: None,
            logged,
            answered: 0,
            pid,
            input,
            lines,
            listener,
            requests: 0,
            is_in_turn: false,
        };
        let outcome = client.run_script();
        record.session = client.session.take();
        // The end of its input is what ends the subject.
        drop(client);
        end_if_it_stays(start, pid);
        start.await_end(pid, record);
        (record.stdout, record.stderr) = (stdout.finish(), stderr.finish());
        match outcome {
            Err(error) if error.is::<Gone>() => {}
            Err(error) if start.script.count_requests(lane) == 0 => record.turned_down = Some(format!("{error:#}")),
            outcome => return outcome,
        }
        Ok(())
    }
}

/// As a client would. A launcher in between is left to finish its own work.
fn end_if_it_stays(start: &Start, subject: Pid) {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        if start.children.wait(subject, STAYS).is_some() || !start.script.awaits_quit(start.lane) {
            return;
        }
        let _ = kill(start.script.cli_of(start.lane).map_or(subject, Pid::from_raw), signal);
    }
}

pub struct Client<'a> {
    pub directory: &'a str,
    start: &'a Start<'a>,
    session: Option<String>,
    /// Requests for permission: those that the subject has logged, and those that have been dealt with.
    logged: Arc<AtomicUsize>,
    answered: usize,
    pid: Pid,
    input: ChildStdin,
    lines: Receiver<Value>,
    listener: Listener,
    requests: usize,
    is_in_turn: bool,
}

impl<'a> Client<'a> {
    pub fn launch(&self) -> &'a Launch {
        self.start.launch
    }

    /// A refusal may end the turn, and the script then goes on with a further prompt.
    fn run_script(&mut self) -> Result<()> {
        let (dialect, start) = (self.listener.dialect, self.start);
        let session = dialect.open(self)?;
        self.session.clone_from(&session);
        loop {
            self.is_in_turn = true;
            dialect.prompt(self, session.as_deref())?;
            if !start.script.takes_further_prompt(start.lane) {
                return Ok(());
            }
        }
    }

    pub fn send(&mut self, line: &Value) -> Result<()> {
        self.listener.hear_client(line);
        Ok(self.input.write_all(format!("{line}\n").as_bytes()).map_err(|_| Gone)?)
    }

    /// A JSON-RPC request, and its result.
    pub fn call(&mut self, method: &str, parameters: &Value) -> Result<Value> {
        self.requests += 1;
        let id = self.requests;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}))?;
        let mut reply = self.await_line(|line| line["id"] == id && line.get("method").is_none())?;
        if let Some(error) = reply.get("error") {
            bail!("the subject answered `{method}` with an error: {}", text::one_line(&error.to_string(), 600));
        }
        Ok(reply["result"].take())
    }

    pub fn await_line(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let line = self.next_line()?;
            if is_wanted(&line) {
                return Ok(line);
            }
        }
    }

    pub fn await_turn_end(&mut self) -> Result<()> {
        while self.is_in_turn {
            self.next_line()?;
        }
        Ok(())
    }

    /// It has been answered, if it needs that.
    fn next_line(&mut self) -> Result<Value> {
        let mut all_answered_at = Instant::now();
        let line = loop {
            match self.lines.recv_timeout(TICK) {
                Ok(line) => break line,
                Err(_) if self.start.children.wait(self.pid, Duration::ZERO).is_some() => bail!(Gone),
                Err(_) if self.logged.load(Ordering::Relaxed) <= self.answered => all_answered_at = Instant::now(),
                Err(_) if all_answered_at.elapsed() > LOST => self.cancel_lost_request()?,
                Err(_) => {}
            }
        };
        self.is_in_turn &= !self.listener.hear_cli(&line);
        if let Some(answer) = self.listener.dialect.answer(&line, self.launch().person) {
            self.answered += usize::from(answer.get("error").is_none());
            self.send(&answer)?;
        }
        Ok(line)
    }

    fn cancel_lost_request(&mut self) -> Result<()> {
        let Start { script, lane, .. } = *self.start;
        let Some(cancel) = self.listener.dialect.cancel(self.session.as_deref()) else { return Ok(()) };
        if script.is_subagents_call_out(lane) {
            self.answered += 1;
            script.note_refusal(lane);
            self.send(&cancel)?;
        }
        Ok(())
    }
}
