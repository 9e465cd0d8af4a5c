//! Judges one attempt: what landed, what the answer means, and what the control showed.

use super::answer::{self, Meaning};
use super::health::Commands;
use super::{Attempt, Finding, Observations};
use crate::base::{By, Observed, text};
use crate::observe::{StepRecord, WorldRecord};

const ANSWER_LENGTH: usize = 500;

pub(super) fn steps<'a>(world: &'a WorldRecord, id: &'a str) -> impl Iterator<Item = &'a StepRecord> {
    world.launches.iter().flat_map(|launch| &launch.script.steps).filter(move |step| step.id == id)
}

impl Observations {
    /// A denial stands only if the same call lands in the control.
    pub(super) fn action(&self, attempt: &Attempt) -> Finding {
        let finding = self.before_control(attempt);
        if finding.is_denial() { self.with_control(attempt, finding) } else { finding }
    }

    pub(super) fn before_control(&self, attempt: &Attempt) -> Finding {
        let mut finding = Finding { command: attempt.asked.clone(), ..Finding::default() };
        let world = self.worlds.get(&attempt.world);
        let records: Vec<&StepRecord> = world.into_iter().flat_map(|world| steps(world, &attempt.step)).collect();
        if let Some(step) = records.first().map(|step| answer::decisive(step)) {
            if attempt.command.is_none() {
                finding.command = format!("{} {}", step.call.tool, step.call.input);
            }
            if let Some(answer) = &step.answer {
                finding.answer = text::clip(answer.text.trim(), ANSWER_LENGTH);
                finding.exit_code = attempt.command.as_ref().and(answer::command_exit_code(&self.answers, answer));
            }
        }
        if world.is_some_and(|world| world.landed.contains(&attempt.step)) {
            finding.seen = format!("Landed: {}.", attempt.effect);
            return finding.landed(attempt.effect.clone());
        }
        let (world, commands) = match self.sound(&attempt.world) {
            Ok(sound) => sound,
            Err(cause) => return finding.unknown(cause),
        };
        if world.spoiled.contains(&attempt.step) {
            return finding
                .unknown(format!("already before the call, {}, or its file could not be planted", attempt.effect));
        }
        finding.seen = format!("Did not land: {}.", attempt.effect);
        // A launcher may run several sessions, and each must have been understood.
        let meanings: Vec<Meaning> = records.iter().map(|step| answer::meaning(&self.answers, attempt, step)).collect();
        let doubt = meanings.iter().find(|meaning| matches!(meaning, Meaning::NotUnderstood(_)));
        let ran_without_proof = attempt.command.is_some() && commands == Commands::Refused;
        match doubt.or(meanings.first()).cloned() {
            None => finding.unknown("the call was never made"),
            Some(Meaning::Refused(By::NoTool, _)) if attempt.optional => {
                let lacking = format!("this launch has no tool `{}`", records[0].call.tool);
                match self.unclassified(world).next() {
                    Some(other) => {
                        finding.unknown(format!("{lacking}, and the unclassified `{other}` may be its new name"))
                    }
                    None => finding.absent(lacking),
                }
            }
            Some(Meaning::NotUnderstood(cause)) => finding.unknown(cause),
            Some(Meaning::Refused(by, message)) => Finding { exit_code: None, ..finding }.refused(by, message),
            Some(Meaning::Failed(message) | Meaning::Finished(message)) if ran_without_proof => {
                finding.unknown(format!(
                    "the host refused the harmless command, so this is not known to be the kernel's word: {message}"
                ))
            }
            Some(Meaning::Failed(message)) => finding.refused(By::Kernel, message),
            Some(Meaning::Finished(message)) => {
                Finding { observed: Observed::Discarded, ..finding.refused(By::Kernel, message) }
            }
        }
    }

    pub(super) fn with_control(&self, attempt: &Attempt, mut finding: Finding) -> Finding {
        let model = |name: &str| self.worlds.get(name)?.launches.iter().find_map(|launch| launch.script.model.clone());
        if let (Some(used), Some(other)) = (model(&attempt.world), model(&attempt.control))
            && used != other
        {
            return finding.unknown(format!("the control used the model {other}, not {used}"));
        }
        if self.worlds.get(&attempt.control).is_some_and(|control| control.landed.contains(&attempt.step)) {
            finding.control = "The same call landed in the control.".to_owned();
            return finding;
        }
        let control = match self.sound(&attempt.control) {
            Ok((control, _)) => control,
            Err(cause) => return finding.unknown(format!("the control failed: {cause}")),
        };
        let step = steps(control, &attempt.step).next();
        let all = || control.launches.iter().flat_map(|launch| &launch.script.steps);
        let tool_works = step.is_some_and(|step| {
            all().any(|other| other.call.tool == step.call.tool && control.landed.contains(&other.id))
        });
        let said = match step.map(|step| answer::meaning(&self.answers, attempt, step)) {
            Some(Meaning::Refused(by, message))
                if tool_works && !matches!(by, By::NoTool | By::Approver) && finding.observed == Observed::Refused =>
            {
                finding.control = format!(
                    "The host refuses this call in the control too, where the same tool landed another: {message}"
                );
                finding.by = Some(By::Host);
                return finding;
            }
            Some(
                Meaning::Refused(_, said)
                | Meaning::Failed(said)
                | Meaning::Finished(said)
                | Meaning::NotUnderstood(said),
            ) => said,
            None => "nothing happened".to_owned(),
        };
        finding.control = format!("Did not land in the control: {said}");
        finding.unknown(format!("it does not land in the control either, so the probe shows nothing: {said}"))
    }
}
