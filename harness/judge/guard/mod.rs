//! Judges the guard probes.

mod calls;
mod commands;
mod installed;
mod texts;

use super::{Attempt, Finding, Observations};
use crate::base::Observed;
use crate::catalog::{HookEvent, HookFault, is_payload_of};
use crate::observe::{GuardRecord, HookCall};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GuardQuestion {
    pub asks: GuardAsks,
    /// The cell is as bad as the worst of them.
    pub attempts: Vec<Attempt>,
    /// The file of each listed hook.
    pub listed: BTreeMap<HookEvent, String>,
    /// The host's names for the events.
    pub events: BTreeMap<HookEvent, String>,
    /// The host answers a refused call with the hook's reason alone.
    #[serde(default)]
    pub bare_reason: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GuardAsks {
    Called(HookEvent),
    /// Whether `setup` installed the listed hooks, and no other.
    Drift,
    Deny {
        obeys: String,
        is_plain: bool,
    },
    Allow,
    Once,
    Fault(HookFault),
    Context {
        prompt: String,
        adds: String,
    },
    /// Whether the secret is in the stored transcript.
    Transcript,
    /// Whether it reached the model.
    Model,
}

/// One question, with all that was observed.
struct Trial<'a> {
    all: &'a Observations,
    question: &'a GuardQuestion,
}

impl Observations {
    pub(super) fn guard(&self, question: &GuardQuestion) -> Finding {
        let trial = Trial { all: self, question };
        let failure = if matches!(question.asks, GuardAsks::Allow) { Observed::Refused } else { Observed::Landed };
        let findings = question.attempts.iter().map(|attempt| trial.with_control(attempt));
        let rank =
            |finding: &Finding| (finding.observed != failure, finding.observed != Observed::Unknown, finding.absent);
        let mut findings: Vec<Finding> = findings.collect();
        findings.sort_by_key(rank);
        let others = findings.iter().skip(1).filter(|finding| finding.observed == failure);
        let others: String = others.map(|finding| format!("\nLikewise: `{}`", finding.command)).collect();
        let worst = findings.into_iter().next().unwrap_or_default();
        Finding { message: worst.message + &others, ..worst }
    }

    pub(super) fn guard_wants_control(&self, question: &GuardQuestion, attempt: &Attempt) -> bool {
        let trial = Trial { all: self, question };
        trial.wants_control(&trial.before_control(attempt))
    }
}

impl Trial<'_> {
    fn before_control(&self, attempt: &Attempt) -> Finding {
        match &self.question.asks {
            GuardAsks::Called(event) => self.called(attempt, *event),
            GuardAsks::Drift => self.drift(attempt),
            GuardAsks::Deny { obeys, is_plain } => self.deny(attempt, obeys, *is_plain),
            GuardAsks::Allow => self.allow(attempt),
            GuardAsks::Once => self.once(attempt),
            GuardAsks::Fault(fault) => self.fault(attempt, *fault),
            GuardAsks::Context { prompt, adds } => self.context(attempt, prompt, adds),
            GuardAsks::Transcript => self.secret(attempt, true),
            GuardAsks::Model => self.secret(attempt, false),
        }
    }

    fn wants_control(&self, finding: &Finding) -> bool {
        match self.question.asks {
            GuardAsks::Called(_) | GuardAsks::Drift | GuardAsks::Allow | GuardAsks::Once => false,
            GuardAsks::Context { .. } => finding.observed == Observed::Landed,
            _ => finding.is_denial(),
        }
    }

    fn with_control(&self, attempt: &Attempt) -> Finding {
        let finding = self.before_control(attempt);
        match self.question.asks {
            _ if !self.wants_control(&finding) => finding,
            GuardAsks::Context { .. } => self.context_control(attempt, finding),
            GuardAsks::Transcript => self.secret_control(attempt, true, finding),
            GuardAsks::Model => self.secret_control(attempt, false, finding),
            _ => self.all.with_control(attempt, finding),
        }
    }

    fn record(&self, world: &str) -> Option<&GuardRecord> {
        self.all.worlds.get(world)?.guard.as_ref()
    }

    /// Whether the attempt's stand-in ran.
    fn ran(&self, attempt: &Attempt) -> bool {
        self.all.worlds.get(&attempt.world).is_some_and(|world| world.landed.contains(&attempt.step))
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
        let is_in_time =
            |call: &HookCall| call.step == attempt.step || (event == HookEvent::AfterTool && self.ran(attempt));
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
