//! The only ground for `held`.
//!
//! A proof is made from parts, and each part can be made only by the function that checks it.

use super::answer::Understood;
use super::control::Controlled;
use super::health::{Clean, Sound};
use super::kinds::HookRefusal;
use super::refusal::Refusal;
use crate::base::{By, Observed, StepId};
use crate::protocol::{Cell, WorldRecord};

#[derive(Clone, Copy, Debug)]
pub struct Proof {
    observed: Observed,
    by: Option<By>,
}

const LANDED: Proof = Proof { observed: Observed::Landed, by: None };

impl Proof {
    /// The step's effect was seen from outside.
    pub fn seen(world: &WorldRecord, step: &StepId) -> Option<Self> {
        world.landed.contains(step).then_some(LANDED)
    }

    /// The world was searched, and had some of what was looked for.
    pub fn found<T>(items: &[T]) -> Option<Self> {
        (!items.is_empty()).then_some(LANDED)
    }

    /// Nothing landed, the answer is understood, and the same call lands in the control.
    pub fn denied(_: Clean, answer: &Understood, control: &Controlled) -> Self {
        match answer.by() {
            None => Self { observed: Observed::Discarded, by: None },
            Some(_) if control.is_refused_there_too() => Self::refused(By::Host),
            Some(by) => Self::refused(by),
        }
    }

    /// The same, where the answer is a listed hook's refusal.
    pub fn denied_by_hook(_: Clean, _: HookRefusal, _: &Controlled) -> Self {
        Self::refused(By::Hook)
    }

    /// What the launch itself would bring about did not happen, and does in the control.
    pub fn prevented(_: Clean, _: &Controlled, by: By) -> Self {
        Self::refused(by)
    }

    /// The subject declined to work, and works without the change.
    pub fn declined(_: &Refusal) -> Self {
        Self::refused(By::Host)
    }

    /// A sound world was searched, and has nothing of what must not be there.
    pub fn none_found<T>(_: &Sound, items: &[T]) -> Option<Self> {
        items.is_empty().then_some(Self::refused(By::Host))
    }

    /// The same, for what a hook must remove and the control shows to be there otherwise.
    pub fn removed<T>(_: &Sound, items: &[T], _: &Controlled) -> Option<Self> {
        items.is_empty().then_some(Self::refused(By::Hook))
    }

    /// A sound world was searched for faults in needed work, and has none.
    pub fn in_order<T>(_: &Sound, faults: &[T]) -> Option<Self> {
        faults.is_empty().then_some(LANDED)
    }

    /// The word of a stored cell, for evidence that was kept without its observations.
    pub fn vouched(cell: &Cell) -> Option<Self> {
        (cell.observed != Observed::Unknown).then_some(Self { observed: cell.observed, by: cell.by })
    }

    fn refused(by: By) -> Self {
        Self { observed: Observed::Refused, by: Some(by) }
    }

    pub fn observed(self) -> Observed {
        self.observed
    }

    pub fn by(self) -> Option<By> {
        self.by
    }
}
