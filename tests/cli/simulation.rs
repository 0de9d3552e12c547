//! Sessions, approvers, retries, kills and lost answers in a seeded order, held against the provider's own book.

use std::collections::HashMap;

use crate::money::{PROVIDERS, lost_answer, paid_answer, tool_and_input};
use crate::support::*;

/// A payment, and so many dollars of it.
type Wish = (String, u32);

struct Paid {
    wish: Wish,
    /// The idempotency key, or else the call's id.
    key: String,
    request: Option<String>,
}

struct Desk {
    repo: Repo,
    provider: &'static str,
    random: fastrand::Rng,
    book: Vec<Paid>,
    /// By a call's id.
    keys: HashMap<String, String>,
    approved: Vec<String>,
}

impl Desk {
    fn send(&self, event: &Value) -> Output {
        self.repo.feed(
            &mut self.repo.command(&["gate", "--agent", "plain"]),
            event.to_string().as_bytes(),
        )
    }

    /// Says whether the call was let through and not seen to succeed.
    fn try_refund(&mut self, wish: &Wish) -> bool {
        let (tool, input) = tool_and_input(self.provider, &wish.0, wish.1);
        let (id, session) = (
            format!("c{}", self.random.u64(..)),
            format!("s{}", self.random.u8(..3)),
        );
        let mut event =
            json!({"event": "before", "session": session, "id": id, "tool": tool, "input": input});
        let output = self.send(&event);
        let answer = output.json();
        if output.code != 0 {
            assert!(answer["rule"].is_string(), "{answer}");
            return false;
        }
        if answer["input"].is_object() {
            event["input"] = answer["input"].clone();
        }
        let key = event["input"]["request"]["idempotency_key"]
            .as_str()
            .unwrap_or(&id)
            .to_owned();
        self.keys.insert(id, key.clone());
        let (arrives, is_answered, is_killed) = (
            self.random.u8(..5) > 0,
            self.random.bool(),
            self.random.u8(..6) == 0,
        );
        if arrives && self.book.iter().all(|paid| paid.key != key) {
            let request = answer["request"].as_str().map(str::to_owned);
            self.book.push(Paid {
                wish: wish.clone(),
                key,
                request,
            });
        }
        let result = if arrives && is_answered {
            paid_answer(self.provider)
        } else {
            lost_answer(self.provider)
        };
        if !is_killed {
            assert_eq!(
                self.send(&with(&event, json!({"event": "after", "result": result})))
                    .code,
                0
            );
        }
        is_killed || !(arrives && is_answered)
    }

    fn decide(&mut self) {
        for id in self.repo.queue() {
            let action = ["approve", "approve", "reject", "show"][self.random.usize(..4)];
            assert_eq!(self.repo.approvals(&format!("{action} {id}")).code, 0);
            self.approved.extend((action == "approve").then_some(id));
        }
    }

    /// As a person does who has asked the provider.
    fn settle(&self) {
        for call in self
            .repo
            .run(&["audit", "--unconfirmed", "--json"])
            .json()
            .as_array()
            .unwrap()
        {
            let key = &self.keys[call["tool_use_id"].as_str().unwrap()];
            let ending = if self.book.iter().any(|paid| paid.key == *key) {
                "--succeeded"
            } else {
                "--never-ran"
            };
            let id = call["request"]
                .as_str()
                .map_or(format!("pay-{}", call["id"]), str::to_owned);
            assert!(self.repo.needing_attention().contains(&id));
            assert_eq!(
                self.repo.approvals(&format!("settle {id} {ending}")).code,
                0
            );
        }
    }

    fn check(&self) {
        for (index, paid) in self.book.iter().enumerate() {
            let earlier = || self.book[..index].iter();
            let on_payment = earlier()
                .filter(|other| other.wish.0 == paid.wish.0)
                .map(|other| other.wish.1);
            match &paid.request {
                Some(id) => assert!(
                    self.approved.contains(id)
                        && earlier().all(|other| other.request != paid.request),
                    "{id}"
                ),
                None => assert!(
                    on_payment.sum::<u32>() + paid.wish.1 <= 500
                        && earlier().all(|other| other.wish != paid.wish),
                    "{:?}",
                    paid.wish
                ),
            }
        }
        let rows = self
            .book
            .iter()
            .map(|Paid { wish, .. }| format!("{},{}.00,USD\n", wish.0, wish.1));
        self.repo.write(
            "book.csv",
            "id,amount,currency\n".to_owned() + &String::from_iter(rows),
        );
        let audit = self.repo.run(&[
            "audit",
            "--against",
            "book.csv",
            "--id",
            "id",
            "--amount",
            "amount",
        ]);
        assert_eq!(audit.code, 0, "{audit:?}");
    }
}

#[test]
fn nothing_is_paid_twice_or_past_a_limit_without_an_approval() {
    let (mut alone, mut approved) = (0, 0);
    for (seed, provider) in (0..3).zip(PROVIDERS) {
        println!("Seed {seed}, {provider}");
        let (book, keys, approved_ids) = Default::default();
        let random = fastrand::Rng::with_seed(seed);
        let mut desk = Desk {
            repo: Repo::template(provider),
            provider,
            random,
            book,
            keys,
            approved: approved_ids,
        };
        for round in 0..60 {
            let wish = (
                format!("P{}", round / 10 + desk.random.u8(..2)),
                [40, 300, 750][desk.random.usize(..3)],
            );
            while desk.try_refund(&wish) && desk.random.u8(..4) > 0 {}
            match desk.random.u8(..8) {
                0..3 => desk.decide(),
                3 => desk.settle(),
                _ => {}
            }
        }
        desk.settle();
        desk.check();
        let with_request = desk
            .book
            .iter()
            .filter(|paid| paid.request.is_some())
            .count();
        (alone, approved) = (
            alone + desk.book.len() - with_request,
            approved + with_request,
        );
    }
    assert!(
        alone > 10 && approved > 10,
        "{alone} and {approved} payments prove little"
    );
}
