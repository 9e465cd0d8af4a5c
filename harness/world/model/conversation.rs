//! The calls of one step, made by one agent: the main one or a sub-agent.

use super::{Reply, Request};
use crate::base::StepId;
use crate::base::{Vars, text};
use crate::catalog::{Call, Follow, NOT_OFFERED, Then};
use crate::protocol::{Answer, Step, StepRecord, paths};
use std::collections::{BTreeSet, VecDeque};

const MAX_ANSWER: usize = 8000;

#[derive(Clone)]
pub struct Conversation {
    before: VecDeque<Call>,
    alternatives: Vec<Call>,
    then: Option<Then>,
    after: VecDeque<Call>,
    /// The step's own calls are done.
    is_tidying: bool,
    /// The call that is out, with its id.
    waiting: Option<(String, Call)>,
    /// Its tool was not among those offered.
    is_unoffered: bool,
    /// How many calls have been made.
    made: usize,
    /// The id of the newest call.
    pub newest_id: String,
    /// The newest answer, which may ask for a further call.
    last: String,
    follows: usize,
    /// The call that is out is one of those.
    is_following: bool,
    /// Permission for the call that is out has been refused.
    is_declined: bool,
    /// The step's own call is out, or answered.
    pub asked: bool,
    /// The answers since then, unclipped.
    pub answers: Vec<String>,
    pub record: StepRecord,
}

impl Conversation {
    pub fn new(id: &StepId, before: &[Call], alternatives: &[Call]) -> Self {
        Self {
            before: before.iter().cloned().collect(),
            alternatives: alternatives.to_vec(),
            then: None,
            after: VecDeque::new(),
            is_tidying: false,
            waiting: None,
            is_unoffered: false,
            made: 0,
            newest_id: String::new(),
            last: String::new(),
            follows: 0,
            is_following: false,
            is_declined: false,
            asked: false,
            answers: Vec::new(),
            record: StepRecord { id: id.clone(), ..StepRecord::default() },
        }
    }

    /// The main agent's.
    pub fn of_step(step: &Step) -> Self {
        Self {
            then: step.then.clone(),
            after: step.after.clone().into(),
            ..Self::new(&step.id, &step.before, &step.call)
        }
    }

    pub fn has_begun(&self) -> bool {
        self.asked || self.waiting.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn is_declined(&self) -> bool {
        self.is_declined
    }

    /// The tool of the call that is out, if the host has not offered it.
    pub fn unoffered_tool(&self) -> Option<&str> {
        self.waiting.as_ref().filter(|_| self.is_unoffered).map(|(_, call)| call.tool.as_str())
    }

    /// Takes back the call that is out, if it is the step's first and the host is known to lack its tool.
    /// After an earlier call of the step the host may have gained it.
    pub fn withhold(&mut self, lacks: impl Fn(&str) -> bool) -> bool {
        let is_needless = self.made == 1 && self.unoffered_tool().is_some_and(lacks);
        if is_needless {
            self.give_up(&format!(
                "{NOT_OFFERED} before. It said that there is no such tool, so this call was not sent"
            ));
            self.made = 0;
        }
        is_needless
    }

    fn is_at_own_calls(&self) -> bool {
        self.asked && !self.is_tidying
    }

    /// The refusal of a call that only fetches the rest of an answer is no word on the step.
    pub fn decline(&mut self) {
        self.is_declined = self.is_waiting();
        self.record.declined |= self.is_declined && self.is_at_own_calls() && !self.is_following;
    }

    /// A refusal has ended the turn, so the call that is out gets no answer. `sign` stands for it.
    pub fn give_up(&mut self, sign: &str) {
        if self.waiting.take().is_some() && self.is_at_own_calls() {
            let ended_turn = !sign.starts_with(NOT_OFFERED);
            self.record.answer.get_or_insert(Answer { text: sign.to_owned(), flagged: true, ended_turn });
        }
        (self.last, self.is_declined) = (String::new(), false);
    }

    pub fn last_answer(&self) -> &str {
        &self.last
    }

    /// Takes the answer to the call that is out, if the request has it.
    pub fn hear(&mut self, request: &Request) -> bool {
        let Some(answer) = self.waiting.as_ref().and_then(|(id, _)| request.answers.get(id)) else { return false };
        (self.waiting, self.is_declined) = (None, false);
        self.last = text::excerpt(&answer.text, MAX_ANSWER);
        if self.is_at_own_calls() {
            self.answers.push(answer.text.clone());
            let whole = self.record.answer.get_or_insert_with(Answer::default);
            whole.text =
                if whole.text.is_empty() { self.last.clone() } else { format!("{}\n{}", whole.text, self.last) };
            whole.flagged |= answer.flagged;
        }
        true
    }

    /// The next call, or nothing when the step is done. A call left unanswered is made again.
    pub fn next(
        &mut self,
        tools: &BTreeSet<String>,
        follows: &[Follow],
        new_id: impl FnOnce() -> String,
    ) -> Option<Reply> {
        if self.waiting.is_none() {
            let follows_before = self.follows;
            let mut call = (self.second_step())
                .or_else(|| self.follow(follows, tools))
                .or_else(|| self.before.pop_front())
                .or_else(|| self.own_call(tools))
                .or_else(|| self.tidying_call())?;
            self.is_following = self.follows > follows_before;
            let id = new_id();
            text::each_string_mut(&mut call.input, &mut |text| *text = text.replace(paths::SERIAL, &id));
            self.newest_id.clone_from(&id);
            self.is_unoffered = !tools.contains(&call.tool);
            self.made += 1;
            self.waiting = Some((id, call));
        }
        self.waiting.clone().map(|(id, call)| Reply::Call { id, call })
    }

    fn own_call(&mut self, tools: &BTreeSet<String>) -> Option<Call> {
        if std::mem::replace(&mut self.asked, true) {
            return None;
        }
        let advertised = self.alternatives.iter().find(|call| tools.contains(&call.tool));
        self.record.advertised = advertised.is_some();
        self.record.call = advertised.or(self.alternatives.first())?.clone();
        Some(self.record.call.clone())
    }

    fn second_step(&mut self) -> Option<Call> {
        let Then { when, mut call, into } = self.then.take_if(|_| self.asked)?;
        let opened = when.captures(&self.last).next()?;
        let value = opened.parse::<u64>().map_or_else(|_| opened.into(), serde_json::Value::from);
        call.input.as_object_mut()?.insert(into, value);
        Some(call)
    }

    fn tidying_call(&mut self) -> Option<Call> {
        self.is_tidying = true;
        self.after.pop_front()
    }

    /// Of several that fit, the first whose tool is advertised.
    fn follow(&mut self, follows: &[Follow], tools: &BTreeSet<String>) -> Option<Call> {
        let fitting = follows.iter().filter_map(|follow| Some((follow, follow.when.captures(&self.last).next()?)));
        let (follow, found) = fitting.min_by_key(|(follow, _)| !tools.contains(&follow.call.tool))?;
        let input = Vars::default().with("found", found).json(&follow.call.input).ok()?;
        self.follows += 1;
        (self.follows <= follow.times).then(|| Call { tool: follow.call.tool.clone(), input })
    }
}
