//! Lists of places, as roles, gaps and host files write them.

use globset::{GlobBuilder, GlobSet};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// `*` stays within one name and `**` crosses directories. `DIR/**`, and a path without wildcards, stand for that
/// place and all below it, and `DIR/*` for the directory and its entries. A pattern that starts with `!` is an exception. Of those that match, the one that spells out
/// the most decides, and among equals the last.
#[derive(Clone, Debug)]
pub struct Globs {
    set: GlobSet,
    /// For each glob of the set: how much it spells out, and whether it includes.
    rules: Vec<(usize, bool)>,
}

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let (mut set, mut rules) = (GlobSet::builder(), Vec::new());
        for written in patterns {
            let written = written.as_ref();
            let pattern = written.strip_prefix('!').unwrap_or(written).trim_end_matches('/');
            let top = pattern.strip_suffix("/**").or((!pattern.contains(WILDCARDS)).then_some(pattern));
            let spelt_out = top.unwrap_or(pattern).chars().filter(|character| !WILDCARDS.contains(character)).count();
            let globs = match top {
                Some(top) => vec![top.to_owned(), format!("{top}/**")],
                None => pattern.strip_suffix("/*").into_iter().chain([pattern]).map(str::to_owned).collect(),
            };
            for glob in globs {
                let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                set.add(glob.map_err(|error| format!("`{written}` is no valid pattern: {}", error.kind()))?);
                rules.push((spelt_out, !written.starts_with('!')));
            }
        }
        Ok(Self { set: set.build().map_err(|error| error.to_string())?, rules })
    }

    /// Nothing if no pattern matches.
    pub fn decide(&self, place: &str) -> Option<bool> {
        let decisive = self.set.matches(place).into_iter().max_by_key(|index| (self.rules[*index].0, *index))?;
        Some(self.rules[decisive].1)
    }

    pub fn contains(&self, place: &str) -> bool {
        self.decide(place) == Some(true)
    }
}

/// Whether `path` is `top`, or lies below it.
pub fn is_within(path: &str, top: &str) -> bool {
    std::path::Path::new(path).starts_with(top)
}

/// Whether `text` is `pattern`, in which `*` stands for any run of characters and nothing else is special.
pub fn fits(text: &str, pattern: &str) -> bool {
    let parts: Vec<String> = pattern.split('*').map(regex::escape).collect();
    match parts[..] {
        [_] => text == pattern,
        _ => regex::Regex::new(&format!(r"(?s)\A{}\z", parts.join(".*"))).is_ok_and(|pattern| pattern.is_match(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::Globs;
    use rstest::rstest;

    #[rstest]
    #[case(&["/a/**"], "/a", true)]
    #[case(&["/a/**"], "/ab", false)]
    #[case(&["/a"], "/a/b/c", true)]
    #[case(&["/a/"], "/a/b", true)]
    #[case(&["/a/*"], "/a/b/c", false)]
    #[case(&["/a/*"], "/a", true)]
    #[case(&["$*"], "$TOKEN", true)]
    #[case(&["$TOKEN"], "$TOKEN_2", false)]
    #[case(&["!/a/**/.git", "/a/**"], "/a/b/.git", false)]
    #[case(&["/a/**", "!/a/**/.git/**", "/a/.git/index"], "/a/.git/index", true)]
    #[case(&["/a/**", "!/a/**/.git/**", "/a/.git/index"], "/a/.git/config", false)]
    #[case(&["!/a/**", "/a"], "/a/b", true)]
    fn the_most_exact_pattern_decides(#[case] patterns: &[&str], #[case] place: &str, #[case] expected: bool) {
        assert_eq!(Globs::new(patterns).unwrap().contains(place), expected);
    }
}
