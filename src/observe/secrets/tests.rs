use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

const KEY: &str = concat!("q7Zp2LmX9vKd", "4TbR8sWn3HyC", "6fJg1AeU");
const BODY: &str = concat!("R8x2Kq9ZmP4vT7bN", "c3WdY6hL1sJf5GaE0uXo");

fn of(name: &str, content: &str) -> Secrets {
    let mut secrets = Secrets::default();
    let entries = formats::entries(name, content);
    (secrets.sources).add(Some(Path::new(name)), entries, Vec::new());
    secrets
}

fn random(rng: &mut fastrand::Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn private_key() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let lines = [
        random(&mut rng, 64),
        random(&mut rng, 64),
        random(&mut rng, 10) + "==",
    ]
    .join("\n");
    format!(
        "-----BEGIN {0} KEY-----\n{lines}\n-----END {0} KEY-----\n",
        "RSA PRIVATE"
    )
}

fn wrapped(text: &str, end: &str) -> String {
    let encoded = STANDARD.encode(text);
    let lines = encoded.as_bytes().chunks(76);
    lines
        .map(|line| format!("{}{end}", str::from_utf8(line).unwrap()))
        .collect()
}

#[test]
fn each_format_gives_its_values() {
    for (file, content, name) in [
        (".env", "A=1\nAPI_KEY=@\n", "API_KEY"),
        (".env", "export API_KEY = \"@\" # live\r\nB=2", "API_KEY"),
        (".env", "A=\"unclosed\nANY='@'\nB=\"b\"", "ANY"),
        (".env", "# OLD=@\n", "OLD"),
        (".env", "LINES=\"first\n@\nlast\"", "LINES"),
        (".env", "KEY=${UNSET:-@}", "KEY"),
        (".env", "URL=postgres://app:@\x01db/app", "URL"),
        (
            ".env",
            "HOOK=https://chat.example.com/hooks/@?wait=1",
            "HOOK",
        ),
        (".env", "DSN=https://@\x01o1.example.com/42", "DSN"),
        (".env", "DB=Server=db;User Id=sa;Password=@;", "DB"),
        (
            ".env",
            "ACCOUNT='{\"type\": \"a\", \"key\": \"@\"}'",
            "ACCOUNT",
        ),
        (
            "credentials",
            "[default]\naws_secret_access_key = @",
            "aws_secret_access_key",
        ),
        (".npmrc", "//registry.npmjs.org/:_authToken=@", "_authToken"),
        (
            ".netrc",
            "machine a.example.com login me password @",
            "password",
        ),
        (".pgpass", "db:5432:app:me:@", "password"),
        (
            ".git-credentials",
            "https://me:@\x01example.com",
            ".git-credentials",
        ),
        (
            "a.json",
            r#"{"a": [{"clientSecret": "@"}]}"#,
            "clientSecret",
        ),
        ("a.json", "{\n // why\n \"token\": \"@\",\n}", "token"),
        ("a.yml", "db:\n  password: '@'\n", "password"),
        ("a.yml", "token: >-\n  @\n", "token"),
        ("a.yml", "env:\n  - name: TOKEN\n    value: @\n", "TOKEN"),
        ("a.toml", "a = { token = '''@''' }", "token"),
        ("master key", "@\n", "master_key"),
    ] {
        let secrets = of(file, &content.replace('@', KEY).replace('\x01', "@"));
        assert_eq!(
            secrets.hide(&format!("<{KEY}>"), None),
            format!("<[hidden: {name}]>"),
            "{content}"
        );
        assert_eq!(secrets.find(KEY, None).unwrap(), name);
    }
}

