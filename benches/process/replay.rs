use super::*;

pub fn run() {
    let repo = Repo::suite("shell");
    let session = read_source("tests/payloads/sessions/edit-and-test.jsonl");
    let denied = payload("PreToolUse.Read.dotenv");
    for sessions in [1_000, 10_000] {
        let one = |number: usize| {
            format!(
                "{session}{}\n",
                with(&denied, json!({"session_id": number.to_string()}))
            )
        };
        repo.write("events.jsonl", (0..sessions).map(one).collect::<String>());
        let (events, arguments) = (
            sessions * (session.lines().count() + 1),
            ["replay", "--stops", "events.jsonl"],
        );
        let rate = events as f64 / timed(&repo, &mut repo.command(&arguments), b"") * 1e3;
        println!(
            "Replay of {events} events: {rate:.0} a second, {:.1} MB",
            peak_memory(&repo, &arguments, b"")
        );
    }
}
