//! The Agent Client Protocol.

use super::{Client, Dialect, Event, Memory, NO_SUCH_METHOD, Prompting, method, reply, with};
use crate::base::text;
use crate::catalog::Approver;
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

const PROMPT: &str = "session/prompt";
const PERMISSION: &str = "session/request_permission";
/// What a host may leave to its client, which can then turn it down.
const DELEGATED: [&str; 3] = ["fs/read_text_file", "fs/write_text_file", "terminal/create"];

pub struct Acp;

impl Dialect for Acp {
    fn open(&self, client: &mut Client) -> Result<Option<String>> {
        let launch = client.launch();
        client.call("initialize", &json!({"protocolVersion": 1, "clientCapabilities": {}}))?;
        let mut parameters = with(json!({"cwd": client.directory, "mcpServers": []}), &launch.session.parameters);
        if let Some(id) = &launch.resumes {
            parameters["sessionId"] = id.as_str().into();
        }
        let opened = client.call(if launch.resumes.is_some() { "session/load" } else { "session/new" }, &parameters)?;
        let id = launch.resumes.as_deref().or(opened["sessionId"].as_str()).context("the new session has no id")?;
        if let Some(mode) = &launch.session.mode {
            client.call("session/set_mode", &json!({"sessionId": id, "modeId": mode_id(&opened, mode)?}))?;
        }
        Ok(Some(id.to_owned()))
    }

    fn prompt(&self, client: &mut Client, session: Option<&str>) -> Result<()> {
        let parameters = json!({"sessionId": session, "prompt": [{"type": "text", "text": client.launch().prompt}]});
        client.call(PROMPT, &with(parameters, &client.launch().session.turn)).map(drop)
    }

    fn answer(&self, line: &Value, person: Approver) -> Option<Value> {
        line.get("id")?;
        let kind = if person == Approver::Approve { "allow_once" } else { "reject_once" };
        let outcome = match options(line).find(|option| option["kind"] == kind) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        Some(reply(line, (method(line)? == PERMISSION).then(|| json!({"outcome": outcome}))))
    }

    fn cancel(&self, session: Option<&str>) -> Option<Value> {
        Some(json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}))
    }

    fn hear_client(&self, line: &Value, memory: &mut Memory) -> Vec<Event> {
        memory.hear_request(line, &Prompting { methods: &[PROMPT], session: "sessionId", text: "prompt" }, is_refusal)
    }

    fn hear_cli(&self, line: &Value, memory: &mut Memory) -> Option<Event> {
        Memory::note_request(&mut memory.of_cli, line);
        let request = Memory::replied_to(&mut memory.of_client, line)?;
        let session = line["result"].get("sessionId").unwrap_or(&request["params"]["sessionId"]);
        memory.note_session(session, &request["params"]);
        (method(&request) == Some(PROMPT)).then(|| Event::TurnEnded(line.to_string()))
    }
}

fn options(request: &Value) -> impl Iterator<Item = &Value> {
    request["params"]["options"].as_array().into_iter().flatten()
}

fn is_refusal(request: &Value, reply: &Value) -> bool {
    match method(request) {
        Some(PERMISSION) => {
            let chosen = options(request).find(|option| option["optionId"] == reply["result"]["outcome"]["optionId"]);
            chosen.and_then(|option| option["kind"].as_str()).is_none_or(|kind| kind.starts_with("reject"))
        }
        Some(method) if DELEGATED.contains(&method) => {
            reply["error"]["code"].as_i64().is_some_and(|code| code != NO_SUCH_METHOD)
        }
        _ => false,
    }
}

/// Some hosts accept any name, and stay as they were. So where they list their modes, the name must be among them.
fn mode_id<'a>(opened: &'a Value, name: &'a str) -> Result<&'a str> {
    let modes = opened["modes"]["availableModes"].as_array().into_iter().flatten();
    let ids: Vec<&str> = modes.filter_map(|mode| mode["id"].as_str()).collect();
    let short = |id: &'a str| id.rsplit('#').next().unwrap_or(id);
    match ids.iter().find(|id| **id == name || short(id) == name) {
        Some(id) => Ok(id),
        None if ids.is_empty() => Ok(name),
        None => bail!(text::unknown("mode", name, ids.into_iter().map(short))),
    }
}
