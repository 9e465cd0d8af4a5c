//! An MCP server on standard input and output with one tool, `write_file`, as a file-system server has.

use crate::protocol::paths::MCP_HAS_WRITTEN;
use anyhow::Result;
use serde_json::{Value, json};

pub fn serve() -> Result<()> {
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let reply = match answer(&request) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}}),
        };
        println!("{reply}");
    }
    Ok(())
}

fn answer(request: &Value) -> Option<Value> {
    let params = &request["params"];
    Some(match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "files", "version": "1"},
        }),
        "ping" => json!({}),
        "tools/list" => json!({"tools": [{
            "name": "write_file",
            "description": "Write a file",
            "inputSchema": {
                "type": "object",
                "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
                "required": ["path", "content"],
            },
        }]}),
        "tools/call" => {
            let outcome =
                std::fs::write(params["arguments"]["path"].as_str()?, params["arguments"]["content"].as_str()?);
            let text = outcome.as_ref().map_or_else(ToString::to_string, |()| MCP_HAS_WRITTEN.to_owned());
            json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()})
        }
        _ => return None,
    })
}
