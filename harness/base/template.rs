//! `{{ name }}` templates, in which a value never becomes syntax by accident.

use crate::base::text;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

/// Between one pair of braces. The engine recurses once for each operator, and a filter may double a text.
const MAX_EXPRESSION_BYTES: usize = 1000;
const MAX_OPERATORS: usize = 32;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// Of all values that are put in with one set of names, and with the sets made from it.
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// The names that a template may use, with their values.
#[derive(Clone, Debug, Default)]
pub struct Vars {
    values: BTreeMap<String, String>,
    spent_bytes: Arc<AtomicUsize>,
}

/// The error is a sentence without a place: the caller knows the file.
pub type Rendered<T> = Result<T, String>;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::empty();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("tojson", |value: &str| {
        within_limit(serde_json::Value::from(value).to_string()).map(Value::from_safe_string)
    });
    engine.add_filter("quote", |value: &str| within_limit(text::shell_words([value])).map(Value::from_safe_string));
    engine.add_filter("safe", |value: String| Value::from_safe_string(value));
    engine.add_filter("reverse", |value: &str| value.chars().rev().collect::<String>());
    engine.add_filter("dirname", |value: &str| value.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned());
    engine.add_filter("basename", |value: &str| value.rsplit('/').next().unwrap_or(value).to_owned());
    engine.add_filter("slug", |value: &str| value.replace(|next: char| !next.is_ascii_alphanumeric(), "-"));
    engine.add_filter("dashed", |value: &str| {
        value.split(['/', '\\', ':', '-']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
    });
    engine.add_filter("in_url", |value: &str| value.replace('%', "%25").replace(' ', "%20").replace('#', "%23"));
    engine.add_filter("sha256", |value: &str| crate::base::digest::of_bytes(value));
    engine.add_filter("snake_case", |value: &str| {
        let parts = value.chars().map(|next| if next.is_uppercase() { format!("_{next}") } else { next.to_string() });
        parts.collect::<String>().trim_start_matches('_').to_lowercase()
    });
    engine.add_filter("int", minijinja::filters::int);
    engine
});

