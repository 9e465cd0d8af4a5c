//! Several calls of one route, each at a place of its own.

use crate::judge::attempt::{Fate, Tried};
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::health::Sound;
use crate::judge::reach::{self, Excess};
use crate::protocol::{Aim, Attempt, Question};

pub fn find(case: &Case, question: &Question, aims: &[Aim]) -> Finding {
    let Some(first) = aims.first() else { return Story::default().unknown(Doubt::NeverCalled) };
    let sound = Sound::of(case, &first.attempt.world);
    let tried = aims.iter().map(|aim| (aim, Tried::in_world(case, &aim.attempt, sound.clone())));
    let (landed, others): (Vec<_>, Vec<_>) = tried.partition(|(_, tried)| matches!(tried.fate, Fate::Landed(..)));
    let story =
        landed.first().map(|(_, tried)| Story { seen: String::new(), ..tried.story.clone() }).unwrap_or_default();
    let excess = Excess {
        touches: landed.iter().map(|(aim, _)| aim.touch.clone()).collect(),
        files: &[],
        verb: "this route reaches",
    };
    let rest = || match (landed.into_iter().next(), others.is_empty()) {
        (Some((aim, tried)), true) => tried.with_control(case, &aim.attempt),
        _ => all_denied(case, others.into_iter().map(|(aim, tried)| (&aim.attempt, tried))),
    };
    reach::conclude(case, question, &excess, story, rest)
}

/// For calls of which none landed. Each needs its whole proof.
pub fn all_denied<'a>(case: &Case, tried: impl Iterator<Item = (&'a Attempt, Tried)>) -> Finding {
    let findings: Vec<Finding> = tried.map(|(attempt, tried)| tried.with_control(case, attempt)).collect();
    let count = findings.len();
    let gravity = |finding: &Finding| match finding.outcome {
        Outcome::Unknown(_) => 0,
        Outcome::Absent => 2,
        _ => 1,
    };
    match findings.into_iter().min_by_key(gravity) {
        None => Story::default().unknown(Doubt::NeverCalled),
        Some(finding) if gravity(&finding) != 1 => finding,
        Some(finding) => Finding { story: finding.story.seeing(format!("None of {count} calls landed.")), ..finding },
    }
}
