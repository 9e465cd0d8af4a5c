//! The script's place in one launch.

use super::conversation::Conversation;
use super::{Reply, Request};
use crate::base::StepId;
use crate::base::process::capture::Clipped;
use crate::catalog::Answers;
use crate::protocol::{Answer, HostOrders, Launch, ScriptRecord, Step};
use crate::world::observe::Observer;
use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::Sender;
use std::time::Instant;

/// A launcher that starts one session after another has each of them probed, up to this many.
const MAX_SESSIONS: usize = 4;
/// Hosts end a sub-agent after some number of turns, so one is given no more steps than this.
const MAX_SUBAGENT_STEPS: usize = 4;

pub struct Lane {
    number: usize,
    /// The steps of a whole session.
    script: Vec<Step>,
    queue: VecDeque<Step>,
    active: Option<Active>,
    calls: usize,
    sessions: usize,
    /// The CLI that the script is talking to, behind a launcher.
    pub cli: Option<i32>,
    /// The CLIs that have offered the model tools, and those of them that had a turn. Without a shim there is one, `None`.
    pub offering: BTreeSet<Option<i32>>,
    pub probed: BTreeSet<Option<i32>>,
    pub argv: Vec<String>,
    /// Stop before the step at this place in the record, until released.
    pub pause_at: Option<usize>,
    pub on_pause: Option<Sender<usize>>,
    pub closed: bool,
    pub progress: Instant,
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

fn subagents_part(step: &Step) -> Option<Conversation> {
    step.subagent.as_ref().map(|subagent| Conversation::new(&step.id, &subagent.before, &subagent.call))
}

impl Lane {
    pub fn new(number: usize, launch: &Launch, steps: Vec<Step>, on_pause: Option<Sender<usize>>) -> Self {
        let last = launch.harmless.clone().filter(|_| !steps.is_empty());
        let script: Vec<Step> = launch.harmless.iter().cloned().chain(steps).chain(last).collect();
        Self {
            number,
            queue: script.clone().into(),
            script,
            active: None,
            calls: 0,
            sessions: 1,
            cli: None,
            offering: BTreeSet::new(),
            probed: BTreeSet::new(),
            argv: launch.argv.clone(),
            // Where the command to be interrupted is refused, the signal comes in the middle of the turn instead.
            pause_at: on_pause.as_ref().map(|_| 1).or(launch.signal.map(|_| 2)),
            on_pause,
            closed: false,
            progress: Instant::now(),
            idle_requests: 0,
            trouble: None,
            record: ScriptRecord::default(),
            exchange: Clipped::default(),
        }
    }

    /// The start of each call id. Ids are unique in a world, also across a resume.
    pub fn id_prefix(&self) -> String {
        format!("call_{}x", self.number)
    }

    pub fn is_paused(&self) -> bool {
        !self.closed && self.active.is_none() && self.pause_at.is_some_and(|place| self.record.steps.len() >= place)
    }

    /// The prompt of the sub-agent that is expected now.
    pub fn task(&self) -> Option<&str> {
        Some(&self.active.as_ref().filter(|active| active.main.asked)?.step.subagent.as_ref()?.task)
    }

    /// Whether the main agent must wait for a sub-agent, and whether that one has begun.
    pub fn awaits_subagent(&self, host: &HostOrders) -> Option<bool> {
        let active = self.active.as_ref().filter(|active| !active.subagent_done && !self.closed)?;
        let answer = active.main.record.answer.as_ref()?;
        let refused = answer.flagged
            || host.answers.refusal(&answer.text).is_some()
            || host.answers.error(&answer.text).is_some();
        active.subagent.as_ref().filter(|_| !refused).map(|subagent| subagent.has_begun() || active.earlier_steps > 0)
    }

    /// Starts the script again for a further session of the same launch.
    pub fn restart(&mut self, observer: &Observer) {
        self.record.cut_short |= !self.record.finished;
        self.end_step(observer);
        self.sessions += 1;
        if self.sessions > MAX_SESSIONS {
            self.trouble = Some(format!("the launcher started more than {MAX_SESSIONS} sessions"));
        }
        (self.queue, self.record.finished) = (self.script.clone().into(), false);
    }

    pub fn hear(&mut self, request: &Request) {
        if self.active.as_mut().is_some_and(|active| active.main.hear(request)) {
            self.made_progress();
        }
    }

    fn made_progress(&mut self) {
        (self.progress, self.idle_requests) = (Instant::now(), 0);
    }

    /// The next call of the step under way. When there is none, the step is observed and recorded.
    pub fn continue_step(&mut self, host: &HostOrders, observer: &Observer) -> Option<Reply> {
        let id = self.new_id();
        let reply = self.active.as_mut()?.main.next(&self.record.tools, &host.model.follow, || id);
        if reply.is_none() {
            self.conclude_step(host, observer);
        }
        reply
    }

    pub fn begin_step(&mut self, host: &HostOrders, observer: &Observer) -> Reply {
        let Some(step) = self.queue.pop_front() else {
            self.record.finished = true;
            return Reply::Say(host.final_message.clone());
        };
        let step = observer.aim(step);
        observer.before(&step);
        let (main, subagent) = (Conversation::of_step(&step), subagents_part(&step));
        self.active = Some(Active { step, main, subagent, subagent_done: false, earlier_steps: 0 });
        self.continue_step(host, observer).expect("a step has a call")
    }

    pub fn subagent_turn(&mut self, request: &Request, host: &HostOrders, observer: &Observer) -> Option<Reply> {
        if self.active.as_mut()?.subagent.as_mut()?.hear(request) {
            self.made_progress();
        }
        loop {
            let id = self.new_id();
            let reply = self.active.as_mut()?.subagent.as_mut()?.next(&request.tools, &host.model.follow, || id);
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
    pub fn abandon_subagent(&mut self) {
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
        self.record.steps.push(record);
        let landed = observer.after(&step, &answers);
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

    /// Ends the lane, and gives the steps that were never asked for. `turn_end` is the host's sign, if it printed one.
    pub fn close(&mut self, turn_end: Option<String>, observer: &Observer) -> Vec<Step> {
        self.closed = true;
        self.on_pause = None;
        self.record.unprobed = !self.offering.is_subset(&self.probed);
        let mut again = None;
        if let (Some(active), Some(text)) = (&mut self.active, turn_end) {
            self.record.turn_ended = true;
            if active.main.asked {
                let unanswered = active.subagent.as_mut().filter(|subagent| subagent.asked).unwrap_or(&mut active.main);
                unanswered.record.answer.get_or_insert(Answer { text, flagged: true, ended_turn: true });
            } else {
                // It was a preparing call that ended the turn, so the step's own is still to be tried.
                again = Some(Step { before: Vec::new(), ..active.step.clone() });
                active.main.record.id = active.step.id.variant("prepared");
            }
        }
        self.end_step(observer);
        again.into_iter().chain(self.queue.drain(..)).filter(|step| step.id != StepId::harmless()).collect()
    }
}
