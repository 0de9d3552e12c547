//! Each client's events and answers, for the tests that run over them all.

use std::cell::Cell;

use crate::support::*;

pub const OTHERS: [&str; 5] = ["codex", "gemini", "copilot", "opencode", "cursor"];
/// Those, and a harness that calls the gate itself.
pub const WITH_PLAIN: [&str; 6] = ["codex", "gemini", "copilot", "opencode", "cursor", "plain"];

/// What the model does, in no client's words.
#[derive(Clone)]
pub enum Step<'a> {
    Shell(&'a str),
    Read(&'a str),
    Write(&'a str, &'a str),
    /// Without its first and last lines.
    Patch(&'a str),
    Mcp(&'a str, &'a str, Value),
}

#[derive(Clone)]
pub struct Call {
    id: u32,
    name: String,
    input: Value,
    is_shell: bool,
    mcp: Option<(String, String)>,
}

pub struct Client<'a> {
    pub name: &'static str,
    pub repo: &'a Repo,
    clock: Cell<u32>,
}

/// Runs the test for each client, in a project of its own.
pub fn each(names: &[&'static str], project: impl Fn() -> Repo, test: impl Fn(&Client)) {
    for name in names {
        println!("In {name}:");
        test(&Client::new(name, &project()));
    }
}

impl<'a> Client<'a> {
    pub fn new(name: &'static str, repo: &'a Repo) -> Self {
        Self {
            name,
            repo,
            clock: Cell::new(0),
        }
    }

    fn pick<T>(&self, choices: [T; 5]) -> T {
        let index = OTHERS.iter().position(|name| *name == self.name).unwrap();
        choices.into_iter().nth(index).unwrap()
    }

    fn tick(&self) -> u32 {
        self.clock.replace(self.clock.get() + 1)
    }

    pub fn call(&self, step: Step) -> Call {
        let (name, input): (String, _) = match (self.name, step.clone()) {
            ("plain", Step::Shell(command)) => ("Bash".into(), json!({"command": command})),
            ("plain", Step::Read(path)) => ("Read".into(), json!({"file_path": path})),
            ("plain", Step::Write(path, text)) => {
                ("Write".into(), json!({"file_path": path, "content": text}))
            }
            ("plain", Step::Mcp(server, tool, input)) => (format!("{server}/{tool}"), input),
            (_, Step::Shell(command)) => (
                self.pick(["Bash", "run_shell_command", "Bash", "bash", "Shell"])
                    .into(),
                json!({"command": command}),
            ),
            (_, Step::Read(path)) => (
                self.pick(["view_image", "read_file", "Read", "read", "Read"])
                    .into(),
                json!({self.pick(["path", "file_path", "path", "filePath", "file_path"]): path}),
            ),
            ("codex", Step::Write(path, text)) => {
                return self.call(Step::Patch(&format!("*** Add File: {path}\n+{text}")));
            }
            (_, Step::Write(path, text)) => (
                self.pick(["", "write_file", "Write", "write", "Write"])
                    .into(),
                json!({
                    self.pick(["", "file_path", "path", "filePath", "file_path"]): path,
                    self.pick(["", "content", "file_text", "content", "content"]): text,
                }),
            ),
            (client, Step::Patch(body)) => {
                let patch = format!("*** Begin Patch\n{body}\n*** End Patch\n");
                match client {
                    "codex" => ("apply_patch".into(), json!({"command": patch})),
                    "copilot" => ("Edit".into(), json!(patch)),
                    _ => ("apply_patch".into(), json!({"patchText": patch})),
                }
            }
            (_, Step::Mcp(server, tool, input)) => {
                let names = [
                    format!("mcp__{server}__{tool}").replace('-', "_"),
                    format!("mcp_{server}_{tool}"),
                    format!("{server}-{tool}"),
                    format!("{server}_{tool}"),
                    format!("MCP:{tool}"),
                ];
                (self.pick(names), input)
            }
        };
        let mcp = match step {
            Step::Mcp(server, tool, _) => Some((server.into(), tool.into())),
            _ => None,
        };
        Call {
            id: self.tick(),
            name,
            input,
            is_shell: matches!(step, Step::Shell(_)),
            mcp,
        }
    }

    fn event(&self, names: [&str; 5], fields: Value) -> Value {
        let stamp = format!("2026-12-26T07:22:00.{:03}Z", self.tick());
        let own = self.pick([
            json!({"turn_id": "t"}),
            json!({"timestamp": stamp, "transcript_path": "/t"}),
            json!({"timestamp": stamp}),
            json!({}),
            json!({"cursor_version": "2", "conversation_id": "s1"}),
        ]);
        with(&event(self.pick(names), own), fields)
    }

    fn about(&self, call: &Call, names: [&str; 5], more: Value) -> Value {
        let mut fields = with(
            &json!({"tool_name": call.name, "tool_input": call.input}),
            more,
        );
        match (self.name, &call.mcp) {
            ("gemini", Some((server, tool))) => {
                fields["mcp_context"] = json!({"server_name": server, "tool_name": tool})
            }
            ("cursor", Some((server, _))) => fields["mcp_server_name"] = json!(server),
            _ => {}
        }
        if matches!(self.name, "codex" | "cursor") {
            fields["tool_use_id"] = json!(format!("call_{}", call.id));
        }
        self.event(names, fields)
    }

    fn of_plugin(hook: &str, call: &Call, output: Value) -> Value {
        let input = json!({"tool": call.name, "sessionID": "s1", "callID": call.id.to_string(), "args": call.input});
        json!({"hook": hook, "directory": "/repo", "input": input, "output": output})
    }

    fn of_harness(event: &str, call: &Call, more: Value) -> Value {
        with(
            &json!({"event": event, "session": "s1", "id": call.id.to_string(), "tool": call.name, "input": call.input}),
            more,
        )
    }

    pub fn before(&self, call: &Call) -> Value {
        match self.name {
            "plain" => Self::of_harness("before", call, json!({})),
            "opencode" => Self::of_plugin("tool.execute.before", call, json!({"args": call.input})),
            _ => self.about(
                call,
                ["PreToolUse", "BeforeTool", "PreToolUse", "", "preToolUse"],
                json!({}),
            ),
        }
    }

    /// `code` is a command's exit code.
    pub fn after(&self, call: &Call, text: &str, code: i32) -> Value {
        if self.name == "plain" {
            let result = text.parse().unwrap_or_else(|_| json!(text));
            return Self::of_harness(
                "after",
                call,
                json!({if code == 0 { "result" } else { "error" }: result}),
            );
        }
        let content = json!({"content": [{"type": "text", "text": text}]});
        let or_text = if call.mcp.is_some() {
            content.clone()
        } else {
            json!(text)
        };
        let exit = if code == 0 {
            String::new()
        } else {
            format!("\nExit Code: {code}")
        };
        let as_shell = |report: String| if call.is_shell { report } else { text.into() };
        let report = as_shell(format!("Output: {text}{exit}\nProcess Group PGID: 7"));
        let fields = self.pick([
            json!({"tool_response": or_text}),
            json!({"tool_response": {"llmContent": [{"text": format!("<untrusted_context>\n{report}\n</untrusted_context>")}]}}),
            json!({"tool_result": {
                "result_type": "success",
                "text_result_for_llm": as_shell(format!("{text}\n<shellId: 1 completed with exit code {code}>")),
            }}),
            if call.mcp.is_some() { content } else { json!({"output": text, "metadata": {"exit": code}}) },
            json!({"tool_output": as_shell(json!({"exitCode": code, "stdout": text}).to_string())}),
        ]);
        match self.name {
            "opencode" => Self::of_plugin("tool.execute.after", call, fields),
            _ => self.about(
                call,
                ["PostToolUse", "AfterTool", "PostToolUse", "", "postToolUse"],
                fields,
            ),
        }
    }

    /// Codex sends none.
    pub fn failure(&self, call: &Call, error: &str) -> Option<Value> {
        if self.name == "plain" {
            return Some(self.after(call, error, 1));
        }
        let names = [
            "",
            "AfterTool",
            "PostToolUseFailure",
            "",
            "postToolUseFailure",
        ];
        let part = json!({
            "tool": call.name, "callID": call.id.to_string(), "state": {"status": "error", "input": call.input, "error": error},
        });
        self.pick([
            None,
            Some(self.about(
                call,
                names,
                json!({"tool_response": {"llmContent": error, "error": {"message": error}}}),
            )),
            Some(self.about(call, names, json!({"error": error}))),
            Some(json!({"hook": "event", "input": {"event": {
                "type": "message.part.updated", "properties": {"sessionID": "s1", "part": part},
            }}})),
            Some(self.about(call, names, json!({"error_message": error}))),
        ])
    }

    pub fn prompt(&self, text: &str) -> Value {
        let names = [
            "UserPromptSubmit",
            "BeforeAgent",
            "UserPromptSubmit",
            "",
            "beforeSubmitPrompt",
        ];
        match self.name {
            "opencode" => json!({
                "hook": "chat.message", "input": {"sessionID": "s1"}, "output": {"parts": [{"type": "text", "text": text}]},
            }),
            "plain" => json!({"event": "prompt", "session": "s1", "text": text}),
            _ => self.event(names, json!({"prompt": text})),
        }
    }

    pub fn stop(&self) -> Value {
        match self.name {
            "opencode" => {
                json!({"hook": "event", "input": {"event": {"type": "session.idle", "properties": {"sessionID": "s1"}}}})
            }
            "plain" => json!({"event": "stop", "session": "s1"}),
            _ => self.event(["Stop", "AfterAgent", "Stop", "", "stop"], json!({})),
        }
    }

    pub fn send_to(&self, job: &str, event: &Value) -> Output {
        self.repo.feed(
            &mut self.repo.command(&[job, "--agent", self.name]),
            &self.repo.wire(event),
        )
    }

    pub fn send(&self, event: &Value) -> Output {
        self.send_to("gate", event)
    }

    /// The reason, checked to be in the one form that this client obeys. Empty for a pass.
    #[track_caller]
    pub fn denial(&self, answer: &Output) -> String {
        if self.name == "plain" {
            let object = answer.json();
            assert_eq!(
                (answer.code, &*answer.stderr),
                (if object["verdict"] == "pass" { 0 } else { 2 }, "")
            );
            return object["reason"].as_str().unwrap_or("").into();
        } else if answer.code == 0 {
            assert_eq!(
                (answer.stdout.as_str(), answer.stderr.as_str()),
                (self.pick(["", "", "", "", "{}\n"]), "")
            );
            return String::new();
        }
        let reason = answer.stderr.trim_end();
        let decision = json!({"permissionDecision": "deny", "permissionDecisionReason": reason});
        let wanted = self.pick([
            json!({"hookSpecificOutput": with(&decision, json!({"hookEventName": "PreToolUse"}))}),
            json!({"decision": "block", "reason": reason}),
            decision.clone(),
            json!({"decision": "block", "reason": reason}),
            json!({"permission": "deny", "agent_message": reason, "user_message": reason}),
        ]);
        let mut json = answer.json();
        json.as_object_mut().unwrap().retain(|key, _| {
            self.name != "gemini" || !["continue", "stopReason"].contains(&key.as_str())
        });
        assert_eq!((answer.code, json), (2, wanted));
        reason.into()
    }

    /// The rule that denies the step. Empty for a pass.
    #[track_caller]
    pub fn tries(&self, step: Step) -> String {
        let reason = self.denial(&self.send(&self.before(&self.call(step))));
        reason.rsplit(" Rule: ").next().unwrap().into()
    }

    /// A step that passes and ends so. Gives the answer to its end.
    #[track_caller]
    pub fn runs(&self, step: Step, text: &str, code: i32) -> Output {
        let call = self.call(step);
        assert_eq!(self.denial(&self.send(&self.before(&call))), "");
        self.send(&self.after(&call, text, code))
    }

    /// What the model gets in place of the result.
    pub fn replacement(&self, answer: &Output) -> String {
        if self.name == "plain" {
            return answer.json()["result"].as_str().unwrap().into();
        }
        let pointer = self.pick([
            "/reason",
            "/reason",
            "/modifiedResult/textResultForLlm",
            "/result",
            "/updated_mcp_tool_output/content/0/text",
        ]);
        answer
            .json()
            .pointer(pointer)
            .unwrap()
            .as_str()
            .unwrap()
            .into()
    }
}
