//! A settings file in JSON, TOML or YAML, as a flat list of its values, each with its keys and its place in the text.

use super::yaml;
use crate::base::settings;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use std::ops::Range;
use toml::de::{DeTable, DeValue};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Toml,
    Yaml,
}

pub struct Entry {
    /// A list's items have the keys of the list.
    pub keys: Vec<String>,
    /// A string's content, or any other value as it is written. A table or a list has none.
    pub value: Option<String>,
    pub is_string: bool,
    pub span: Range<usize>,
}

/// Why a text cannot be read.
pub struct Malformed {
    pub offset: usize,
    pub cause: String,
}

impl Syntax {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            _ => settings::is_yaml(path).then_some(Self::Yaml),
        }
    }

    pub fn entries(self, text: &str) -> Result<Vec<Entry>, Malformed> {
        // Blanks of the same length keep every offset.
        let saved = text;
        let text = text.strip_prefix('\u{feff}').map_or(text.to_owned(), |rest| format!("   {rest}"));
        let mut entries = Vec::new();
        match self {
            Self::Json => {
                let parsed = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default());
                let parsed = parsed
                    .map_err(|error| Malformed { offset: error.range().start, cause: error.kind().to_string() })?;
                parsed.value.iter().for_each(|value| add_json(value, &[], &text, &mut entries));
            }
            Self::Toml => {
                let parsed = DeTable::parse(&text);
                let parsed = parsed.map_err(|error| Malformed {
                    offset: error.span().map_or(0, |span| span.start),
                    cause: error.message().to_owned(),
                })?;
                add_toml(&DeValue::Table(parsed.into_inner()), 0..0, &[], &text, &mut entries);
            }
            Self::Yaml => return yaml::entries(saved),
        }
        Ok(entries)
    }
}

impl Entry {
    pub fn label(&self) -> String {
        self.keys.join(" ")
    }

    /// `LABEL = VALUE`, on one line.
    pub fn line(&self) -> Option<String> {
        Some(format!("{} = {}", self.label(), self.value.as_ref()?).replace('\n', " "))
    }
}

pub(super) fn below(keys: &[String], key: &str) -> Vec<String> {
    [keys, &[key.to_owned()]].concat()
}

fn add_json(value: &ast::Value, keys: &[String], text: &str, entries: &mut Vec<Entry>) {
    let span = value.start()..value.end();
    let own = match value {
        ast::Value::Object(_) | ast::Value::Array(_) => None,
        ast::Value::StringLit(string) => Some(string.value.to_string()),
        _ => Some(text[span.clone()].to_owned()),
    };
    entries.push(Entry { keys: keys.to_vec(), value: own, is_string: matches!(value, ast::Value::StringLit(_)), span });
    match value {
        ast::Value::Object(table) => table
            .properties
            .iter()
            .for_each(|field| add_json(&field.value, &below(keys, field.name.as_str()), text, entries)),
        ast::Value::Array(list) => list.elements.iter().for_each(|item| add_json(item, keys, text, entries)),
        _ => {}
    }
}

fn add_toml(value: &DeValue, span: Range<usize>, keys: &[String], text: &str, entries: &mut Vec<Entry>) {
    let own = match value {
        DeValue::Table(_) | DeValue::Array(_) => None,
        DeValue::String(string) => Some(string.to_string()),
        _ => Some(text[span.clone()].to_owned()),
    };
    entries.push(Entry { keys: keys.to_vec(), value: own, is_string: matches!(value, DeValue::String(_)), span });
    match value {
        DeValue::Table(table) => table.iter().for_each(|(key, field)| {
            add_toml(field.get_ref(), field.span(), &below(keys, key.get_ref()), text, entries)
        }),
        DeValue::Array(list) => list.iter().for_each(|item| add_toml(item.get_ref(), item.span(), keys, text, entries)),
        _ => {}
    }
}

/// Counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}
