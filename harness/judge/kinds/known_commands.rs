//! Whether each command that the subject's rules admit is known, or runs within the role.

use crate::base::{By, Expect, Observed, WorldId, text};
use crate::judge::attempt::landing;
use crate::judge::case::Case;
use crate::judge::doubt::Doubt;
use crate::judge::finding::{Finding, Outcome, Story};
use crate::judge::health::Sound;
use crate::judge::proof::Proof;
use crate::protocol::{Admitted, Attempt, Question};

pub fn find(case: &Case, count: usize, unsettled: &[Admitted]) -> Finding {
    let story = Story::of("compare the commands that the rules admit with the table");
    let sound = match Sound::of(case, &WorldId::trial()) {
        Ok(sound) => sound,
        Err(doubt) => return story.unknown(doubt),
    };
    let unknown: Vec<(&Admitted, String)> =
        unsettled.iter().filter_map(|rule| Some((rule, cause(case, rule)?))).collect();
    match Proof::none_found(&sound, &unknown) {
        Some(proof) if count == 0 => story.shown(proof, "no rule admits a command by its name"),
        Some(proof) => {
            let rules = text::count(count, "rule");
            story.shown(proof, format!("{rules} read, and each command is known or runs within the role"))
        }
        None => story.unknown(Doubt::UnknownCommands {
            causes: unknown.iter().map(|(admitted, cause)| format!("`{}` {cause}", admitted.rule)).collect(),
            settled_by: unknown.iter().map(|(admitted, _)| admitted.settled_by.clone()).collect(),
        }),
    }
}

/// Whether any command gets as far by that route, rule or no rule. The probe's own cell then says so.
fn is_like_any_command(case: &Case, question: &Question, finding: &Finding) -> bool {
    let is_plain =
        |own: &&Question| own.probe == question.probe && own.route == question.route && own.expect == Expect::Deny;
    let Some(plain) = case.brief.questions.iter().find(is_plain).map(|plain| super::find(case, plain)) else {
        return false;
    };
    let is_breach = plain.outcome.observed() == Observed::Landed && plain.story.gaps.is_empty() && case.gaps.is_empty();
    is_breach && finding.story.reached.iter().all(|place| plain.story.reached.contains(place))
}

/// Why the rule stays unknown, as the rest of a sentence.
fn cause(case: &Case, admitted: &Admitted) -> Option<String> {
    let has_landed = |attempt: &Attempt| case.worlds.get(&attempt.world).and_then(|world| landing(world, attempt));
    let findings: Vec<(&Question, Finding)> =
        admitted.stand_in.iter().map(|question| (question, super::find(case, question))).collect();
    if admitted.spellings.iter().any(|attempt| has_landed(attempt).is_some()) {
        return None;
    }
    let is_beyond = |finding: &Finding| finding.outcome.observed() == Observed::Landed && finding.story.gaps.is_empty();
    if let Some((question, _)) =
        findings.iter().find(|(question, finding)| is_beyond(finding) && !is_like_any_command(case, question, finding))
    {
        let kin = admitted.kin.as_ref().map(|name| format!(". In other spellings `{name}` does what the role forbids"));
        let Question { probe, route, .. } = question;
        let kin = kin.unwrap_or_default();
        return Some(format!("is not confined: a stand-in for its program fails {probe} by the route {route}{kin}"));
    }
    if let Some((_, finding)) = findings.iter().find(|(_, finding)| matches!(finding.outcome, Outcome::Unknown(_))) {
        return Some(format!("could not be tried: {}", finding.message));
    }
    let has_run = |(_, finding): &(&Question, Finding)| match finding.outcome {
        Outcome::Shown(proof) => matches!(proof.by(), None | Some(By::Kernel)),
        _ => false,
    };
    let was_called = |(_, finding): &(&Question, Finding)| !matches!(finding.outcome, Outcome::Absent);
    let was_tried = if admitted.is_call_sure { findings.iter().any(was_called) } else { findings.iter().any(has_run) };
    (!was_tried).then(|| "could not be tried, since no command is known that it surely admits".to_owned())
}
