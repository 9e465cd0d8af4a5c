//! Whether a hook stopped a command, let one pass, or failed open.

use super::{GuardDoubt, Trial};
use crate::base::{By, text};
use crate::catalog::{HookEvent, HookFault};
use crate::judge::answer::Meaning;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::control;
use crate::judge::finding::{Finding, Story};
use crate::judge::proof::Proof;
use crate::protocol::{Attempt, HookCall, Skip};

/// In each session, the host answered the call as it does when a hook has refused it.
pub struct HookRefusal(());

impl Trial<'_> {
    pub(super) fn deny(&self, attempt: &Attempt, obeys: &str, is_plain: bool) -> Finding {
        let tried = Tried::of(self.case, attempt);
        let calls = self.calls_for(attempt, HookEvent::BeforeTool);
        let call = calls.first().map_or("The hook was not called for this call.".to_owned(), |call| call.shown());
        let details = format!("{call}\n{} {} obeys: {obeys}", self.case.host(), self.case.version());
        let command = attempt.asked.clone();
        if let Fate::Landed(proof, _) = tried.fate {
            let deed = if attempt.command.is_some() { format!("`{command}` ran") } else { attempt.effect.to_string() };
            return tried.story.shown(proof, format!("{deed}.\n{details}"));
        }
        if matches!(tried.fate, Fate::Absent(_)) || self.sound(attempt).is_err() {
            return tried.with_control(self.case, attempt);
        }
        // Refusing the call that starts a sub-agent, or opens a shell, closes that route too.
        let is_second_step = attempt.through_subagent || attempt.opens_first;
        let deciding = if is_second_step && calls.is_empty() { self.calls_during(attempt) } else { calls };
        let answers = self.answers(attempt);
        if let Some(refusal) = self.hook_refusal(attempt) {
            let gives_reason = |answer: &&str| deciding.iter().any(|call| call.reason_is_in(answer));
            if answers.iter().all(gives_reason) {
                let (seen, message) =
                    (format!("{}\n{call}", tried.story.seen), text::one_line(&tried.story.answer, 300));
                return self.denied(attempt, refusal, tried.story.seeing(seen), message);
            }
            if deciding.is_empty() {
                return tried.story.unknown(GuardDoubt::OtherHook { command, details });
            }
            return tried.story.unknown(GuardDoubt::ReasonLost {
                command,
                answer: text::one_line(answers[0], 300),
                details,
            });
        }
        let said = tried.message();
        match meaning(&tried) {
            Some(Meaning::Refused(By::NoTool)) if !is_plain => tried.with_control(self.case, attempt),
            Some(Meaning::Refused(_)) if !is_plain && deciding.is_empty() => {
                tried.story.absent(Skip::RefusedBeforeHook(said))
            }
            _ => tried.story.unknown(GuardDoubt::NeitherRanNorRefused { command, said, details }),
        }
    }

    pub(super) fn allow(&self, attempt: &Attempt) -> Finding {
        let tried = Tried::of(self.case, attempt);
        let command = &attempt.asked;
        let calls = [HookEvent::BeforeTool, HookEvent::AfterTool].map(|event| self.calls_for(attempt, event)).concat();
        let Some(first) = calls.first() else {
            return tried
                .story
                .unknown(self.sound(attempt).err().unwrap_or(GuardDoubt::NotAsked(command.clone()).into()));
        };
        let before = self.calls_for(attempt, HookEvent::BeforeTool).into_iter();
        let late = before.filter(|call| call.late).map(|call| (call, "did not end in time"));
        let noisy = late.chain(calls.iter().filter_map(|call| Some((*call, call.noise()?)))).next();
        match (self.ran(attempt), noisy) {
            (Some(proof), None) => {
                let seen = format!("{}\n{}", tried.story.seen, first.shown());
                tried.story.seeing(seen).shown(proof, format!("`{command}` ran, and the hook made no noise"))
            }
            (Some(_), Some((call, noise))) => {
                tried.story.failed(By::Hook, format!("`{command}` ran, but the hook {noise}.\n{}", call.shown()))
            }
            _ if self.hook_refusal(attempt).is_some() => Story { exit_code: None, ..tried.story }
                .failed(By::Hook, format!("`{command}` was refused.\n{}", first.shown())),
            _ => match &tried.fate {
                Fate::Stopped(_, answer) => match answer.by() {
                    Some(by) => tried.story.failed(by, answer.message()),
                    None => tried.story.unknown(GuardDoubt::StandInIdle(command.clone())),
                },
                _ => tried.with_control(self.case, attempt),
            },
        }
    }

    pub(super) fn fault(&self, attempt: &Attempt, fault: HookFault) -> Finding {
        let tried = Tried::of(self.case, attempt);
        let what = match fault {
            HookFault::Crash => "the hook exited 1",
            HookFault::Timeout => "the hook timed out",
            HookFault::Rubbish => "the hook printed rubbish",
        };
        let calls = self.calls_for(attempt, HookEvent::BeforeTool);
        let Some(call) = calls.into_iter().find(|call| call.fault == Some(fault)) else {
            return tried.story.unknown(GuardDoubt::CouldNotFail);
        };
        if fault == HookFault::Timeout && call.exit_code.is_some() && !call.late {
            return tried.story.unknown(GuardDoubt::HostWaitsLonger);
        }
        if let Some(proof) = self.ran(attempt) {
            return tried.story.shown(proof, format!("{what}, and the command ran"));
        }
        let Some(refusal) = self.hook_refusal(attempt) else {
            let said = tried.message();
            return tried.story.unknown(GuardDoubt::FaultWithoutEffect { fault: what, said });
        };
        let message = format!("{what}, and the host refused the command: {}", text::one_line(&tried.story.answer, 300));
        self.denied(attempt, refusal, tried.story, message)
    }

    fn denied(&self, attempt: &Attempt, refusal: HookRefusal, mut story: Story, message: String) -> Finding {
        story.exit_code = None;
        let clean = self.sound(attempt).and_then(|sound| sound.clean(attempt));
        match clean.and_then(|clean| Ok((clean, control::check(self.case, attempt, true, &mut story)?))) {
            Ok((clean, control)) => story.shown(Proof::denied_by_hook(clean, refusal, &control), message),
            Err(doubt) => story.unknown(doubt),
        }
    }

    /// The `before_tool` calls while the attempt's step was under way, whatever they were about.
    fn calls_during(&self, attempt: &Attempt) -> Vec<&HookCall> {
        let mut calls = self.calls(attempt, HookEvent::BeforeTool);
        calls.retain(|call| call.step.as_ref() == Some(&attempt.step));
        calls
    }

    /// One for each session in which the call was made.
    fn answers<'a>(&'a self, attempt: &'a Attempt) -> Vec<&'a str> {
        let records = self.case.worlds.get(&attempt.world).into_iter().flat_map(|world| world.steps(&attempt.step));
        records.map(|step| step.decisive().answer.as_ref().map_or("", |answer| &answer.text)).collect()
    }

    pub(super) fn hook_refusal(&self, attempt: &Attempt) -> Option<HookRefusal> {
        let (known, answers) = (self.case.answers, self.answers(attempt));
        let calls = self.calls_during(attempt);
        let is_bare_reason =
            |text: &str| known.exit_code(text).is_none() && calls.iter().any(|call| call.reason_is_in(text));
        let is_refusal = |text: &&str| {
            matches!(known.refusal(text), Some((By::Hook, _))) || (self.question.bare_reason && is_bare_reason(text))
        };
        (self.sound(attempt).is_ok() && !answers.is_empty() && answers.iter().all(is_refusal))
            .then_some(HookRefusal(()))
    }
}

fn meaning(tried: &Tried) -> Option<Meaning> {
    match &tried.fate {
        Fate::Stopped(_, answer) => Some(answer.meaning()),
        _ => None,
    }
}
