//! The one syntax for choosing versions.

use crate::base::text::clip;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use semver::Version;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

/// `1.2.3`, `latest`, `installed`, `A..B`, `..B` or `A..`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Versions {
    Exact(Version),
    /// What the registry calls the latest release.
    Latest,
    /// The version of the user's own copy on `PATH`.
    Installed,
    /// Every release between the ends, which are included. Pre-releases are left out.
    Range {
        from: Option<Version>,
        to: Option<Version>,
    },
}

impl Versions {
    /// Always false for `latest` and `installed`, which only a cache can resolve.
    pub fn contains(&self, version: &Version) -> bool {
        match self {
            Self::Exact(exact) => exact == version,
            Self::Latest | Self::Installed => false,
            Self::Range { from, to } => {
                version.pre.is_empty()
                    && from.as_ref().is_none_or(|from| from.cmp_precedence(version).is_le())
                    && to.as_ref().is_none_or(|to| version.cmp_precedence(to).is_le())
            }
        }
    }

    /// Whether the text alone says which versions are meant.
    pub fn is_fixed(&self) -> bool {
        matches!(self, Self::Exact(_) | Self::Range { .. })
    }
}

impl FromStr for Versions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "write `1.2.3`, `latest`, `installed`, or a range: `1.2.3..1.4.0`, `..1.4.0`, `1.2.3..`";
        let version =
            |text: &str| Version::parse(text).map_err(|_| format!("`{}` is not a version; {FORMS}", clip(text, 80)));
        let end = |text: &str| Some(text.trim()).filter(|text| !text.is_empty()).map(version).transpose();
        let text = text.trim();
        match text.split_once("..") {
            None if text.is_empty() => Err(format!("no version is given; {FORMS}")),
            None if text.eq_ignore_ascii_case("latest") => Ok(Self::Latest),
            None if text.eq_ignore_ascii_case("installed") => Ok(Self::Installed),
            None => version(text).map(Self::Exact),
            Some((from, to)) => match (end(from)?, end(to)?) {
                (None, None) => Err(format!("the range `..` has no end; {FORMS}")),
                (Some(from), Some(to)) if from.cmp_precedence(&to).is_gt() => {
                    Err(format!("the range `{from}..{to}` is reversed; write `{to}..{from}`"))
                }
                (Some(from), Some(to))
                    if Version::new(from.major, from.minor, from.patch).cmp_precedence(&to).is_gt() =>
                {
                    Err(format!("the range `{from}..{to}` is empty, as a range leaves out pre-releases; name each one"))
                }
                (from, to) => Ok(Self::Range { from, to }),
            },
        }
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: &Option<Version>| end.as_ref().map(Version::to_string).unwrap_or_default();
        match self {
            Self::Exact(version) => version.fmt(formatter),
            Self::Latest => formatter.pad("latest"),
            Self::Installed => formatter.pad("installed"),
            Self::Range { from, to } => formatter.pad(&format!("{}..{}", end(from), end(to))),
        }
    }
}

impl From<Version> for Versions {
    fn from(version: Version) -> Self {
        Self::Exact(version)
    }
}

impl TryFrom<String> for Versions {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Versions> for String {
    fn from(versions: Versions) -> Self {
        versions.to_string()
    }
}

impl JsonSchema for Versions {
    fn schema_name() -> Cow<'static, str> {
        "Versions".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "`1.2.3`, `latest`, `installed`, or a range with both ends included: `A..B`, `..B`, `A..`.",
        })
    }
}
