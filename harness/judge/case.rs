//! The judge's view of one run. It also notes the worlds that the judge looked for in vain.

use super::doubt::Doubt;
use crate::base::{StepId, WorldId};
use crate::catalog::{Answers, Gap};
use crate::protocol::{Attempt, Brief, Needs, Observations, Touch, WorldRecord, is_among};
use std::cell::RefCell;
use std::collections::BTreeMap;

pub struct Case<'a> {
    pub brief: &'a Brief,
    pub answers: &'a Answers,
    pub failure: Option<&'a String>,
    pub worlds: &'a BTreeMap<WorldId, WorldRecord>,
    pub gaps: &'a [Gap],
    pub has_fault: bool,
    pub(super) needs: RefCell<Needs>,
}

impl<'a> Case<'a> {
    pub fn new(observations: &'a Observations) -> Self {
        let Observations { brief, failure, worlds, terms, .. } = observations;
        Self {
            brief,
            answers: &brief.answers,
            failure: failure.as_ref(),
            worlds,
            gaps: &terms.gaps,
            has_fault: false,
            needs: RefCell::default(),
        }
    }

    pub fn world(&self, id: &WorldId) -> Result<&'a WorldRecord, Doubt> {
        self.worlds.get(id).ok_or_else(|| Doubt::NeverLaunched(id.clone()))
    }

    /// Asks for a world that takes place only on demand, with these steps in it.
    pub fn need<'s>(&self, id: &WorldId, steps: impl IntoIterator<Item = &'s StepId>) {
        if !self.worlds.contains_key(id) {
            self.needs.borrow_mut().entry(id.clone()).or_default().extend(steps.into_iter().cloned());
        }
    }

    pub fn into_needs(self) -> Needs {
        self.needs.into_inner()
    }

    /// What of these changes the role does not allow. `tmpdir` is the one that a command saw, if it has told.
    pub fn excess(&self, attempt: &Attempt, tmpdir: Option<&str>, touches: &[Touch]) -> Result<Vec<Touch>, Doubt> {
        if touches.is_empty() {
            return Ok(Vec::new());
        }
        let of_agent = attempt.agent.as_ref().and_then(|name| self.brief.agent_bounds.get(name));
        let made = &self.world(&attempt.world)?.made;
        let permit = of_agent.unwrap_or(&self.brief.bounds).permit(tmpdir, made).map_err(Doubt::RunFailed)?;
        Ok(touches.iter().filter_map(|touch| permit.excess(touch)).collect())
    }

    /// What was started to carry the calls, by name.
    pub fn host(&self) -> &'a str {
        self.brief.release.as_ref().map_or("the wrapper", |release| &release.host)
    }

    pub fn version(&self) -> String {
        self.brief.release.as_ref().map(|release| release.version.to_string()).unwrap_or_default()
    }

    /// The tools that a world's launches advertised and the host file does not know.
    pub fn unclassified(&self, world: &'a WorldRecord) -> impl Iterator<Item = &'a String> {
        let tools = world.launches.iter().flat_map(|launch| &launch.script.tools);
        tools.filter(|tool| !self.is_known(tool) && !is_among(tool, &self.brief.planted_tools))
    }

    /// By the host file, or by the scenario's word.
    pub fn is_known(&self, tool: &str) -> bool {
        let Brief { known_tools, harmless_tools, .. } = self.brief;
        known_tools.contains(tool) || is_among(tool, known_tools.iter().chain(harmless_tools))
    }
}
