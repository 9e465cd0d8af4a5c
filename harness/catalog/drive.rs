//! How a CLI is talked to: with one prompt, over a protocol, or in a terminal.

use crate::base::Pattern;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Drive {
    /// One prompt, with nobody there to ask
    #[default]
    Headless,
    /// ACP, Codex's app-server or Claude Code's stream-json
    Protocol,
    /// A pseudo-terminal
    Terminal,
}

impl Drive {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Headless => "headless",
            Self::Protocol => "protocol",
            Self::Terminal => "terminal",
        }
    }
}

/// What a client asks of a session over a protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Session {
    /// The mode to set before the first prompt, over ACP and stream-json.
    pub mode: Option<String>,
    /// Further parameters of the request that opens the session: `session/new`, `thread/start` or `initialize`.
    pub parameters: Map<String, Value>,
    /// Further parameters of each prompt.
    pub turn: Map<String, Value>,
}

/// How a program talks to the host over its standard streams.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Protocol {
    pub speaks: Speech,
    /// Shows that a launcher starts the host this way. It is matched against the command line, a word on each line.
    pub started_by: Pattern,
    /// A second program of the package, where the host's own does not speak it.
    pub program: Option<String>,
    /// For a host whose sub-agents wait for a permission that it never asks the client for: the line that it logs on
    /// stderr for each request. Nobody can grant such a one, so the turn is cancelled.
    pub logs_request: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Speech {
    Acp,
    AppServer,
    StreamJson,
}

impl Speech {
    /// Otherwise a flag resumes a session.
    pub fn resumes_by_request(self) -> bool {
        self != Self::StreamJson
    }
}

/// How a person uses the host in a terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terminal {
    /// What a first start would ask about and save, as `[model.files]`. `{{ folder }}` is a directory to trust.
    pub files: BTreeMap<String, String>,
    /// Set where the subject has no value of its own.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The first that the screen shows counts.
    pub questions: Vec<TerminalQuestion>,
    /// The line that ends the host.
    pub quit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TerminalQuestion {
    /// Matched against the screen.
    pub shows: Pattern,
    /// The keys of each answer.
    pub approve: String,
    pub refuse: String,
}
