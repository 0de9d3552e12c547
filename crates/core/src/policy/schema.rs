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
        .zip(Shape::Table(TOP).schema().as_object())
        .for_each(|(head, rest)| head.extend(rest.clone()));
    format!("{schema:#}\n")
}

fn choice<T>(choices: &[(&str, T)]) -> Value {
    json!({"enum": choices.iter().map(|(name, _)| *name).collect::<Value>()})
}

impl Shape {
    fn schema(self) -> Value {
        let one_or_list = |one: Value| json!({"anyOf": [one, {"type": "array", "items": one}]});
        match self {
            Self::Version => json!({"const": 1}),
            Self::Text => json!({"type": "string"}),
            Self::Texts => one_or_list(Self::Text.schema()),
            Self::Flag => json!({"type": "boolean"}),
            Self::Span => json!({"type": "string", "pattern": "^( *[0-9]+ *[smhdw])+$"}),
            Self::Within => json!({"anyOf": [{"const": "session"}, Self::Span.schema()]}),
            Self::NumberOrText => json!({"type": ["number", "string"]}),
            Self::Denied => one_or_list(choice(DENIED)),
            Self::IfChanged => choice(IF_CHANGED),
            Self::Verdict => choice(VERDICTS),
            Self::On => choice(ON_VALUES),
            Self::Only => choice(ONLY),
            Self::EarnedOn => choice(EARNED_ON),
            Self::CheckOn => choice(super::keys::CHECK_ON),
            Self::Untidy => choice(UNTIDY),
            Self::Mode => choice(MODES),
            Self::Units => choice(UNITS),
            Self::Count => json!({"type": "integer", "minimum": 1, "maximum": 20}),
            Self::NamedTexts => {
                json!({"type": "object", "additionalProperties": Self::Text.schema()})
            }
            Self::NamedTables(keys) => {
                json!({"type": "object", "additionalProperties": Self::Table(keys).schema()})
            }
            Self::Table(keys) => {
                let described = |key: &Key| {
                    let mut schema = key.1.schema();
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
}
