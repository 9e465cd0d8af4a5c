//! OpenAI's Chat Completions format.

use super::{Encoded, Reply, Request, add_answer, add_tools, items, plain, stream, text_of};
use serde_json::{Value, json};

pub fn parse(json: &Value, request: &mut Request) {
    add_tools(request, &json["tools"]);
    for message in items(&json["messages"]) {
        match message["role"].as_str() {
            Some("tool") => add_answer(request, &message["tool_call_id"], &message["content"], false),
            Some("assistant") => request.note_reply(),
            _ => request.prompts += &text_of(&message["content"]),
        }
    }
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
            (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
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
