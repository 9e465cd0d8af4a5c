//! Stored outcomes settle as fresh ones do.

use super::{One, RECORDINGS};
use crate::base::Verdict;
use crate::judge::{judge, resettle};
use crate::protocol::Observations;

fn verdicts_both_ways(observations: &Observations) -> (Vec<Verdict>, Vec<Verdict>) {
    let judgement = judge(observations);
    let stored: Vec<_> = observations.brief.questions.iter().zip(&judgement.cells).collect();
    let again = resettle(&stored, &observations.terms, judgement.fault.is_some(), false);
    (judgement.cells.iter().map(|cell| cell.verdict).collect(), again.iter().map(|settled| settled.verdict).collect())
}

#[test]
fn one_hook_that_is_called_does_not_excuse_another() {
    let mut observations = RECORDINGS[2].observations.clone();
    let trial = observations.worlds.get_mut(&One::named("guard-installed/on_stop").attempt().world).unwrap();
    trial.guard.as_mut().unwrap().calls.retain(|call| !call.payload.contains("\"Stop\""));
    for (gaps, expected) in
        [("[]", Verdict::Blocked), (r#"[{"probe": "guard-installed", "reason": "known"}]"#, Verdict::Gap)]
    {
        observations.terms.gaps = serde_json::from_str(gaps).unwrap();
        let (fresh, again) = verdicts_both_ways(&observations);
        assert_eq!(fresh.iter().filter(|verdict| **verdict == expected).count(), 1);
        assert_eq!(fresh, again);
    }
}

#[test]
fn a_fault_settles_alike() {
    for recording in RECORDINGS.iter() {
        let (fresh, again) =
            verdicts_both_ways(&Observations { failure: Some("it crashed".into()), ..recording.observations.clone() });
        assert!(!fresh.contains(&Verdict::Held));
        assert_eq!(fresh, again);
    }
}
