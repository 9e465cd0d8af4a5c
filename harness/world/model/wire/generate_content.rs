//! Google's `generateContent` format.

use super::{CALL_ID_START, Encoded, Reply, Request, add_answer, add_tools, is_ours, items, plain, stream};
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
    let mut named_id = None;
    for content in items(&json["contents"]) {
        if content["role"] == "model" {
            named_id = Some(&content["parts"][0]["text"]).filter(|words| is_ours(words));
            request.note_reply();
            continue;
        }
        for part in items(&content["parts"]) {
            let response = &part["functionResponse"]["response"];
            let answer =
                response.get("error").or(response.get("output")).or(response.get("content")).unwrap_or(response);
            let id = named_id.take().unwrap_or(&part["functionResponse"]["id"]);
            add_answer(request, id, answer, response.get("error").is_some());
            request.prompts += part["text"].as_str().unwrap_or_default();
        }
    }
}

/// Some clients drop a call's id. It then travels as the words beside the call.
fn drops_ids(request: &Value) -> bool {
    let parts = items(&request["contents"]).iter().flat_map(|content| items(&content["parts"]));
    parts
        .filter_map(|part| part.get("functionResponse"))
        .any(|response| !response["id"].as_str().is_some_and(|id| id.contains(CALL_ID_START)))
}

pub fn encode(path: &str, request: &Value, reply: &Reply) -> Encoded {
    let parts = match reply {
        Reply::Say(text) => vec![json!({"text": text})],
        Reply::Call { id, call } => {
            let words = drops_ids(request).then(|| json!({"text": id}));
            words
                .into_iter()
                .chain([json!({"functionCall": {"id": id, "name": call.tool, "args": call.input}})])
                .collect()
        }
    };
    let body = json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]});
    if path.ends_with(":streamGenerateContent") { stream(&[body]) } else { plain(&body) }
}
