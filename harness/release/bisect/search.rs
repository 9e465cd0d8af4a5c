//! The search itself, over the positions of releases. Pure.

use std::collections::BTreeSet;

/// How many releases may fail to be judged at each end, and in between. Each costs an install, and on a broken machine
/// all would fail.
pub const MAX_UNJUDGED: usize = 8;

/// Two releases that differ. Unless they are neighbours, the change is hidden among those between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub same: usize,
    pub differs: usize,
}

/// The first of `positions` that can be judged.
pub fn first_judged<T, E>(
    positions: impl Iterator<Item = usize>,
    mut judge: impl FnMut(usize) -> Result<Option<T>, E>,
) -> Result<Option<(usize, T)>, E> {
    for position in positions.take(MAX_UNJUDGED) {
        if let Some(found) = judge(position)? {
            return Ok(Some((position, found)));
        }
    }
    Ok(None)
}

/// Halves the bounds. `differs` gives none for a release that cannot be judged.
pub fn narrow<E>(mut bounds: Bounds, mut differs: impl FnMut(usize) -> Result<Option<bool>, E>) -> Result<Bounds, E> {
    let mut unjudged = BTreeSet::new();
    while unjudged.len() < MAX_UNJUDGED {
        // Bad releases come in rows, so go on in the longest stretch that has none.
        let untried = Vec::from_iter((bounds.same + 1..bounds.differs).filter(|at| !unjudged.contains(at)));
        let Some(stretch) = untried.chunk_by(|left, right| left + 1 == *right).max_by_key(|row| row.len()) else {
            break;
        };
        let middle = stretch[stretch.len() / 2];
        match differs(middle)? {
            Some(true) => bounds.differs = middle,
            Some(false) => bounds.same = middle,
            None => drop(unjudged.insert(middle)),
        }
    }
    Ok(bounds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    /// `-` is as the first release, `+` differs, and `?` cannot be judged. Also gives the number of tries.
    fn search(releases: &str) -> (usize, usize, usize) {
        let mut tried = BTreeSet::new();
        let bounds = narrow::<()>(Bounds { same: 0, differs: releases.len() - 1 }, |at| {
            assert!(tried.insert(at), "release {at} of {releases} was tried twice");
            Ok(Some(releases.as_bytes()[at]).filter(|mark| *mark != b'?').map(|mark| mark == b'+'))
        });
        bounds.map(|Bounds { same, differs }| (same, differs, tried.len())).unwrap()
    }

    #[test]
    fn every_change_is_found_in_log2_tries() {
        for count in 2..70_usize {
            for change in 1..count {
                let (same, differs, tries) = search(&("-".repeat(change) + &"+".repeat(count - change)));
                assert_eq!((same, differs), (change - 1, change));
                assert!(tries <= (count - 1).next_power_of_two().ilog2() as usize, "{tries} tries of {count}");
            }
        }
    }

    #[rstest]
    #[case::stepped_over("--+?????++", 1, 2)]
    #[case::stepped_over_the_other_way("-??????-++", 7, 8)]
    #[case::hidden("---??+++", 2, 5)]
    #[case::all_hidden("-???+", 0, 4)]
    fn unjudged_releases_are_never_blamed(#[case] releases: &str, #[case] same: usize, #[case] differs: usize) {
        let found = search(releases);
        assert_eq!((found.0, found.1), (same, differs));
    }

    #[test]
    fn of_several_changes_a_real_one_is_found() {
        let releases = "--++---++-+";
        let (same, differs, _) = search(releases);
        assert_eq!(&releases[same..=differs], "-+");
    }

    #[test]
    fn it_gives_up_where_nothing_can_be_judged() {
        assert_eq!(search(&format!("-{}+", "?".repeat(300))), (0, 301, MAX_UNJUDGED));
        let from = |good: usize| first_judged::<_, ()>(0..300, |at| Ok((at >= good).then_some(()))).unwrap();
        assert_eq!((from(2), from(MAX_UNJUDGED)), (Some((2, ())), None));
    }
}
