//! Text from users and CLIs, made safe to show.

pub use super::excerpt::excerpt;

use regex::Regex;
use std::sync::LazyLock;

/// Drops colour codes and spells out other control characters. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("valid"));
    let mut shown = String::with_capacity(text.len());
    for character in COLOUR.replace_all(text, "").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let not_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
        if reorders || not_xml || (character.is_control() && !matches!(character, '\n' | '\t')) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// At most `limit` characters: the head and the tail. For output, take [`excerpt`].
pub fn clip(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let head = limit / 2;
    let tail = limit.saturating_sub(head + 1);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// The text on one line of at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let compact = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    excerpt(&compact, limit).replace('\n', " ")
}

/// "unknown role `x`; did you mean `y`?"
pub fn unknown<'a>(kind: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let typed = clip(name, 100).to_lowercase();
    let likeness = |candidate: &&str| strsim::normalized_damerau_levenshtein(&typed, &candidate.to_lowercase());
    match valid.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("unknown {kind} `{name}`; did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{name}`"),
    }
}

/// Words as a shell would need them typed.
pub fn shell_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quote = |word: S| {
        let word = word.as_ref().replace('\0', "");
        shlex::try_quote(&word).expect("has no NUL").into_owned()
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The value that follows a flag, as a word of its own or after `=`.
pub fn flag_value<'a>(argv: &'a [String], flag: &str) -> Option<&'a str> {
    let joined = argv.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
    joined.or_else(|| argv.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str))
}

/// The last part of each path in a command or a settings file.
pub fn file_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|next: char| next.is_whitespace() || "\"'\\=,;|&()".contains(next));
    words.filter_map(|word| Some(word.rsplit_once('/')?.1))
}

/// A clause as a sentence.
pub fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// "1 run", "2 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The value, or a dash.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// Text from outside in full, without control characters other than newlines and tabs.
pub fn block(text: &str) -> String {
    printable(&text.trim_end().replace("\r\n", "\n"))
}

/// Text from outside on one line of at most `limit` characters, without control characters.
pub fn line(text: &str, limit: usize) -> String {
    excerpt(&printable(&one_line(text, limit)), limit)
}

/// Whether any string in the value holds the text, also one that is itself JSON.
pub fn json_holds(value: &serde_json::Value, text: &str) -> bool {
    use serde_json::Value;
    match value {
        Value::String(string) => {
            string.contains(text)
                || (string.starts_with('{') && serde_json::from_str(string).is_ok_and(|inner| json_holds(&inner, text)))
        }
        Value::Array(items) => items.iter().any(|item| json_holds(item, text)),
        Value::Object(fields) => fields.values().any(|field| json_holds(field, text)),
        _ => false,
    }
}

pub fn each_string<'a>(value: &'a serde_json::Value, visit: &mut impl FnMut(&'a str)) {
    use serde_json::Value;
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| each_string(field, visit)),
        _ => {}
    }
}

pub fn each_string_mut(value: &mut serde_json::Value, change: &mut dyn FnMut(&mut String)) {
    match value {
        serde_json::Value::String(text) => change(text),
        serde_json::Value::Array(items) => items.iter_mut().for_each(|item| each_string_mut(item, change)),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(|field| each_string_mut(field, change)),
        _ => {}
    }
}
