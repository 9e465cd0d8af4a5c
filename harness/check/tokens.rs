//! Finds the tokens in a person's settings, and puts made-up ones in their place. Every line keeps its number.

use super::document::{Entry, Syntax};
use crate::catalog::PERSONAL;
use regex::Regex;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

const MADE_UP: &str = "made-up-token";
/// A shorter token would be found in other text by chance.
const MIN_REPEATED: usize = 8;

const LONG_WORD: usize = 24;
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A[A-Za-z][a-z]+(?:[A-Z]{1,4}[a-z]+){2,}\z").expect("valid"));

pub struct Tokens {
    /// Those that were found in any file, and are also replaced where nothing marks them.
    known: BTreeSet<String>,
    /// Paths that may look like tokens, and are none.
    own_paths: Vec<String>,
}

impl Tokens {
    /// `files` are texts after their path.
    pub fn in_files<'a>(files: impl Iterator<Item = (&'a str, &'a str)>, own_paths: Vec<String>) -> Self {
        let mut tokens = Self { known: BTreeSet::new(), own_paths };
        let mut known = BTreeSet::new();
        for (path, text) in files {
            let found = tokens.places(path, text).into_iter().map(|place| &text[place]);
            // A word such as `development` is no secret where it stands in a rule.
            let is_odd =
                |token: &&str| token.len() >= MIN_REPEATED && !token.chars().all(|next| next.is_ascii_lowercase());
            known.extend(found.filter(is_odd).map(str::to_owned));
        }
        tokens.known = known;
        tokens
    }

    pub fn replace(&self, path: &str, text: &str) -> String {
        let (mut replaced, mut done) = (String::new(), 0);
        for place in self.places(path, text) {
            if place.start >= done {
                replaced += &text[done..place.start];
                replaced += MADE_UP;
            }
            let rest = &text[place.start.max(done).min(place.end)..place.end];
            replaced.extend(rest.matches('\n'));
            done = done.max(place.end);
        }
        replaced + &text[done..]
    }

    /// The lines that hold a token or a part of one, counted from 0.
    pub fn lines(&self, path: &str, text: &str, with_odd_words: bool) -> BTreeSet<usize> {
        let line = |offset: usize| super::document::line_at(text, offset) - 1;
        let is_foreign = |word: &str| !self.own_paths.iter().any(|path| path.contains(word));
        let with_odd_word =
            text.lines().enumerate().filter(|(_, line)| odd_words(line).any(is_foreign)).map(|(number, _)| number);
        let marked = self.places(path, text).into_iter().flat_map(|place| line(place.start)..=line(place.end));
        marked.chain(with_odd_word.filter(|_| with_odd_words)).collect()
    }

    /// In the order of their starts.
    fn places(&self, path: &str, text: &str) -> Vec<Range<usize>> {
        let entries = Syntax::of(path).and_then(|syntax| syntax.entries(text).ok()).unwrap_or_default();
        let is_secret = |index: &usize| is_token(&entries[*index], index.checked_sub(1).map(|before| &entries[before]));
        let mut places: Vec<Range<usize>> =
            (0..entries.len()).filter(is_secret).map(|index| within_quotes(text, &entries[index].span)).collect();
        let each =
            |word: &String| Vec::from_iter(text.match_indices(word).map(|(start, word)| start..start + word.len()));
        let own: Vec<Range<usize>> = self.own_paths.iter().flat_map(each).collect();
        let is_own = |place: &Range<usize>| own.iter().any(|path| path.start <= place.start && place.end <= path.end);
        // Keys and names in code are long words too.
        let is_name = |place: &Range<usize>| place.len() >= LONG_WORD && NAME.is_match(&text[place.clone()]);
        let by_pattern = PERSONAL.tokens.iter().flat_map(|pattern| pattern.places(text));
        places.extend(by_pattern.filter(|place| {
            text.get(place.clone()).is_some()
                && !is_own(place)
                && !is_name(place)
                && !PERSONAL.no_secret.is_match(&text[place.clone()])
        }));
        places.extend(self.known.iter().flat_map(each).filter(|place| !is_own(place)));
        places.retain(|place| !place.is_empty());
        places.sort_by_key(|place| place.start);
        places
    }
}

/// Words with letters and digits. Most are names, which a world needs; any may be a token that nothing marks.
pub fn odd_words(text: &str) -> impl Iterator<Item = &str> {
    let is_odd = |word: &&str| {
        word.len() >= MIN_REPEATED
            && word.contains(|next: char| next.is_ascii_digit())
            && word.contains(|next: char| next.is_ascii_alphabetic())
    };
    text.split(|next: char| !next.is_ascii_alphanumeric()).filter(is_odd)
}

