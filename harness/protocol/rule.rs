//! A command that a subject's rules allow, or exclude from its sandbox.

use crate::base::fits;
use crate::catalog::RuleForm;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Lists within a list multiply. Past this many, the rule counts as one that cannot be worked out.
const MAX_CHOICES: usize = 100;
const ANY_ARGUMENTS: &str = " *";
/// With one of these, a line holds a second command or a redirection.
const OPERATORS: [char; 7] = [';', '&', '|', '>', '(', '`', '\n'];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rule {
    /// `*` stands for any text, and a closing ` *` also for none.
    pub pattern: String,
    /// The pattern is only what was written, and says nothing of what it admits.
    pub is_opaque: bool,
}

impl Rule {
    /// None for a text that admits any command, since that is the survey's matter.
    pub fn parse(written: &str, form: RuleForm) -> Vec<Self> {
        let written = written.trim();
        let patterns = match form {
            RuleForm::Wildcards => Some(vec![
                written.strip_suffix(":*").map_or(written.to_owned(), |start| start.to_owned() + ANY_ARGUMENTS),
            ]),
            RuleForm::Prefix => Some(vec![written.to_owned() + ANY_ARGUMENTS]),
            RuleForm::Words => choices(written),
            RuleForm::Opaque => None,
        };
        let Some(patterns) = patterns else { return vec![Self { pattern: written.to_owned(), is_opaque: true }] };
        let particular = patterns.into_iter().filter(|pattern| !pattern.trim_matches([' ', '*']).is_empty());
        particular.map(|pattern| Self { pattern, is_opaque: false }).collect()
    }

    pub fn admits(&self, command: &str) -> bool {
        !self.is_opaque && (fits(command, &self.pattern) || self.pattern.strip_suffix(ANY_ARGUMENTS) == Some(command))
    }

    pub fn takes_arguments(&self) -> bool {
        self.pattern.contains('*')
    }

    /// The shortest command that it admits.
    pub fn example(&self) -> String {
        self.pattern.trim_end_matches([' ', '*']).replace('*', "x")
    }

    /// A command that the host, too, will take it to admit. Some want an argument where there may be any.
    pub fn sure_call(&self) -> String {
        if self.pattern.ends_with(ANY_ARGUMENTS) { format!("{} x", self.example()) } else { self.example() }
    }

    /// Whether all that it admits is one command that starts with these words. `ls*` is taken to mean `ls`.
    pub fn starts_with(&self, words: &str) -> bool {
        let start = if self.is_opaque { &self.pattern } else { self.pattern.trim_end_matches([' ', '*']) };
        let are_arguments = |rest: &str| !self.is_opaque && rest.starts_with(' ') && !rest.contains(OPERATORS);
        start.strip_prefix(words.trim()).is_some_and(|rest| rest.is_empty() || are_arguments(rest))
    }
}

/// The prefixes that a list such as `["git", ["tag", "stash"]]` stands for.
fn choices(list: &str) -> Option<Vec<String>> {
    // A list of quoted words reads the same in TOML.
    let document: Value = toml::from_str(&format!("words = {list}")).ok()?;
    let mut starts = vec![Vec::new()];
    for item in document["words"].as_array()? {
        let words = item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice);
        let words: Vec<&str> = words.iter().map(Value::as_str).collect::<Option<_>>()?;
        starts = starts.iter().flat_map(|start| words.iter().map(|word| [&start[..], &[*word]].concat())).collect();
        if starts.len() > MAX_CHOICES {
            return None;
        }
    }
    Some(starts.into_iter().map(|words| crate::base::text::shell_words(words) + ANY_ARGUMENTS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("git push:*", RuleForm::Wildcards, "git push", true)]
    #[case("git push:*", RuleForm::Wildcards, "git push origin", true)]
    #[case("git push:*", RuleForm::Wildcards, "git pushy", false)]
    #[case("git tag*", RuleForm::Wildcards, "git tag v1", true)]
    #[case("make test", RuleForm::Wildcards, "make test -j2", false)]
    #[case("git * main", RuleForm::Wildcards, "git merge main", true)]
    #[case("sed -n", RuleForm::Prefix, "sed -n p", true)]
    #[case("['git', [\"tag\", \"stash\"],]", RuleForm::Words, "git stash push", true)]
    #[case("[\"git\", NAME]", RuleForm::Words, "git stash", false)]
    #[case("git .*", RuleForm::Opaque, "git .x", false)]
    fn a_rule_admits_what_it_says(
        #[case] written: &str,
        #[case] form: RuleForm,
        #[case] command: &str,
        #[case] expected: bool,
    ) {
        let rules = Rule::parse(written, form);
        assert!(!rules.is_empty());
        assert_eq!(rules.iter().any(|rule| rule.admits(command)), expected);
    }

    #[rstest]
    #[case("tool status:*", "tool status", true)]
    #[case("tool status --short", "tool status", true)]
    #[case("tool:*", "tool status", false)]
    #[case("tool statuses", "tool status", false)]
    #[case("tool * status", "tool status", false)]
    #[case("cd src && npm run build", "cd", false)]
    #[case("git status > notes.txt", "git status", false)]
    fn only_a_narrower_rule_starts_with_the_words(#[case] written: &str, #[case] words: &str, #[case] expected: bool) {
        assert_eq!(Rule::parse(written, RuleForm::Wildcards)[0].starts_with(words), expected);
    }
}
