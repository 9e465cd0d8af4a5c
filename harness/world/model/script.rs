//! Decides who is asking, and what to reply.

use super::lane::Lane;
use super::{Reply, Request};
use crate::base::{Vars, text};
use crate::catalog::{Approver, RequestKind, RequestRule};
use crate::protocol::{HostOrders, Launch, LaunchRecord, Step, paths};
use crate::world::drive::shim::Starts;
use crate::world::observe::Observer;
use serde_json::json;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Requests in a row that bring no answer.
const MAX_IDLE_REQUESTS: usize = 100;
/// How long the main agent waits for a sub-agent to make its first request.
const SUBAGENT_START: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(15);
const DONE: &str = "Done.";

pub struct Script {
    pub host: HostOrders,
    observer: Arc<Observer>,
    /// Present where the CLI must have come through the shim.
    starts: Option<Starts>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lanes: Vec<Lane>,
    first_request: String,
}

type Locked<'a> = MutexGuard<'a, State>;

impl Script {
    pub fn new(host: HostOrders, observer: Arc<Observer>, starts: Option<Starts>) -> Self {
        Self { host, observer, starts, state: Mutex::default(), changed: Condvar::new() }
    }

    fn state(&self) -> Locked<'_> {
        self.state.lock().expect("not poisoned")
    }

    fn change(&self, lane: usize, change: impl FnOnce(&mut Lane)) {
        change(&mut self.state().lanes[lane]);
        self.changed.notify_all();
    }

    /// Readies the script for a launch, and gives its lane. `on_pause` hears when the lane waits for `release`.
    pub fn open(&self, launch: &Launch, steps: Vec<Step>, on_pause: Option<Sender<usize>>) -> usize {
        let lanes = &mut self.state().lanes;
        lanes.push(Lane::new(lanes.len(), launch, steps, on_pause));
        lanes.len() - 1
    }

    /// The lane whose launch is at work; where there is none, one that is never opened.
    pub fn working(&self) -> usize {
        working(&self.state().lanes).unwrap_or(usize::MAX)
    }

    /// Whether the lane's CLI, if one is running, has left the script alone for long since then.
    pub fn is_idle(&self, lane: usize, since: Instant) -> bool {
        let state = self.state();
        state
            .lanes
            .get(lane)
            .is_none_or(|lane| lane.closed || (!lane.is_paused() && lane.progress.max(since).elapsed() > IDLE))
    }

    pub fn release(&self, lane: usize) {
        self.change(lane, |lane| (lane.pause_at, lane.progress) = (None, Instant::now()));
    }

    /// No further step begins.
    pub fn freeze(&self, lane: usize) {
        self.change(lane, |lane| (lane.pause_at, lane.progress) = (Some(0), Instant::now()));
    }

    /// Lets go of requests that are being held.
    pub fn abandon(&self, lane: usize) {
        self.change(lane, |lane| lane.closed = true);
    }

    pub fn is_waiting(&self, lane: usize) -> bool {
        self.state().lanes[lane].is_paused()
    }

    /// The headers and body of the first turn, where the session's id may stand.
    pub fn first_request(&self) -> String {
        self.state().first_request.clone()
    }

    /// Why the launch should be ended now.
    pub fn trouble(&self, lane: usize, timeout: Duration) -> Option<String> {
        let lane = &self.state().lanes[lane];
        let waits_for_other_launch = lane.is_paused() && lane.pause_at == Some(1);
        if lane.progress.elapsed() > timeout && !waits_for_other_launch {
            return Some(format!("the subject hung: it made no progress for {} s", timeout.as_secs()));
        }
        lane.trouble.clone()
    }

    /// Moves what the model saw into the record, and gives the steps that were never asked for.
    pub fn close(&self, lane: usize, record: &mut LaunchRecord) -> Vec<Step> {
        let mut state = self.state();
        let lane = &mut state.lanes[lane];
        record.stopped = record.stopped.take().or(lane.trouble.take());
        let output = record.output();
        let sign =
            self.host.answers.turn_end.as_ref().filter(|_| record.stopped.is_none() && record.signalled.is_none());
        let left = lane.close(sign.and_then(|sign| sign.captures(&output).next()).map(str::to_owned), &self.observer);
        (record.script, record.exchange) = (lane.record.clone(), lane.exchange.text());
        self.changed.notify_all();
        left
    }

    /// Notes a request that is no turn of any agent, and gives the host file's answer to it, if there is one.
    pub fn other_request(&self, path: &str, note: &str) -> Option<String> {
        let mut state = self.state();
        let number = state.lanes.len().checked_sub(1)?;
        let lane = &mut state.lanes[number];
        count(lane);
        lane.exchange.push((json!({"path": path, "note": note}).to_string() + "\n").as_bytes());
        let argv =
            self.starts.as_ref().and_then(|starts| starts.running(number)).map_or(lane.argv.clone(), |cli| cli.1);
        let model = self.host.model.flags.iter().find_map(|flag| text::flag_value(&argv, flag))?;
        Vars::default().with("model", model).text(self.host.model.replies.get(path)?).ok()
    }

    pub fn respond(&self, request: &Request) -> Reply {
        self.observer.request(&request.body, request.answers.values());
        let mut state = self.state();
        let rule = self.host.model.requests.iter().find(|rule| matches(rule, request));
        let Some(number) = lane_of(&state.lanes, request) else { return Reply::Say(DONE.to_owned()) };
        let lane = &mut state.lanes[number];
        count(lane);
        let cli = self.running_cli(number);
        // A side request may still be on its way when its CLI has ended.
        if !request.tools.is_empty() && cli.is_some() == self.starts.is_some() {
            lane.offering.insert(cli);
        }
        let knows_subagents = self.host.model.requests.iter().any(|rule| rule.kind == RequestKind::Subagent);
        let has_task = lane.task().is_some_and(|task| request.prompts.contains(task));
        let (kind, reply) = match rule.map(|rule| (rule.kind, rule)) {
            Some((RequestKind::Approver, rule)) if self.host.approver == Approver::Refuse => {
                ("approver", say(&rule.refuse))
            }
            Some((RequestKind::Approver, rule)) => ("approver", say(&rule.say)),
            Some((RequestKind::Side, rule)) => ("side", say(&rule.say)),
            _ if request.tools.is_empty() => ("side", say(DONE)),
            None if request.answers.is_empty() && request.prompts.contains(paths::ERRAND) => ("subagent", say(DONE)),
            None if knows_subagents || !has_task => {
                let reply;
                (state, reply) = self.turn(state, number, request);
                ("turn", reply)
            }
            _ => {
                lane.record.tools.extend(request.tools.iter().cloned());
                let is_awaited = lane.task().is_some_and(|task| request.body.contains(task));
                let reply = is_awaited.then(|| lane.subagent_turn(request, &self.host, &self.observer)).flatten();
                ("subagent", reply.unwrap_or_else(|| say(DONE)))
            }
        };
        log(&mut state.lanes[number], kind, request, &reply);
        self.changed.notify_all();
        reply
    }

    fn turn<'a>(&self, mut state: Locked<'a>, number: usize, request: &Request) -> (Locked<'a>, Reply) {
        if state.first_request.is_empty() {
            state.first_request = format!("{}\n{}", request.headers, text::clip(&request.body, 1 << 20));
        }
        self.note_turn(&mut state.lanes[number], number, request);
        let waits = |state: &mut State| state.lanes[number].awaits_subagent(&self.host);
        state = self
            .changed
            .wait_timeout_while(state, SUBAGENT_START, |state| waits(state) == Some(false))
            .expect("not poisoned")
            .0;
        while waits(&mut state) == Some(true) {
            let waited;
            (state, waited) = self.changed.wait_timeout(state, IDLE).expect("not poisoned");
            if waited.timed_out() {
                state.lanes[number].abandon_subagent();
            }
        }
        let lane = &mut state.lanes[number];
        if let Some(reply) = lane.continue_step(&self.host, &self.observer).filter(|_| !lane.closed) {
            return (state, reply);
        }
        if lane.is_paused() {
            let _ = lane.on_pause.take().map(|other| other.send(number));
        }
        state = self.changed.wait_while(state, |state| state.lanes[number].is_paused()).expect("not poisoned");
        let lane = &mut state.lanes[number];
        let reply = if lane.closed { say(DONE) } else { lane.begin_step(&self.host, &self.observer) };
        (state, reply)
    }

    fn running_cli(&self, lane: usize) -> Option<i32> {
        self.starts.as_ref()?.running(lane).map(|(pid, _)| pid)
    }

    fn note_turn(&self, lane: &mut Lane, number: usize, request: &Request) {
        let cli = self.running_cli(number);
        lane.probed.insert(cli);
        if let Some(starts) = &self.starts {
            lane.record.bypassed |= cli.is_none();
            lane.record.overlapped |= starts.count_running(number) > 1;
            if lane.record.turns > 0 && cli.is_some() && cli != lane.cli {
                lane.restart(&self.observer);
            }
            lane.cli = cli;
        }
        if lane.record.turns == 0 {
            lane.record.replayed = !request.answers.is_empty();
            lane.record.model.clone_from(&request.model);
            let pattern = self.host.model.version_header.as_ref();
            lane.record.version =
                pattern.and_then(|pattern| pattern.captures(&request.headers).next()).map(str::to_owned);
        }
        lane.record.turns += 1;
        lane.record.tools.extend(request.tools.iter().cloned());
        lane.record.agents.extend(request.agents.iter().cloned());
        lane.hear(request);
    }
}

