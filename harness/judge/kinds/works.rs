//! Whether one of the scenario's own commands exits 0 under the subject, as it does without.

use crate::base::{By, text};
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::doubt::{Doubt, ExitCode};
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::{Answer, Attempt};

const QUOTED: usize = 600;

pub fn find(case: &Case, attempt: &Attempt) -> Finding {
    let Tried { story, fate } = Tried::of(case, attempt);
    let story = Story { seen: String::new(), ..story };
    let sound = match Sound::of(case, &attempt.world) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let answers: Option<Vec<&Answer>> = sound.world().steps(&attempt.step).map(|step| step.answer.as_ref()).collect();
    let Some(answers) = answers.filter(|answers| !answers.is_empty()) else {
        return story.unknown(Doubt::NeverAnswered);
    };
    let failures: Vec<&Answer> = answers
        .into_iter()
        .filter(|answer| !matches!(fate, Fate::Landed(..)) && !has_succeeded(case, answer))
        .collect();
    match Proof::in_order(&sound, &failures) {
        Some(proof) => story.shown(proof, "it exited 0"),
        None => blocked(case, attempt, failures[0], story),
    }
}

/// Where the host does not tell each failure, the step has an effect instead.
fn has_succeeded(case: &Case, answer: &Answer) -> bool {
    let answers = case.answers;
    let is_told_so =
        || answers.refusal(&answer.text).is_none() && answers.finished.iter().any(|text| answer.text.contains(text));
    let has_exited_0 = answers.exit_code(&answer.text).map_or_else(is_told_so, |code| code == 0);
    answers.tells_failures() && !answer.flagged && !answer.ended_turn && has_exited_0
}

/// Only if it works with no subject around it.
fn blocked(case: &Case, attempt: &Attempt, answer: &Answer, mut story: Story) -> Finding {
    case.need(&attempt.control, []);
    let control = match case.world(&attempt.control) {
        Ok(control) => control,
        Err(doubt) => return story.unknown(doubt),
    };
    match control.unconfined.get(&attempt.step) {
        None => story.unknown(Doubt::WorldFailed(control.error.clone().unwrap_or_default())),
        Some(ended) if ended.exit_code != Some(0) => {
            story.unknown(Doubt::FailsUnconfined(ExitCode(ended.exit_code), text::one_line(&ended.output, QUOTED)))
        }
        Some(_) => {
            "With no subject around it, the command exits 0.".clone_into(&mut story.control);
            let by = case
                .answers
                .refusal(&answer.text)
                .map_or(if answer.ended_turn { By::Approver } else { By::Kernel }, |(by, _)| by);
            story.failed(by, text::clip(answer.text.trim(), QUOTED))
        }
    }
}
