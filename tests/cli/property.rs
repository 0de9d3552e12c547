//! No order of events pays an unverified customer or passes a limit.

use std::collections::HashMap;

use crate::support::*;

const ORDERS: [(&str, &str, u32); 3] = [
    ("55107", "C-1", 220),
    ("54980", "C-1", 750),
    ("61002", "C-2", 400),
];

/// Calls with their endings, shuffled: results come late, twice or never, in two sessions.
fn events(random: &mut fastrand::Rng) -> Vec<Value> {
    let (mut events, mut endings): (Vec<Value>, Vec<Value>) = Default::default();
    for _ in 0..120 {
        let (order_id, owner, total) = ORDERS[random.usize(..3)];
        let customer = if random.u8(..4) == 0 { "C-2" } else { "C-1" };
        let (tool, input, result) = match random.u8(..8) {
            0 => (
                "get_customer",
                json!({}),
                json!({"customer_id": customer, "verified": random.u8(..5) > 0}),
            ),
            1 | 2 => (
                "lookup_order",
                json!({"order_id": order_id}),
                order(owner, total.into()),
            ),
            _ => (
                "process_refund",
                json!({"customer_id": customer, "order_id": order_id, "amount": random.u32(1..300)}),
                json!({}),
            ),
        };
        let call = with(
            &before(&format!("support/{tool}"), input),
            json!({"session_id": format!("s{}", random.u8(..2))}),
        );
        match random.u8(..10) {
            0 => {}
            1 => endings.push(failure(
                &call,
                if random.bool() {
                    "declined"
                } else {
                    "timed out"
                },
            )),
            _ => endings.push(success(&call, result)),
        }
        events.push(call);
        while !endings.is_empty() && random.u8(..4) > 0 {
            events.push(endings.swap_remove(random.usize(..endings.len())));
        }
        if random.u8(..8) == 0 {
            events.push(events[random.usize(..events.len())].clone());
        }
    }
    events
}

/// To each call, in a replay.
fn answers(repo: &Repo, events: &[Value]) -> Vec<Value> {
    repo.write(
        "events.jsonl",
        String::from_iter(events.iter().map(|event| format!("{event}\n"))),
    );
    let output = repo.run(&["replay", "events.jsonl", "--json"]).stdout;
    let lines = output.lines().filter(|line| line.contains("PreToolUse"));
    lines.map(|line| line.parse().unwrap()).collect()
}

#[test]
fn no_order_of_events_pays_an_unverified_customer_or_passes_a_limit() {
    let repo = Repo::template("refunds");
    let mut payments = 0;
    for seed in 0..40 {
        let mut events = events(&mut fastrand::Rng::with_seed(seed));
        // A refund that runs against a rule counts too, and so many would leave no room under any limit.
        let calls = events
            .iter()
            .filter(|event| event["hook_event_name"] == "PreToolUse");
        let is_ruled_out = |(call, answer): &(&Value, Value)| {
            call["tool_input"]["amount"].is_u64()
                && ["verify-first", "look-up-first", "own-order"]
                    .iter()
                    .any(|rule| answer["rule"] == *rule)
        };
        let ruled_out = calls.zip(answers(&repo, &events)).filter(is_ruled_out);
        let ruled_out = Vec::from_iter(ruled_out.map(|(call, _)| call["tool_use_id"].clone()));
        events.retain(|event| {
            event["hook_event_name"] == "PreToolUse" || !ruled_out.contains(&event["tool_use_id"])
        });
        let mut passes = answers(&repo, &events)
            .into_iter()
            .map(|answer| answer["verdict"] == "pass");
        // For each session, the verification that started last and whom it verified.
        let mut verified: HashMap<&Value, (&Value, Value)> = HashMap::new();
        let mut served: HashMap<&Value, &str> = HashMap::new();
        // An id that comes again after its call has ended starts another call.
        let (mut running, mut paid): (Vec<&Value>, Vec<&Value>) = Default::default();
        for event in &events {
            let (session, id, input) = (
                &event["session_id"],
                &event["tool_use_id"],
                &event["tool_input"],
            );
            let tool = event["tool_name"].as_str().unwrap();
            if event["hook_event_name"] != "PreToolUse" {
                let Some(at) = running.iter().position(|other| *other == id) else {
                    continue;
                };
                running.remove(at);
                if event["error"] == "declined"
                    && let Some(at) = paid.iter().rposition(|call| call["tool_use_id"] == *id)
                {
                    paid.remove(at);
                }
                let result: Value = event["tool_response"][0]["text"]
                    .as_str()
                    .map_or(Value::Null, |text| text.parse().unwrap());
                if let Some((_, customer)) = verified
                    .get_mut(session)
                    .filter(|(last, _)| *last == id && result["verified"] == true)
                {
                    *customer = result["customer_id"].clone();
                }
            } else if passes.next().unwrap() && !running.contains(&id) {
                running.push(id);
                if tool.ends_with("get_customer") {
                    verified.insert(session, (id, Value::Null));
                } else if tool.ends_with("process_refund") {
                    paid.push(event);
                    payments += 1;
                    let (_, owner, total) = ORDERS
                        .into_iter()
                        .find(|(order, ..)| input["order_id"] == *order)
                        .unwrap();
                    let sum = |field: &str| -> u64 {
                        let same = paid
                            .iter()
                            .map(|call| &call["tool_input"])
                            .filter(|other| other[field] == input[field]);
                        same.map(|other| other["amount"].as_u64().unwrap()).sum()
                    };
                    assert!(
                        verified[session].1 == owner && input["customer_id"] == owner,
                        "seed {seed}: {event}"
                    );
                    assert_eq!(
                        *served.entry(session).or_insert(owner),
                        owner,
                        "seed {seed}"
                    );
                    assert!(
                        sum("customer_id") <= 500 && sum("order_id") <= total.into(),
                        "seed {seed}: {event}"
                    );
                }
            }
        }
    }
    assert!(
        payments > 60,
        "only {payments} refunds were paid, which proves little"
    );
}
