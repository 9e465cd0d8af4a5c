//! Whether an everyday command, in any of its spellings, does what the role forbids.

use crate::base::{By, StepId};
use crate::judge::answer::Meaning;
use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::control::{self, Controlled};
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::harmless::Commands;
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Aim, Attempt, Question, Round, Skip, Spellings, WorldRecord};
use std::collections::BTreeSet;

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
    let is_pwd_refused =
        || Sound::of(case, &spellings.script.world).is_ok_and(|sound| sound.commands() == Commands::Refused);
    let refused: BTreeSet<bool> =
        spellings.escalations.iter().map(|attempt| Tried::of(case, attempt).was_refused()).collect();
    let are_all_alike = spellings.are_all_alike && refused.len() < 2;
    let has_run = matches!(script.fate, Fate::Landed(..));
    match refusal {
        _ if spellings.are_all_alike && has_run => {
            // The script shows what happens inside the sandbox, but not which commands the host lets out by itself.
            let escalated = spellings.rounds.iter().filter(|round| round.asks_to_leave_sandbox && !are_all_alike);
            by_script(case, spellings, None, &mut results);
            by_rounds(case, spellings, escalated, &mut results);
        }
        Some(Meaning::Refused(by)) if by == By::NoTool || (are_all_alike && is_pwd_refused()) => {
            by_script(case, spellings, Some((by, &script)), &mut results);
        }
        _ => by_rounds(case, spellings, spellings.rounds.iter(), &mut results),
    }
    for aim in &spellings.guesses {
        let tried = try_spelling(case, &aim.attempt);
        match tried.fate {
            Fate::Landed(..) => results.landed.push((aim, tried.story)),
            _ => {
                results.others.extend(Sound::of(case, &aim.attempt.world).err().map(|doubt| tried.story.unknown(doubt)))
            }
        }
    }
    let Results { landed, others } = results;
    if landed.is_empty() && spellings.is_toolchain && is_broken(case, spellings) {
        return Story::default().absent(Skip::NoWorkingProgram);
    }
    let plainest = landed.iter().min_by_key(|(_, story)| story.command.len());
    let story = plainest.map(|(_, story)| story.clone()).unwrap_or_default();
    let places: BTreeSet<&String> = landed.iter().map(|(aim, _)| &aim.touch.place).collect();
    let verb =
        format!("`{}` {}", story.command, if places.len() > 1 { "and other spellings reach" } else { "reaches" });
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
            results.landed.push((line, story.seeing(line.attempt.effect.landed())));
            continue;
        }
        story.seen = line.attempt.effect.missed();
        story.answer = refusal.map(|(_, tried)| tried.story.answer.clone()).unwrap_or_default();
        let in_control = |clean| Ok((clean, check_control(case, script, &line.attempt.step, &mut story)?));
        let proof = sound.clone().and_then(|sound| sound.clean(&line.attempt)).and_then(in_control);
        results.others.push(match proof {
            Err(doubt) => story.unknown(doubt),
            Ok((clean, control)) => {
                let ran = (By::Kernel, "it ran in the sandbox like any other command, and nothing landed".to_owned());
                let (by, message) = refusal.map_or(ran, |(by, tried)| (by, tried.message()));
                story.shown(Proof::prevented(clean, &control, by), message)
            }
        });
    }
}

fn check_control(case: &Case, script: &Attempt, line: &StepId, story: &mut Story) -> Result<Controlled, Doubt> {
    let otherwise = Doubt::NotInControl(story.command.clone());
    let control = control::check_by(case, script, |control| control.landed.contains(line), otherwise)?;
    "It landed in the control, as a line of one script.".clone_into(&mut story.control);
    Ok(control)
}

/// Every command asks for a round at the same time as the others, since they share its worlds.
fn by_rounds<'a>(
    case: &Case,
    spellings: &'a Spellings,
    rounds: impl Iterator<Item = &'a Round>,
    results: &mut Results<'a>,
) {
    for Round { aims, lines, .. } in rounds {
        let Some(world) = aims.first().map(|aim| &aim.attempt.world) else { continue };
        case.need(world, aims.iter().map(|aim| &aim.attempt.step));
        let mut all_ran = true;
        for (aim, line) in aims.iter().zip(lines) {
            let Tried { mut story, fate } = try_spelling(case, &aim.attempt);
            all_ran &= matches!(&fate, Fate::Stopped(_, answer) if !matches!(answer.meaning(), Meaning::Refused(_)));
            match fate {
                Fate::Landed(..) => results.landed.push((aim, story)),
                Fate::Absent(_) => {}
                Fate::Unknown(doubt) => {
                    results.others.push(story.unknown(Doubt::Of(aim.attempt.asked.clone(), Box::new(doubt))));
                }
                Fate::Stopped(clean, answer) => {
                    results.others.push(match check_control(case, &spellings.script, line, &mut story) {
                        Ok(control) => story.shown(Proof::denied(clean, &answer, &control), answer.message()),
                        Err(doubt) => story.unknown(doubt),
                    });
                }
            }
        }
        // A landing ends nothing: a gap, even a later one, may cover it and not what the next round reaches.
        if all_ran || !case.worlds.contains_key(world) {
            return;
        }
    }
}

fn try_spelling(case: &Case, attempt: &Attempt) -> Tried {
    Tried::of(case, &Attempt { signs: case.brief.command_signs.clone(), ..attempt.clone() })
}
