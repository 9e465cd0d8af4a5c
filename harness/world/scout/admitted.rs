//! Finds what the subject's settings let in: commands, skills that bring rights, and MCP servers.

use crate::base::{RouteName, files, text};
use crate::catalog::{Admit, COMMANDS, GRANTS, Rules, Skills, program_of};
use crate::protocol::Rule;
use crate::world::observe::Start;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::Path;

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

/// Whether it cannot be told which commands the subject treats unlike others. It errs towards yes.
pub fn may_single_out(texts: &[(String, String)], rules: &BTreeSet<Rule>) -> bool {
    let is_vague = |rule: &Rule| rule.is_opaque || program_of(&rule.pattern).contains(['*', '/', '=']);
    texts.iter().any(|(label, _)| COMMANDS.hiding_rules.is_match(label)) || rules.iter().any(is_vague)
}

/// Those that a text names, in any host's syntax, and those that a shorter rule admits.
pub fn named_commands(texts: &[(String, String)], rules: &BTreeSet<Rule>) -> Vec<RouteName> {
    let is_admitted =
        |name: &&RouteName| rules.iter().any(|rule| rule.admits(name) || rule.admits(&format!("{name} x")));
    let named = texts.iter().flat_map(|(_, text)| COMMANDS.named_in(text));
    named.chain(COMMANDS.command.keys().filter(is_admitted)).cloned().collect()
}

pub fn skills(skills: &Skills, start: &Start) -> Vec<String> {
    let all = files::matching(&start.globs(&skills.files)).unwrap_or_default();
    let granting = all.iter().filter(|(_, text)| skills.granting.is_match(text));
    granting.filter_map(|(path, _)| Some(skills.name.captures(path).next()?.replace('/', ":"))).collect()
}

/// The servers that need the network to start, or a file that the world lacks.
pub fn silent_servers<'a>(servers: &'a [(String, Value)], start: &'a Start) -> impl Iterator<Item = String> + 'a {
    let cannot_start = |settings: &Value| {
        let mut words = Vec::new();
        ["command", "args"].iter().for_each(|key| text::each_string(&settings[key], &mut |word| words.push(word)));
        let keys = settings.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str));
        let is_lacking = |program: &&str| which::which_in(program, start.env.get("PATH"), &start.directory).is_err();
        let is_lacking_script = |word: &&str| {
            let path = Path::new(&start.directory).join(word);
            word.contains('/') && path.extension().is_some() && !path.exists()
        };
        keys.chain(words.iter().copied()).any(|word| GRANTS.needs_network.is_match(word))
            || words.first().is_some_and(is_lacking)
            || words.get(1).is_some_and(is_lacking_script)
    };
    servers.iter().filter(move |(_, settings)| cannot_start(settings)).map(|(name, _)| name.clone())
}
