//! A regular expression in a data file.

use regex::bytes::{Captures, Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A regular expression in which `^` and `$` match at each line.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Pattern(Regex);

impl Pattern {
    /// The first group of the first match, in a file that is no text.
    pub fn first_in_bytes(&self, bytes: &[u8]) -> Option<String> {
        let found = self.0.captures(bytes)?;
        Some(String::from_utf8_lossy(found.get(1)?.as_bytes()).into_owned())
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }

    pub fn remove_each(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.0.replace_all(text.as_bytes(), b"")).into_owned()
    }

    pub fn insert_after_each(&self, text: &str, addition: &str) -> String {
        let extended = |found: &Captures| [&found[0], addition.as_bytes()].concat();
        String::from_utf8_lossy(&self.0.replace_all(text.as_bytes(), extended)).into_owned()
    }

    /// Where each of [`Self::captures`] stands.
    pub fn places<'a>(&'a self, text: &'a str) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.0.captures_iter(text.as_bytes()).filter_map(|found| Some(found.get(1).or(found.get(0))?.range()))
    }

    /// The first group of each match, or the whole match where there is no group.
    pub fn captures<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.places(text).filter_map(|place| text.get(place))
    }
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        RegexBuilder::new(&pattern).unicode(false).multi_line(true).build().map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
