//! Seeded properties of templates and the wire parsers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sandproof::base::Vars;
use sandproof::catalog::{Approver, Call, HostChoice, Wire};
use sandproof::world::model::{Reply, wire};
use serde_json::{Value, json};
use std::sync::LazyLock;

static HOST: LazyLock<sandproof::catalog::HostFile> = LazyLock::new(|| HostChoice::named("codex").unwrap().host.file);

fn any_json() -> impl Strategy<Value = Value> {
    let words = [
        "tools",
        "input",
        "messages",
        "contents",
        "parts",
        "content",
        "role",
        "type",
        "name",
        "tool",
        "call_id",
        "output",
        "text",
        "function",
        "namespace",
        "functionResponse",
        "functionDeclarations",
        "tool_use_id",
        "stream",
        "model",
    ];
    let word = proptest::sample::select(words.to_vec());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        word.clone().prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 60, 5, move |inner| {
        let field = (word.clone().prop_map(String::from), inner.clone());
        prop_oneof![
            proptest::collection::vec(inner, 0..4).prop_map(Value::from),
            proptest::collection::vec(field, 0..6).prop_map(Value::from_iter),
        ]
    })
}

/// A request of each format in which the call `id` was answered with `text`.
fn answered(text: &str) -> [(Wire, Value); 4] {
    let response = json!({"functionResponse": {"id": "id", "response": {"output": text}}});
    [
        (Wire::Responses, json!({"input": [{"type": "function_call_output", "call_id": "id", "output": text}]})),
        (
            Wire::Messages,
            json!({"messages": [{"role": "user", "content": [{"tool_use_id": "id", "content": [{"text": text}]}]}]}),
        ),
        (Wire::Chat, json!({"messages": [{"role": "tool", "tool_call_id": "id", "content": text}]})),
        (Wire::GenerateContent, json!({"contents": [{"role": "user", "parts": [response]}]})),
    ]
}

const AWKWARD: &str = r#"[a-c'"\\$`{}%# ;\n\té*|]{0,12}"#;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_is_one_word_in_a_command(value in AWKWARD) {
        let command = Vars::default().with("v", &value).shell("run {{ v }} end").unwrap();
        prop_assert_eq!(shlex::split(&command).unwrap(), ["run", &value, "end"]);
    }

    #[test]
    fn a_value_is_one_string_in_json_and_toml_or_is_refused(value in AWKWARD) {
        let vars = Vars::default().with("v", &value);
        let quoted: Value = toml::from_str(&vars.text("t = {{{ v | tojson }} = 1}").unwrap()).unwrap();
        prop_assert_eq!(quoted, json!({"t": {&value: 1}}));
        prop_assert_eq!(vars.json(&json!({"k": ["{{ v }}"]})).unwrap(), json!({"k": [value]}));
        if let Ok(bare) = vars.text(r#"{"k": "{{ v }}"}"#) {
            prop_assert_eq!(serde_json::from_str::<Value>(&bare).unwrap(), json!({"k": value}));
        }
    }

    #[test]
    fn text_without_a_template_stays_as_it_is(text in AWKWARD) {
        let rendered = Vars::default().text(&text);
        prop_assert!(text.contains("{{") || rendered == Ok(text));
    }

    #[test]
    fn any_json_is_read_and_answered_with_well_formed_events(request in any_json(), text in AWKWARD) {
        for (format, _) in answered("") {
            let model = sandproof::catalog::Model { wire: format, ..HOST.model.clone() };
            let parsed = wire::parse(&model, model.wire, "/models/m:streamGenerateContent", &request);
            prop_assert!(parsed.answers.keys().all(|id| request.to_string().contains(id)));
            let call = Reply::Call { id: "id".into(), call: Call { tool: "tool".into(), input: json!({"text": text}) } };
            for reply in [call, Reply::Say(text.clone())] {
                let (_, body) = wire::encode(format, "/models/m:streamGenerateContent", &request, &reply, Approver::Approve);
                let data = body.lines().filter(|line| !line.is_empty() && !line.starts_with("event: ") && *line != "data: [DONE]");
                let parsed: Vec<_> = data.map(|line| serde_json::from_str::<Value>(line.trim_start_matches("data: "))).collect();
                prop_assert!(!parsed.is_empty() && parsed.iter().all(Result::is_ok), "{}", body);
            }
        }
    }

    #[test]
    fn an_answer_arrives_unchanged_in_each_format(text in AWKWARD) {
        for (format, request) in answered(&text) {
            let model = sandproof::catalog::Model { wire: format, ..HOST.model.clone() };
            prop_assert_eq!(&wire::parse(&model, model.wire, "/", &request).answers["id"].text, &text);
        }
    }
}