#[test]
fn escaped_values_and_long_fragments_are_hidden() {
    let secrets = of(
        ".env",
        &format!("KEY={KEY}\nPASSWORD='p\"ä ss/w&rd+1'\nA=plain\nB_TOKEN=${{A}}-text-42"),
    );
    for text in [&KEY[..16], &KEY[..20], &KEY[16..], &KEY[3..]] {
        assert_eq!(secrets.hide(text, None), "[hidden: KEY]");
    }
    assert_eq!(secrets.find(&KEY[..15], None), None);
    assert_eq!(secrets.hide("plain-text-42", None), "[hidden: B_TOKEN]");
    for text in [
        r#"p\"ä ss/w&rd+1"#,
        r#"p\"\u00e4 ss\/w&rd+1"#,
        r#"p\"ä ss/w\u0026rd+1"#,
        "p%22%C3%A4%20ss%2Fw%26rd%2B1",
        "p%22%C3%A4+ss%2Fw%26rd%2B1",
    ] {
        assert_eq!(secrets.hide(text, None), "[hidden: PASSWORD]");
    }
}

#[test]
fn base64_is_hidden_at_every_offset_and_over_lines() {
    let secrets = of(".env", &format!("KEY={KEY}"));
    for (offset, end) in (0..120).zip(["\n", "\r\n", "\n    ", "\n"].iter().cycle()) {
        let text = wrapped(&format!("{}:{KEY}", &"Some user".repeat(14)[..offset]), end);
        let hidden = secrets.hide(&text, None);
        let (before, after) = hidden.split_once("[hidden: KEY]").unwrap();
        let length = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
        assert!(
            length(before) <= offset * 4 / 3 + 3 && length(after) <= 3,
            "{hidden}"
        );
    }
}

#[test]
fn a_short_value_is_hidden_only_after_its_name() {
    let secrets = of(
        ".env",
        "DB_PASSWORD=hunter2\nURL=redis://app:sesame@cache:6379",
    );
    for text in ["DB_PASSWORD=@", r#""DB_PASSWORD": "@""#, "db_password: @\n"] {
        assert_eq!(
            secrets.hide(&text.replace('@', "hunter2"), None),
            text.replace('@', "[hidden: DB_PASSWORD]")
        );
    }
    assert_eq!(
        secrets.hide("redis://app:sesame@cache:6379", None),
        "redis://app:[hidden: URL]@cache:6379"
    );
    assert_eq!(
        secrets.find(&STANDARD.encode("app:sesame"), None).unwrap(),
        "URL"
    );
    assert_eq!(
        secrets.find("hunter2, open sesame, DB_PASSWORD=hunter22", None),
        None
    );
}

#[test]
fn settings_and_placeholders_come_through() {
    let settings = "DEBUG=true HOST=localhost PORT=8080 POSTGRES_PASSWORD=postgres SECRET=changeme MAX_TOKENS=4096 \
        TOKEN_TTL=3600 SSH_AUTH_SOCK=/tmp/ssh-Xk3jd8Qp2LmZ/agent.17 SSH_KEY_PATH=keys/id_ed25519 USE_TOKEN=false \
        OAUTH_TOKEN_URL=https://login.example.com/0b6f3c1e-8a4d-4f2b-9c7e-5d1a2b3c4e6f/oauth2/token \
        GOOGLE_APPLICATION_CREDENTIALS=/etc/app/account.json API_KEY=your-api-key-here A_TOKEN=<token> \
        GIT_SHA=3f786850e387550fdab836ed7e6dc881de23001b ASSETS=acme-prod-assets-8f3a2b1c ZONE=eu-central-1 \
        DB=ep-a1b2c3d4e5f6g7.us-east-2.example.com:5432 FROM=no-reply@example.com SORT_KEY=created_at \
        DATABASE_URL=postgres://postgres:postgres@localhost/app MODEL=gpt-4o-2024-08-06 B_TOKEN=${UNSET} \
        CLASS=OrderServiceFactory2 TARGET=x86_64-unknown-linux-gnu C_TOKEN=xxxxxxxxxxxxxxxx TZ=America/Los_Angeles \
        TENANT_ID=0b6f3c1e-8a4d-4f2b-9c7e-5d1a2b3c4e6f PASSWORD_MIN_LENGTH=1000 SINCE=2024-01-01T00:00:00Z";
    for setting in settings.split(' ') {
        let (name, value) = setting.split_once('=').unwrap();
        assert!(
            of(".env", setting).sources.all().values.is_empty(),
            "{setting}"
        );
        assert!(values::of_variable(name, value).is_empty(), "{setting}");
    }
}

