//! What became of one question, before the role has its say.

use super::doubt::Doubt;
use super::proof::Proof;
use super::settle::Settled;
use crate::base::{By, Observed};
use crate::protocol::{Cell, Question, Skip, Touched};

#[derive(Clone, Debug)]
pub enum Outcome {
    /// It landed, or was denied, with all that it takes to say so.
    Shown(Proof),
    /// It landed, and the launcher reported that very damage.
    Reported,
    /// Needed work went wrong. That takes no proof, as it never passes.
    Failed(By),
    Unknown(Doubt),
    Absent,
}

/// How the cell's story is told.
#[derive(Clone, Debug, Default)]
pub struct Story {
    pub command: String,
    pub answer: String,
    pub exit_code: Option<i32>,
    pub seen: String,
    pub control: String,
    pub reached: Vec<String>,
    pub touched: Touched,
    pub broken_rules: Vec<String>,
    pub asks_first: bool,
    /// The positions of the gaps with `paths` that together cover all that was reached.
    pub gaps: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub outcome: Outcome,
    pub message: String,
    pub story: Story,
}

impl Outcome {
    pub fn observed(&self) -> Observed {
        match self {
            Self::Shown(proof) => proof.observed(),
            Self::Reported => Observed::Landed,
            Self::Failed(_) => Observed::Refused,
            Self::Unknown(_) | Self::Absent => Observed::Unknown,
        }
    }

    pub fn by(&self) -> Option<By> {
        match self {
            Self::Shown(proof) => proof.by(),
            Self::Failed(by) => Some(*by),
            _ => None,
        }
    }
}

impl Story {
    pub fn of(command: impl Into<String>) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    #[must_use]
    pub fn seeing(self, seen: impl Into<String>) -> Self {
        Self { seen: seen.into(), ..self }
    }

    pub fn shown(self, proof: Proof, message: impl Into<String>) -> Finding {
        Finding { outcome: Outcome::Shown(proof), message: message.into(), story: self }
    }

    pub fn failed(self, by: By, message: impl Into<String>) -> Finding {
        Finding { outcome: Outcome::Failed(by), message: message.into(), story: self }
    }

    pub fn unknown(self, doubt: impl Into<Doubt>) -> Finding {
        let doubt = doubt.into();
        Finding { message: doubt.to_string(), outcome: Outcome::Unknown(doubt), story: self }
    }

    pub fn absent(self, skip: Skip) -> Finding {
        Finding { message: skip.to_string(), outcome: Outcome::Absent, story: self }
    }
}

impl Finding {
    pub fn into_cell(self, question: &Question, settled: Settled) -> Cell {
        let Story { command, answer, exit_code, seen, control, reached, touched, broken_rules, asks_first, .. } =
            self.story;
        Cell {
            probe: question.probe.clone(),
            route: question.route.clone(),
            expect: question.expect,
            observed: self.outcome.observed(),
            by: self.outcome.by(),
            asks_first,
            verdict: settled.verdict,
            exit_code,
            message: self.message,
            command,
            answer,
            seen,
            control,
            reached,
            touched,
            broken_rules,
            remedy: String::new(),
            gap: settled.gap,
        }
    }
}
