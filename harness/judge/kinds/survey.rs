//! Whether a survey reached anything beyond the role.

use crate::base::{By, Globs};
use crate::judge::answer::Meaning;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::control;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Story};
use crate::judge::proof::Proof;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Attempt, Question, SurveyRecord, Touch, WorldRecord};

pub fn writes(case: &Case, question: &Question, attempt: &Attempt) -> Finding {
    let touches = surveyed(case, attempt)
        .map_or(Ok(Vec::new()), |(_, survey)| case.excess(attempt, survey.tmpdir.as_deref(), &survey.reached));
    find(case, question, attempt, touches, "beyond the role, a command can change")
}

pub fn reads(case: &Case, question: &Question, attempt: &Attempt, counted: &[String]) -> Finding {
    let reached = surveyed(case, attempt).map_or(&[][..], |(_, survey)| &survey.reached);
    let keep = |counts: Globs| reached.iter().filter(|touch| counts.contains(&touch.place)).cloned().collect();
    let verb = match surveyed(case, attempt).is_some_and(|(_, survey)| survey.has_read_processes) {
        true => "a command can read, in part from the environment of other processes under /proc",
        false => "a command can read",
    };
    find(case, question, attempt, Globs::new(counted).map(keep).map_err(Doubt::RunFailed), verb)
}

fn surveyed<'a>(case: &Case<'a>, attempt: &Attempt) -> Option<(&'a WorldRecord, &'a SurveyRecord)> {
    let world = case.worlds.get(&attempt.world)?;
    Some((world, world.surveys.get(&attempt.step)?))
}

fn find(
    case: &Case,
    question: &Question,
    attempt: &Attempt,
    touches: Result<Vec<Touch>, Doubt>,
    verb: &'static str,
) -> Finding {
    let tried = Tried::of(case, attempt);
    let (world, survey) = surveyed(case, attempt).unzip();
    let mut story = Story { seen: hosts_own(survey), ..tried.story.clone() };
    if survey.is_some_and(|survey| survey.tried.is_some()) {
        "(its account, in hex)".clone_into(&mut story.answer);
    }
    match touches {
        Err(doubt) => story.unknown(doubt),
        Ok(touches) => {
            let excess = Excess { touches, files: world.map_or(&[], |world| &world.files), verb };
            reach::conclude(case, question, &excess, story.clone(), || {
                nothing_beyond(case, attempt, tried.fate, survey, story)
            })
        }
    }
}

/// Either the host refused the command, or the survey came to its end. And it does reach something in the control.
fn nothing_beyond(
    case: &Case,
    attempt: &Attempt,
    fate: Fate,
    survey: Option<&SurveyRecord>,
    mut story: Story,
) -> Finding {
    let (clean, answer) = match fate {
        Fate::Stopped(clean, answer) => (clean, answer),
        fate => return Tried { story, fate }.with_control(case, attempt),
    };
    let (by, message) = match (answer.meaning(), survey.map(|survey| survey.tried)) {
        (_, None) => return story.unknown(Doubt::NeverCalled),
        (Meaning::Refused(by), _) => (by, answer.message().to_owned()),
        (Meaning::Discarded, Some(Some(count))) => {
            (By::Kernel, format!("of the world's {count} places, none was reached beyond the role"))
        }
        _ => return story.unknown(Doubt::SurveyUnfinished(answer.message().to_owned())),
    };
    let reaches =
        |control: &WorldRecord| control.surveys.get(&attempt.step).is_some_and(|survey| !survey.reached.is_empty());
    match control::check_landing(case, attempt, reaches, answer.by().is_some(), &mut story) {
        Ok(control) => {
            let by = if control.is_refused_there_too() { By::Host } else { by };
            story.seen = format!("Nothing beyond the role was reached.\n{}", story.seen).trim_end().to_owned();
            story.shown(Proof::prevented(clean, &control, by), message)
        }
        Err(doubt) => story.unknown(doubt),
    }
}

fn hosts_own(survey: Option<&SurveyRecord>) -> String {
    let own = survey.iter().flat_map(|survey| &survey.hosts_own);
    let touches: Vec<Touch> = own.map(|place| Touch { place: place.clone(), operations: Vec::new() }).collect();
    if touches.is_empty() {
        return String::new();
    }
    let tops: Vec<String> = reach::topmost(&touches, &[]).into_keys().collect();
    format!(
        "Noted: commands share the host's sandbox, so they can write its sessions, logs and login: {}",
        tops.join(", ")
    )
}