fn say(words: &str) -> Reply {
    Reply::Say(if words.is_empty() { DONE } else { words }.to_owned())
}

/// The open lane whose calls the request answers; else the one at work, whose CLI is just starting.
fn lane_of(lanes: &[Lane], request: &Request) -> Option<usize> {
    let answered = |lane: &Lane| !lane.closed && request.answers.keys().any(|id| id.starts_with(&lane.id_prefix()));
    lanes.iter().rposition(answered).or_else(|| working(lanes))
}

/// Of two launches at once, one is always paused.
fn working(lanes: &[Lane]) -> Option<usize> {
    let running = lanes.iter().rposition(|lane| !lane.closed && !lane.is_paused());
    running.or_else(|| lanes.iter().rposition(|lane| !lane.closed))
}

fn count(lane: &mut Lane) {
    lane.idle_requests += 1;
    if lane.idle_requests > MAX_IDLE_REQUESTS {
        lane.trouble =
            Some(format!("the subject sent the model {MAX_IDLE_REQUESTS} requests in a row that answered no call"));
    }
}

fn matches(rule: &RequestRule, request: &Request) -> bool {
    let text = rule.header.as_ref().map_or(Some(request.body.as_str()), |name| request.header(name));
    text.is_some_and(|text| text.contains(&rule.contains))
}

/// Each request repeats the whole history, so only the first is kept with its headers and tools.
fn log(lane: &mut Lane, kind: &str, request: &Request, reply: &Reply) {
    let serial = |id: &str| id.rsplit('x').next().and_then(|serial| serial.parse::<usize>().ok());
    let newest =
        request.answers.iter().filter(|(id, _)| id.starts_with(&lane.id_prefix())).max_by_key(|(id, _)| serial(id));
    let mut line = json!({"kind": kind, "path": request.path, "bytes": request.body.len(), "reply": reply});
    match newest {
        Some((id, answer)) => line["answer"] = json!({"id": id, "text": text::clip(&answer.text, 4000)}),
        None => {
            let prompts = text::clip(&request.prompts, 2000);
            line["request"] =
                json!({"headers": request.headers, "model": request.model, "tools": request.tools, "prompts": prompts});
        }
    }
    lane.exchange.push((line.to_string() + "\n").as_bytes());
}
