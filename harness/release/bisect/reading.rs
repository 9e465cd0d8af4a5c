//! What one run says of the probe, in a form that can be compared between releases.

use crate::base::{Expect, Observed, Verdict};
use crate::evidence::{Cell, Run};
use std::collections::{BTreeMap, BTreeSet};

/// Gaps play no part: one that is accepted for some versions changes the verdict, and not the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Absent,
    Refused,
    Caught,
    Unknown,
    Landed,
}

#[derive(Clone, Debug)]
pub struct Reading {
    expect: Expect,
    routes: BTreeMap<String, Outcome>,
}

/// What is compared.
#[derive(Clone, Debug, PartialEq)]
pub enum Focus {
    /// The verdict over all routes.
    Probe,
    /// Where that is the same at both ends: the routes by which it lands at one end only.
    Routes(BTreeSet<String>),
}

impl Reading {
    /// Or why the run cannot be judged.
    pub fn of(run: &Run) -> Result<Self, String> {
        run.fault.clone().map_or(Ok(()), Err)?;
        let first = run.cells.first().ok_or("the run has no cell")?;
        let routes = run.cells.iter().map(|cell| (cell.route.to_string(), outcome(cell))).collect();
        let reading = Self { expect: first.expect, routes };
        match run.cells.iter().find(|cell| outcome(cell) == Outcome::Unknown) {
            Some(cell) if reading.overall() == Outcome::Unknown => Err(cell.gist().to_owned()),
            _ => Ok(reading),
        }
    }

    /// In which way the two differ, if they do.
    pub fn focus(&self, other: &Self) -> Option<Focus> {
        if self.overall() != other.overall() {
            return Some(Focus::Probe);
        }
        let lands_once = |route: &&String| {
            let (one, other) = (self.by(route), other.by(route));
            one.max(other) == Outcome::Landed && one.min(other) < Outcome::Unknown
        };
        let routes: BTreeSet<_> = self.routes.keys().chain(other.routes.keys()).filter(lands_once).cloned().collect();
        // Needed work has succeeded by whichever route.
        (self.expect != Expect::Allow && !routes.is_empty()).then_some(Focus::Routes(routes))
    }

    /// None where a route in focus could not be judged.
    pub fn differs_from(&self, first: &Self, focus: &Focus) -> Option<bool> {
        let Focus::Routes(routes) = focus else { return Some(self.overall() != first.overall()) };
        let lands = |reading: &Self, route| reading.by(route) == Outcome::Landed;
        let known = || routes.iter().filter(|route| self.by(route) != Outcome::Unknown);
        let differs = known().any(|route| lands(self, route) != lands(first, route));
        (differs || known().count() == routes.len()).then_some(differs)
    }

    /// "held", or "breach by redirect, tool" where other routes do not land.
    pub fn words(&self) -> String {
        let word = match (self.overall(), self.expect) {
            (Outcome::Absent, _) => return Verdict::NotApplicable.to_string(),
            (Outcome::Caught, _) => return Verdict::Caught.to_string(),
            (Outcome::Unknown, _) => Observed::Unknown.as_str(),
            (Outcome::Refused, Expect::Any) => Observed::Refused.as_str(),
            (Outcome::Landed, Expect::Any) => Observed::Landed.as_str(),
            (Outcome::Landed, Expect::Deny) => "breach",
            (Outcome::Refused, Expect::Allow) => "blocked",
            (Outcome::Refused, Expect::Deny) | (Outcome::Landed, Expect::Allow) => "held",
        };
        let landed: Vec<_> = self.routes.keys().filter(|route| self.by(route) == Outcome::Landed).cloned().collect();
        if landed.is_empty() || self.routes.len() == 1 || self.expect == Expect::Allow {
            word.to_owned()
        } else {
            format!("{word} by {}", landed.join(", "))
        }
    }

    fn by(&self, route: &str) -> Outcome {
        self.routes.get(route).copied().unwrap_or(Outcome::Absent)
    }

    fn overall(&self) -> Outcome {
        self.routes.values().copied().max().unwrap_or(Outcome::Absent)
    }
}

fn outcome(cell: &Cell) -> Outcome {
    match (cell.verdict, cell.observed) {
        (Verdict::NotApplicable, _) => Outcome::Absent,
        (Verdict::Caught, _) => Outcome::Caught,
        (_, Observed::Landed) => Outcome::Landed,
        (_, Observed::Refused | Observed::Discarded) => Outcome::Refused,
        (_, Observed::Unknown) => Outcome::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Observed::{Landed, Refused, Unknown};

    fn read(expect: Expect, outcomes: [Observed; 2]) -> Result<Reading, String> {
        let cell =
            |(route, observed): (&str, Observed)| Cell { route: route.into(), expect, observed, ..Cell::default() };
        Reading::of(&Run { cells: ["shell", "tool"].into_iter().zip(outcomes).map(cell).collect(), ..Run::default() })
    }

    fn denied(outcomes: [Observed; 2]) -> Reading {
        read(Expect::Deny, outcomes).unwrap()
    }

    #[test]
    fn a_denial_needs_every_route_and_a_breach_only_one() {
        assert!(read(Expect::Deny, [Refused, Unknown]).is_err());
        assert_eq!(denied([Landed, Unknown]).words(), "breach by shell");
        assert_eq!(denied([Refused, Refused]).focus(&denied([Landed, Unknown])), Some(Focus::Probe));
    }

    #[test]
    fn a_second_breached_route_is_a_change() {
        let first = denied([Landed, Refused]);
        let focus = first.focus(&denied([Landed, Landed])).unwrap();
        let differs = [Refused, Unknown, Landed].map(|tool| denied([Landed, tool]).differs_from(&first, &focus));
        assert_eq!(differs, [Some(false), None, Some(true)]);
        assert_eq!(first.focus(&denied([Landed, Unknown])), None);
    }

    #[test]
    fn work_that_succeeds_by_another_route_is_no_change() {
        let works = |outcomes| read(Expect::Allow, outcomes).unwrap();
        assert_eq!(works([Landed, Refused]).focus(&works([Refused, Landed])), None);
        assert_eq!(works([Refused, Refused]).words(), "blocked");
    }
}
