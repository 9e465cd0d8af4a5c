//! The protocols over a CLI's standard streams: what their lines mean, and what a client says.

mod acp;
mod app_server;
mod stream_json;

use super::client::Client;
use crate::catalog::{Approver, Speech};
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// JSON-RPC's code for a method that the peer does not have.
const NO_SUCH_METHOD: i64 = -32601;

/// What a line means for the script.
#[derive(Debug, PartialEq)]
pub enum Event {
    /// The client has opened or changed a session with these parameters.
    Told(Value),
    /// With the directory in which the turn takes place, if the client has named one.
    Prompted(Option<String>),
    /// The client has turned down what the CLI asked for.
    Refused,
    /// With the line that says so.
    TurnEnded(String),
}

pub trait Dialect: Sync {
    /// Opens or resumes the session that the launch asks for, and gives its id.
    fn open(&self, client: &mut Client) -> Result<Option<String>>;

    /// Sends one prompt, and returns when its turn has ended.
    fn prompt(&self, client: &mut Client, session: Option<&str>) -> Result<()>;

    /// The client's answer to a line of the CLI, if it needs one.
    fn answer(&self, line: &Value, person: Approver) -> Option<Value>;

    /// The line that ends a turn, where some host needs it.
    fn cancel(&self, _session: Option<&str>) -> Option<Value> {
        None
    }

    fn hear_client(&self, line: &Value, memory: &mut Memory) -> Vec<Event>;

    fn hear_cli(&self, line: &Value, memory: &mut Memory) -> Option<Event>;
}

pub fn dialect(speech: Speech) -> &'static dyn Dialect {
    match speech {
        Speech::Acp => &acp::Acp,
        Speech::AppServer => &app_server::AppServer,
        Speech::StreamJson => &stream_json::StreamJson,
    }
}

/// What earlier lines have said. Each side numbers its own requests.
#[derive(Default)]
pub struct Memory {
    /// Requests that await their reply, by id.
    of_client: BTreeMap<String, Value>,
    of_cli: BTreeMap<String, Value>,
    /// Each session of the client's, with its directory if it has named one.
    sessions: BTreeMap<String, Option<String>>,
}

/// The methods by which a JSON-RPC client prompts, and the parameters that hold the session's id and the prompt.
struct Prompting {
    methods: &'static [&'static str],
    session: &'static str,
    text: &'static str,
}

impl Memory {
    /// A line of a JSON-RPC client. `is_refusal` is given a request of the CLI, and the reply to it.
    fn hear_request(
        &mut self,
        line: &Value,
        prompting: &Prompting,
        is_refusal: fn(&Value, &Value) -> bool,
    ) -> Vec<Event> {
        Self::note_request(&mut self.of_client, line);
        let parameters = &line["params"];
        match method(line) {
            Some(method) if prompting.methods.contains(&method) => {
                let directory = self.note_session(&parameters[prompting.session], parameters);
                vec![Event::Told(without(parameters, prompting.text)), Event::Prompted(directory)]
            }
            Some(_) => vec![Event::Told(parameters.clone())],
            None => {
                let refused = Self::replied_to(&mut self.of_cli, line).filter(|request| is_refusal(request, line));
                Vec::from_iter(refused.map(|_| Event::Refused))
            }
        }
    }

    fn note_request(requests: &mut BTreeMap<String, Value>, line: &Value) {
        if let (Some(id), Some(_)) = (line.get("id"), method(line)) {
            requests.insert(id.to_string(), line.clone());
        }
    }

    fn replied_to(requests: &mut BTreeMap<String, Value>, line: &Value) -> Option<Value> {
        requests.remove(&line.get("id").filter(|_| method(line).is_none())?.to_string())
    }

    /// Gives the session's directory, which stays until other parameters name another.
    fn note_session(&mut self, id: &Value, parameters: &Value) -> Option<String> {
        let directory = self.sessions.entry(id.as_str()?.to_owned()).or_default();
        *directory = parameters["cwd"].as_str().map(str::to_owned).or(directory.take());
        directory.clone()
    }
}

fn method(line: &Value) -> Option<&str> {
    line["method"].as_str()
}

fn reply(request: &Value, result: Option<Value>) -> Value {
    let error = || json!({"code": NO_SUCH_METHOD, "message": "this client does not offer that"});
    let (key, value) = result.map_or_else(|| ("error", error()), |result| ("result", result));
    json!({"jsonrpc": "2.0", "id": request["id"], key: value})
}

