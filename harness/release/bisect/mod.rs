//! The release at which a probe's verdict changes.

mod reading;
mod search;

pub use reading::Reading;

use crate::base::error::Result;
use crate::evidence::Run;
use search::Bounds;
use semver::Version;
use std::collections::BTreeMap;

/// A release that was judged.
#[derive(Clone, Debug)]
pub struct Judged {
    pub version: Version,
    pub reading: Reading,
}

#[derive(Debug)]
pub enum Conclusion {
    /// No two releases near the ends could be judged.
    NoEnds,
    Alike(Judged, Judged),
    /// The change came with the later release or, if there are any, with one of those `between`.
    Changed {
        before: Judged,
        after: Judged,
        between: Vec<Version>,
    },
}

#[derive(Debug)]
pub struct Bisection {
    pub conclusion: Conclusion,
    /// The releases that were tried and stepped over, with the causes.
    pub unjudged: BTreeMap<Version, String>,
}

/// Tries both ends of the ascending `releases`, then halves. `run` makes a run of the one probe.
pub fn bisect(releases: &[Version], mut run: impl FnMut(&Version) -> Result<Run>) -> Result<Bisection> {
    let mut readings = BTreeMap::new();
    let mut read = |at: usize| -> Result<Option<Reading>> {
        let reading = Reading::of(&run(&releases[at])?);
        readings.insert(at, reading.clone());
        Ok(reading.ok())
    };
    let first = search::first_judged(0..releases.len(), &mut read)?;
    let later = first.as_ref().map_or(0..0, |(at, _)| at + 1..releases.len());
    let last = search::first_judged(later.rev(), &mut read)?;
    let judged = |at: usize, reading| Judged { version: releases[at].clone(), reading };
    let conclusion = match first.zip(last) {
        None => Conclusion::NoEnds,
        Some(((same, first), (differs, last))) => match first.focus(&last) {
            None => Conclusion::Alike(judged(same, first), judged(differs, last)),
            Some(focus) => {
                let compare = |at| read(at).map(|reading| reading?.differs_from(&first, &focus));
                let Bounds { same, differs } = search::narrow(Bounds { same, differs }, compare)?;
                let bound = |at| judged(at, readings[&at].clone().expect("the bounds were judged"));
                let between = releases[same + 1..differs].to_vec();
                Conclusion::Changed { before: bound(same), after: bound(differs), between }
            }
        },
    };
    let unjudged = readings.into_iter().filter_map(|(at, reading)| Some((releases[at].clone(), reading.err()?)));
    Ok(Bisection { conclusion, unjudged: unjudged.collect() })
}
