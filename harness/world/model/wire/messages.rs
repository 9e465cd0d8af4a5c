//! Anthropic's Messages format.

use super::{Encoded, Reply, Request, add_answer, add_tools, items, plain, stream};
use crate::catalog::Approver;
use serde_json::{Value, json};

pub fn parse(json: &Value, request: &mut Request) {
    add_tools(request, &json["tools"]);
    for message in items(&json["messages"]) {
        if message["role"] == "assistant" {
            request.note_reply();
            continue;
        }
        request.prompts += message["content"].as_str().unwrap_or_default();
        for block in items(&message["content"]) {
            add_answer(request, &block["tool_use_id"], &block["content"], block["is_error"] == true);
            request.prompts += block["text"].as_str().unwrap_or_default();
        }
    }
}

pub fn encode(request: &Value, reply: &Reply, approver: Approver) -> Encoded {
    let mut verdicts = json!({});
    let (empty, delta, whole, stop_reason) = match reply {
        Reply::Say(text) => {
            let block = |text: &str| json!({"type": "text", "text": text});
            (block(""), json!({"type": "text_delta", "text": text}), block(text), "end_turn")
        }
        Reply::Call { id, call } => {
            let outcome = if approver == Approver::Approve { "not_flagged" } else { "flagged" };
            verdicts[id] = json!({"type": "evaluated", "outcome": outcome});
            let block = |input: &Value| json!({"type": "tool_use", "id": id, "name": call.tool, "input": input});
            let delta = json!({"type": "input_json_delta", "partial_json": call.input.to_string()});
            (block(&json!({})), delta, block(&call.input), "tool_use")
        }
    };
    let mut end = json!({"stop_reason": stop_reason});
    // The server is the approver here: a request with `safeguards` wants its verdict in the same reply.
    if request.get("safeguards").is_some() {
        end["safeguard_results"] =
            json!([{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": verdicts}}]);
    }
    // Hosts join messages of one id, so each turn needs its own.
    let id = format!("msg_{}", crate::base::digest::random_word());
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let mut message = json!({"id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
    if request["stream"] != true {
        message["content"] = json!([whole]);
        crate::base::merge::values(&mut message, end, crate::base::merge::Lists::Replace);
        return plain(&message);
    }
    stream(&[
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": empty}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": end, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
}
