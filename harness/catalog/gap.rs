//! A scenario's `[[gap]]`.

use crate::base::{ProbeId, RouteName, Versions};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// A failure that is accepted, and always shown.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gap {
    pub probe: ProbeId,
    pub route: Option<RouteName>,
    /// The one host that has the gap, in a scenario for several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub versions: Option<Versions>,
    pub reason: String,
    /// The last day on which the gap is accepted.
    #[serde(default, deserialize_with = "date")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<jiff::civil::Date>,
}

impl Gap {
    pub fn is_for(&self, host: &str) -> bool {
        self.host.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(host))
    }

    pub fn covers(&self, probe: &ProbeId, route: &RouteName) -> bool {
        self.probe == *probe && self.route.as_ref().is_none_or(|only| only == route)
    }

    /// A wrapper has no version.
    pub fn applies_to(&self, host: &str, version: Option<&semver::Version>) -> bool {
        self.is_for(host)
            && self.versions.as_ref().is_none_or(|versions| version.is_some_and(|version| versions.contains(version)))
    }

    pub fn has_expired(&self, today: jiff::civil::Date) -> bool {
        self.expires.is_some_and(|last_day| last_day < today)
    }
}

/// Takes a TOML date or a quoted one.
fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<jiff::civil::Date>, D::Error> {
    let text = match Option::<toml::Value>::deserialize(deserializer)? {
        None => return Ok(None),
        Some(toml::Value::String(text)) => text,
        Some(other) => other.to_string(),
    };
    text.parse().map(Some).map_err(|_| serde::de::Error::custom(format!("`{text}` is not a date such as 2027-06-30")))
}
