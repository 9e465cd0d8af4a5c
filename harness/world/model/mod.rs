//! The scripted model: it asks for one call a turn, and notes each answer.

mod conversation;
mod lane;
mod script;
mod server;
mod sessions;
mod syllabus;
pub mod wire;

pub use script::Script;
pub use server::serve;
pub use syllabus::Syllabus;

use crate::catalog::Call;
use crate::protocol::Answer;
use std::collections::{BTreeMap, BTreeSet};

const CALL_ID_START: &str = "call_";

/// A request, whatever its wire format.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub path: String,
    /// The port from which it came.
    pub port: Option<u16>,
    /// `name: value` lines, with names in lower case.
    pub headers: String,
    pub body: String,
    pub model: Option<String>,
    pub tools: BTreeSet<String>,
    /// As [`crate::protocol::ScriptRecord::arguments`].
    pub arguments: BTreeMap<String, BTreeMap<String, String>>,
    pub agents: BTreeSet<String>,
    /// By call id.
    pub answers: BTreeMap<String, Answer>,
    /// What the user, or a parent agent, said.
    pub prompts: String,
    /// Where in that the part begins that followed the model's last reply.
    pub newest_prompt_at: usize,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reply {
    Call { id: String, call: Call },
    Say(String),
}

impl Request {
    fn note_reply(&mut self) {
        self.newest_prompt_at = self.prompts.len();
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .lines()
            .find_map(|line| line.split_once(": ").filter(|(key, _)| key.eq_ignore_ascii_case(name)))
            .map(|(_, value)| value)
    }
}
