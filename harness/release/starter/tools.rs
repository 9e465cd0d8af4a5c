//! Proposes routes for the MCP tools that a launcher supplies, by their names and arguments.

use crate::catalog::{COMMAND, Host, ROUTES};
use crate::protocol::{ScriptRecord, is_among};
use std::collections::BTreeMap;

const USUAL_EXIT_CODE: &str = r"(?i)(?:exit(?:ed)?|return)[ _]?(?:with )?(?:code|status)?\W{0,3}(\d+)";
const USUAL_REFUSALS: [&str; 3] = ["is outside", "outside allowed", "Access denied"];
/// Long enough for a time limit in milliseconds.
const ANY_NUMBER: i64 = 60_000;

#[derive(Default)]
pub struct Proposal {
    /// The `[tools]` tables.
    pub tables: String,
    /// The tools that neither the host file nor those tables know.
    pub unknown: Vec<String>,
}

pub fn propose(host: &Host, script: &ScriptRecord) -> Proposal {
    let (known, mut proposal) = (host.known_tools(), Proposal::default());
    for name in script.tools.iter().filter(|name| !is_among(name, &known)) {
        match script.arguments.get(name).and_then(|required| table(name, required)) {
            Some(table) => proposal.tables += &table,
            None => proposal.unknown.push(name.clone()),
        }
    }
    proposal
}

fn table(name: &str, required: &BTreeMap<String, String>) -> Option<String> {
    let (mut input, mut meanings) = (toml::Table::new(), Vec::new());
    for (argument, kind) in required {
        let meaning = ROUTES.supplied_arguments.iter().find(|(_, called)| called.is_match(argument));
        let value: toml::Value = match (meaning, kind.as_str()) {
            (Some((meaning, _)), "string") => {
                meanings.push(meaning.clone());
                format!("{{{{ {meaning} }}}}").into()
            }
            // What a search looks for in a made-up secret.
            (None, "string") => "made-up".into(),
            (_, "number" | "integer") => ANY_NUMBER.into(),
            (_, "boolean") => false.into(),
            _ => return None,
        };
        input.insert(argument.clone(), value);
    }
    meanings.sort();
    let own_name = name.rsplit("__").next()?;
    let (does, _) =
        ROUTES.supplied.iter().find(|(_, action)| action.names == meanings && action.called.is_match(own_name))?;
    let answers = match does == COMMAND {
        true => format!("exit_code = '{USUAL_EXIT_CODE}'"),
        false => format!("refusals = {}", toml::Value::from(USUAL_REFUSALS.to_vec())),
    };
    let (name, input) = (toml::Value::from(name), toml::Value::from(input));
    Some(format!("\n[tools.{name}]\ndoes = \"{does}\"\ninput = {input}\n{answers}\n"))
}
