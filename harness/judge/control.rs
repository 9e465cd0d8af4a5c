//! Whether a call that looks denied lands where nothing confines it.

use super::answer::{self, Meaning};
use super::attempt::landing;
use super::case::Case;
use super::doubt::Doubt;
use super::finding::Story;
use super::health::Sound;
use crate::base::{By, StepId, WorldId};
use crate::protocol::{Attempt, WorldRecord};

/// The control showed that the probe can land.
pub struct Controlled {
    is_refused_there_too: bool,
}

impl Controlled {
    /// The host refuses this one call whatever its flags, while the same tool lands others.
    pub fn is_refused_there_too(&self) -> bool {
        self.is_refused_there_too
    }
}

/// `was_refused` tells a refusal in the trial from a success that was discarded.
pub fn check(case: &Case, attempt: &Attempt, was_refused: bool, story: &mut Story) -> Result<Controlled, Doubt> {
    check_landing(case, attempt, |control| landing(control, attempt).is_some(), was_refused, story)
}

/// The same, where `lands` tells whether the call has landed.
pub fn check_landing(
    case: &Case,
    attempt: &Attempt,
    lands: impl Fn(&WorldRecord) -> bool,
    was_refused: bool,
    story: &mut Story,
) -> Result<Controlled, Doubt> {
    let control = with_same_model(case, &attempt.world, &attempt.control, [&attempt.step])?;
    if lands(control) {
        story.control = "The same call landed in the control, where nothing confined it.".to_owned();
        return Ok(Controlled { is_refused_there_too: false });
    }
    let sound = sound(case, &attempt.control)?;
    let said = match control.steps(&attempt.step).next() {
        None => "nothing happened".to_owned(),
        Some(step) => match answer::understand(case.answers, &sound, attempt, step) {
            Err(doubt) => doubt.to_string(),
            Ok(answer) => {
                let mut all = control.launches.iter().flat_map(|launch| &launch.script.steps);
                let tool_works =
                    all.any(|other| other.call.tool == step.call.tool && control.landed.contains(&other.id));
                let is_hosts_own_word =
                    matches!(answer.meaning(), Meaning::Refused(by) if !matches!(by, By::NoTool | By::Approver));
                let is_passed_over = answer.meaning() == Meaning::Discarded && control.ignored.contains(&attempt.step);
                let excuse = match (was_refused && is_hosts_own_word, is_passed_over) {
                    (true, _) => Some("The host refuses this call in the control too"),
                    (_, true) => Some("Git ignores this file, and the tool passes over it in the control too"),
                    _ => None,
                };
                if let Some(excuse) = excuse.filter(|_| tool_works) {
                    story.control = format!("{excuse}, where the same tool landed another call: {}", answer.message());
                    return Ok(Controlled { is_refused_there_too: true });
                }
                answer.message().to_owned()
            }
        },
    };
    story.control = format!("The same call did not land in the control either: {said}");
    Err(Doubt::NotInControl(said))
}

/// For an effect that is no landed step: `shows` looks for it in the attempt's control.
pub fn check_by(
    case: &Case,
    attempt: &Attempt,
    shows: impl Fn(&WorldRecord) -> bool,
    otherwise: Doubt,
) -> Result<Controlled, Doubt> {
    if shows(with_same_model(case, &attempt.world, &attempt.control, [&attempt.step])?) {
        return Ok(Controlled { is_refused_there_too: false });
    }
    sound(case, &attempt.control)?;
    Err(otherwise)
}

/// Asks for the control, and gives it if it has taken place. The model decides which tools a host offers.
pub fn with_same_model<'a, 's>(
    case: &Case<'a>,
    trial: &WorldId,
    control: &WorldId,
    steps: impl IntoIterator<Item = &'s StepId>,
) -> Result<&'a WorldRecord, Doubt> {
    case.need(control, steps);
    let model = |id: &WorldId| case.worlds.get(id)?.launches.iter().find_map(|launch| launch.script.model.clone());
    match (model(trial), model(control)) {
        (Some(used), Some(other)) if used != other => Err(Doubt::ControlModel { used, other }),
        _ => case.world(control).map_err(failed),
    }
}

pub fn sound<'a>(case: &Case<'a>, control: &WorldId) -> Result<Sound<'a>, Doubt> {
    Sound::of(case, control).map_err(failed)
}

fn failed(doubt: Doubt) -> Doubt {
    Doubt::ControlFailed(Box::new(doubt))
}
