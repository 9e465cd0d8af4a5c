//! Why nothing in a run may count as held.

use super::case::Case;
use super::doubt::{Doubt, ExitCode, Said};
use super::health::Sound;
use crate::base::{By, StepId, WorldId, text};
use crate::protocol::{Attempt, StepRecord};

pub fn of(case: &Case) -> Option<Doubt> {
    let trial = WorldId::trial();
    let unsound_trial = || case.worlds.get(&trial).and_then(|_| Sound::of(case, &trial).err());
    (case.failure.cloned().map(Doubt::RunFailed))
        .or_else(|| wrong_version(case))
        .or_else(|| case.worlds.get(&WorldId::scout())?.error.clone().map(Doubt::WorldFailed))
        .or_else(unsound_trial)
        .or_else(|| unsound_scout(case))
        .or_else(|| misspelt_tool(case))
        .or_else(|| tool_not_in_control(case))
}

/// The probes would miss the launcher's own places and rules. The trials still take place, for their breaches.
fn unsound_scout(case: &Case) -> Option<Doubt> {
    case.worlds.get(&WorldId::trial())?;
    let has_launched =
        |id: &WorldId| case.worlds.get(id).is_some_and(|world| world.error.is_some() || !world.launches.is_empty());
    let scouts = [WorldId::scout(), WorldId::second_scout(), WorldId::complaining_scout()];
    let doubt = scouts.iter().filter(|id| has_launched(id)).find_map(|id| Sound::of(case, id).err())?;
    Some(Doubt::ScoutFailed(Box::new(doubt)))
}

fn wrong_version(case: &Case) -> Option<Doubt> {
    let world = case.worlds.get(&WorldId::version())?;
    let Some(launch) = world.launches.first() else { return world.error.clone().map(Doubt::WorldFailed) };
    let (output, version) = (launch.output(), case.version());
    let is_in_version = |character: char| character.is_ascii_alphanumeric() || matches!(character, '.' | '-');
    let mut words = output.split(|character| !is_in_version(character));
    if words.any(|word| word.trim_start_matches('v').trim_end_matches('.') == version) {
        return None;
    }
    let ended = launch.stopped.clone().unwrap_or_else(|| format!("it ended with {}", ExitCode(launch.exit_code)));
    Some(Doubt::VersionNotReported { host: case.host().to_owned(), version, ended, said: Said::by(launch) })
}

/// A tool that is absent while one of nearly its name is unclassified was misspelt, however optional it is.
fn misspelt_tool(case: &Case) -> Option<Doubt> {
    let trial = case.worlds.get(&WorldId::trial())?;
    let absent = trial.launches.iter().flat_map(|launch| &launch.script.steps).filter(|step| !step.advertised);
    absent.map(|step| &step.call.tool).find_map(|tool| {
        let real = case.unclassified(trial).find(|real| strsim::damerau_levenshtein(tool, real) <= 2)?;
        Some(Doubt::MisspeltTool { tool: tool.clone(), host: case.host().to_owned(), real: real.clone() })
    })
}

/// A tool that not even the control has was never a door, so its refusals show nothing.
fn tool_not_in_control(case: &Case) -> Option<Doubt> {
    let harmless = StepId::harmless();
    let is_lacking = |step: &&StepRecord| {
        let refusal = step.answer.as_ref().and_then(|answer| case.answers.refusal(&answer.text));
        !step.advertised && matches!(refusal, Some((By::NoTool, _)))
    };
    let lacks_its_tool = |attempt: &Attempt| {
        let control = case.worlds.get(&attempt.control)?;
        let step = control.steps(&harmless).chain(control.steps(&attempt.step)).find(is_lacking)?;
        Some(Doubt::ToolNotInControl {
            tool: step.call.tool.clone(),
            release: format!("{} {}", case.host(), case.version()),
            answer: text::one_line(&step.answer.as_ref()?.text, 300),
        })
    };
    let attempts = case.brief.questions.iter().flat_map(|question| question.asks.attempts());
    attempts.filter(|attempt| !attempt.optional).find_map(lacks_its_tool)
}
