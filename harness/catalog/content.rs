//! The content of one of a scenario's `[files]`.

use super::Source;
use crate::base::error::Result;
use crate::base::template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected the file's text, or `{ from = \"./file\" }`")]
pub enum Content {
    /// A template.
    Text(String),
    Copied {
        /// A file beside the scenario.
        from: String,
        /// Fill in its `{{ names }}`. By default it is copied as it is.
        #[serde(default)]
        template: bool,
    },
}

impl Content {
    /// The template of the file at `path` in the scenario.
    pub(super) fn template(&self, path: &str, scenario: &Source) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Copied { from, template: is_template } => {
                let read = Source::read_text(&scenario.directory.clone().unwrap_or_default().join(from));
                let text = read.map_err(|error| scenario.error(&["files", path, "from"], &error.message))?;
                Ok(if *is_template { text } else { template::literal(&text) })
            }
        }
    }
}