#[test]
fn what_many_values_share_comes_through() {
    let header = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";
    let secrets = of(
        ".env",
        &format!("A=sk-ant-api03-{BODY}\nB={header}.eyJhIjoxfQ.{KEY}\nC=django-insecure-{KEY}"),
    );
    assert_eq!(
        secrets.find(
            &format!("sk-ant-api03-... {header}.eyJ django-insecure-abc"),
            None
        ),
        None
    );
    assert_eq!(
        secrets.hide(&format!("sk-ant-api03-{}", &BODY[..3]), None),
        "[hidden: A]"
    );
}

#[test]
fn a_token_is_known_by_its_shape_if_it_is_random() {
    let secrets = Secrets::default();
    for (prefix, name) in [
        ("ghp_", "github-token"),
        ("sk-ant-api03-", "anthropic-key"),
        ("npm_", "npm-token"),
    ] {
        assert_eq!(
            secrets.hide(&format!("a\\n{prefix}{BODY}."), None),
            format!("a\\n[hidden: {name}].")
        );
        for body in [
            "x".repeat(36),
            "0123456789abcdefghijklmnopqrstuvwxyz".into(),
        ] {
            assert_eq!(secrets.find(&format!("{prefix}{body}"), None), None);
        }
    }
    assert_eq!(
        secrets
            .find(concat!("AKIA", "Q3ZT7XK2MWD5RB6N"), None)
            .unwrap(),
        "aws-access-key"
    );
    assert_eq!(
        secrets.find(&format!("{}IOSFODNN7EXAMPLE task-{BODY}", "AKIA"), None),
        None
    );
}

#[test]
fn nearly_every_generated_value_looks_random() {
    let mut rng = fastrand::Rng::with_seed(2);
    for alphabet in [
        "0123456789abcdef",
        "abcdefghijklmnopqrstuvwxyz0123456789",
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ] {
        let mut value = || {
            String::from_iter((0..32).map(|_| char::from(rng.choice(alphabet.bytes()).unwrap())))
        };
        let missed = (0..2000)
            .filter(|_| !random::looks_random(&value()))
            .count();
        assert!(missed <= 10, "{missed} of {alphabet}");
    }
}

#[test]
fn a_private_key_keeps_its_header_and_its_lines() {
    let key = private_key();
    for (secrets, name) in [
        (Secrets::default(), "private-key"),
        (of("id.pem", &key), "id.pem"),
    ] {
        let mut lines: Vec<String> = key.split('\n').map(str::to_owned).collect();
        lines[1..4].fill(format!("[hidden: {name}]"));
        for end in ["\n", "\r\n", "\\n", "\nsrc/id.pem:12:"] {
            assert_eq!(secrets.hide(&key.replace('\n', end), None), lines.join(end));
        }
    }
    assert!(
        of("site.pem", &key.replace("RSA PRIVATE KEY", "CERTIFICATE"))
            .sources
            .all()
            .values
            .is_empty()
    );
}

#[test]
fn only_a_known_name_makes_a_marker() {
    let text = "[hidden: two words] [hidden: ] [hidden: é] [hidden: NAME] [hidden: KEY] [hidden: npm-token] [hidden: A";
    let secrets = of(".env", &format!("KEY={KEY}"));
    assert_eq!(
        Vec::from_iter(markers(text).map(|marker| secrets.is_marker(marker))),
        [false, true, true]
    );
}

#[test]
fn only_what_could_begin_a_secret_is_held() {
    let secrets = of(".env", &format!("KEY={KEY}"));
    for (text, held) in [
        ("line q7\n", 0),
        ("Continue? ", 0),
        ("is q7Zp2", 5),
        ("a ghp_R8", 6),
    ] {
        let mut stream = Stream::default();
        stream.push(text.as_bytes());
        stream.release(&secrets, false, &mut Vec::new());
        assert_eq!(stream.held_bytes(), held, "{text}");
    }
}

