//! How a policy works differently in a client that cannot do all that it asks for.

use hookgate_core::policy::{EarnedOn, Fact, On, Policy};
use hookgate_core::{Verdict, tool};

use crate::clients::Client;

/// One sentence for each difference.
pub fn list(client: &dyn Client, policy: &Policy) -> Vec<String> {
    let can = client.abilities();
    let with = |verdict| {
        let terms = policy
            .terms()
            .filter(move |terms| terms.otherwise == verdict);
        Vec::from_iter(terms.map(|terms| terms.name.as_str()))
    };
    let facts = |is_it: fn(&Fact) -> bool| {
        Vec::from_iter(
            policy
                .facts
                .iter()
                .filter(|fact| is_it(fact))
                .map(|fact| fact.name.as_str()),
        )
    };
    let is_of_command = |fact: &Fact| {
        let is_shell = |name: &String| tool::SHELLS.contains(&name.as_str());
        !fact.chooser.commands.is_empty()
            || fact.chooser.tools.iter().any(|tool| is_shell(&tool.name))
    };
    let hidden = policy
        .paths
        .iter()
        .filter(|path| path.hides_values())
        .map(|path| path.terms.name.as_str());
    let released = policy
        .limits
        .iter()
        .filter(|limit| limit.release_when.is_some());
    let keyed = policy
        .limits
        .iter()
        .filter(|limit| limit.idempotency_key.is_some());
    let at_stop = policy
        .rules_on(On::Stop)
        .map(|rule| rule.terms.name.as_str());
    let differences = [
        (
            can.asks,
            [with(Verdict::Ask), vec![hookgate_core::decide::OWN_FILES]].concat(),
            "`ask` becomes `deny`",
        ),
        (
            can.filters_output,
            hidden.collect(),
            "`show` becomes `read`, so a command may not use the file either",
        ),
        (
            can.reports_exit_codes,
            facts(is_of_command),
            "A command earns no fact, since its exit code is not told. Join it to the next with `&&`",
        ),
        (
            can.reports_failures,
            facts(|fact| fact.on == EarnedOn::Failure),
            "A failure earns no fact, since it is not told",
        ),
        (
            can.reports_failures,
            released.map(|limit| limit.terms.name.as_str()).collect(),
            "An error gives no amount back, and its call stays unconfirmed",
        ),
        (
            can.rewrites_input,
            keyed.map(|limit| limit.terms.name.as_str()).collect(),
            "No idempotency key is written, so a retry is a new call",
        ),
        (
            can.holds_stops,
            at_stop.collect(),
            "An unmet stop rule opens a case at once",
        ),
        (
            can.ends_runs,
            with(Verdict::Halt),
            "`halt` denies every call, and does not end the run",
        ),
        (
            can.warns_model,
            with(Verdict::Warn),
            "A warning before a call goes to the user, not the model",
        ),
    ];
    let differences = differences
        .into_iter()
        .filter(|(is_able, names, _)| !is_able && !names.is_empty());
    let lines = differences.map(|(_, names, words)| format!("{words}: {}.", names.join(", ")));
    lines
        .chain(client.gaps().iter().map(|gap| (*gap).to_owned()))
        .collect()
}
