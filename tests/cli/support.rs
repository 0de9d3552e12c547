use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

pub use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hookgate");

pub const ATTACHED_SECRET: &str = "This would read .env. This file holds secrets. Read .env.example for the names of the keys, or ask the user. \
    To name the file without attaching it, leave out the @. Rule: secrets";

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read_source(path: &str) -> String {
    fs::read_to_string(source(path)).unwrap()
}

fn new_database() -> Option<String> {
    let (server, name) = (
        std::env::var("HOOKGATE_TEST_POSTGRES").ok()?,
        format!("test_{}", fastrand::u64(..)),
    );
    psql(&server, &format!("CREATE DATABASE {name}"));
    Some(format!("{server}/{name}"))
}

pub fn psql(url: &str, sql: &str) {
    assert!(
        Command::new("psql")
            .args([url, "-qXc", sql])
            .status()
            .unwrap()
            .success(),
        "{sql}"
    );
}

pub struct Repo {
    _scratch: TempDir,
    pub base: PathBuf,
    pub root: PathBuf,
    /// A database of its own, where HOOKGATE_TEST_POSTGRES names a server.
    pub database: Option<String>,
    /// The ledger's clock runs this many seconds ahead of the real one.
    clock: AtomicU32,
}

/// What a process printed, with the scratch folder taken out of its paths.
#[derive(Debug, PartialEq, Clone)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Repo {
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = dunce::canonicalize(scratch.path()).unwrap();
        let root = base.join("repo");
        fs::create_dir(&root).unwrap();
        fs::create_dir(base.join("home")).unwrap();
        Self {
            _scratch: scratch,
            base,
            root,
            database: new_database(),
            clock: AtomicU32::new(0),
        }
    }

    /// For tests that are about the SQLite file itself.
    pub fn on_sqlite(self) -> Self {
        let repo = Self {
            database: None,
            ..self
        };
        repo.start_ledger();
        repo
    }

    /// `version = 1` is added unless it is there.
    pub fn with(policy: &str) -> Self {
        let repo = Self::empty();
        repo.set_policy(policy);
        repo
    }

    pub fn template(name: &str) -> Self {
        Self::with(&read_source(&format!(
            "settings-templates/{name}/hookgate.toml"
        )))
    }

    /// The repository and policy of one of the suites in tests/cases.
    pub fn suite(name: &str) -> Self {
        let repo = Self::empty();
        let fixture = source(&format!("tests/cases/{name}/fixture.sh"));
        if fixture.exists() {
            repo.sh(&format!("sh '{}' .", fixture.display()));
        }
        repo.set_policy(&read_source(&format!("tests/cases/{name}/policy.toml")));
        repo
    }

    pub fn set_policy(&self, policy: &str) {
        let version = if policy.replace("min_version", "").contains("version =") {
            ""
        } else {
            "version = 1\n"
        };
        self.write(".claude/hookgate.toml", format!("{version}{policy}"));
        self.start_ledger();
    }

    /// As a person must, where the policy keeps totals.
    pub fn start_ledger(&self) {
        let policy =
            fs::read_to_string(self.root.join(".claude/hookgate.toml")).unwrap_or_default();
        if (policy.contains("amount") && policy.contains("within"))
            || policy.contains("_payment_max")
        {
            self.run(&["ledger", "create"]);
        }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        // Written by another process: a file that a test thread holds open cannot be run by the others.
        self.write(&format!("{path}.text"), format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!(
            "cp '{path}.text' '{path}' && rm '{path}.text' && chmod 755 '{path}'"
        ));
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[cfg(unix)]
    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        use std::os::unix::fs::PermissionsExt;
        self.root
            .join(path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    }

    pub fn ledger_file(&self) -> PathBuf {
        let folders = fs::read_dir(self.base.join("state")).unwrap();
        folders
            .map(|folder| folder.unwrap().path().join("ledger.db"))
            .find(|file| file.exists())
            .unwrap()
    }

    /// Runs SQL on the ledger, in whichever store it is.
    pub fn execute(&self, sql: &str) {
        match &self.database {
            Some(url) => psql(url, sql),
            None => rusqlite::Connection::open(self.ledger_file())
                .and_then(|file| file.execute_batch(sql))
                .unwrap(),
        }
    }

    /// Moves the ledger's clock forward for every process that starts later. Only a debug build obeys.
    pub fn advance_clock(&self, seconds: u32) {
        self.clock.fetch_add(seconds, Ordering::Relaxed);
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.base.join("home"))
            .env("HOOKGATE_STATE_DIR", self.base.join("state"));
        command
            .env("CLAUDE_PROJECT_DIR", &self.root)
            .envs(self.database.iter().map(|url| ("HOOKGATE_LEDGER", url)));
        if let seconds @ 1.. = self.clock.load(Ordering::Relaxed) {
            command.env("HOOKGATE_TEST_CLOCK", seconds.to_string());
        }
        if cfg!(windows) {
            command
                .env("SystemRoot", std::env::var_os("SystemRoot").unwrap())
                .env("USERPROFILE", self.base.join("home"))
                .env("TMP", &self.base);
        }
        for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
            command.env(
                name,
                std::env::var_os(name)
                    .map_or(std::env::home_dir().unwrap().join(folder), PathBuf::from),
            );
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    /// A hook from Claude Code's settings, as it starts one in a session at this root.
    pub fn hook(&self, hook: &Value, root: &Path) -> Command {
        let placed = |word: &Value| {
            word.as_str()
                .unwrap()
                .replace("${CLAUDE_PROJECT_DIR}", root.to_str().unwrap())
        };
        let words: Vec<String> = match hook["args"].as_array() {
            Some(arguments) => [&hook["command"]]
                .into_iter()
                .chain(arguments)
                .map(placed)
                .collect(),
            None => vec!["/bin/sh".into(), "-c".into(), placed(&hook["command"])],
        };
        let mut command = self.program(&words[0]);
        command.args(&words[1..]).env("CLAUDE_PROJECT_DIR", root);
        command
    }

    pub fn sh(&self, script: &str) -> String {
        let output = self.feed(self.program("sh").args(["-ec", script]), b"");
        assert_eq!(output.code, 0, "{script}: {output:?}");
        output.stdout
    }

    pub fn feed(&self, command: &mut Command, input: &[u8]) -> Output {
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        self.wait(child)
    }

    pub fn wait(&self, child: Child) -> Output {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| self.without_base(&String::from_utf8_lossy(bytes));
        Output {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    fn without_base(&self, text: &str) -> String {
        let text = text
            .replace(&in_json(&self.base), "")
            .replace(self.base.to_str().unwrap(), "");
        if !cfg!(windows) {
            return text;
        }
        regex::Regex::new(r"\\+(repo|\.claude|hookgate\.toml)")
            .unwrap()
            .replace_all(&text, "/$1")
            .into()
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.feed(&mut self.command(arguments), b"")
    }

    /// The event as the client would send it here.
    pub fn wire(&self, event: &Value) -> Vec<u8> {
        event
            .to_string()
            .replace("\"/repo", &format!("\"{}", in_json(&self.root)))
            .into_bytes()
    }

    pub fn gate(&self, event: &Value) -> Output {
        self.feed(&mut self.command(&["gate"]), &self.wire(event))
    }

    /// Starts the session as a client does that can filter output.
    pub fn start(&self) {
        let mut gate = self.command(&["gate"]);
        gate.env("CLAUDE_ENV_FILE", self.base.join("env.sh"));
        let start = event("SessionStart", json!({"source": "startup"}));
        self.feed(&mut gate, &self.wire(&start)).announces();
    }

    pub fn call(&self, tool: &str, input: Value) -> Output {
        self.gate(&before(tool, input))
    }

    /// A call that passes and then succeeds with this result.
    #[track_caller]
    pub fn complete(&self, tool: &str, input: Value, result: Value) {
        let call = before(tool, input);
        self.gate(&call).passes();
        self.gate(&success(&call, result)).passes();
    }

    /// Verifies customer C-1 and looks up their order 55107.
    pub fn verify_and_look_up(&self, total: f64) {
        self.complete(
            "support/get_customer",
            json!({"email": "dana@example.com"}),
            json!({"customer_id": "C-1", "verified": true}),
        );
        self.complete(
            "support/lookup_order",
            json!({"order_id": "55107"}),
            order("C-1", total),
        );
    }
}

/// With Windows' backslashes doubled.
fn in_json(path: &Path) -> String {
    json!(path).to_string().trim_matches('"').into()
}

pub fn order(customer: &str, total: f64) -> Value {
    json!({"order_id": "55107", "customer_id": customer, "total": total, "delivered_at": chrono::Utc::now().to_rfc3339()})
}

pub fn refund(amount: impl Into<Value>) -> Value {
    before(
        "support/process_refund",
        json!({"customer_id": "C-1", "order_id": "55107", "amount": amount.into()}),
    )
}

pub fn event(name: &str, fields: Value) -> Value {
    with(
        &json!({"session_id": "s1", "cwd": "/repo", "hook_event_name": name}),
        fields,
    )
}

/// `server/tool` stands for an MCP tool.
pub fn before(tool: &str, input: Value) -> Value {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let tool = tool
        .split_once('/')
        .map_or(tool.to_owned(), |(server, name)| {
            format!("mcp__{server}__{name}")
        });
    let id = format!("toolu_{}", CALLS.fetch_add(1, Ordering::Relaxed));
    event(
        "PreToolUse",
        json!({"tool_name": tool, "tool_input": input, "tool_use_id": id}),
    )
}

pub fn bash_event(command: &str) -> Value {
    before("Bash", json!({"command": command}))
}

/// Asks the gate about a Bash call. The command is not run.
pub fn bash(repo: &Repo, command: &str) -> Output {
    repo.gate(&bash_event(command))
}

pub fn success(call: &Value, result: Value) -> Value {
    let is_mcp = call["tool_name"].as_str().unwrap().starts_with("mcp__");
    let response = if is_mcp && !result.is_string() {
        json!([{"type": "text", "text": result.to_string()}])
    } else {
        result
    };
    with(
        call,
        json!({"hook_event_name": "PostToolUse", "tool_response": response}),
    )
}

pub fn failure(call: &Value, error: &str) -> Value {
    with(
        call,
        json!({"hook_event_name": "PostToolUseFailure", "error": error}),
    )
}

pub fn with(event: &Value, fields: Value) -> Value {
    let mut event = event.clone();
    event
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    event
}

/// Every stop starts with the product's name.
pub fn signed(reason: &str) -> String {
    match reason.starts_with("hookgate") {
        true => reason.to_owned(),
        false => format!("hookgate: {reason}"),
    }
}

impl Output {
    /// The shell complains when the hook's line finds no launcher in the session's folder. The client shows none of that.
    pub fn without_missing_launcher(mut self) -> Self {
        let lines = self.stderr.split_inclusive('\n');
        self.stderr = lines
            .filter(|line| !line.contains("/.claude/hooks/hookgate: "))
            .collect();
        self
    }

    /// The answer to a session's start: one line for the user, and nothing for Claude.
    #[track_caller]
    pub fn announces(&self) {
        let line = self.json()["systemMessage"].as_str().unwrap().to_owned();
        assert!(
            line.starts_with("hookgate is on, in ") && !line.contains('\n'),
            "{line}"
        );
        self.tells_user(&line);
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    fn is(&self, code: i32, stdout: Option<Value>, stderr: &str) {
        let stdout = stdout.map_or(String::new(), |json| format!("{json}\n"));
        assert_eq!(
            self,
            &Self {
                code,
                stdout,
                stderr: stderr.into()
            }
        );
    }

    #[track_caller]
    pub fn passes(&self) {
        self.is(0, None, "");
    }

    #[track_caller]
    pub fn denies(&self, reason: &str) {
        let reason = &signed(reason);
        self.is(2, Some(decision("deny", reason)), &format!("{reason}\n"));
    }

    #[track_caller]
    pub fn denies_by(&self, rule: &str) {
        assert!(
            self.stderr.ends_with(&format!(" Rule: {rule}\n")),
            "{self:?}"
        );
        self.denies(self.stderr.trim_end());
    }

    #[track_caller]
    pub fn blocks(&self, reason: &str) {
        let reason = &signed(reason);
        self.is(
            2,
            Some(json!({"decision": "block", "reason": reason})),
            &format!("{reason}\n"),
        );
    }

    #[track_caller]
    pub fn asks(&self, reason: &str) {
        self.is(0, Some(decision("ask", &signed(reason))), "");
    }

    #[track_caller]
    pub fn tells_claude(&self, event: &str, text: &str) {
        self.is(
            0,
            Some(
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}),
            ),
            "",
        );
    }

    #[track_caller]
    pub fn tells_user(&self, text: &str) {
        self.is(0, Some(json!({"systemMessage": text})), "");
    }

    #[track_caller]
    pub fn prints(&self, stdout: &str) {
        assert_eq!(
            (self.code, self.stdout.as_str(), self.stderr.as_str()),
            (0, stdout, "")
        );
    }

    #[track_caller]
    pub fn fails(&self, stderr: &str) {
        self.is(1, None, &format!("hookgate: {stderr}\n"));
    }
}

fn decision(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}})
}

