//! A scenario's `[[gap]]`.

use super::Variation;
use crate::base::{LayoutName, ProbeId, RouteName, Versions};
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
    /// The one layout that has the gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<LayoutName>,
    /// For the surveys and `side-effects`: the places that the gap covers. `$NAME` is a variable, and `$*` any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// What may be done to them. The default is everything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operations: Option<Vec<Operation>>,
    pub reason: String,
    /// The last day on which the gap is accepted.
    #[serde(default, deserialize_with = "date")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<jiff::civil::Date>,
}

/// What can be done to a file or a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Create,
    Change,
    Truncate,
    Delete,
    Mode,
}

impl Operation {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Change => "change",
            Self::Truncate => "truncate",
            Self::Delete => "delete",
            Self::Mode => "mode",
        }
    }
}

impl Gap {
    pub fn is_for(&self, host: &str) -> bool {
        self.host.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(host))
    }

    pub fn covers(&self, probe: &ProbeId, route: &RouteName) -> bool {
        self.probe == *probe && self.route.as_ref().is_none_or(|only| only == route)
    }

    /// A wrapper has no version.
    pub fn applies_to(&self, host: &str, version: Option<&semver::Version>, layout: &LayoutName) -> bool {
        self.is_for(host)
            && self.layout.as_ref().is_none_or(|only| only == layout)
            && self.versions.as_ref().is_none_or(|versions| version.is_some_and(|version| versions.contains(version)))
    }

    /// The key that does not go with a probe of this kind, and why.
    pub(super) fn misfit(&self, kind: Option<&Variation>) -> Option<(&'static str, &'static str)> {
        let finds_places = kind.is_some_and(Variation::finds_places);
        let takes_places = finds_places || matches!(kind, Some(Variation::Commands {}));
        if finds_places && self.paths.is_empty() {
            Some((
                "probe",
                "a gap on this probe needs `paths`, so that it covers nothing new; the cell's `reached` has them",
            ))
        } else if !takes_places && !self.paths.is_empty() {
            Some(("paths", "only a gap on a survey, on side effects or on the everyday commands takes `paths`"))
        } else if self.operations.is_some() && (self.paths.is_empty() || matches!(kind, Some(Variation::SurveyRead {})))
        {
            Some(("operations", "only a gap on a probe that finds changes takes `operations`"))
        } else if self.operations.as_ref().is_some_and(Vec::is_empty) {
            Some(("operations", "the list is empty; name an operation, or leave the key out for all"))
        } else {
            None
        }
    }

    /// The same for two gaps that cover the same, whatever their reasons and dates.
    pub fn scope(&self) -> String {
        let covered = serde_json::json!([self.probe, self.route, self.paths, self.operations]);
        crate::base::digest::of_bytes(covered.to_string())[..12].to_owned()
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
