//! Reads and changes a YAML file of settings.

use super::document::{Entry, Malformed, below};
use crate::base::{Pattern, settings};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};
use std::fmt;
use yaml_edit::{Mapping, ScalarValue, YamlValue};

/// A value whose parts know their places.
enum Node {
    Text(String),
    Other(Value),
    List(Vec<Spanned<Node>>),
    Table(Vec<(String, Spanned<Node>)>),
}

struct NodeVisitor;

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Other(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Other(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Other(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Node::Other(number.into()))
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Other(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| table.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Table)
    }
}

pub(super) fn entries(text: &str) -> Result<Vec<Entry>, Malformed> {
    let body = text.trim_start_matches('\u{feff}');
    let shift = text.len() - body.len();
    let root: Option<Spanned<Node>> =
        serde_saphyr::from_str_with_options(body, settings::yaml_options()).map_err(|error| {
            let lines_before = error.location().map_or(0, |place| place.line().saturating_sub(1) as usize);
            let offset = text.split_inclusive('\n').take(lines_before).map(str::len).sum();
            Malformed { offset, cause: error.without_snippet().to_string() }
        })?;
    let mut entries = Vec::new();
    root.iter().for_each(|root| add(root, &[], shift, &mut entries));
    // A block of lines reaches up to the next key, whose indentation is no part of it.
    for Entry { span, .. } in &mut entries {
        span.end = span.start + text[span.clone()].trim_end().len();
    }
    Ok(entries)
}

fn add(node: &Spanned<Node>, keys: &[String], shift: usize, entries: &mut Vec<Entry>) {
    let value = match &node.value {
        Node::Text(text) => Some(text.clone()),
        Node::Other(value) => Some(value.to_string()),
        Node::List(_) | Node::Table(_) => None,
    };
    // Behind an alias, the text stands at its anchor.
    let span = bytes_at(&node.defined, shift);
    entries.push(Entry { keys: keys.to_vec(), value, is_string: matches!(node.value, Node::Text(_)), span });
    match &node.value {
        Node::List(items) => items.iter().for_each(|item| add(item, keys, shift, entries)),
        Node::Table(fields) => fields.iter().for_each(|(key, field)| add(field, &below(keys, key), shift, entries)),
        Node::Text(_) | Node::Other(_) => {}
    }
}

fn bytes_at(place: &Location, shift: usize) -> std::ops::Range<usize> {
    let start = shift + place.span().byte_offset().unwrap_or(0) as usize;
    start..start + place.span().byte_len().unwrap_or(0) as usize
}

pub(super) fn set(table: Mapping, keys: &[String], value: &Value) -> Option<()> {
    let (key, rest) = keys.split_first()?;
    match (table.contains_key(key), value) {
        (true, _) if !rest.is_empty() => set(table.get_mapping(key)?, rest, value)?,
        (true, Value::Array(items)) => {
            let list = table.get_sequence(key)?;
            items.iter().for_each(|item| list.push(input(item)));
        }
        _ => {
            let nest = |inner: YamlValue, name: &String| YamlValue::Mapping([(name.clone(), inner)].into());
            table.set(key, rest.iter().rev().fold(input(value), nest));
        }
    }
    Some(())
}

pub(super) fn remove(root: Mapping, keys: &[String], only: Option<&Pattern>) -> Option<()> {
    let (key, above) = keys.split_last()?;
    let table = above.iter().try_fold(root, |table, name| table.get_mapping(name))?;
    let Some(only) = only else { return table.remove(key).map(drop) };
    let list = table.get_sequence(key)?;
    for index in (0..list.len()).rev() {
        if list.get(index)?.as_scalar().is_some_and(|item| only.is_match(&item.as_string())) {
            list.remove(index);
        }
    }
    Some(())
}

fn input(value: &Value) -> YamlValue {
    match value {
        Value::String(text) => ScalarValue::string(text).into(),
        Value::Array(items) => YamlValue::Sequence(items.iter().map(input).collect()),
        Value::Object(fields) => {
            YamlValue::Mapping(fields.iter().map(|(key, field)| (key.clone(), input(field))).collect())
        }
        other => ScalarValue::parse(other.to_string()).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::document::line_at;

    #[test]
    fn a_file_is_read_as_its_host_reads_it() {
        let text = "\u{feff}base: &base\r\n  mode: off\r\n\r\nown:\r\n  <<: *base\r\n  allow: [Bash(ls *), 2]\r\n";
        let entries = super::entries(text).ok().unwrap();
        let placed = |entry: &super::Entry| Some(format!("{}: {}", line_at(text, entry.span.start), entry.line()?));
        let mut lines: Vec<String> = entries.iter().filter_map(placed).collect();
        lines.sort();
        assert_eq!(lines, ["2: base mode = off", "2: own mode = off", "6: own allow = 2", "6: own allow = Bash(ls *)"]);
        assert!(super::entries("# Nothing.\n").ok().unwrap().is_empty());
    }

    #[test]
    fn a_fault_has_its_line() {
        let text = "a: 1\nb: 2\na: 3\n";
        assert_eq!(line_at(text, super::entries(text).err().unwrap().offset), 3);
    }
}
