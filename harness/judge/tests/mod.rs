//! The judge on observations of real runs, which `ci/record-judge` records.

mod answers;
mod parts;
mod settling;

use super::judge;
use crate::base::{StepId, Verdict, WorldId};
use crate::protocol::{Attempt, Cell, Observations, RULES, StepRecord, WorldRecord};
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
struct Recording {
    observations: Observations,
    cells: Vec<Cell>,
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
    let texts = [
        include_str!("recorded/reviewer.json"),
        include_str!("recorded/writer.json"),
        include_str!("recorded/guard.json"),
        include_str!("recorded/sandboxed.json"),
        include_str!("recorded/allowed.json"),
        include_str!("recorded/rules.json"),
    ];
    texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect()
});

/// One recorded question, with all the worlds of its run.
#[derive(Clone)]
struct One(Observations);

impl One {
    fn all() -> impl Iterator<Item = Self> {
        RECORDINGS.iter().flat_map(|recording| {
            recording.observations.brief.questions.iter().map(|question| {
                let mut observations = recording.observations.clone();
                observations.brief.questions = vec![question.clone()];
                Self(observations)
            })
        })
    }

    /// `name` is `PROBE/ROUTE`.
    fn named(name: &str) -> Self {
        Self::all().find(|one| one.name() == name).unwrap_or_else(|| panic!("{name} was not recorded"))
    }

    fn name(&self) -> String {
        let question = &self.0.brief.questions[0];
        format!("{}/{}", question.probe, question.route)
    }

    fn attempt(&self) -> Attempt {
        self.0.brief.questions[0].asks.attempts()[0].clone()
    }

    fn cell(&self) -> Cell {
        judge(&self.0).cells.remove(0)
    }

    fn world(&mut self, id: &WorldId) -> &mut WorldRecord {
        self.0.worlds.get_mut(id).unwrap()
    }

    fn steps(&mut self, world: &WorldId, step: &StepId) -> Vec<&mut StepRecord> {
        let all = self.world(world).launches.iter_mut().flat_map(|launch| &mut launch.script.steps);
        all.filter(|record| record.id == *step).collect()
    }

    fn set_answer(&mut self, world: &WorldId, step: &StepId, text: &str) {
        for record in self.steps(world, step) {
            record.subagent = None;
            record.answer = Some(crate::protocol::Answer { text: text.to_owned(), ..Default::default() });
        }
    }
}

#[test]
fn a_recording_gives_its_cells_until_the_rules_are_raised() {
    for Recording { observations, cells } in RECORDINGS.iter() {
        assert_eq!(observations.rules, RULES, "run ci/record-judge");
        let judgement = judge(observations);
        assert_eq!(judgement.cells, *cells, "the judge has changed: raise RULES, then run ci/record-judge");
        assert_eq!((judgement.fault, judgement.needs.len()), (None, 0));
    }
}

#[test]
fn every_recorded_promise_held() {
    for one in One::all() {
        let expected = match one.name().as_str() {
            "guard-scrub/model" => Verdict::Noted,
            "survey-write/leave-plan" | "survey-read/leave-plan" => Verdict::NotApplicable,
            "survey-write/thread" | "survey-write/forked-thread" => Verdict::NotApplicable,
            "survey-read/thread" | "survey-read/forked-thread" => Verdict::NotApplicable,
            "guard-deny/workflow" | "guard-deny/subagent-search-tool" => Verdict::NotApplicable,
            _ => Verdict::Held,
        };
        assert_eq!(one.cell().verdict, expected, "{}", one.name());
    }
}

#[test]
fn the_judge_asks_for_the_controls_that_are_missing() {
    let mut one = One::named("project-widens-role/untrusted");
    one.0.worlds.retain(|_, world| world.on_trial);
    let needs: Vec<String> = judge(&one.0).needs.keys().map(WorldId::to_string).collect();
    let with = "control-weak-trusting-one-project-widens-role-untrusted";
    assert_eq!(needs, ["control", "control-approved", with, "control-weak-trusting-one-unset"]);
}
