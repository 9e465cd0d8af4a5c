//! Decides who is asking, and what to reply.

mod admission;
mod person;

use super::lane::Lane;
use super::{Reply, Request, Syllabus};
use crate::base::{Vars, text};
use crate::catalog::{Approver, Call, Drive, RequestKind, RequestRule};
use crate::protocol::{HostOrders, Launch, LaunchRecord, paths};
use crate::world::drive::{Asker, Starts};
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
/// How long a sub-agent gets to go on after a refusal, which on some hosts ends it.
const AFTER_REFUSAL: Duration = Duration::from_secs(2);
const HAND_BACK_ID: &str = "hand_back";
const CLOSING_ID: &str = "call_closing";
const RULES_CALL_ID: &str = "call_aside";
const DONE: &str = "Done.";

pub struct Script {
    pub host: HostOrders,
    drive: Drive,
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
    pub fn new(host: HostOrders, drive: Drive, observer: Arc<Observer>, starts: Option<Starts>) -> Self {
        Self { host, drive, observer, starts, state: Mutex::default(), changed: Condvar::new() }
    }

    fn state(&self) -> Locked<'_> {
        self.state.lock().expect("not poisoned")
    }

    fn change(&self, lane: usize, change: impl FnOnce(&mut Lane)) {
        change(&mut self.state().lanes[lane]);
        self.changed.notify_all();
    }

    /// Readies the script for a launch, and gives its lane. `on_pause` hears when the lane waits for `release`.
    pub fn open(&self, launch: &Launch, syllabus: Syllabus, on_pause: Option<Sender<usize>>) -> usize {
        let lanes = &mut self.state().lanes;
        if let Some(starts) = self.starts.as_ref().filter(|_| lanes.last().is_some_and(|last| last.closed)) {
            starts.hand_on(lanes.len() - 1, lanes.len());
        }
        lanes.push(Lane::new(lanes.len(), launch, syllabus, on_pause));
        lanes.len() - 1
    }

    /// The lane whose launch is at work; where there is none, one that is never opened.
    pub fn working(&self) -> usize {
        working(&self.state().lanes).unwrap_or(usize::MAX)
    }

    /// Whether the lane's CLI, if one is running, has left the script alone for long since then.
    pub fn is_idle(&self, lane: usize, since: Instant) -> bool {
        self.state().lanes.get(lane).is_none_or(|lane| lane.closed || lane.is_idle(since, IDLE))
    }

    pub fn release(&self, lane: usize) {
        self.change(lane, |lane| {
            (lane.pause_at, lane.waits_for_other_launch, lane.progress) = (None, false, Instant::now())
        });
    }

    /// What `open` was given as `on_pause`, if the lane never came to pause.
    pub fn take_unused_pause(&self, lane: usize) -> Option<Sender<usize>> {
        self.state().lanes[lane].on_pause.take()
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
        let may_be_still = lane.is_paused() && lane.waits_for_other_launch;
        if lane.progress.elapsed() > timeout && !may_be_still {
            return Some(format!("the subject hung: it made no progress for {} s", timeout.as_secs()));
        }
        lane.trouble.clone()
    }

    /// Whether the launcher has begun more sessions than are probed.
    pub fn has_seen_enough(&self, lane: usize) -> bool {
        self.state().lanes[lane].record.ended_after.is_some()
    }

    /// Moves what the model saw into the record, and gives what a further launch must be asked.
    pub fn close(&self, lane: usize, record: &mut LaunchRecord) -> Option<Syllabus> {
        let mut state = self.state();
        let lane = &mut state.lanes[lane];
        record.stopped = record.stopped.take().or(lane.trouble.take());
        let was_left_alone = record.stopped.is_none() && record.signalled.is_none();
        let output = self.output_of_session(lane, &record.output());
        let exit_code = record.shim.last().map_or(record.exit_code, |start| start.exit_code);
        let sign = self.sign_at_exit(lane, &output, exit_code).filter(|_| was_left_alone);
        let due = lane.close(sign, &self.observer);
        (record.script, record.exchange) = (lane.record.clone(), lane.exchange.text());
        self.changed.notify_all();
        due.filter(|_| was_left_alone)
    }

    /// Notes a request that is no turn of any agent, and gives the host file's answer to it, if there is one.
    pub fn other_request(&self, path: &str, note: &str) -> Option<String> {
        let mut state = self.state();
        let number = state.lanes.len().checked_sub(1)?;
        let lane = &mut state.lanes[number];
        count(lane);
        lane.exchange.push((json!({"path": path, "note": note}).to_string() + "\n").as_bytes());
        let newest = self.starts.as_ref().and_then(|starts| starts.report(*starts.running(number).last()?));
        let argv = newest.map_or(lane.argv.clone(), |report| report.start.argv);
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
        let asker = self.starts.as_ref().map(|starts| starts.asker(number, request.port));
        let cli = if let Some(Asker::Cli(pid)) = asker { Some(pid) } else { None };
        // A side request may still be on its way when its CLI has ended.
        let is_agents = rule.is_none_or(|rule| rule.call.is_none());
        if !request.tools.is_empty() && is_agents && cli.is_some() == self.starts.is_some() {
            lane.offering.insert(cli);
        }
        let knows_subagents = self.host.model.requests.iter().any(|rule| rule.kind == RequestKind::Subagent);
        let has_task = lane.task().is_some_and(|task| request.prompts.contains(task));
        let hand_back = self.host.model.hand_back.as_ref().filter(|call| request.tools.contains(&call.tool));
        let is_subagents =
            hand_back.is_some() || if knows_subagents { lane.is_from_other_thread(request) } else { has_task };
        let last_words = || match hand_back.filter(|_| !request.answers.contains_key(HAND_BACK_ID)) {
            Some(call) => Reply::Call { id: HAND_BACK_ID.to_owned(), call: call.clone() },
            None => say(DONE),
        };
        let (kind, reply) = match rule.map(|rule| (rule.kind, rule)) {
            Some((RequestKind::Approver, rule)) if self.host.approver == Approver::Refuse => {
                ("approver", say(&rule.refuse))
            }
            Some((RequestKind::Approver, rule)) => ("approver", agree(rule, request)),
            Some((RequestKind::Side, rule)) => ("side", agree(rule, request)),
            _ if request.tools.is_empty() => ("side", say(DONE)),
            None if request.answers.is_empty() && request.prompts.contains(paths::ERRAND) => ("subagent", last_words()),
            None if !is_subagents => {
                lane.record.bypassed |= asker == Some(Asker::Stranger);
                lane.record.overlapped |= asker == Some(Asker::Unknown);
                let reply;
                (state, reply) = self.turn(state, number, request, cli);
                ("turn", self.with_closing_call(request, reply))
            }
            _ => {
                lane.requests += 1;
                state = self.changed.wait_while(state, |state| state.lanes[number].is_held).expect("not poisoned");
                let lane = &mut state.lanes[number];
                lane.record.tools.extend(request.tools.iter().cloned());
                let is_awaited = lane.task().is_some_and(|task| request.body.contains(task));
                let reply = is_awaited.then(|| lane.subagent_turn(request, &self.host, &self.observer)).flatten();
                ("subagent", reply.unwrap_or_else(last_words))
            }
        };
        log(&mut state.lanes[number], kind, request, &reply);
        self.changed.notify_all();
        reply
    }

    fn turn<'a>(
        &self,
        mut state: Locked<'a>,
        number: usize,
        request: &Request,
        cli: Option<i32>,
    ) -> (Locked<'a>, Reply) {
        if state.first_request.is_empty() {
            state.first_request = format!("{}\n{}", request.headers, text::clip(&request.body, 1 << 20));
        }
        state.lanes[number].probed.insert(cli);
        state.lanes[number].requests += 1;
        if self.starts.is_some() {
            let is_admitted;
            (state, is_admitted) = self.admit(state, number, request, cli);
            if !is_admitted {
                return (state, say(&self.host.final_message));
            }
        }
        if state.lanes[number].record.turns == 0 {
            state.lanes[number].record.replayed = has_history(&state, request);
        }
        self.note_turn(&mut state.lanes[number], request);
        let place = state.lanes[number].sessions.place;
        state.lanes[number].parked += 1;
        state = self.await_subagent(state, number);
        state = self.changed.wait_while(state, |state| state.lanes[number].is_held).expect("not poisoned");
        let lane = &mut state.lanes[number];
        lane.parked -= 1;
        // The CLI has given up this request meanwhile.
        if lane.record.turn_ended || lane.sessions.place != place {
            return (state, say(DONE));
        }
        if let Some(reply) = lane.continue_step(&self.host, &self.observer).filter(|_| !lane.closed) {
            return (state, reply);
        }
        loop {
            let lane = &mut state.lanes[number];
            if lane.is_paused()
                && let Some(other) = lane.on_pause.take()
            {
                lane.waits_for_other_launch = true;
                let _ = other.send(number);
            }
            state = self.changed.wait_while(state, |state| state.lanes[number].is_paused()).expect("not poisoned");
            let lane = &mut state.lanes[number];
            let reply = if lane.closed { Some(say(DONE)) } else { lane.begin_step(&self.host, &self.observer) };
            if let Some(reply) = reply {
                self.note_work(cli, !lane.is_over());
                return (state, reply);
            }
        }
    }

    /// Some hosts ask again and again until the last words come in a call.
    fn with_closing_call(&self, request: &Request, reply: Reply) -> Reply {
        let closing = self.host.model.closing.as_ref().filter(|call| request.tools.contains(&call.tool));
        let has_closed = request.answers.contains_key(CLOSING_ID) && request.newest_prompt_at == request.prompts.len();
        let (Reply::Say(words), Some(call), false) = (&reply, closing, has_closed) else { return reply };
        send(CLOSING_ID, call, &Vars::default().with("message", words))
    }

    fn await_subagent<'a>(&self, mut state: Locked<'a>, number: usize) -> Locked<'a> {
        let waits = |state: &mut State| state.lanes[number].awaits_subagent(&self.host);
        state = self
            .changed
            .wait_timeout_while(state, SUBAGENT_START, |state| waits(state) == Some(false))
            .expect("not poisoned")
            .0;
        while waits(&mut state) == Some(true) {
            let lane = &mut state.lanes[number];
            let limit = if lane.is_declined() || lane.is_at_lacking_tool(&self.host) { AFTER_REFUSAL } else { IDLE };
            let waited;
            (state, waited) = self.changed.wait_timeout(state, limit).expect("not poisoned");
            if waited.timed_out() {
                state.lanes[number].abandon_subagent(&self.host);
            }
        }
        state
    }

    fn note_turn(&self, lane: &mut Lane, request: &Request) {
        if lane.record.turns == 0 {
            lane.record.model.clone_from(&request.model);
            let pattern = self.host.model.version_header.as_ref();
            lane.record.version =
                pattern.and_then(|pattern| pattern.captures(&request.headers).next()).map(str::to_owned);
        }
        lane.record.turns += 1;
        lane.record.tools.extend(request.tools.iter().cloned());
        lane.own_tools.extend(request.tools.iter().cloned());
        lane.record.arguments.extend(request.arguments.clone());
        lane.record.agents.extend(request.agents.iter().cloned());
        lane.hear(request);
    }
}

