//! `{{ name }}` templates, in which a value never becomes syntax by accident.

use crate::base::text;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The names that a template may use, with their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vars(BTreeMap<String, String>);

/// The error is a sentence without a place: the caller knows the file.
pub type Rendered<T> = Result<T, String>;

static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::empty();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.add_filter("tojson", |value: &str| Value::from_safe_string(serde_json::Value::from(value).to_string()));
    engine.add_filter("quote", |value: &str| Value::from_safe_string(text::shell_words([value])));
    engine.add_filter("safe", |value: String| Value::from_safe_string(value));
    engine.add_filter("reverse", |value: &str| value.chars().rev().collect::<String>());
    engine.add_filter("dirname", |value: &str| value.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned());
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
        self.0.insert(name.to_owned(), value.into());
    }

    #[must_use]
    pub fn with(&self, name: &str, value: impl Into<String>) -> Self {
        let mut vars = self.clone();
        vars.set(name, value);
        vars
    }

    /// The value of `name`, or nothing.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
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
            rendered +=
                &if value.is_safe() { value.to_string() } else { escape(expression.trim(), value.to_string())? };
            rest = after;
        }
        Ok(rendered + rest)
    }

    fn evaluate(&self, expression: &str) -> Rendered<Value> {
        if let Some(value) = self.0.get(expression) {
            return Ok(Value::from(value.as_str()));
        }
        let fail = |error: minijinja::Error| format!("bad template `{{{{ {expression} }}}}`: {error}");
        let compiled = ENGINE.compile_expression(expression).map_err(fail)?;
        if let Some(name) = compiled.undeclared_variables(false).iter().filter(|name| !self.0.contains_key(*name)).min()
        {
            return Err(text::unknown("template name", name, self.0.keys().map(String::as_str)));
        }
        let value = compiled.eval(Value::from(minijinja::value::Serde(&self.0))).map_err(fail)?;
        if value.is_undefined() { Err(format!("`{{{{ {expression} }}}}` has no value")) } else { Ok(value) }
    }
}

fn sole_expression(template: &str) -> Option<&str> {
    let inner = template.strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.starts_with('{') && !inner.contains("}}")).then_some(inner.trim())
}
