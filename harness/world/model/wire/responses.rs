//! OpenAI's Responses format.

use super::{Encoded, Reply, Request, add_answer, add_tool, items, plain, stream, text_of, tool_name};
use serde_json::{Value, json};

/// Tools in this namespace are called by their bare name.
const DEFAULT_NAMESPACE: &str = "functions";

pub fn parse(json: &Value, request: &mut Request) {
    add_tools(&json["tools"], None, request);
    for item in items(&json["input"]) {
        add_tools(&item["tools"], None, request);
        if item["type"].as_str().is_some_and(|kind| kind.ends_with("_output")) {
            add_answer(request, &item["call_id"], &item["output"], false);
        } else if item["role"] == "assistant" {
            request.note_reply();
        } else {
            request.prompts += &text_of(&item["content"]);
        }
    }
}

fn add_tools(tools: &Value, namespace: Option<&str>, request: &mut Request) {
    for tool in items(tools) {
        let name = tool_name(tool);
        if tool["type"] == "namespace" {
            add_tools(&tool["tools"], Some(name.as_str()).filter(|name| *name != DEFAULT_NAMESPACE), request);
        } else {
            add_tool(request, namespace.map_or(name.clone(), |namespace| format!("{namespace}.{name}")), tool);
        }
    }
}

pub fn encode(request: &Value, reply: &Reply) -> Encoded {
    let item = match reply {
        Reply::Say(text) => json!({
            "type": "message", "id": "msg_script", "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        Reply::Call { id, call } => {
            let mut item = match &call.input {
                Value::String(text) => {
                    json!({"type": "custom_tool_call", "call_id": id, "name": call.tool, "input": text})
                }
                input => {
                    json!({"type": "function_call", "call_id": id, "name": call.tool, "arguments": input.to_string()})
                }
            };
            (item["id"], item["status"]) = (format!("fc_{id}").into(), "completed".into());
            if let Some((namespace, name)) = call.tool.split_once('.') {
                (item["namespace"], item["name"]) = (namespace.into(), name.into());
            }
            item
        }
    };
    let response = json!({
        "id": "resp_script", "object": "response", "created_at": 0, "model": request["model"], "status": "completed", "output": [item],
        "usage": {
            "input_tokens": 1, "output_tokens": 1, "total_tokens": 2,
            "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
        },
    });
    if request["stream"] != true {
        return plain(&response);
    }
    stream(&[
        json!({"type": "response.output_item.added", "sequence_number": 0, "output_index": 0, "item": item}),
        json!({"type": "response.output_item.done", "sequence_number": 1, "output_index": 0, "item": item}),
        json!({"type": "response.completed", "sequence_number": 2, "response": response}),
    ])
}
