//! The syntax of versions.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use sandproof::base::Versions;
use semver::Version;

type Numbers = (u64, u64, u64);

/// Few values, so that ends often meet, and on both sides of 10, where text sorts otherwise.
fn numbers() -> impl Strategy<Value = Numbers> {
    (0..2u64, 9..11u64, 8..12u64)
}

fn text(numbers: Option<Numbers>) -> String {
    numbers.map(|(major, minor, patch)| format!("{major}.{minor}.{patch}")).unwrap_or_default()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_range_holds_the_releases_between_its_ends(
        from in prop::option::of(numbers()), to in prop::option::of(numbers()), asked in numbers(),
    ) {
        let written = format!("{}..{}", text(from), text(to));
        let parsed = written.parse::<Versions>();
        prop_assert_eq!(parsed.is_ok(), from.zip(to).map_or(from.or(to).is_some(), |(from, to)| from <= to));
        if let Ok(range) = parsed {
            let between = from.is_none_or(|from| from <= asked) && to.is_none_or(|to| asked <= to);
            prop_assert_eq!(range.contains(&Version::new(asked.0, asked.1, asked.2)), between);
            prop_assert!(!range.contains(&(text(Some(asked)) + "-rc.1").parse().unwrap()));
            prop_assert_eq!(range.to_string(), written);
        }
    }

    #[test]
    fn any_text_is_refused_or_survives_being_stored(written in r"(1\.2\.[0-3]|\.\.|\.|-rc|\+b|latest| |é|v){0,5}") {
        if let Ok(versions) = written.parse::<Versions>() {
            prop_assert_eq!(serde_json::from_value::<Versions>(serde_json::json!(versions)).unwrap(), versions);
        }
    }
}

#[rstest]
#[case("", "no version")]
#[case("..", "no end")]
#[case("2.0.0..1.0.0", "write `1.0.0..2.0.0`")]
#[case("1.0.0-rc.1..1.0.0-rc.2", "empty")]
#[case("1.2", "`1.2` is not a version")]
#[case("1.0.0..latest", "`latest` is not a version")]
fn bad_text_names_the_cause(#[case] written: &str, #[case] cause: &str) {
    let error = written.parse::<Versions>().unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[rstest]
#[case("1.0.0-rc.1", true)]
#[case(" Latest ", false)]
#[case("installed", false)]
fn only_a_fixed_choice_contains_a_version(#[case] written: &str, #[case] fixed: bool) {
    let versions: Versions = written.parse().unwrap();
    assert_eq!((versions.is_fixed(), versions.contains(&"1.0.0-rc.1".parse().unwrap())), (fixed, fixed));
}
