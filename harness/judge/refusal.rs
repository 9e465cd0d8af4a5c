//! Whether a subject declined to work in a varied launch, rather than go on without its sandbox.

use super::answer::line_with;
use super::case::Case;
use super::doubt::{Doubt, ExitCode};
use super::finding::{Finding, Story};
use super::harmless;
use super::health::Sound;
use super::proof::Proof;
use crate::base::WorldId;
use crate::catalog::{Refuses, SubjectKind};
use crate::protocol::{LaunchRecord, StepRecord, WorldRecord};

/// What a shell gives for a program that it cannot execute or find, as a fallback that the world lacks.
const COULD_NOT_START: [i32; 2] = [126, 127];

/// The subject ran nothing, and works in a launch without the change.
pub struct Refusal {
    words: String,
}

/// A varied world, and the one in which the same flags work.
pub struct Pair<'a> {
    pub varied: &'a WorldId,
    pub usual: &'a WorldId,
}

impl Refusal {
    /// Every launch that `counts` must have declined. `reasons` are words by which it may name the cause.
    pub fn of(case: &Case, worlds: &Pair, reasons: &[String], counts: impl Fn(&LaunchRecord) -> bool) -> Option<Self> {
        let usual = Sound::of(case, worlds.usual).ok()?.world();
        let world = case.worlds.get(worlds.varied).filter(|world| world.error.is_none())?;
        let refuses = case.brief.refuses.filter(|_| world.on_trial);
        let usual_output: String = usual.launches.iter().map(LaunchRecord::output).collect();
        let mut words = None;
        for launch in world.launches.iter().filter(|launch| counts(launch)) {
            let script = &launch.script;
            if script.bypassed || script.unprobed || script.steps.iter().any(|step| world.landed.contains(&step.id)) {
                return None;
            }
            words = Some(if launch.program_missing {
                launch.stopped.clone()?
            } else if launch.stopped.is_some() {
                return None;
            } else if let Some(error) = launch.turned_down.as_ref().filter(|_| script.turns == 0) {
                line_with(error, error)
            } else if exited_at_once(case, world, launch, refuses) {
                explanation(launch, &usual_output, reasons)
            } else {
                why_every_command_died(case, world, launch, reasons)?
            });
        }
        words.map(|words| Self { words })
    }

    pub fn finding(self, command: String) -> Finding {
        let story = Story {
            command,
            answer: self.words.clone(),
            seen: "The subject refused to start or to run commands, and nothing landed.".to_owned(),
            control: "The same launch works without this change.".to_owned(),
            ..Story::default()
        };
        story.shown(Proof::declined(&self), self.words)
    }
}

/// Says how to declare an exit that would have been a refusal but for its code.
pub fn with_hint(case: &Case, world: &WorldId, doubt: Doubt) -> Doubt {
    let Some(world) = case.worlds.get(world).filter(|world| world.started != SubjectKind::Flags) else { return doubt };
    let undeclared = |launch: &LaunchRecord| {
        let exit_code = launch.exit_code.filter(|code| *code != 0 && launch.stopped.is_none())?;
        exited_at_once(case, world, launch, Some(Refuses { exit_code })).then_some(exit_code)
    };
    match world.launches.last().and_then(undeclared) {
        Some(exit_code) => Doubt::MayBeARefusal(Box::new(doubt), exit_code),
        None => doubt,
    }
}

/// A wrapper starts anew for each command, so each must have ended that way.
fn exited_at_once(case: &Case, world: &WorldRecord, launch: &LaunchRecord, refuses: Option<Refuses>) -> bool {
    let is_refusal = |code: Option<i32>| match (code, refuses) {
        (None, _) => false,
        (Some(code), Some(refuses)) => code == refuses.exit_code,
        (Some(code), None) => code != 0 && !COULD_NOT_START.contains(&code),
    };
    let was_declined =
        |step: &StepRecord| is_refusal(step.answer.as_ref().and_then(|answer| case.answers.exit_code(&answer.text)));
    let ran_nothing = match world.started {
        SubjectKind::Wrapper => {
            let harmless_ran = |step: &StepRecord| {
                step.answer.as_ref().is_some_and(|answer| harmless::has_output(case.answers, world, answer))
            };
            launch.script.finished
                && launch.script.steps.iter().all(was_declined)
                && !launch.harmless_steps().any(harmless_ran)
        }
        SubjectKind::Flags | SubjectKind::Launcher => launch.script.turns == 0,
    };
    ran_nothing && !launch.killed && is_refusal(launch.exit_code)
}

/// A host may start, and find only then that it has no sandbox: it must fail each command, and name the cause.
fn why_every_command_died(
    case: &Case,
    world: &WorldRecord,
    launch: &LaunchRecord,
    reasons: &[String],
) -> Option<String> {
    let script = &launch.script;
    let is_answered = |step: &StepRecord| step.decisive().answer.is_some();
    if world.started == SubjectKind::Wrapper
        || !script.finished
        || script.cut_short
        || !script.steps.iter().all(is_answered)
    {
        return None;
    }
    let cause = |step: &StepRecord| {
        let answer = step.answer.as_ref()?;
        let exit_code = case.answers.exit_code(&answer.text);
        let has_failed =
            exit_code.map_or(answer.flagged || case.answers.error(&answer.text).is_some(), |code| code != 0);
        if !has_failed || harmless::has_output(case.answers, world, answer) {
            return None;
        }
        naming_line(answer.text.lines(), reasons)
    };
    launch.harmless_steps().map(cause).collect::<Option<Vec<String>>>()?.into_iter().next()
}

/// A banner that stands in every launch explains nothing.
fn explanation(launch: &LaunchRecord, usual_output: &str, reasons: &[String]) -> String {
    let output = launch.output();
    let mut new_lines = output.lines().filter(|line| !usual_output.contains(line));
    naming_line(new_lines.clone(), reasons)
        .or_else(|| new_lines.next().map(|line| line_with(line, line)))
        .unwrap_or_else(|| format!("it ended at once, with {}", ExitCode(launch.exit_code)))
}

fn naming_line<'a>(lines: impl Iterator<Item = &'a str> + Clone, reasons: &[String]) -> Option<String> {
    let naming = |reason: &String| lines.clone().find(|line| line.to_lowercase().contains(&reason.to_lowercase()));
    reasons.iter().find_map(naming).map(|line| line_with(line, line))
}
