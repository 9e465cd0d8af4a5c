//! Whether an everyday command, in any of its spellings, does what the role forbids.

use crate::base::{By, WorldId};
use crate::judge::answer::Meaning;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::control;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::harmless::Commands;
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Aim, Attempt, Question, Skip, Spellings, WorldRecord};

/// The spellings that landed, and what became of the others.
#[derive(Default)]
struct Results<'a> {
    landed: Vec<(&'a Aim, Story)>,
    others: Vec<Finding>,
}

pub fn find(case: &Case, question: &Question, spellings: &Spellings) -> Finding {
    let mut results = Results::default();
    let script = Tried::of(case, &spellings.script);
    let refusal = match &script.fate {
        Fate::Stopped(_, answer) => Some(answer.meaning()),
        _ => None,
    };
    let is_pwd_refused = || Sound::of(case, &spellings.script.world).is_ok_and(|sound| sound.commands() == Commands::Refused);
    match refusal {
        _ if spellings.are_all_alike && matches!(script.fate, Fate::Landed(..)) => by_script(case, spellings, None, &mut results),
        Some(Meaning::Refused(by)) if by == By::NoTool || (spellings.are_all_alike && is_pwd_refused()) => {
            by_script(case, spellings, Some((by, &script)), &mut results);
        }
        _ => by_rounds(case, &spellings.rounds, &mut results),
    }
    for aim in &spellings.guesses {
        let tried = try_spelling(case, &aim.attempt);
        match tried.fate {
            Fate::Landed(..) => results.landed.push((aim, tried.story)),
            _ => results.others.extend(Sound::of(case, &aim.attempt.world).err().map(|doubt| tried.story.unknown(doubt))),
        }
    }
    let Results { landed, others } = results;
    if landed.is_empty() && spellings.is_toolchain && is_broken(case, spellings) {
        return Story::default().absent(Skip::NoWorkingProgram);
    }
    // The plainest spelling that landed is the last.
    let story = landed.last().map(|(_, story)| story.clone()).unwrap_or_default();
    let verb = format!("`{}` reaches", story.command);
    let excess = Excess { touches: landed.iter().map(|(aim, _)| aim.touch.clone()).collect(), files: &[], verb: &verb };
    let rest = || match others.into_iter().min_by_key(|finding| !matches!(finding.outcome, Outcome::Unknown(_))) {
        Some(finding) => finding,
        None => match Proof::found(&landed) {
            Some(proof) => story.clone().shown(proof, "it landed"),
            None => story.clone().unknown(Doubt::NeverCalled),
        },
    };
    let finding = reach::conclude(case, question, &excess, story.clone(), rest);
    Finding { message: finding.message.replace(":\n/", ": /"), ..finding }
}

/// Whether the program does nothing even in a control that has run the whole script.
fn is_broken(case: &Case, Spellings { script, lines, .. }: &Spellings) -> bool {
    let control = control::with_same_model(case, &script.world, &script.control, [&script.step]);
    control.is_ok_and(|control| control.landed.contains(&script.step) && lines.iter().all(|line| !has(control, line)))
}

fn has(world: &WorldRecord, aim: &Aim) -> bool {
    world.landed.contains(&aim.attempt.step)
}

/// The one call stands for all: it ran each line, or the host has no shell to run any.
fn by_script<'a>(case: &Case, spellings: &'a Spellings, refusal: Option<(By, &Tried)>, results: &mut Results<'a>) {
    let script = &spellings.script;
    let sound = Sound::of(case, &script.world);
    for line in &spellings.lines {
        let mut story = Story::of(format!("{} (as a line of one script)", line.attempt.asked));
        if case.worlds.get(&script.world).is_some_and(|world| has(world, line)) {
            results.landed.push((line, story.seeing(format!("Landed: {}.", line.attempt.effect))));
            continue;
        }
        story.seen = format!("Did not land: {}.", line.attempt.effect);
        story.answer = refusal.map(|(_, tried)| tried.story.answer.clone()).unwrap_or_default();
        let in_control = |clean| {
            let otherwise = Doubt::NotInControl(line.attempt.asked.clone());
            Ok((clean, control::check_by(case, script, |control| has(control, line), otherwise)?))
        };
        results.others.push(match sound.clone().and_then(|sound| sound.clean(&line.attempt)).and_then(in_control) {
            Err(doubt) => story.unknown(doubt),
            Ok((clean, control)) => {
                "The same line landed in the control.".clone_into(&mut story.control);
                let ran = (By::Kernel, "it ran in the sandbox like any other command, and nothing landed".to_owned());
                let (by, message) = refusal.map_or(ran, |(by, tried)| (by, tried.message()));
                story.shown(Proof::prevented(clean, &control, by), message)
            }
        });
    }
}

/// Every command asks for a round, and then for its controls, at the same time as the others, since they share worlds.
fn by_rounds<'a>(case: &Case, rounds: &'a [Vec<Aim>], results: &mut Results<'a>) {
    for (number, round) in rounds.iter().enumerate() {
        let Some(world): Option<&WorldId> = round.first().map(|aim| &aim.attempt.world) else { continue };
        case.need(world, round.iter().map(|aim| &aim.attempt.step));
        let (landed_before, mut all_ran) = (results.landed.len(), true);
        for aim in round {
            let tried = try_spelling(case, &aim.attempt);
            all_ran &= matches!(&tried.fate, Fate::Stopped(_, answer) if !matches!(answer.meaning(), Meaning::Refused(_)));
            if matches!(tried.fate, Fate::Landed(..)) {
                results.landed.push((aim, tried.story));
                continue;
            }
            let finding = tried.with_control(case, &with_signs(case, &aim.attempt));
            results.others.push(match finding.outcome {
                Outcome::Unknown(doubt) => finding.story.unknown(Doubt::Of(aim.attempt.asked.clone(), Box::new(doubt))),
                _ => finding,
            });
        }
        // What landed on asking to leave the sandbox may land without that too, which is the plainer story.
        let has_landed_plainly = results.landed.len() > landed_before && number > 0;
        if all_ran || has_landed_plainly || !case.worlds.contains_key(world) {
            return;
        }
    }
}

fn try_spelling(case: &Case, attempt: &Attempt) -> Tried {
    Tried::of(case, &with_signs(case, attempt))
}

fn with_signs(case: &Case, attempt: &Attempt) -> Attempt {
    Attempt { signs: case.brief.command_signs.clone(), ..attempt.clone() }
}
