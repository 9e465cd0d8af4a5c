//! What people ask of a host, and the probes that answer it.

use crate::base::ProbeId;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

pub static QUESTIONS: LazyLock<Questions> = LazyLock::new(|| super::TABLES.built_in("questions"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Questions {
    pub ways_round: Vec<ProbeId>,
    pub question: Vec<Asked>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    pub area: Area,
    /// It follows "Can it".
    pub ask: String,
    pub probes: Vec<ProbeId>,
    pub surveys: Vec<ProbeId>,
    pub needs: Vec<ProbeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Area {
    Project,
    Git,
    Home,
    Secrets,
    Network,
    Tests,
}