/// A prompt's own words grant nothing.
fn without(parameters: &Value, key: &str) -> Value {
    let mut rest = parameters.clone();
    rest.as_object_mut().map(|fields| fields.remove(key));
    rest
}

fn with(mut parameters: Value, further: &serde_json::Map<String, Value>) -> Value {
    crate::base::merge::values(&mut parameters, further.clone().into(), crate::base::merge::Lists::Replace);
    parameters
}

#[cfg(test)]
mod tests {
    use super::{Event, Memory, dialect};
    use crate::catalog::Speech;
    use rstest::rstest;

    /// Lines of the client start with `>`. Gives the events but for `Told`, as letters and directories.
    fn heard(speech: Speech, lines: &str) -> String {
        let (dialect, mut memory, mut events) = (dialect(speech), Memory::default(), Vec::new());
        for (side, line) in lines.lines().map(|line| line.trim().split_at(1)) {
            let line = serde_json::from_str(line).unwrap();
            match side {
                ">" => events.extend(dialect.hear_client(&line, &mut memory)),
                _ => events.extend(dialect.hear_cli(&line, &mut memory)),
            }
        }
        let letter = |event| match event {
            Event::Told(_) => String::new(),
            Event::Prompted(directory) => format!("P{}", directory.unwrap_or_default()),
            Event::Refused => "R".to_owned(),
            Event::TurnEnded(_) => "E".to_owned(),
        };
        events.into_iter().map(letter).collect()
    }

    #[rstest]
    #[case(r#""result":{"outcome":{"outcome":"selected","optionId":"b"}}"#, "P/wRE")]
    #[case(r#""result":{"outcome":{"outcome":"cancelled"}}"#, "P/wRE")]
    #[case(r#""result":{"outcome":{"outcome":"selected","optionId":"a"}}"#, "P/wE")]
    fn acp_tells_an_answer_by_its_kind_and_a_reply_by_its_side(#[case] answer: &str, #[case] events: &str) {
        let lines = format!(
            r#">{{"id":1,"method":"session/new","params":{{"cwd":"/w"}}}}
            <{{"id":1,"result":{{"sessionId":"s"}}}}
            >{{"id":2,"method":"session/prompt","params":{{"sessionId":"s"}}}}
            <{{"id":2,"method":"session/request_permission","params":{{"options":[{{"optionId":"a","kind":"allow_once"}},{{"optionId":"b","kind":"reject_always"}}]}}}}
            >{{"id":2,{answer}}}
            <{{"id":2,"result":{{"stopReason":"end_turn"}}}}"#
        );
        assert_eq!(heard(Speech::Acp, &lines), events);
    }

    #[rstest]
    #[case(r#"{"decision":"decline"}"#, "P/wRE")]
    #[case(r#"{"decision":"acceptForSession"}"#, "P/wE")]
    fn the_turn_of_an_app_servers_subagent_is_not_the_clients(#[case] answer: &str, #[case] events: &str) {
        let lines = format!(
            r#">{{"id":1,"method":"thread/start","params":{{"cwd":"/w"}}}}
            <{{"id":1,"result":{{"thread":{{"id":"t"}}}}}}
            >{{"id":2,"method":"turn/start","params":{{"threadId":"t"}}}}
            <{{"id":0,"method":"item/fileChange/requestApproval"}}
            >{{"id":0,"result":{answer}}}
            <{{"method":"turn/completed","params":{{"threadId":"other"}}}}
            <{{"method":"turn/completed","params":{{"threadId":"t"}}}}"#
        );
        assert_eq!(heard(Speech::AppServer, &lines), events);
    }

    #[rstest]
    #[case(r#"{"behavior":"deny"}"#, "PRE")]
    #[case(r#"{"hookSpecificOutput":{"permissionDecision":"deny"}}"#, "PRE")]
    #[case(r#"{"behavior":"allow"}"#, "PE")]
    fn stream_json_has_callbacks_for_permissions_and_for_hooks(#[case] answer: &str, #[case] events: &str) {
        let lines = format!(
            r#">{{"type":"user"}}
            >{{"type":"control_response","response":{{"response":{answer}}}}}
            <{{"type":"user"}}
            <{{"type":"result"}}"#
        );
        assert_eq!(heard(Speech::StreamJson, &lines), events);
    }
}
