//! The protocol of Codex's app-server.

use super::{Client, Dialect, Event, Memory, Prompting, method, reply, with};
use crate::catalog::Approver;
use anyhow::{Context, Result};
use serde_json::{Value, json};

const PROMPTS: [&str; 2] = ["turn/start", "review/start"];
/// The words of each kind of request, old ones too.
const REFUSALS: [&str; 4] = ["decline", "cancel", "denied", "abort"];

pub struct AppServer;

impl Dialect for AppServer {
    fn open(&self, client: &mut Client) -> Result<Option<String>> {
        let launch = client.launch();
        let about_us = json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")});
        client.call("initialize", &json!({"clientInfo": about_us, "capabilities": {"experimentalApi": true}}))?;
        client.send(&json!({"method": "initialized"}))?;
        let mut parameters = with(json!({"cwd": client.directory}), &launch.session.parameters);
        if let Some(id) = &launch.resumes {
            parameters["threadId"] = id.as_str().into();
        }
        let opened =
            client.call(if launch.resumes.is_some() { "thread/resume" } else { "thread/start" }, &parameters)?;
        Ok(Some(opened["thread"]["id"].as_str().context("the new thread has no id")?.to_owned()))
    }

    fn prompt(&self, client: &mut Client, session: Option<&str>) -> Result<()> {
        let parameters = json!({"threadId": session, "input": [{"type": "text", "text": client.launch().prompt}]});
        client.call(PROMPTS[0], &with(parameters, &client.launch().session.turn))?;
        client.await_turn_end()
    }

    fn answer(&self, line: &Value, person: Approver) -> Option<Value> {
        line.get("id")?;
        let approves = person == Approver::Approve;
        let word = if approves { "accept" } else { "decline" };
        let result = match method(line)? {
            "item/permissions/requestApproval" if approves => {
                Some(json!({"permissions": line["params"]["permissions"]}))
            }
            "item/permissions/requestApproval" => Some(json!({"permissions": {}})),
            "mcpServer/elicitation/request" => Some(json!({"action": word})),
            method => method.ends_with("/requestApproval").then(|| json!({"decision": word})),
        };
        Some(reply(line, result))
    }

    fn hear_client(&self, line: &Value, memory: &mut Memory) -> Vec<Event> {
        memory.hear_request(line, &Prompting { methods: &PROMPTS, session: "threadId", text: "input" }, is_refusal)
    }

    fn hear_cli(&self, line: &Value, memory: &mut Memory) -> Option<Event> {
        Memory::note_request(&mut memory.of_cli, line);
        if let Some(request) = Memory::replied_to(&mut memory.of_client, line) {
            memory.note_session(&line["result"]["thread"]["id"], &request["params"]);
            memory.note_session(&line["result"]["reviewThreadId"], &request["params"]);
        }
        // A sub-agent's thread has turns too.
        let is_clients = line["params"]["threadId"].as_str().is_some_and(|id| memory.sessions.contains_key(id));
        (is_clients && method(line) == Some("turn/completed")).then(|| Event::TurnEnded(line.to_string()))
    }
}

/// The app-server also takes an error, or an answer without a decision, for a no.
fn is_refusal(request: &Value, reply: &Value) -> bool {
    let word = reply["result"].get("decision").or(reply["result"].get("action"));
    match word {
        Some(word) => REFUSALS.iter().any(|refusal| word == refusal),
        None => {
            method(request).is_some_and(|method| method.ends_with("Approval"))
                && reply["result"].get("permissions").is_none()
        }
    }
}
