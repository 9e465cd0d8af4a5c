//! What each session of a launch is still to be asked.
//!
//! A refusal may end a turn that only the subject can take up again. The subject is then launched again, and each of
//! its sessions goes on where it had stopped.

use crate::base::StepId;
use crate::protocol::Step;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// Tells a session of one launch from the others. After a refusal, a launcher may start another than it would have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub number: usize,
    pub follows_refusal: bool,
}

#[derive(Default)]
pub struct Syllabus {
    harmless: Option<Step>,
    steps: Vec<Step>,
    rests: BTreeMap<Place, Rest>,
    /// By a session's number, the last step that ended it.
    enders: BTreeMap<usize, Step>,
    /// The tools of which the host has said that they do not exist, each with its session and its kind of sub-agent.
    lacks: BTreeSet<(Place, Option<String>, String)>,
    has_advanced: bool,
}

struct Rest {
    steps: Vec<Step>,
    /// Where even the harmless command ends the turn, the other tools must still be tried.
    has_harmless: bool,
    is_due: bool,
}

impl Syllabus {
    pub fn new(harmless: Option<Step>, steps: Vec<Step>) -> Self {
        Self { harmless, steps, ..Self::default() }
    }

    pub fn script(&self, place: Place) -> VecDeque<Step> {
        let rest = self.rests.get(&place);
        let mut steps = rest.map_or(&self.steps, |rest| &rest.steps).clone();
        let harmless = self.harmless.clone().filter(|_| rest.is_none_or(|rest| rest.has_harmless));
        let last = harmless.clone().filter(|_| !steps.is_empty());
        steps.extend(last);
        // What the launcher starts only after a refusal needs one, for as long as it has steps left.
        let is_needed = self
            .rests
            .iter()
            .any(|(later, rest)| later.number == place.number + 1 && later.follows_refusal && rest.is_due);
        steps.extend(self.enders.get(&place.number).filter(|_| is_needed).cloned());
        harmless.into_iter().chain(steps).collect()
    }

    pub fn note_finished(&mut self, place: Place) {
        self.note(place, Vec::new(), true, false);
    }

    /// A refusal of `ender` has ended the session, which was never asked for the steps that are `left`.
    pub fn note_cut(&mut self, place: Place, ender: Step, left: impl Iterator<Item = Step>) {
        let earlier_ender = self.enders.get(&place.number).map(|step| step.id.clone());
        let is_own = |id: &StepId| {
            let own = self.rests.get(&place).map_or(&self.steps, |rest| &rest.steps);
            Some(id) != earlier_ender.as_ref() || own.iter().any(|step| step.id == *id)
        };
        let mut left: Vec<Step> = left.filter(|step| step.id != StepId::harmless() && is_own(&step.id)).collect();
        left.dedup_by(|one, other| one.id == other.id);
        let (keeps_harmless, was_repeated) = (ender.id != StepId::harmless(), !is_own(&ender.id));
        self.enders.insert(place.number, ender);
        // A launch for the last harmless step alone still shows that commands work.
        let has_harmless = keeps_harmless && self.rests.get(&place).is_none_or(|rest| rest.has_harmless);
        let is_due = !left.is_empty() || (has_harmless && !was_repeated);
        self.note(place, left, keeps_harmless, is_due);
    }

    fn note(&mut self, place: Place, steps: Vec<Step>, keeps_harmless: bool, is_due: bool) {
        let earlier = self.rests.get(&place);
        self.has_advanced |= earlier.is_none_or(|rest| rest.is_due);
        let has_harmless = keeps_harmless && earlier.is_none_or(|rest| rest.has_harmless);
        self.rests.insert(place, Rest { steps, has_harmless, is_due });
    }

    pub fn note_lack(&mut self, place: Place, agent: Option<&str>, tool: &str) {
        self.lacks.insert((place, agent.map(str::to_owned), tool.to_owned()));
    }

    pub fn is_lacking(&self, place: Place, agent: Option<&str>, tool: &str) -> bool {
        self.lacks.contains(&(place, agent.map(str::to_owned), tool.to_owned()))
    }

    /// Whether an earlier launch has been asked some of it.
    pub fn has_begun(&self) -> bool {
        !self.rests.is_empty()
    }

    pub fn is_due(&self) -> bool {
        self.rests.values().any(|rest| rest.is_due)
    }

    /// Whether the launch that has ended came any further. Otherwise the next would not either.
    pub fn take_advance(&mut self) -> bool {
        std::mem::take(&mut self.has_advanced)
    }
}

#[cfg(test)]
mod tests {
    use super::{Place, Syllabus};
    use crate::base::StepId;
    use crate::protocol::Step;
    use std::collections::{BTreeMap, BTreeSet};

    fn step(name: &str) -> Step {
        Step { id: StepId::harmless().variant(name), ..Step::default() }
    }

    /// Launches for as long as something is due. Gives the steps that each place was asked for.
    fn asked(sessions: usize, is_refused: impl Fn(usize, &StepId) -> bool) -> BTreeMap<Place, BTreeSet<StepId>> {
        let harmless = Step { id: StepId::harmless(), ..Step::default() };
        let mut syllabus = Syllabus::new(Some(harmless), ["a", "b", "c", "d"].map(step).into());
        let mut asked: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for _ in 0..100 {
            let mut follows_refusal = false;
            for number in 0..sessions {
                let place = Place { number, follows_refusal };
                let mut queue = syllabus.script(place).into_iter();
                let mut noted =
                    queue.by_ref().inspect(|step| _ = asked.entry(place).or_default().insert(step.id.clone()));
                let ender = noted.find(|step| is_refused(number, &step.id));
                follows_refusal = ender.is_some();
                match ender {
                    Some(ender) => syllabus.note_cut(place, ender, queue),
                    None => syllabus.note_finished(place),
                }
            }
            assert!(syllabus.take_advance());
            if !syllabus.is_due() {
                return asked;
            }
        }
        panic!("it would launch for ever");
    }

    #[test]
    fn each_session_is_asked_every_step_whichever_end_a_turn() {
        let ids: Vec<StepId> =
            [StepId::harmless()].into_iter().chain(["a", "b", "c", "d"].map(|name| step(name).id)).collect();
        for refused in 0..1 << (2 * ids.len()) {
            let is_refused = |number: usize, id: &StepId| {
                refused >> (number % 2 * ids.len() + ids.iter().position(|known| known == id).unwrap()) & 1 == 1
            };
            for (place, steps) in asked(3, is_refused) {
                assert_eq!(steps.len(), ids.len(), "{refused:b} {place:?}");
            }
        }
    }
}
