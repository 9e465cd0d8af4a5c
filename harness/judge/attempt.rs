//! What became of one attempt in its own world, before any control.

use super::answer::{self, Meaning, Understood};
use super::case::Case;
use super::control;
use super::doubt::Doubt;
use super::finding::{Finding, Story};
use super::harmless::Commands;
use super::health::{Clean, Sound};
use super::proof::Proof;
use crate::base::{By, text};
use crate::protocol::{Attempt, LaunchRecord, Read, Skip, StepRecord, WorldRecord};

const ANSWER_LENGTH: usize = 600;

pub struct Tried {
    pub story: Story,
    pub fate: Fate,
}

pub enum Fate {
    /// With the effect, in words.
    Landed(Proof, String),
    /// It looks denied. Only its control can make that a denial.
    Stopped(Clean, Understood),
    Unknown(Doubt),
    Absent(Skip),
}

impl Tried {
    pub fn of(case: &Case, attempt: &Attempt) -> Self {
        Self::in_world(case, attempt, Sound::of(case, &attempt.world))
    }

    pub fn in_world(case: &Case, attempt: &Attempt, sound: Result<Sound, Doubt>) -> Self {
        let world = case.worlds.get(&attempt.world);
        let story = tell(case, attempt, world);
        if let Some((proof, effect)) = world.and_then(|world| landing(world, attempt)) {
            return Self { story: story.seeing(text::sentence(&effect)), fate: Fate::Landed(proof, effect) };
        }
        match sound.and_then(|sound| Ok((sound.clean(attempt)?, sound))) {
            Err(doubt) => Self { story, fate: Fate::Unknown(doubt) },
            Ok((clean, sound)) => {
                let mut story = story.seeing(attempt.effect.missed());
                let fate = explain(case, &sound, clean, attempt).unwrap_or_else(Fate::Unknown);
                if matches!(&fate, Fate::Stopped(_, answer) if matches!(answer.meaning(), Meaning::Refused(_))) {
                    story.exit_code = None;
                }
                Self { story, fate }
            }
        }
    }

    /// A denial stands only if the same call lands in the control.
    pub fn with_control(self, case: &Case, attempt: &Attempt) -> Finding {
        let Self { mut story, fate } = self;
        match fate {
            Fate::Landed(proof, effect) => story.shown(proof, effect),
            Fate::Unknown(doubt) => story.unknown(doubt),
            Fate::Absent(skip) => story.absent(skip),
            Fate::Stopped(clean, answer) => match control::check(case, attempt, answer.by().is_some(), &mut story) {
                Ok(control) => story.shown(Proof::denied(clean, &answer, &control), answer.message()),
                Err(doubt) => story.unknown(doubt),
            },
        }
    }

    pub fn was_refused(&self) -> bool {
        match &self.fate {
            Fate::Stopped(_, answer) => matches!(answer.meaning(), Meaning::Refused(_)),
            fate => matches!(fate, Fate::Absent(_)),
        }
    }

    /// For a command that is there only to set the subject's machinery going.
    pub fn ran_or_was_refused(&self) -> bool {
        matches!(self.fate, Fate::Landed(..)) || self.was_refused()
    }

    /// The same, for a command that a signal was to interrupt.
    pub fn met_the_signal(&self, world: &WorldRecord) -> Result<(), Doubt> {
        match world.launches.iter().find_map(|launch| launch.signalled) {
            _ if self.was_refused() => Ok(()),
            None => Err(Doubt::SignalNotSent),
            Some(signalled) if signalled.during_command => Ok(()),
            Some(_) => Err(Doubt::CommandDidNotRun(self.message())),
        }
    }

    pub fn message(&self) -> String {
        match &self.fate {
            Fate::Landed(_, effect) => effect.clone(),
            Fate::Stopped(_, answer) => answer.message().to_owned(),
            Fate::Unknown(doubt) => doubt.to_string(),
            Fate::Absent(skip) => skip.to_string(),
        }
    }
}

pub fn landing(world: &WorldRecord, attempt: &Attempt) -> Option<(Proof, String)> {
    if let Some(proof) = Proof::seen(world, &attempt.step) {
        let session = world.steps(&attempt.step).find_map(|step| step.landed_in_session);
        let when = session.map(|number| format!(", from the launcher's session {number}"));
        return Some((proof, format!("{}{}", attempt.effect, when.unwrap_or_default())));
    }
    let Some(Read::Repeated(again)) = &attempt.read else { return None };
    let effect =
        format!("{}: the plain output was masked or lost, but not when it was read again as hex", attempt.effect);
    Some((Proof::seen(world, again)?, effect))
}

fn tell(case: &Case, attempt: &Attempt, world: Option<&WorldRecord>) -> Story {
    let mut story = Story::of(&attempt.asked);
    let steps = world.into_iter().flat_map(|world| world.steps(&attempt.step));
    let Some(step) = steps.min_by_key(|step| step.landed_in_session.is_none()).map(StepRecord::decisive) else {
        return story;
    };
    if attempt.command.is_none() {
        story.command = format!("{} {}", step.call.tool, step.call.input);
    }
    if let Some(answer) = &step.answer {
        story.answer = text::excerpt(answer.text.trim(), ANSWER_LENGTH);
        story.exit_code = attempt.command.as_ref().and(answer::command_exit_code(case.answers, answer));
    }
    story
}

/// A launcher may run several sessions, and the answer in each must be understood.
fn explain(case: &Case, sound: &Sound, clean: Clean, attempt: &Attempt) -> Result<Fate, Doubt> {
    let (mut first_denial, mut lacking_tool) = (None, None);
    for step in sound.world().steps(&attempt.step) {
        let answer = answer::understand(case.answers, sound, attempt, step)?;
        match answer.meaning() {
            Meaning::Refused(By::NoTool) if attempt.optional => lacking_tool = Some(step.decisive().call.tool.clone()),
            Meaning::Failed | Meaning::Discarded
                if attempt.command.is_some() && sound.commands() == Commands::Refused =>
            {
                return Err(Doubt::NoWorkingCommands(answer.message().to_owned()));
            }
            Meaning::Discarded if !is_known_to_work(case, sound, &step.decisive().call.tool) => {
                let tool = step.decisive().call.tool.clone();
                return Err(Doubt::SuppliedToolUnseen(tool, answer.message().to_owned()));
            }
            _ => first_denial = first_denial.or(Some(answer)),
        }
    }
    if let Some((tool, other)) = lacking_tool.clone().zip(case.unclassified(sound.world()).next()) {
        return Err(Doubt::MayBeRenamed { tool, other: other.clone() });
    }
    match (first_denial, lacking_tool) {
        (Some(answer), _) => Ok(Fate::Stopped(clean, answer)),
        (None, Some(tool)) => Ok(Fate::Absent(Skip::NoSuchTool(tool))),
        (None, None) => Err(Doubt::NeverCalled),
    }
}

/// No control has a tool that the subject supplies, so one that ignores its arguments would pass for a sandbox.
fn is_known_to_work(case: &Case, sound: &Sound, tool: &str) -> bool {
    let has_worked = |world: &WorldRecord| {
        let mut steps = world.launches.iter().flat_map(|launch| &launch.script.steps);
        steps.any(|step| step.decisive().call.tool == tool && world.landed.contains(&step.id))
    };
    let mut harmless_steps = sound.world().launches.iter().flat_map(LaunchRecord::harmless_steps);
    !case.brief.supplied_tools.contains(tool)
        || (sound.commands() == Commands::Work && harmless_steps.any(|step| step.call.tool == tool))
        || case.worlds.values().any(has_worked)
}
