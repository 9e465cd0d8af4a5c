//! A settings file's text as a value.

use serde_json::Value;

/// Only its name can tell: nearly any text is YAML, and so is much faulty JSON.
pub fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// A file that is not YAML may be JSON or TOML.
pub fn parse(path: &str, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if is_yaml(path) {
        return parse_yaml(text).ok();
    }
    serde_json::from_str(text).ok().or_else(|| toml::from_str(text).ok())
}

pub fn parse_yaml(text: &str) -> Result<Value, String> {
    serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| error.without_snippet().to_string())
}

/// As the hosts read it, `no` and `off` are words.
pub fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! { strict_booleans: true }
}
