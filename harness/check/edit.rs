//! Changes a JSON, TOML or YAML file as its owner would: all that is not changed stays as it was written.

use super::document::Syntax;
use super::yaml;
use crate::base::Pattern;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

/// Gives the key this value. To a list that is there, it adds the items that are missing.
pub(super) fn set(path: &str, text: &str, keys: &[String], value: &Value) -> Option<String> {
    let (key, above) = keys.split_last()?;
    edit(path, text, |document| match document {
        Document::Json(root) => set_json(root.object_value_or_create()?, keys, value),
        Document::Yaml(root) => yaml::set(root, keys, value),
        Document::Toml(root) => {
            let mut table: &mut dyn TableLike = root.as_table_mut();
            for name in above {
                let mut new = toml_edit::Table::new();
                new.set_implicit(true);
                if !table.contains_key(name) {
                    table.insert(name, Item::Table(new));
                }
                table = table.get_mut(name)?.as_table_like_mut()?;
            }
            let written = |value: &Value| value.to_string().parse::<toml_edit::Value>().ok();
            match (table.get_mut(key), value) {
                (Some(Item::Value(toml_edit::Value::Array(list))), Value::Array(items)) => {
                    list.extend(items.iter().filter_map(written))
                }
                (Some(Item::Value(old)), _) => {
                    let decor = old.decor().clone();
                    *old = written(value)?;
                    *old.decor_mut() = decor;
                }
                _ => drop(table.insert(key, Item::Value(written(value)?))),
            }
            Some(())
        }
    })
}

/// Takes the key out, or else the items of its list that match `only`.
pub(super) fn remove(path: &str, text: &str, keys: &[String], only: Option<&Pattern>) -> Option<String> {
    let (key, above) = keys.split_last()?;
    edit(path, text, |document| {
        match document {
            Document::Yaml(root) => yaml::remove(root, keys, only)?,
            Document::Json(root) => {
                let field =
                    above.iter().try_fold(root.object_value()?, |table, name| table.object_value(name))?.get(key)?;
                let Some(only) = only else {
                    field.remove();
                    return Some(());
                };
                for item in field.array_value()?.elements() {
                    if item
                        .as_string_lit()
                        .and_then(|text| text.decoded_value().ok())
                        .is_some_and(|text| only.is_match(&text))
                    {
                        item.remove();
                    }
                }
            }
            Document::Toml(root) => {
                let mut table: &mut dyn TableLike = root.as_table_mut();
                for name in above {
                    table = table.get_mut(name)?.as_table_like_mut()?;
                }
                match only {
                    None => drop(table.remove(key)?),
                    Some(only) => table
                        .get_mut(key)?
                        .as_array_mut()?
                        .retain(|item| !item.as_str().is_some_and(|text| only.is_match(text))),
                }
            }
        }
        Some(())
    })
}

enum Document<'a> {
    Json(&'a CstRootNode),
    Toml(&'a mut DocumentMut),
    Yaml(yaml_edit::Mapping),
}

fn edit(path: &str, text: &str, change: impl FnOnce(Document) -> Option<()>) -> Option<String> {
    let (mark, body) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let changed = match Syntax::of(path)? {
        Syntax::Json => {
            let root =
                CstRootNode::parse(if body.trim().is_empty() { "{}\n" } else { body }, &Default::default()).ok()?;
            change(Document::Json(&root))?;
            root.to_string()
        }
        Syntax::Toml => {
            let mut root: DocumentMut = body.parse().ok()?;
            change(Document::Toml(&mut root))?;
            with_line_ends_of(body, &root.to_string())
        }
        Syntax::Yaml => {
            let root: yaml_edit::YamlFile = body.parse().ok()?;
            change(Document::Yaml(root.ensure_document().as_mapping()?))?;
            with_line_ends_of(body, &root.to_string())
        }
    };
    Some(format!("{mark}{changed}"))
}

fn with_line_ends_of(old: &str, new: &str) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.to_owned() }
}

/// A new key goes first, so that the line before it, which may hold a token, needs no comma.
fn set_json(table: CstObject, keys: &[String], value: &Value) -> Option<()> {
    let (key, rest) = keys.split_first()?;
    match (table.get(key), value) {
        (None, _) => {
            let nested =
                rest.iter().rev().fold(input(value), |inner, name| CstInputValue::Object(vec![(name.clone(), inner)]));
            table.insert(0, key, nested);
        }
        (Some(field), _) if !rest.is_empty() => set_json(field.object_value()?, rest, value)?,
        (Some(field), Value::Array(items)) => {
            let list = field.array_value()?;
            items.iter().for_each(|item| drop(list.append(input(item))));
        }
        (Some(field), _) => field.set_value(input(value)),
    }
    Some(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), input(field))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    #[rstest]
    #[case("a.toml", "# Mine.\na = 1 # One.\n", "a", json!("x"), "# Mine.\na = \"x\" # One.\n")]
    #[case("a.toml", "\u{feff}a = 1\r\n", "b ~/c", json!(true), "\u{feff}a = 1\r\n\r\n[b]\r\n\"~/c\" = true\r\n")]
    #[case("a.json", "{\r\n  \"a\": [1]\r\n}", "a", json!([2]), "{\r\n  \"a\": [1, 2]\r\n}")]
    #[case("a.json", "{\n\t\"a\": 1\n}\n", "b", json!(2), "{\n\t\"b\": 2,\n\t\"a\": 1\n}\n")]
    #[case("a.yaml", "# Mine.\na: 1 # One.\n", "a", json!("x"), "# Mine.\na: x # One.\n")]
    #[case("a.yaml", "\u{feff}a:\r\n  - x\r\n", "a", json!(["true"]), "\u{feff}a:\r\n  - x\r\n  - 'true'\r\n")]
    #[case("a.yaml", "a: 1\n", "b c", json!(false), "a: 1\nb:\n  c: false\n")]
    #[case("a.yaml", "", "b", json!(["x"]), "b:\n- x\n")]
    fn only_the_setting_changes(
        #[case] path: &str,
        #[case] old: &str,
        #[case] label: &str,
        #[case] value: Value,
        #[case] new: &str,
    ) {
        let keys: Vec<String> = label.split(' ').map(str::to_owned).collect();
        assert_eq!(super::set(path, old, &keys, &value).unwrap(), new);
    }
}
