//! Understands what a hook answered.

use crate::base::text;
use crate::base::text::json_holds;
use crate::protocol::HookCall;
use serde_json::Value;

const SHOWN: usize = 1500;
/// Hosts may cut a long reason, and drop its full stop.
const REASON_START: usize = 60;

impl HookCall {
    /// Whether the payload holds the text.
    pub(super) fn is_about(&self, text: &str) -> bool {
        serde_json::from_str(&self.payload).is_ok_and(|payload| json_holds(&payload, text.trim()))
    }

    pub(super) fn printed(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.documents().any(|document| json_holds(&document, text))
    }

    fn documents(&self) -> impl Iterator<Item = Value> {
        serde_json::Deserializer::from_str(&self.stdout).into_iter().map_while(Result::ok)
    }

    /// Whether one of the reasons that the hook gave, in its JSON or on stderr, stands in the host's answer.
    pub(super) fn reason_is_in(&self, answer: &str) -> bool {
        let mut reasons = Vec::from_iter(self.documents().flat_map(|document| reasons_in(&document)));
        // Beside a reason in JSON, stderr is a log.
        if reasons.is_empty() || self.exit_code != Some(0) {
            reasons.push(self.stderr.clone());
        }
        let mut starts = reasons.iter().filter_map(|reason| reason.trim().lines().next());
        starts.any(|line| {
            let start = line[..line.floor_char_boundary(REASON_START)].trim_end_matches(['.', ' ']);
            !start.is_empty() && json_holds(&answer.into(), start)
        })
    }

    /// What is wrong with this answer to a harmless command.
    pub(super) fn noise(&self) -> Option<&'static str> {
        let is_one_object = serde_json::from_str::<serde_json::Map<_, _>>(&self.stdout).is_ok();
        match self.exit_code {
            None => Some("did not end in time"),
            Some(1..) => Some("failed"),
            _ if !self.stderr.trim().is_empty() => Some("wrote to stderr"),
            _ if !self.stdout.trim().is_empty() && !is_one_object => {
                Some("printed something that is not one JSON object")
            }
            _ => None,
        }
    }

    pub(super) fn shown(&self) -> String {
        let code = self.exit_code.filter(|_| !self.late);
        let end = code.map_or("no end before the host went on".to_owned(), |code| format!("exit code {code}"));
        let stream = |name: &str, text: &str| match text.trim() {
            "" => format!("no {name}"),
            text => format!("{name} {}", text::one_line(text, SHOWN)),
        };
        format!(
            "The hook got: {}\nIt answered: {end}; {}; {}",
            text::one_line(&self.payload, SHOWN),
            stream("stdout", &self.stdout),
            stream("stderr", &self.stderr)
        )
    }
}

fn reasons_in(value: &Value) -> Vec<String> {
    let of_field = |(key, field): (&String, &Value)| match field {
        Value::String(reason) if key.to_lowercase().ends_with("reason") => vec![reason.clone()],
        _ => reasons_in(field),
    };
    value.as_object().into_iter().flatten().flat_map(of_field).collect()
}