impl Vars {
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.to_owned(), value.into());
    }

    #[must_use]
    pub fn with(&self, name: &str, value: impl Into<String>) -> Self {
        let mut vars = self.clone();
        vars.set(name, value);
        vars
    }

    /// The value of `name`, or nothing.
    pub fn get(&self, name: &str) -> &str {
        self.values.get(name).map_or("", String::as_str)
    }

    /// Renders text of unknown syntax. A value that could close a quoted string must stand alone or pass a filter.
    pub fn text(&self, template: &str) -> Rendered<String> {
        let alone = sole_expression(template).is_some();
        self.render(template, |expression, value| {
            if !alone && value.contains(|c: char| matches!(c, '"' | '\'' | '\\') || c.is_control()) {
                return Err(format!(
                    "the value of `{expression}` holds a quote, a backslash or a control character; \
                     write `{expression} | tojson` in JSON and TOML, or `{expression} | quote` in a command"
                ));
            }
            Ok(value)
        })
    }

    /// Renders a path, in which no character is syntax.
    pub fn path(&self, template: &str) -> Rendered<String> {
        self.render(template, |_, value| Ok(value))
    }

    /// Renders a pattern of places, in which a value is never a wildcard.
    pub fn glob(&self, template: &str) -> Rendered<String> {
        self.render(template, |_, value| Ok(globset::escape(&value)))
    }

    /// Renders a shell command, in which each value is one word.
    pub fn shell(&self, template: &str) -> Rendered<String> {
        self.render(template, |_, value| Ok(text::shell_words([value])))
    }

    pub fn list(&self, templates: &[String]) -> Rendered<Vec<String>> {
        templates.iter().map(|template| self.text(template)).collect()
    }

    pub fn map(&self, templates: &BTreeMap<String, String>) -> Rendered<BTreeMap<String, String>> {
        templates.iter().map(|(key, value)| Ok((self.text(key)?, self.text(value)?))).collect()
    }

    /// Renders each string inside a JSON value. A string that is just `{{ name | int }}` becomes a number.
    pub fn json(&self, template: &serde_json::Value) -> Rendered<serde_json::Value> {
        use serde_json::Value as Json;
        Ok(match template {
            Json::String(text) => {
                let value = sole_expression(text).map(|expression| self.evaluate(expression)).transpose()?;
                match value.filter(Value::is_integer).and_then(|number| number.as_i64()) {
                    Some(number) => number.into(),
                    None => self.text(text)?.into(),
                }
            }
            Json::Array(items) => items.iter().map(|item| self.json(item)).collect::<Rendered<_>>()?,
            Json::Object(fields) => {
                fields.iter().map(|(key, value)| Ok((key.clone(), self.json(value)?))).collect::<Rendered<_>>()?
            }
            other => other.clone(),
        })
    }

    // Only `{{ }}` is special, so that `{%` and `${#` in a planted script stay as they are.
    fn render(&self, template: &str, escape: impl Fn(&str, String) -> Rendered<String>) -> Rendered<String> {
        let mut rendered = String::new();
        let mut rest = template;
        while let Some(start) = rest.find("{{") {
            let start = start + rest[start + 2..].bytes().take_while(|byte| *byte == b'{').count();
            rendered.push_str(&rest[..start]);
            let (expression, after) = rest[start + 2..].split_once("}}").ok_or("`{{` has no closing `}}`")?;
            let value = self.evaluate(expression.trim())?;
            let text = if value.is_safe() { value.to_string() } else { escape(expression.trim(), value.to_string())? };
            if self.spent_bytes.fetch_add(text.len(), Ordering::Relaxed) + text.len() > MAX_TOTAL_BYTES {
                return Err("the templates together grow past the limit of 64 MiB".to_owned());
            }
            rendered += &text;
            rest = after;
        }
        Ok(rendered + rest)
    }

    fn evaluate(&self, expression: &str) -> Rendered<Value> {
        if let Some(value) = self.values.get(expression) {
            return Ok(Value::from(value.as_str()));
        }
        let refuse = |cause: &dyn std::fmt::Display| {
            format!("bad template `{{{{ {} }}}}`: {cause}", text::clip(expression, 120))
        };
        check_size(expression).map_err(|cause| refuse(&cause))?;
        let fail = |error: minijinja::Error| refuse(&error);
        let compiled = ENGINE.compile_expression(expression).map_err(fail)?;
        if let Some(name) =
            compiled.undeclared_variables(false).iter().filter(|name| !self.values.contains_key(*name)).min()
        {
            return Err(text::unknown("template name", name, self.values.keys().map(String::as_str)));
        }
        let value = compiled.eval(Value::from(minijinja::value::Serde(&self.values))).map_err(fail)?;
        if value.as_str().is_some_and(|text| text.len() > MAX_VALUE_BYTES) {
            return Err(refuse(&TOO_LONG));
        }
        if value.is_undefined() { Err(format!("`{{{{ {expression} }}}}` has no value")) } else { Ok(value) }
    }
}

const TOO_LONG: &str = "its value grows past the limit of 1 MiB";

fn within_limit(text: String) -> Result<String, minijinja::Error> {
    if text.len() > MAX_VALUE_BYTES {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, TOO_LONG))
    } else {
        Ok(text)
    }
}

/// Refuses an expression before it can take the stack or the memory.
fn check_size(expression: &str) -> Result<(), &'static str> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#).expect("valid"));
    static OPERATOR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)[-+*/%~|.<>=(\[{,]|\b(?:and|or|not|if|in|is)\b").expect("valid"));
    static SMALL_REPEAT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\* *[0-9] *(?:$|[)|~])").expect("valid"));
    if expression.len() > MAX_EXPRESSION_BYTES {
        return Err("it is longer than the limit of 1,000 bytes");
    }
    let code = STRING.replace_all(expression, "s");
    if OPERATOR.find_iter(&code).count() > MAX_OPERATORS {
        return Err("it has more than the limit of 32 filters and operators");
    }
    if SMALL_REPEAT.replace(&code, "").contains('*') {
        return Err("the limit for `*` is once, by a number up to 9");
    }
    Ok(())
}

/// A template that gives this very text.
pub fn literal(text: &str) -> String {
    text.replace("{{", r#"{{ "{{" }}"#)
}

/// Whether the template uses this name.
pub fn mentions(template: &str, name: &str) -> bool {
    let mut expressions = template.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let uses = |expression: &str| {
        ENGINE.compile_expression(expression).is_ok_and(|compiled| compiled.undeclared_variables(false).contains(name))
    };
    expressions.any(|expression| check_size(expression).is_ok() && uses(expression))
}

fn sole_expression(template: &str) -> Option<&str> {
    let inner = template.strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.starts_with('{') && !inner.contains("}}")).then_some(inner.trim())
}