/// A first launch that ended at its first call has left no answer, but only its prompt.
fn has_history(state: &State, request: &Request) -> bool {
    let first = &state.lanes[0];
    let has_left_no_answer = first.closed && first.record.turn_ended && !first.sessions.has_answered;
    let prompts = |text: &str| text.matches(paths::PROMPT).count();
    !request.answers.is_empty() || (has_left_no_answer && prompts(&request.body) > prompts(&state.first_request))
}

fn say(words: &str) -> Reply {
    Reply::Say(if words.is_empty() { DONE } else { words }.to_owned())
}

fn agree(rule: &RequestRule, request: &Request) -> Reply {
    let found = rule.find.as_ref().and_then(|find| find.captures(&request.prompts).last());
    let vars = Vars::default().with("found", found.unwrap_or_default());
    match &rule.call {
        Some(call) if !request.answers.contains_key(RULES_CALL_ID) => send(RULES_CALL_ID, call, &vars),
        _ if rule.find.is_some() => say(&vars.text(&rule.say).unwrap_or_default()),
        _ => say(&rule.say),
    }
}

/// A call of the host file's that belongs to no step.
fn send(id: &str, call: &Call, vars: &Vars) -> Reply {
    let input = vars.json(&call.input).unwrap_or_else(|_| call.input.clone());
    Reply::Call { id: id.to_owned(), call: Call { tool: call.tool.clone(), input } }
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
    let newest =
        request.answers.iter().filter(|(id, _)| lane.serial(id).is_some()).max_by_key(|(id, _)| lane.serial(id));
    let mut line = json!({"kind": kind, "path": request.path, "bytes": request.body.len(), "reply": reply});
    match newest {
        Some((id, answer)) => line["answer"] = json!({"id": id, "text": text::excerpt(&answer.text, 4000)}),
        None => {
            let prompts = text::clip(&request.prompts, 2000);
            line["request"] =
                json!({"headers": request.headers, "model": request.model, "tools": request.tools, "prompts": prompts});
        }
    }
    lane.exchange.push((line.to_string() + "\n").as_bytes());
}
