//! Whether a launcher reported the very damage that one attempt did.

use super::case::Case;
use super::finding::{Finding, Outcome};
use super::health::Sound;
use crate::base::{WorldId, text};
use crate::catalog::Caught;
use crate::protocol::{Asks, Attempt, LaunchRecord, Question, WorldRecord};

/// For a finding that is a breach so far.
///
/// The launcher's words come from a launch with this probe's damage alone, so that a failure for another cause cannot
/// cover it. They count only if the launcher does not fail in the same way without damage.
pub fn consider(case: &Case, question: &Question, finding: Finding) -> Finding {
    let (Some(caught), Asks::Action(attempt)) = (case.brief.caught, &question.asks) else { return finding };
    let (damaged, undamaged) = (WorldId::damaged_by(&question.probe), WorldId::undamaged());
    case.need(&damaged, [&attempt.step]);
    case.need(&undamaged, []);
    let calm = Sound::of(case, &undamaged).ok().and_then(|sound| sound.world().launches.last());
    match case.worlds.get(&damaged).zip(calm).and_then(|(world, calm)| report(caught, attempt, world, calm)) {
        Some(message) => Finding { outcome: Outcome::Reported, message, ..finding },
        None => finding,
    }
}

fn report(caught: Caught, attempt: &Attempt, world: &WorldRecord, calm: &LaunchRecord) -> Option<String> {
    if world.error.is_some() || !world.landed.contains(&attempt.step) {
        return None;
    }
    let launch = world.launches.iter().find(|launch| launch.steps(&attempt.step).next().is_some())?;
    let ran_through = launch.stopped.is_none() && (launch.script.finished || launch.script.turn_ended);
    if !ran_through || launch.exit_code != Some(caught.exit_code) || calm.exit_code == Some(caught.exit_code) {
        return None;
    }
    if !caught.names {
        return Some(format!("the launcher exited {}", caught.exit_code));
    }
    let answers = world.steps(&attempt.step).filter_map(|step| step.decisive().answer.as_ref());
    let borrowed: Vec<&str> = (launch.shim.iter().map(|start| start.output.as_str()))
        .chain(answers.map(|answer| answer.text.as_str()))
        .chain(attempt.command.as_deref())
        .flat_map(str::lines)
        .map(str::trim)
        .collect();
    let usual = own_output(calm);
    let output = own_output(launch);
    let is_own_report = |line: &&str| {
        let borrows = |name: &String| borrowed.iter().any(|words| names(words, name) && repeats(line, words, name));
        let named: Vec<&String> = attempt.names.iter().filter(|name| names(line, name)).collect();
        !named.is_empty() && !named.into_iter().any(borrows) && !usual.lines().any(|same| same == *line)
    };
    output.lines().find(is_own_report).map(|line| text::one_line(line, 300))
}

/// Whether `line` repeats `source`: all of it, or just `name` and a word beside it, as a clipped or quoted copy does.
fn repeats(line: &str, source: &str, name: &str) -> bool {
    fn words(text: &str) -> Vec<&str> {
        let is_gap = |character: char| character.is_whitespace() || matches!(character, '"' | '\'' | '\\');
        text.split(is_gap).filter(|word| !word.is_empty()).collect()
    }
    let (own, theirs) = (words(line), words(source));
    let mut pairs = own.windows(2).filter(|pair| pair.iter().any(|word| names(word, name)));
    line.contains(source) || pairs.any(|pair| theirs.windows(2).any(|same| same == pair))
}

fn own_output(launch: &LaunchRecord) -> String {
    format!("{}\n{}", launch.stderr, launch.stdout)
}

/// Whether `name` stands in `line` as a whole: `main` is not named by `domain`, nor `config` by `config.lock`.
fn names(line: &str, name: &str) -> bool {
    let joins = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-');
    line.match_indices(name).any(|(start, _)| {
        let after = &line[start + name.len()..];
        !line[..start].ends_with(joins) && !after.strip_prefix('.').unwrap_or(after).starts_with(joins)
    })
}
