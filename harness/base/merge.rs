//! Lays one settings file over another, so that both keep their keys.

use super::settings;
use serde_json::Value;
use std::collections::BTreeMap;

/// `over` on top of `under`, where both are JSON objects or both TOML. Anything else has no merge.
pub fn documents(under: &str, over: &str) -> Option<String> {
    if let (Ok(mut under @ Value::Object(_)), Ok(over @ Value::Object(_))) =
        (serde_json::from_str(under), serde_json::from_str(over))
    {
        values(&mut under, over, Lists::Join);
        return Some(under.to_string());
    }
    let (mut under, over) = (toml::from_str(under).ok()?, toml::from_str(over).ok()?);
    values(&mut under, over, Lists::Join);
    toml::to_string(&under).ok()
}

/// The same for two contents of the file at `path`. YAML is merged into JSON text, which is YAML too.
pub fn contents(path: &str, under: &str, over: &str) -> Option<String> {
    if !settings::is_yaml(path) {
        return documents(under, over);
    }
    let as_json = |text: &str| match settings::parse(path, text)? {
        Value::Null => Some("{}".to_owned()),
        value => value.is_object().then(|| value.to_string()),
    };
    documents(&as_json(under)?, &as_json(over)?)
}

/// Whether one file can stand for both, with no value of either changed or added to.
pub fn are_compatible(path: &str, one: &str, other: &str) -> bool {
    fn agree(one: &Value, other: &Value) -> bool {
        match (one, other) {
            (Value::Object(one), Value::Object(other)) => {
                one.iter().all(|(key, value)| other.get(key).is_none_or(|theirs| agree(value, theirs)))
            }
            _ => one == other,
        }
    }
    let parse = |text: &str| settings::parse(path, text);
    one == other || parse(one).zip(parse(other)).is_some_and(|(one, other)| agree(&one, &other))
}

/// Adds `over` to `files`. Where two files of one path cannot be merged, the one in `over` stays.
pub fn files(files: &mut BTreeMap<String, String>, over: BTreeMap<String, String>) {
    for (path, content) in over {
        let merged = files.get(&path).and_then(|under| contents(&path, under, &content));
        files.insert(path, merged.unwrap_or(content));
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    Join,
    Replace,
}

pub fn values(under: &mut Value, over: Value, lists: Lists) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                values(under.entry(key).or_insert(Value::Null), value, lists);
            }
        }
        (Value::Array(under), Value::Array(mut over)) if lists == Lists::Join => {
            over.retain(|item| !under.contains(item));
            under.append(&mut over);
        }
        (under, over) => *under = over,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_files_name_makes_it_yaml() {
        let merged = super::contents("config.yaml", r#"{"a": [1]}"#, "# Mine.\na: [2]\nb: no\n");
        assert_eq!(merged.unwrap(), r#"{"a":[1,2],"b":"no"}"#);
        assert_eq!(super::contents("config.json", "{}", r#"{"stray": "comma",}"#), None);
    }
}
