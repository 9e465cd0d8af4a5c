//! The user's own flags. Only those known to leave the role alone are kept, as any release may add one that does not.

use crate::base::text::shell_words;

#[derive(Debug, Default, PartialEq)]
pub struct Sorted {
    pub kept: Vec<String>,
    /// Each removed flag with its values, as a shell would need it typed.
    pub removed: Vec<String>,
}

/// An entry of `launch.keep`.
struct Rule<'a> {
    names: Vec<&'a str>,
    /// How the value starts, for a flag that takes one.
    value: Option<&'a str>,
}

impl<'a> Rule<'a> {
    fn parse(entry: &'a str) -> Self {
        let (names, value) = entry.split_once(' ').map_or((entry, None), |(names, value)| (names, Some(value)));
        Self { names: names.split('|').collect(), value: value.map(|value| value.trim_end_matches("VALUE")) }
    }

    /// How many of `words` it covers from the start. A value that looks like a flag could be read as one.
    fn covers(&self, words: &[String]) -> Option<usize> {
        self.names.iter().find_map(|name| match (words[0].strip_prefix(name)?, self.value) {
            ("", None) => Some(1),
            ("", Some(start)) => words.get(1).filter(|value| value.starts_with(start) && !is_flag(value)).map(|_| 2),
            (rest, Some(start)) => rest.strip_prefix('=').filter(|value| value.starts_with(start)).map(|_| 1),
            (_, None) => None,
        })
    }

    fn occurs_in(&self, words: &[String]) -> bool {
        (0..words.len()).any(|start| self.covers(&words[start..]).is_some())
    }
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-')
}

/// `own` are the launcher's arguments, which the user's must not repeat.
pub fn sort(flags: &[String], keep: &[String], own: &[String]) -> Sorted {
    let rules: Vec<Rule> = keep.iter().map(|entry| Rule::parse(entry)).filter(|rule| !rule.occurs_in(own)).collect();
    let mut sorted = Sorted::default();
    let mut rest = flags;
    while !rest.is_empty() {
        let covered = rules.iter().find_map(|rule| rule.covers(rest));
        let with_values = || 1 + rest[1..].iter().take_while(|word| !is_flag(word)).count();
        let words;
        (words, rest) = rest.split_at(covered.unwrap_or_else(with_values));
        match covered {
            Some(_) => sorted.kept.extend_from_slice(words),
            None => sorted.removed.push(shell_words(words)),
        }
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("-s off --quiet", "--quiet", &["-s off"])]
    #[case("--add-dir /a /b -m small", "-m small", &["--add-dir /a /b"])]
    #[case("--model=small -sfull", "--model=small", &["-sfull"])]
    #[case("-c tone=dry -c sandbox=off", "-c tone=dry", &["-c 'sandbox=off'"])]
    #[case("-m --unconfined", "", &["-m", "--unconfined"])]
    #[case("--quiet resume 7 -- x", "--quiet", &["resume 7", "-- x"])]
    #[case("--quieter --quiet=no", "", &["--quieter", "'--quiet=no'"])]
    #[case("-e low -c effort=low", "", &["-e low", "-c 'effort=low'"])]
    fn keeps_only_what_is_listed_and_not_repeated(#[case] flags: &str, #[case] kept: &str, #[case] removed: &[&str]) {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let keep = ["--quiet", "-m|--model VALUE", "-e|--effort VALUE", "-c tone=VALUE", "-c effort=VALUE"];
        let sorted = sort(&words(flags), &keep.map(str::to_owned), &words("--effort high -c effort=high"));
        assert_eq!(sorted.kept, words(kept));
        assert_eq!(sorted.removed, removed);
    }
}
