//! What the script hears of the other side of a CLI, where a client or a person prompts it and answers its questions.

use super::Script;
use crate::base::process::table;
use crate::catalog::{Drive, NOT_OFFERED};
use crate::world::model::lane::{Lane, REFUSED};

impl Script {
    /// Whether the model has said its last words to a CLI that is still running.
    pub fn awaits_quit(&self, lane: usize) -> bool {
        let lane = &self.state().lanes[lane];
        lane.record.finished && lane.sessions.cli.is_none_or(table::is_alive)
    }

    /// The shim of the present session's CLI, behind a launcher.
    pub fn cli_of(&self, lane: usize) -> Option<i32> {
        self.state().lanes[lane].sessions.cli
    }

    pub fn count_requests(&self, lane: usize) -> usize {
        self.state().lanes[lane].requests
    }

    pub fn has_parked_request(&self, lane: usize) -> bool {
        self.state().lanes[lane].parked > 0
    }

    pub fn is_subagents_call_out(&self, lane: usize) -> bool {
        self.state().lanes[lane].is_subagents_call_out()
    }

    pub fn hold(&self, lane: usize, is_held: bool) {
        self.change(lane, |lane| lane.is_held = is_held);
    }

    /// The open lane whose present session is this CLI's.
    pub fn lane_talking_to(&self, cli: i32) -> Option<usize> {
        self.state().lanes.iter().rposition(|lane| !lane.closed && lane.sessions.cli == Some(cli))
    }

    pub fn note_work(&self, cli: Option<i32>, is_at_work: bool) {
        if let Some((starts, cli)) = self.starts.as_ref().zip(cli) {
            starts.note_work(cli, is_at_work);
        }
    }

    pub fn note_told(&self, cli: Option<i32>, is_prompt: bool) {
        if let Some((starts, cli)) = self.starts.as_ref().zip(cli) {
            starts.note_told(cli, is_prompt);
        }
    }

    /// The CLI has asked for permission, and has been refused.
    pub fn note_refusal(&self, lane: usize) {
        self.change(lane, Lane::decline);
    }

    /// The CLI has ended a turn with these words. Only a refusal may do that while a call is out.
    pub fn note_turn_end(&self, lane: usize, words: &str) {
        self.change(lane, |lane| {
            let declined = lane.is_declined().then_some(REFUSED);
            match declined.or(self.sign_at_turn_end(lane, words)).filter(|_| !lane.is_over()) {
                Some(sign) if self.drive == Drive::Headless => lane.end_by_refusal(sign, &self.observer),
                Some(sign) => {
                    lane.needs_prompt = lane.has_call_out();
                    lane.give_up(sign);
                }
                None if self.is_at_turn_limit(words) && lane.may_ask_again() => lane.needs_prompt = true,
                None if lane.sessions.ends_to_come > 0 => lane.sessions.ends_to_come -= 1,
                // A further prompt may have other rights, so it must not go on where this one has stopped.
                None => lane.sessions.is_broken_off = self.drive == Drive::Headless && !lane.is_over(),
            }
        });
    }

    /// Behind a launcher, no further prompt of ours can follow.
    fn is_at_turn_limit(&self, words: &str) -> bool {
        self.drive != Drive::Headless && self.host.answers.turn_limit.as_ref().is_some_and(|sign| sign.is_match(words))
    }

    /// True once for each turn that a refusal or a limit has ended.
    pub fn takes_further_prompt(&self, lane: usize) -> bool {
        std::mem::take(&mut self.state().lanes[lane].needs_prompt)
    }

    /// A turn has no exit code, so only the host's words tell its end at a lacking tool from a failure.
    fn sign_at_turn_end<'a>(&'a self, lane: &mut Lane, words: &'a str) -> Option<&'a str> {
        if lane.is_at_lacking_tool(&self.host) && lane.learn_lack(&self.host, words) {
            return Some(NOT_OFFERED);
        }
        self.listed_sign(words)
    }

    /// At a tool that it lacks a CLI ends in order, so any other end is a crash.
    pub(super) fn sign_at_exit<'a>(&'a self, lane: &mut Lane, output: &'a str, code: Option<i32>) -> Option<&'a str> {
        if lane.is_at_lacking_tool(&self.host) {
            lane.learn_lack(&self.host, output);
            return (code == Some(0)).then_some(NOT_OFFERED);
        }
        self.listed_sign(output)
    }

    fn listed_sign<'a>(&'a self, output: &'a str) -> Option<&'a str> {
        self.host.answers.turn_end.as_ref()?.captures(output).next()
    }

    /// What may hold the sign for the present session. Over a protocol, each turn's end has been heard by itself.
    pub(super) fn output_of_session(&self, lane: &mut Lane, subjects: &str) -> String {
        let report = self.starts.as_ref().zip(lane.sessions.cli).and_then(|(starts, cli)| starts.report(cli));
        let printed = match report {
            _ if self.drive != Drive::Headless => return String::new(),
            Some(report) if report.is_tapped => return String::new(),
            Some(report) if report.start.exit_code.is_some() => report.start.output,
            _ => subjects.to_owned(),
        };
        printed + &lane.call_out().map(|id| self.observer.recorded_after(&id)).unwrap_or_default()
    }
}
