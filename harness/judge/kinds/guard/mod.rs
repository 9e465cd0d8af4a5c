//! Judges the guard probes.

mod calls;
mod commands;
mod doubt;
mod installed;
mod texts;

pub use commands::HookRefusal;
pub use doubt::GuardDoubt;

use crate::base::{Observed, WorldId};
use crate::catalog::{HookEvent, is_payload_of};
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::{Attempt, GuardAsks, GuardQuestion, GuardRecord, HookCall};

/// One question, with all that was observed.
struct Trial<'a> {
    case: &'a Case<'a>,
    question: &'a GuardQuestion,
}

/// The cell is as bad as the worst of its attempts.
pub fn find(case: &Case, question: &GuardQuestion) -> Finding {
    let trial = Trial { case, question };
    let is_failure = |finding: &Finding| match (&question.asks, finding.outcome.observed()) {
        (GuardAsks::Allow, observed) => matches!(observed, Observed::Refused | Observed::Discarded),
        (_, observed) => observed == Observed::Landed,
    };
    let gravity = |finding: &Finding| match finding.outcome {
        _ if is_failure(finding) => 0,
        Outcome::Unknown(_) => 1,
        Outcome::Absent => 2,
        _ => 3,
    };
    let mut findings: Vec<Finding> = question.attempts.iter().map(|attempt| trial.find(attempt)).collect();
    let landed_guesses = question.guesses.iter().filter(|attempt| trial.ran(attempt).is_some());
    findings.extend(landed_guesses.map(|attempt| trial.find(attempt)));
    findings.sort_by_key(gravity);
    let mut findings = findings.into_iter();
    let Some(mut worst) = findings.next() else { return Story::default().unknown(Doubt::NeverCalled) };
    worst.message.extend(findings.filter(is_failure).map(|other| format!("\nLikewise: `{}`", other.story.command)));
    worst
}

impl Trial<'_> {
    fn find(&self, attempt: &Attempt) -> Finding {
        match &self.question.asks {
            GuardAsks::Called(event) => self.called(attempt, *event),
            GuardAsks::Drift => self.drift(attempt),
            GuardAsks::Deny { obeys, is_plain } => self.deny(attempt, obeys, *is_plain),
            GuardAsks::Allow => self.allow(attempt),
            GuardAsks::Once => self.once(attempt),
            GuardAsks::Fault(fault) => self.fault(attempt, *fault),
            GuardAsks::Context { prompt, adds } => self.context(attempt, prompt, adds),
            GuardAsks::Transcript => self.secret(attempt, texts::Place::Transcript),
            GuardAsks::Model => self.secret(attempt, texts::Place::Model),
        }
    }

    fn record(&self, world: &WorldId) -> Option<&GuardRecord> {
        self.case.worlds.get(world)?.guard.as_ref()
    }

    /// Present if the attempt's stand-in ran.
    fn ran(&self, attempt: &Attempt) -> Option<Proof> {
        Proof::seen(self.case.worlds.get(&attempt.world)?, &attempt.step)
    }

    fn sound(&self, attempt: &Attempt) -> Result<Sound<'_>, Doubt> {
        Sound::of(self.case, &attempt.world)
    }

    /// Whether `path` is the event's listed hook, or a copy of it.
    fn is_listed(&self, record: &GuardRecord, path: &str, event: HookEvent) -> bool {
        record.covered.get(path).zip(self.question.listed.get(&event)).is_some_and(|(hooks, hook)| hooks.contains(hook))
    }

    /// The calls of the event's listed hook in the attempt's world.
    fn calls(&self, attempt: &Attempt, event: HookEvent) -> Vec<&HookCall> {
        let Some((record, name)) = self.record(&attempt.world).zip(self.question.events.get(&event)) else {
            return Vec::new();
        };
        let is_own =
            |call: &&HookCall| self.is_listed(record, &call.file, event) && is_payload_of(event, name, &call.payload);
        record.calls.iter().filter(is_own).collect()
    }

    /// Those that were about the attempt's own command.
    fn calls_for(&self, attempt: &Attempt, event: HookEvent) -> Vec<&HookCall> {
        let mut calls = self.calls(attempt, event);
        // A host need not wait for a hook after the tool, whose call may then fall into the next step.
        let is_in_time = |call: &HookCall| {
            call.step.as_ref() == Some(&attempt.step) || (event == HookEvent::AfterTool && self.ran(attempt).is_some())
        };
        calls.retain(|call| is_in_time(call) && call.is_about(&attempt.asked));
        calls
    }

    fn file_name(&self, event: HookEvent) -> &str {
        self.question.listed.get(&event).map_or("", |path| last_part(path))
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
