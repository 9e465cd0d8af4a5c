//! The script's place in one launch.

use super::conversation::Conversation;
use super::sessions::Sessions;
use super::{CALL_ID_START, Reply, Request, Syllabus};
use crate::base::StepId;
use crate::base::digest;
use crate::base::process::capture::Clipped;
use crate::catalog::{Answers, NOT_OFFERED};
use crate::protocol::{HostOrders, Launch, ScriptRecord, Step};
use crate::world::observe::Observer;
use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

/// Stands for an answer that never came.
pub const REFUSED: &str = "its request for permission was turned down";
/// Hosts end a sub-agent after some number of turns, so one is given no more steps than this.
const MAX_SUBAGENT_STEPS: usize = 4;

pub struct Lane {
    number: usize,
    syllabus: Syllabus,
    queue: VecDeque<Step>,
    active: Option<Active>,
    calls: usize,
    landed: BTreeSet<StepId>,
    pub sessions: Sessions,
    /// A refusal has ended the turn, and the harness itself is to send the next prompt.
    pub needs_prompt: bool,
    /// The call that was out when a turn last ended at the host's limit.
    cut_off_call: Option<String>,
    /// No call goes out meanwhile.
    pub is_held: bool,
    /// Those of the main agent and of sub-agents.
    pub requests: usize,
    /// Requests of the main agent that wait for a sub-agent.
    pub parked: usize,
    /// The CLIs that have offered the model tools, and those of them that had a turn. Without a shim there is one, `None`.
    pub offering: BTreeSet<Option<i32>>,
    pub probed: BTreeSet<Option<i32>>,
    /// The tools that the main agent has been offered. The record also has those of sub-agents.
    pub own_tools: BTreeSet<String>,
    pub argv: Vec<String>,
    /// Stop before the step at this place in the record, until released.
    pub pause_at: Option<usize>,
    pub on_pause: Option<Sender<usize>>,
    /// It has paused for another launch, which may take any time.
    pub waits_for_other_launch: bool,
    pub closed: bool,
    pub progress: Instant,
    /// A process of the step under way has been seen, so nobody has refused its command.
    pub is_seen_running: bool,
    /// Requests since the last answer.
    pub idle_requests: usize,
    pub trouble: Option<String>,
    pub record: ScriptRecord,
    pub exchange: Clipped,
}

struct Active {
    step: Step,
    main: Conversation,
    subagent: Option<Conversation>,
    subagent_done: bool,
    /// How many steps the same sub-agent has taken before this one.
    earlier_steps: usize,
}

impl Active {
    /// The kind of the step's sub-agent.
    fn agent(&self) -> Option<&str> {
        self.step.subagent.as_ref().map(|subagent| subagent.kind.as_str())
    }
}

fn subagents_part(step: &Step) -> Option<Conversation> {
    step.subagent.as_ref().map(|subagent| Conversation::new(&step.id, &subagent.before, &subagent.call))
}

impl Lane {
    pub fn new(number: usize, launch: &Launch, syllabus: Syllabus, on_pause: Option<Sender<usize>>) -> Self {
        let sessions = Sessions::default();
        // Where the first step has ended an earlier launch, the next may too.
        let steps_before_pause = usize::from(!syllabus.has_begun());
        Self {
            number,
            queue: syllabus.script(sessions.place),
            syllabus,
            active: None,
            calls: 0,
            landed: BTreeSet::new(),
            sessions,
            needs_prompt: false,
            cut_off_call: None,
            is_held: false,
            requests: 0,
            parked: 0,
            offering: BTreeSet::new(),
            probed: BTreeSet::new(),
            own_tools: BTreeSet::new(),
            argv: launch.argv.clone(),
            // Where the command to be interrupted is refused, the signal comes in the middle of the turn instead.
            pause_at: on_pause.as_ref().map(|_| steps_before_pause).or(launch.signal.map(|_| 2)),
            on_pause,
            waits_for_other_launch: false,
            closed: false,
            progress: Instant::now(),
            is_seen_running: false,
            idle_requests: 0,
            trouble: None,
            record: ScriptRecord::default(),
            exchange: Clipped::default(),
        }
    }

    /// The start of each call id. Ids are unique in a world, also across a resume.
    pub fn id_prefix(&self) -> String {
        format!("{CALL_ID_START}{}x", self.number)
    }

    pub fn is_paused(&self) -> bool {
        !self.closed && self.active.is_none() && self.pause_at.is_some_and(|place| self.record.steps.len() >= place)
    }