#[test]
fn any_chunking_gives_the_same_output() {
    let secrets = of(
        ".env",
        &format!("KEY={KEY}\nDB_PASSWORD=hunter2\nOTHER={}{BODY}", &KEY[20..]),
    );
    let mut rng = fastrand::Rng::with_seed(3);
    let mut parts = Vec::from(
        [
            KEY,
            &KEY[..18],
            &KEY[9..],
            BODY,
            "ghp_",
            "DB_PASSWORD=",
            "hunter2",
            "\n",
            " ",
            "\\",
        ]
        .map(String::from),
    );
    parts.extend([
        private_key(),
        private_key()[..70].into(),
        "filler. ".repeat(150),
        random(&mut rng, 600),
    ]);
    parts.extend(
        (40..58)
            .step_by(4)
            .map(|offset| wrapped(&(random(&mut rng, offset) + KEY), "\r\n")),
    );
    for _ in 0..200 {
        let text: String = (0..12)
            .map(|_| rng.choice(&parts).unwrap().as_str())
            .collect();
        let (mut stream, mut output, mut rest) = (Stream::default(), Vec::new(), text.as_bytes());
        let longest = rng.choice([12, 60, 900]).unwrap();
        while !rest.is_empty() {
            stream.push(
                rest.split_off(..rng.usize(1..longest).min(rest.len()))
                    .unwrap(),
            );
            stream.release(&secrets, false, &mut output);
        }
        stream.release(&secrets, true, &mut output);
        assert_eq!(
            String::from_utf8(output).unwrap(),
            secrets.hide(&text, None),
            "{text}"
        );
        assert!(!secrets.hide(&text, None).contains(KEY));
    }
}

#[test]
fn a_word_is_left_alone_until_a_text_may_hold_it() {
    let secrets = of(".env", &format!("KEY={KEY}\nDB_PASSWORD=hunter2"));
    let count = |text: &str| {
        secrets
            .sources
            .for_text(text.as_bytes(), false)
            .values
            .len()
    };
    assert_eq!(count("All 12 tests of the_order_service have passed.\n"), 1);
    assert_eq!(count(&format!("<{KEY}>")), 2);
}

#[test]
fn leaving_words_alone_changes_no_output() {
    let (mut rng, mut hidden) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..2000 {
        let (start, length) = (
            rng.choice(["", "", "live_", "shop-orders-"]),
            rng.usize(10..40),
        );
        let value = start.unwrap().to_owned() + &random(&mut rng, length);
        let name = rng.choice(["A=", "PASSWORD=", "CACHE_KEY: ", ""]).unwrap();
        let (cut, offset) = (rng.usize(..=value.len()), rng.usize(..120));
        let part = rng.choice([&value, &value[..cut], &value[cut..]]).unwrap();
        let text = match rng.bool() {
            true => format!("{name}{part}\n"),
            false => wrapped(&(random(&mut rng, offset) + part + " and more"), "\r\n"),
        };
        let (first, second) = text.as_bytes().split_at(rng.usize(..text.len()));
        let [lazy, eager] = [false, true].map(|is_eager| {
            let secrets = of(".env", &format!("{name}{value}"));
            is_eager.then(|| secrets.sources.all());
            let (mut stream, mut output) = (Stream::default(), Vec::new());
            for (piece, is_end) in [(first, false), (second, true)] {
                stream.push(piece);
                stream.release(&secrets, is_end, &mut output);
            }
            String::from_utf8(output).unwrap()
        });
        assert_eq!(lazy, eager, "{name}{value}");
        hidden += usize::from(lazy != text);
    }
    assert!(hidden > 800, "{hidden}");
}

#[test]
fn a_file_that_is_read_again_adds_only_what_is_new() {
    let mut secrets = of(".env", &format!("OLD={KEY}\nDB_PASSWORD=hunter2"));
    assert_eq!(secrets.hide(BODY, None), BODY);
    for _ in 0..3 {
        let entries = formats::entries(".env", &format!("NEW={BODY}\nDB_PASSWORD=hunter2"));
        (secrets.sources).add(Some(Path::new(".env")), entries, Vec::new());
    }
    let text = format!("{KEY} {BODY}");
    assert_eq!(secrets.hide(&text, None), "[hidden: OLD] [hidden: NEW]");
    assert_eq!(secrets.sources.all().values.len(), 3);
}