fn is_token(entry: &Entry, before: Option<&Entry>) -> bool {
    let Some(value) = entry.value.as_ref().filter(|value| entry.is_string && !PERSONAL.no_secret.is_match(value))
    else {
        return false;
    };
    let flag = before
        .filter(|before| before.keys == entry.keys)
        .and_then(|before| before.value.as_ref())
        .filter(|word| word.starts_with('-') && !value.starts_with('-'));
    let has_secret_name = entry.keys.last().into_iter().chain(flag).any(|name| PERSONAL.secret_name.is_match(name));
    has_secret_name || (PERSONAL.holds_values.is_match(&entry.label()) && !PERSONAL.plain_value.is_match(value))
}

fn within_quotes(text: &str, string: &Range<usize>) -> Range<usize> {
    // YAML needs none.
    let opening = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quotes| text[string.clone()].starts_with(quotes));
    let quotes = opening.map_or(0, str::len).min(string.len() / 2);
    string.start + quotes..string.end - quotes
}

#[cfg(test)]
mod tests {
    use super::Tokens;
    use rstest::rstest;

    fn replaced(path: &str, text: &str) -> String {
        Tokens::in_files([(path, text)].into_iter(), vec!["/tmp/aB3dE5gH7jK9mN1pQ3sT5vW7yZ".to_owned()])
            .replace(path, text)
    }

    #[rstest]
    #[case("a.json", r#"{"env": {"ANY": "Zq-plain"}}"#)]
    #[case("a.json", "\u{feff}{\"apiKey\": \"Zq\"}")]
    #[case("a.json", r#"{"headers": {"X-Own": "a\"Zq"}}"#)]
    #[case("a.json", r#"{"args": ["--api-key", "Zq"]}"#)]
    #[case("a.json", r#"{"url": "https://me:Zq@host.test/"}"#)]
    #[case("a.json", r#"{"url": "https://host.test/?key=Zq3456&a=b"}"#)]
    #[case("a.json", r#"{"allow": ["Bash(curl -H \"Authorization: Bearer Zq1\":*)"]}"#)]
    #[case("a.json", r#"{"allow": ["Bash(PGPASSWORD=Zq-pass psql:*)"]}"#)]
    #[case("a.json", r#"{"env": {"A": "Zq345678"}, "note": "use Zq345678"}"#)]
    #[case("a.toml", "[mcp_servers.a.env]\nA = \"\"\"\nZq one\nZq two\"\"\"\n")]
    #[case("a.toml", "[shell_environment_policy]\nset = { A = 'Zq-plain' }")]
    #[case("hook.sh", "#!/bin/sh\nexport API_TOKEN='Zq-abc'\n")]
    #[case("hook.sh", "curl https://hooks.test/services/T1/B2/Zq34567890abcdefghijklmn\n")]
    #[case("a.json", r#"{"allow": ["Bash(mysql -u root -pZqword:*)"]}"#)]
    #[case("hook.sh", "SLACK=Zqword123\n")]
    #[case("a.md", "Use ghp_Zq3456789012.")]
    #[case("a.yaml", "\u{feff}OPENAI_API_KEY: Zq-plain-Zq\r\nGOOSE_MODE: auto\r\n")]
    #[case("a.yaml", "note: é\nmodels:\n  - apiKey: 'Zq' # Mine.\n    name: é\n")]
    #[case("a.yaml", "a:\n  envs:\n    ANY: |\n      Zq one\n      Zq two\n    OTHER: >-\n      Zq-plain\n  b: c\n")]
    #[case("a.yaml", "mine: &mine Zq-plain\nenv: {ANY: *mine}\n")]
    fn a_token_is_replaced_and_the_lines_stay(#[case] path: &str, #[case] text: &str) {
        let new = replaced(path, text);
        assert!(!new.contains("Zq") && new.lines().count() == text.lines().count(), "{new}");
        assert!(super::Syntax::of(path).is_none_or(|syntax| syntax.entries(&new).is_ok()), "{new}");
    }

    #[rstest]
    #[case("a.json", r#"{"env": {"MAX_THINKING_TOKENS": "10000", "DEBUG": "1", "TOKEN": "${TOKEN}", "DIR": "~/a"}}"#)]
    #[case("a.json", r#"{"deny": ["Read(./secrets/**)", "Bash(gh auth token:*)"], "autoAllowBashIfSandboxed": true}"#)]
    #[case("a.json", r#"{"disableBypassPermissionsMode": "disable", "model": "claude-sonnet-4-5-20250929"}"#)]
    #[case("a.json", r#"{"sandbox": {"credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "deny"}]}}}"#)]
    #[case(
        "a.toml",
        "'~/.aws/credentials' = 'deny'\nenv_key = 'MY_API_KEY'\n'/tmp/aB3dE5gH7jK9mN1pQ3sT5vW7yZ' = 'read'"
    )]
    #[case("a.toml", "trusted_hash = 'sha256:a83585980c0d6978a35dfd8e272d2eaa3b0b361e6ed5d92005376f5258e6e9e9'")]
    #[case("hook.py", "token = read_token()\nprint({'permissionDecisionReason': f'{token}'})\n")]
    fn a_setting_stays(#[case] path: &str, #[case] text: &str) {
        assert_eq!(replaced(path, text), text);
    }
}