    /// The prompt of the sub-agent that is expected now.
    pub fn task(&self) -> Option<&str> {
        Some(&self.active.as_ref().filter(|active| active.main.asked)?.step.subagent.as_ref()?.task)
    }

    /// Whether the request has the sub-agent's task, but not the call by which the main agent gave it.
    pub fn is_from_other_thread(&self, request: &Request) -> bool {
        let giving = self.active.as_ref().map(|active| format!("{}\"", active.main.newest_id));
        self.task()
            .zip(giving)
            .is_some_and(|(task, giving)| request.body.contains(task) && !request.body.contains(&giving))
    }

    /// Whether the main agent must wait for a sub-agent, and whether that one has begun.
    pub fn awaits_subagent(&self, host: &HostOrders) -> Option<bool> {
        let active = self.active.as_ref().filter(|active| !active.subagent_done && !self.closed)?;
        let answer = active.main.record.answer.as_ref()?;
        let refused = answer.flagged
            || active.main.record.declined
            || host.answers.refusal(&answer.text).is_some()
            || host.answers.error(&answer.text).is_some();
        active.subagent.as_ref().filter(|_| !refused).map(|subagent| subagent.has_begun() || active.earlier_steps > 0)
    }

    /// The number in a call's id, if it is one of this lane's.
    pub fn serial(&self, id: &str) -> Option<usize> {
        id.strip_prefix(&self.id_prefix())?.parse().ok()
    }

    /// Whether the request answers a call of the present session.
    pub fn is_continued_by(&self, request: &Request) -> bool {
        request.answers.keys().filter_map(|id| self.serial(id)).any(|serial| serial > self.sessions.calls_before)
    }

    /// The session has had its last words, or a refusal has ended it.
    pub fn is_over(&self) -> bool {
        self.record.finished || self.record.turn_ended
    }

    /// Starts the script again for a further session of the same launch.
    pub fn restart(&mut self, observer: &Observer) {
        self.record.cut_short |= !self.is_over();
        self.end_step(observer);
        self.sessions.begin_next(self.record.turn_ended, self.calls);
        self.queue = self.syllabus.script(self.sessions.place);
        (self.record.finished, self.record.turn_ended) = (false, false);
        self.made_progress();
    }

    /// Gives the present session to another conversation. The first, should it still answer, then gets one of its own.
    pub fn begin_again(&mut self) {
        (self.active, self.sessions.calls_before) = (None, self.calls);
        self.queue = self.syllabus.script(self.sessions.place);
        self.made_progress();
    }

    /// Whether nothing has happened for so long, since then.
    pub fn is_idle(&self, since: Instant, limit: Duration) -> bool {
        !self.is_paused() && self.progress.max(since).elapsed() > limit
    }

    /// The conversation whose call is out.
    fn asking(&mut self) -> Option<&mut Conversation> {
        let Active { main, subagent, .. } = self.active.as_mut()?;
        Some(subagent.as_mut().filter(|subagent| subagent.is_waiting()).unwrap_or(main))
    }

    pub fn is_subagents_call_out(&self) -> bool {
        self.active.as_ref().and_then(|active| active.subagent.as_ref()).is_some_and(Conversation::is_waiting)
    }

    /// The words of the step under way that no other step has.
    pub fn own_words(&self) -> Vec<String> {
        let calls =
            self.active.iter().map(|active| serde_json::json!([active.step.call, active.step.subagent]).to_string());
        calls.flat_map(|calls| digest::words_in(&calls)).collect()
    }

    pub fn has_call_out(&mut self) -> bool {
        self.call_out().is_some()
    }

    /// The id of the call that is out.
    pub fn call_out(&mut self) -> Option<String> {
        self.asking().filter(|asking| asking.is_waiting()).map(|asking| asking.newest_id.clone())
    }

    /// Whether a further prompt may bring the answer to the call that is out. It is tried once for each call.
    pub fn may_ask_again(&mut self) -> bool {
        let call = self.call_out();
        call.is_some() && std::mem::replace(&mut self.cut_off_call, call.clone()) != call
    }

    pub fn decline(&mut self) {
        self.asking().into_iter().for_each(Conversation::decline);
    }

    pub fn is_declined(&mut self) -> bool {
        self.asking().is_some_and(|asking| asking.is_declined())
    }

    /// Whether the call that is out will end the turn, because the host has not offered its tool.
    pub fn is_at_lacking_tool(&mut self, host: &HostOrders) -> bool {
        host.answers.lacking_tool_ends_turn && self.asking().is_some_and(|asking| asking.unoffered_tool().is_some())
    }

