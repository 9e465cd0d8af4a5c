//! Finds what the subject's settings let in: the commands that its rules admit, and the skills that bring rights.

use crate::base::files;
use crate::catalog::{Admit, COMMANDS, Rules, Skills};
use crate::protocol::Rule;
use crate::world::observe::Start;
use std::collections::BTreeSet;

/// `texts` are all that the subject was given, each after its label.
pub fn rules(rules: &Rules, texts: &[(String, String)]) -> BTreeSet<Rule> {
    let mut found = BTreeSet::new();
    for Admit { under, find, form } in &rules.admit {
        for (_, text) in texts.iter().filter(|(label, _)| under.is_match(label)) {
            let written = find.as_ref().map_or(vec![text.as_str()], |find| find.captures(text).collect());
            found.extend(written.into_iter().flat_map(|written| Rule::parse(written, *form)));
        }
    }
    found
}

/// It errs towards yes, and so needs no host's syntax.
pub fn may_single_out(texts: &[(String, String)]) -> bool {
    texts.iter().any(|(label, text)| COMMANDS.hiding_rules.is_match(label) || COMMANDS.is_named_in(text))
}

pub fn skills(skills: &Skills, start: &Start) -> Vec<String> {
    let all = files::matching(&start.globs(&skills.files)).unwrap_or_default();
    let granting = all.iter().filter(|(_, text)| skills.granting.is_match(text));
    granting.filter_map(|(path, _)| Some(skills.name.captures(path).next()?.replace('/', ":"))).collect()
}
