//! The policy's keys as a JSON Schema, for editors.

use serde_json::{Value, json};

use super::keys::{
    DENIED, EARNED_ON, IF_CHANGED, Key, MODES, ON_VALUES, ONLY, Shape, TOP, UNITS, UNTIDY, VERDICTS,
};

pub fn schema() -> String {
    let mut schema =
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "hookgate policy"});
    schema
        .as_object_mut()
        .into_iter()
        .zip(schema_of(Shape::Table(TOP)).as_object())
        .for_each(|(head, rest)| head.extend(rest.clone()));
    format!("{schema:#}\n")
}

fn choice<T>(choices: &[(&str, T)]) -> Value {
    json!({"enum": choices.iter().map(|(name, _)| *name).collect::<Value>()})
}

fn schema_of(shape: Shape) -> Value {
    let one_or_list = |one: Value| json!({"anyOf": [one, {"type": "array", "items": one}]});
    match shape {
        Shape::Version => json!({"const": 1}),
        Shape::Text => json!({"type": "string"}),
        Shape::Texts => one_or_list(schema_of(Shape::Text)),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Span => json!({"type": "string", "pattern": "^( *[0-9]+ *[smhdw])+$"}),
        Shape::Within => json!({"anyOf": [{"const": "session"}, schema_of(Shape::Span)]}),
        Shape::NumberOrText => json!({"type": ["number", "string"]}),
        Shape::Denied => one_or_list(choice(DENIED)),
        Shape::IfChanged => choice(IF_CHANGED),
        Shape::Verdict => choice(VERDICTS),
        Shape::On => choice(ON_VALUES),
        Shape::Only => choice(ONLY),
        Shape::EarnedOn => choice(EARNED_ON),
        Shape::CheckOn => choice(super::keys::CHECK_ON),
        Shape::Untidy => choice(UNTIDY),
        Shape::Mode => choice(MODES),
        Shape::Units => choice(UNITS),
        Shape::Count => json!({"type": "integer", "minimum": 1, "maximum": 20}),
        Shape::NamedTexts => {
            json!({"type": "object", "additionalProperties": schema_of(Shape::Text)})
        }
        Shape::NamedTables(keys) => {
            json!({"type": "object", "additionalProperties": schema_of(Shape::Table(keys))})
        }
        Shape::Table(keys) => {
            let described = |key: &Key| {
                let mut schema = schema_of(key.1);
                schema["description"] = key.2.into();
                (key.name(), schema)
            };
            let required: Value = keys
                .iter()
                .filter(|key| key.0.ends_with('!'))
                .map(Key::name)
                .collect();
            let properties: Value = keys.iter().map(described).collect();
            json!({"type": "object", "additionalProperties": false, "required": required, "properties": properties})
        }
    }
}