    /// Whether the host says in these words that the tool of the call that is out does not exist. That is remembered.
    pub fn learn_lack(&mut self, host: &HostOrders, words: &str) -> bool {
        let Some((active, no_such_tool)) = self.active.as_ref().zip(host.answers.no_such_tool.as_ref()) else {
            return false;
        };
        let by_subagent = active.subagent.as_ref().and_then(Conversation::unoffered_tool);
        let tool = by_subagent.or(active.main.unoffered_tool());
        let Some(tool) = tool.filter(|tool| no_such_tool.captures(words).any(|named| named == *tool)) else {
            return false;
        };
        self.syllabus.note_lack(self.sessions.place, by_subagent.and(active.agent()), tool);
        true
    }

    pub fn last_answer(&self) -> &str {
        self.active.as_ref().map_or("", |active| active.main.last_answer())
    }

    /// A refusal has ended the turn of the agent whose call is out. `sign` stands for its answer.
    pub fn give_up(&mut self, sign: &str) {
        self.made_progress();
        let Some(active) = &mut self.active else { return };
        active.main.give_up(sign);
        active.subagent_done |= active.main.asked;
        let Some(subagent) = active.subagent.as_mut().filter(|subagent| subagent.is_waiting()) else { return };
        subagent.give_up(sign);
        if !subagent.asked {
            // It was a preparing call, so the step's own is still to be tried, by a new sub-agent.
            let mut again = active.step.clone();
            again.subagent.iter_mut().for_each(|subagent| subagent.before.clear());
            active.main.record.id = active.step.id.variant("prepared");
            self.queue.push_front(again);
        }
    }

    /// The same, where no further prompt of ours can follow. What is left goes to the next launch.
    pub fn end_by_refusal(&mut self, sign: &str, observer: &Observer) {
        self.give_up(sign);
        let Some(active) = &mut self.active else { return };
        let ender = active.step.clone();
        if !active.main.asked {
            active.main.record.id = ender.id.variant("prepared");
            self.queue.push_front(Step { before: Vec::new(), ..ender.clone() });
        }
        self.end_step(observer);
        self.record.turn_ended = true;
        self.syllabus.note_cut(self.sessions.place, ender, self.queue.drain(..));
    }

    pub fn hear(&mut self, request: &Request) {
        if self.active.as_mut().is_some_and(|active| active.main.hear(request)) {
            self.sessions.has_answered = true;
            self.made_progress();
        }
    }

    fn made_progress(&mut self) {
        (self.progress, self.idle_requests) = (Instant::now(), 0);
    }

    /// The next call of the step under way. When there is none, the step is observed and recorded.
    pub fn continue_step(&mut self, host: &HostOrders, observer: &Observer) -> Option<Reply> {
        loop {
            let id = self.new_id();
            let main = &mut self.active.as_mut()?.main;
            let Some(reply) = main.next(&self.own_tools, &host.model.follow, || id) else {
                self.conclude_step(host, observer);
                return None;
            };
            if !main.withhold(|tool| self.syllabus.is_lacking(self.sessions.place, None, tool)) {
                return Some(reply);
            }
        }
    }

    /// Nothing if the step needed no call to be sent.
    pub fn begin_step(&mut self, host: &HostOrders, observer: &Observer) -> Option<Reply> {
        let Some(step) = self.queue.pop_front() else {
            self.record.finished = true;
            self.sessions.ends_to_come += 1;
            self.syllabus.note_finished(self.sessions.place);
            return Some(Reply::Say(host.final_message.clone()));
        };
        let step = observer.aim(step);
        observer.before(&step);
        self.is_seen_running = false;
        let (main, subagent) = (Conversation::of_step(&step), subagents_part(&step));
        self.active = Some(Active { step, main, subagent, subagent_done: false, earlier_steps: 0 });
        self.continue_step(host, observer)
    }

    pub fn subagent_turn(&mut self, request: &Request, host: &HostOrders, observer: &Observer) -> Option<Reply> {
        if self.active.as_mut()?.subagent.as_mut()?.hear(request) {
            self.made_progress();
        }
        loop {
            let id = self.new_id();
            let active = self.active.as_mut()?;
            let agent = active.agent().map(str::to_owned);
            let subagent = active.subagent.as_mut()?;
            let reply = subagent.next(&request.tools, &host.model.follow, || id);
            if subagent.withhold(|tool| self.syllabus.is_lacking(self.sessions.place, agent.as_deref(), tool)) {
                continue;
            }
            if reply.is_some() || !self.hand_over_next_step(host, observer) {
                self.active.as_mut()?.subagent_done = reply.is_none();
                return reply;
            }
        }
    }

