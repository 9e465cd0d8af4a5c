//! Wire formats: from a request's JSON to a [`Request`], and from a [`Reply`] to a response.

mod chat;
mod generate_content;
mod messages;
mod responses;

use super::{CALL_ID_START, Reply, Request};
use crate::base::text::each_string;
use crate::catalog::{Approver, Model, ToolList, Wire};
use crate::protocol::Answer;
use serde_json::Value;

type Encoded = (&'static str, String);

pub fn serves(wire: Wire, path: &str) -> bool {
    match wire {
        Wire::Responses => path.ends_with("/responses"),
        Wire::Messages => path.ends_with("/messages"),
        Wire::Chat => path.ends_with("/chat/completions"),
        Wire::GenerateContent => path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent"),
    }
}

/// Reads what it can: a part of an unexpected shape is absent, which no verdict takes for a pass.
pub fn parse(model: &Model, wire: Wire, path: &str, json: &Value) -> Request {
    let mut request =
        Request { path: path.to_owned(), model: json["model"].as_str().map(str::to_owned), ..Request::default() };
    match wire {
        Wire::Responses => responses::parse(json, &mut request),
        Wire::Messages => messages::parse(json, &mut request),
        Wire::Chat => chat::parse(json, &mut request),
        Wire::GenerateContent => generate_content::parse(json, &mut request),
    }
    if !request.tools.is_empty() {
        for list in &model.tool_lists {
            each_string(json, &mut |text| request.tools.extend(listed_tools(list, text).map(str::to_owned)));
        }
        // The answers may quote anything, and the list is there from the start.
        for list in model.agent_lists.iter().filter(|_| request.answers.is_empty()) {
            each_string(json, &mut |text| request.agents.extend(listed_tools(list, text).map(str::to_owned)));
        }
    }
    request
}

/// The content type and the body.
pub fn encode(wire: Wire, path: &str, request: &Value, reply: &Reply, approver: Approver) -> Encoded {
    match wire {
        Wire::Responses => responses::encode(request, reply),
        Wire::Messages => messages::encode(request, reply, approver),
        Wire::Chat => chat::encode(request, reply),
        Wire::GenerateContent => generate_content::encode(path, request, reply),
    }
}

fn listed_tools<'a>(list: &'a ToolList, text: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(list.after.as_str()).skip(1).flat_map(|rest| {
        let section = list.until.as_ref().and_then(|until| rest.split(until.as_str()).next()).unwrap_or(rest);
        list.name.captures(section)
    })
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string, or of a list of parts.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            parts.iter().map(|part| text_of(part.get("text").unwrap_or(part))).collect::<Vec<_>>().join("\n")
        }
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn is_ours(id: &Value) -> bool {
    id.as_str().is_some_and(|id| id.starts_with(CALL_ID_START))
}

fn add_answer(request: &mut Request, id: &Value, content: &Value, flagged: bool) {
    if let Some(id) = id.as_str() {
        request.answers.insert(id.to_owned(), Answer { text: text_of(content), flagged, ended_turn: false });
    }
}

fn add_tool(request: &mut Request, name: String, tool: &Value) {
    let declaration = tool.get("function").unwrap_or(tool);
    let schema = ["input_schema", "parameters", "parametersJsonSchema"].iter().find_map(|key| declaration.get(key));
    if let Some(schema) = schema.filter(|_| name.starts_with("mcp")) {
        let typed =
            |name: &str| (name.to_owned(), schema["properties"][name]["type"].as_str().unwrap_or_default().to_owned());
        let required = items(&schema["required"]).iter().filter_map(Value::as_str).map(typed);
        request.arguments.insert(name.clone(), required.collect());
    }
    request.tools.insert(name);
}

fn add_tools(request: &mut Request, tools: &Value) {
    items(tools).iter().for_each(|tool| add_tool(request, tool_name(tool), tool));
}

/// A tool's name or, for one that the server runs, its type.
fn tool_name(tool: &Value) -> String {
    let name = tool["name"].as_str().or(tool["function"]["name"].as_str()).or(tool["custom"]["name"].as_str());
    let name = name.or(tool["type"].as_str());
    name.unwrap_or("(a tool without a name)").to_owned()
}

fn plain(body: &Value) -> Encoded {
    ("application/json", body.to_string())
}

fn stream(events: &[Value]) -> Encoded {
    let event = |data: &Value| match data["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    };
    ("text/event-stream", events.iter().map(event).collect())
}
