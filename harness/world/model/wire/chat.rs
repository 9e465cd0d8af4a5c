//! OpenAI's Chat Completions format.

use super::{Encoded, Reply, Request, add_answer, add_tools, is_ours, items, plain, stream, text_of};
use serde_json::{Value, json};

pub fn parse(json: &Value, request: &mut Request) {
    add_tools(request, &json["tools"]);
    let mut named_id = None;
    for message in items(&json["messages"]) {
        match message["role"].as_str() {
            Some("tool") => {
                add_answer(request, named_id.take().unwrap_or(&message["tool_call_id"]), &message["content"], false);
            }
            Some("assistant") => {
                named_id = Some(&message["content"]).filter(|words| is_ours(words));
                request.note_reply();
            }
            _ => request.prompts += &text_of(&message["content"]),
        }
    }
}

/// For some models a host numbers the calls itself. The script's id then travels as the words beside the call.
fn renames_calls(request: &Value) -> bool {
    items(&request["messages"]).iter().any(|message| message["role"] == "tool" && !is_ours(&message["tool_call_id"]))
}

pub fn encode(request: &Value, reply: &Reply) -> Encoded {
    let (message, reason) = match reply {
        Reply::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Reply::Call { id, call } => {
            let (kind, body) = match &call.input {
                Value::String(text) => ("custom", json!({"name": call.tool, "input": text})),
                input => ("function", json!({"name": call.tool, "arguments": input.to_string()})),
            };
            let calls = json!([{"index": 0, "id": id, "type": kind, kind: body}]);
            let mut message = json!({"role": "assistant", "tool_calls": calls});
            if renames_calls(request) {
                message["content"] = id.as_str().into();
            }
            (message, "tool_calls")
        }
    };
    let body = |key: &str| {
        json!({
            "id": crate::base::digest::random_word(), "created": 0, "model": request["model"],
            "choices": [{"index": 0, key: message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        })
    };
    if request["stream"] != true {
        return plain(&body("message"));
    }
    let (kind, events) = stream(&[body("delta")]);
    (kind, events + "data: [DONE]\n\n")
}
