//! Whom a request is for. No policy says that, so it is guessed from the usual names of fields.

use hookgate_core::text::one_line;
use hookgate_core::{Request, scalars};
use hookgate_report::plain;
use serde_json::Value;

/// A fact or a field whose name holds one of these is about a person.
const PEOPLE: &[&str] = &["customer", "user", "buyer", "payer", "client", "member"];

/// `Dana Whitfield (C-1)`, or as much of it as is known.
pub fn of(request: &Request) -> String {
    let detail = &request.detail;
    let facts = detail
        .facts
        .iter()
        .map(|fact| (fact.name.as_str(), &fact.value));
    let inputs = detail
        .lookups
        .iter()
        .chain([request.call().whole_input(), &detail.context]);
    let mut fields: Vec<(bool, String, &Value)> = Vec::new();
    for (fact, record) in facts.chain(inputs.map(|input| ("", input))) {
        for (path, value) in scalars(record)
            .into_iter()
            .filter(|(_, value)| value.is_string() || value.is_number())
        {
            let path = path.to_lowercase().replace('_', "");
            let own = PEOPLE
                .iter()
                .find_map(|word| path.strip_prefix(word))
                .map(|rest| rest.trim_start_matches('.'));
            let is_personal = own.is_some() || PEOPLE.iter().any(|word| fact.contains(word));
            fields.push((
                is_personal,
                own.unwrap_or(&path).trim_start_matches("name.").to_owned(),
                value,
            ));
        }
    }
    let field = |names: &[&str]| {
        let is_wanted = |(is_personal, name, _): &&(bool, String, _)| {
            names.contains(&name.as_str()) && (*is_personal || name == "email")
        };
        fields
            .iter()
            .find(is_wanted)
            .map(|(.., value)| one_line(&plain(value), 80))
    };
    let in_parts = || {
        Some(format!(
            "{} {}",
            field(&["firstname", "givenname"])?,
            field(&["lastname", "familyname"])?
        ))
    };
    let name = field(&["name", "fullname", "displayname"])
        .or_else(in_parts)
        .or_else(|| field(&["email"]));
    match (name, field(&["id", ""])) {
        (Some(name), Some(id)) => format!("{name} ({id})"),
        (name, id) => name.or(id).unwrap_or_default(),
    }
}
