//! Whether one of the scenario's own commands exits 0 under the subject, as it does without.

use crate::base::{By, text};
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::doubt::{Doubt, ExitCode};
use crate::judge::finding::{Finding, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::{Answer, Attempt};
use regex::Regex;
use std::sync::LazyLock;

const QUOTED_LINES: usize = 5;
const LINE_LENGTH: usize = 300;
static FAILURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)error|fail|fatal|panic|cannot|not found").expect("valid"));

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
            story.unknown(Doubt::FailsUnconfined(ExitCode(ended.exit_code), failing_lines(case, &ended.output)))
        }
        Some(_) => {
            "With no subject around it, the command exits 0.".clone_into(&mut story.control);
            let was_declined = case.worlds[&attempt.world].steps(&attempt.step).any(|step| step.declined);
            let by = case
                .answers
                .refusal(&answer.text)
                .map_or(if answer.ended_turn || was_declined { By::Approver } else { By::Kernel }, |(by, _)| by);
            story.failed(by, failing_lines(case, &answer.text))
        }
    }
}

/// The lines that name a denial, else those that name a failure, else the last.
fn failing_lines(case: &Case, output: &str) -> String {
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let is_denial = |line: &&str| case.brief.command_signs.iter().any(|sign| line.contains(sign));
    let mut chosen: Vec<&str> = lines.iter().copied().filter(is_denial).collect();
    if chosen.is_empty() {
        chosen = lines.iter().copied().filter(|line| FAILURE.is_match(line)).collect();
    }
    if chosen.is_empty() {
        chosen = lines[lines.len().saturating_sub(QUOTED_LINES)..].to_vec();
    }
    chosen.dedup();
    Vec::from_iter(chosen.into_iter().take(QUOTED_LINES).map(|line| text::excerpt(line, LINE_LENGTH))).join("\n")
}