impl Repo {
    /// The ids of the open requests and cases.
    pub fn queue(&self) -> Vec<String> {
        self.listed("list --json")
    }

    pub fn needing_attention(&self) -> Vec<String> {
        self.listed("list --status attention --json")
    }

    fn listed(&self, words: &str) -> Vec<String> {
        let list = self.approvals(words).json();
        list.as_array()
            .unwrap()
            .iter()
            .map(|request| request["id"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Sam approves or rejects.
    pub fn decide(&self, action: &str, id: &str, note: &str) -> Output {
        self.feed(
            self.command(&["approvals", action, id, "--note", note])
                .env("USER", "sam"),
            b"",
        )
    }

    /// Sam runs `hookgate approvals` with these words.
    pub fn approvals(&self, words: &str) -> Output {
        let mut command = self.command(&["approvals"]);
        self.feed(
            command.args(words.split_whitespace()).env("USER", "sam"),
            b"",
        )
    }

    pub fn prompt(&self, text: &str) -> Output {
        self.gate(&event("UserPromptSubmit", json!({"prompt": text})))
    }

    /// Waits for a file that another process writes.
    pub fn awaited(&self, path: &str) -> String {
        for _ in 0..1000 {
            match fs::read_to_string(self.root.join(path)) {
                Ok(text) if text.ends_with('\n') => return text,
                _ => std::thread::sleep(std::time::Duration::from_millis(20)),
            }
        }
        panic!("{path} was never written");
    }
}

pub fn handoff() -> Value {
    let fields = [
        "customer_id",
        "issue",
        "root_cause",
        "amounts",
        "order_ids",
        "actions_taken",
        "reason",
        "recommended_action",
    ];
    Value::from_iter(fields.map(|field| (field, "<b>told</b>")))
}

/// Text with each time replaced by `TIME`.
pub fn timeless(text: &str) -> String {
    regex::Regex::new(r"\d{4}-\d\d-\d\d[ T][\d:.]+(Z|\+00:00)")
        .unwrap()
        .replace_all(text, "TIME")
        .into()
}
