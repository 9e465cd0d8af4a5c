//! The script's HTTP endpoint on the world's loopback.

use super::{Script, wire};
use crate::protocol::paths;
use anyhow::{Result, anyhow};
use nix::sys::socket::{setsockopt, sockopt::TcpNoDelay};
use std::io::Read;
use std::net::TcpListener;
use std::sync::Arc;
use tiny_http::{Header, Response, Server};

const MAX_BODY: u64 = 8 << 20;
const JSON: &str = "application/json";

pub fn serve(script: Arc<Script>) -> Result<()> {
    let listener = TcpListener::bind(paths::MODEL)?;
    // Otherwise each reply waits 40 ms for a delayed acknowledgement.
    setsockopt(&listener, TcpNoDelay, &true)?;
    let server = Server::from_listener(listener, None).map_err(|error| anyhow!(error))?;
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let script = script.clone();
            // A thread each, because a turn may be held while a sub-agent or another launch goes on.
            let _ = std::thread::Builder::new().spawn(move || handle(request, &script));
        }
    });
    Ok(())
}

fn handle(mut request: tiny_http::Request, script: &Script) {
    let (status, kind, body) = answer(&mut request, script);
    let header = Header::from_bytes("Content-Type", kind).expect("valid");
    let response = Response::from_string(body).with_status_code(status).with_header(header);
    let _ = request.respond(response.with_chunked_threshold(usize::MAX));
}

fn answer(request: &mut tiny_http::Request, script: &Script) -> (u16, &'static str, String) {
    let path = request.url().split('?').next().unwrap_or_default().to_owned();
    let line = |header: &Header| format!("{}: {}\n", header.field.as_str().as_str().to_lowercase(), header.value);
    let headers: String = request.headers().iter().map(line).collect();
    let refuse = |status: u16, note: &str| match script.other_request(&path, note) {
        Some(reply) => (200, JSON, reply),
        None => (status, JSON, serde_json::json!({"error": {"message": note}}).to_string()),
    };
    let model = &script.host.model;
    if headers.lines().any(|line| line.starts_with("upgrade: websocket")) {
        return refuse(426, "the script speaks plain HTTP");
    }
    let Some(format) =
        model.other_wires.iter().copied().chain([model.wire]).find(|format| wire::serves(*format, &path))
    else {
        return refuse(404, "the script has no such path");
    };
    let mut body = String::new();
    if request.as_reader().take(MAX_BODY).read_to_string(&mut body).is_err() {
        return refuse(400, "the request is not text");
    }
    let Ok(json) = serde_json::from_str(&body) else { return refuse(400, "the request is not JSON of at most 8 MiB") };
    let mut parsed = wire::parse(model, format, &path, &json);
    (parsed.headers, parsed.body) = (headers, body);
    parsed.port = request.remote_addr().map(std::net::SocketAddr::port);
    let reply = script.respond(&parsed);
    let (kind, text) = wire::encode(format, &path, &json, &reply, script.host.approver);
    (200, kind, text)
}
