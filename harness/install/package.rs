//! The `[install]` table of a host file.

use schemars::JsonSchema;
use serde::Deserialize;

/// Where a host comes from, and where its program lies inside the package.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub package: String,
}