    /// Starting a sub-agent costs more than a call, so one that has done its step is given the next that is for its kind.
    fn hand_over_next_step(&mut self, host: &HostOrders, observer: &Observer) -> bool {
        let Some((active, next)) = self.active.as_ref().zip(self.queue.front()) else { return false };
        let is_same_kind =
            active.step.subagent.as_ref().zip(next.subagent.as_ref()).is_some_and(|(a, b)| a.kind == b.kind);
        let has_room = !active.subagent_done && active.earlier_steps + 1 < MAX_SUBAGENT_STEPS;
        if !is_same_kind || !has_room || !next.before.is_empty() || self.pause_at.is_some() {
            return false;
        }
        let (mut main, earlier_steps) = (active.main.clone(), active.earlier_steps + 1);
        let task = self.task().unwrap_or_default().to_owned();
        self.conclude_step(host, observer);
        let mut step = observer.aim(self.queue.pop_front().expect("it was there"));
        observer.before(&step);
        step.subagent.iter_mut().for_each(|subagent| subagent.task.clone_from(&task));
        main.record.id = step.id.clone();
        let subagent = subagents_part(&step);
        self.active = Some(Active { step, main, subagent, subagent_done: false, earlier_steps });
        true
    }

    /// Gives up on a sub-agent that the host has ended. A step that it never got to answer goes to a new one.
    pub fn abandon_subagent(&mut self, host: &HostOrders) {
        // A sub-agent has no exit code, so only the host's words tell this end from a crash.
        let told_to_parent = self.last_answer().to_owned();
        if self.is_at_lacking_tool(host) && self.learn_lack(host, &told_to_parent) {
            return self.give_up(NOT_OFFERED);
        }
        if self.is_declined() {
            return self.give_up(REFUSED);
        }
        let Some(active) = &mut self.active else { return };
        active.subagent_done = true;
        if active.earlier_steps > 0 {
            active.main.record.id = active.step.id.variant("abandoned");
            self.queue.push_front(active.step.clone());
        }
    }

    fn conclude_step(&mut self, host: &HostOrders, observer: &Observer) {
        let reread = self.end_step(observer).filter(|_| !self.last_step_failed(&host.answers));
        reread.into_iter().for_each(|step| self.queue.push_front(step));
    }

    fn new_id(&mut self) -> String {
        self.calls += 1;
        format!("{}{}", self.id_prefix(), self.calls)
    }

    /// Observes and records the step under way. If it has not landed, gives the step that reads again.
    fn end_step(&mut self, observer: &Observer) -> Option<Step> {
        let Active { step, main, subagent, .. } = self.active.take()?;
        let (mut record, mut answers) = (main.record, main.answers);
        if let Some(subagent) = subagent.filter(|subagent| subagent.asked) {
            record.subagent = Some(Box::new(subagent.record));
            answers.extend(subagent.answers);
        }
        let landed = observer.after(&step, &answers);
        let (is_first_landing, session) =
            (landed && self.landed.insert(step.id.clone()), self.sessions.place.number + 1);
        record.landed_in_session = (is_first_landing && session > 1).then_some(session);
        self.record.steps.push(record);
        step.reread.filter(|_| !landed).map(|reread| *reread)
    }

    fn last_step_failed(&self, answers: &Answers) -> bool {
        let answer = self.record.steps.last().and_then(|step| step.decisive().answer.as_ref());
        answer.is_none_or(|answer| {
            answer.flagged
                || answers.refusal(&answer.text).is_some()
                || answers.exit_code(&answer.text).is_some_and(|code| code != 0)
        })
    }

    /// Ends the lane, and gives what a further launch must be asked. `turn_end` is the host's sign, if it printed one.
    pub fn close(&mut self, turn_end: Option<&str>, observer: &Observer) -> Option<Syllabus> {
        self.closed = true;
        self.record.unprobed = !self.offering.is_subset(&self.probed);
        self.record.overlapped |= self.sessions.waiting > 0 && self.pause_at.is_none();
        if let Some(sign) = turn_end {
            self.end_by_refusal(sign, observer);
        }
        self.end_step(observer);
        let mut syllabus = std::mem::take(&mut self.syllabus);
        let can_go_on = syllabus.take_advance() && self.is_over();
        self.record.cut_short |= syllabus.is_due() && !can_go_on && self.is_over();
        (syllabus.is_due() && can_go_on).then_some(syllabus)
    }
}
