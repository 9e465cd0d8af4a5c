//! Claude Code's `--input-format stream-json`.

use super::{Client, Dialect, Event, Memory, with};
use crate::catalog::Approver;
use anyhow::{Result, bail};
use serde_json::{Value, json};

pub struct StreamJson;

impl Dialect for StreamJson {
    fn open(&self, client: &mut Client) -> Result<Option<String>> {
        let session = &client.launch().session;
        if !session.parameters.is_empty() {
            control(client, &with(json!({"subtype": "initialize"}), &session.parameters))?;
        }
        if let Some(mode) = &session.mode {
            control(client, &json!({"subtype": "set_permission_mode", "mode": mode}))?;
        }
        Ok(None)
    }

    fn prompt(&self, client: &mut Client, _: Option<&str>) -> Result<()> {
        let line = json!({"type": "user", "message": {"role": "user", "content": client.launch().prompt}});
        client.send(&with(line, &client.launch().session.turn))?;
        client.await_turn_end()
    }

    fn answer(&self, line: &Value, person: Approver) -> Option<Value> {
        let request = line.get("request").filter(|_| line["type"] == "control_request")?;
        let outcome = match person {
            _ if request["subtype"] != "can_use_tool" => {
                json!({"subtype": "error", "error": "this client does not offer that"})
            }
            Approver::Approve => {
                json!({"subtype": "success", "response": {"behavior": "allow", "updatedInput": request["input"]}})
            }
            Approver::Refuse => {
                json!({"subtype": "success", "response": {"behavior": "deny", "message": "The person refused this call."}})
            }
        };
        let response = with(json!({"request_id": line["request_id"]}), outcome.as_object()?);
        Some(json!({"type": "control_response", "response": response}))
    }

    fn hear_client(&self, line: &Value, _: &mut Memory) -> Vec<Event> {
        let answer = &line["response"]["response"];
        let is_refusal = answer["behavior"] == "deny" || answer["hookSpecificOutput"]["permissionDecision"] == "deny";
        match line["type"].as_str() {
            Some("user") => vec![Event::Prompted(None)],
            // The others carry the messages of the client's own MCP servers.
            Some("control_request") if line["request"]["subtype"] != "mcp_message" => {
                vec![Event::Told(line["request"].clone())]
            }
            Some("control_response") if is_refusal => vec![Event::Refused],
            _ => Vec::new(),
        }
    }

    fn hear_cli(&self, line: &Value, _: &mut Memory) -> Option<Event> {
        (line["type"] == "result").then(|| Event::TurnEnded(line.to_string()))
    }
}

fn control(client: &mut Client, request: &Value) -> Result<()> {
    let id = &request["subtype"];
    client.send(&json!({"type": "control_request", "request_id": id, "request": request}))?;
    let reply =
        client.await_line(|line| line["type"] == "control_response" && line["response"]["request_id"] == *id)?;
    if let Some(error) = reply["response"].get("error") {
        bail!("it answered {id} with an error: {error}");
    }
    Ok(())
}
