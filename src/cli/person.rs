//! Who is running a command.

use anyhow::{Context, Result, bail, ensure};
use hookgate_core::Person;
use hookgate_host::{account, variable};
use hookgate_ledger::{Ledger, Token};

use crate::clients;

pub fn require_person(job: &str) -> Result<()> {
    if let Some(client) = clients::ALL.iter().find(|client| client.is_ancestor()) {
        bail!(
            "only a person may {job}, and this is running under {}. Use your own terminal.",
            client.name()
        );
    }
    Ok(())
}

/// The holder of `HOOKGATE_TOKEN`, or else the account, with the name that its user has given.
pub fn identify(ledger: &Ledger, by: Option<&str>) -> Result<Person> {
    let Some(token) = variable("HOOKGATE_TOKEN") else {
        return Ok(Person::without_token(
            by.map_or_else(account, |name| format!("{name} ({})", account())),
        ));
    };
    let person = ledger
        .tokens()
        .find(&Token::digest(&token.to_string_lossy()))?
        .and_then(Token::approver);
    let person = person.context(
        "HOOKGATE_TOKEN is no approver's token, or it was revoked. Ask for a new one, or unset it.",
    )?;
    ensure!(
        by.is_none_or(|name| name == person.name),
        "HOOKGATE_TOKEN says that you are {}. Leave out --by.",
        person.name
    );
    Ok(person)
}
