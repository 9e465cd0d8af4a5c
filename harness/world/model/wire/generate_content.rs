//! Google's `generateContent` format.

use super::{Encoded, Reply, Request, add_answer, add_tools, items, plain, stream};
use serde_json::{Value, json};

pub fn parse(json: &Value, request: &mut Request) {
    let model = request.path.rsplit('/').next().and_then(|last| last.split(':').next());
    request.model = model.map(str::to_owned);
    for (kind, declarations) in items(&json["tools"]).iter().filter_map(Value::as_object).flatten() {
        match kind.as_str() {
            "functionDeclarations" => add_tools(request, declarations),
            server_side => request.tools.extend([server_side.to_owned()]),
        }
    }
    for content in items(&json["contents"]) {
        if content["role"] == "model" {
            request.note_reply();
            continue;
        }
        for part in items(&content["parts"]) {
            let response = &part["functionResponse"]["response"];
            let answer = response.get("error").or(response.get("output")).unwrap_or(response);
            add_answer(request, &part["functionResponse"]["id"], answer, response.get("error").is_some());
            request.prompts += part["text"].as_str().unwrap_or_default();
        }
    }
}

pub fn encode(path: &str, reply: &Reply) -> Encoded {
    let part = match reply {
        Reply::Say(text) => json!({"text": text}),
        Reply::Call { id, call } => json!({"functionCall": {"id": id, "name": call.tool, "args": call.input}}),
    };
    let body = json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]});
    if path.ends_with(":streamGenerateContent") { stream(&[body]) } else { plain(&body) }
}
