use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::contents::Source;
use super::hider::{Hider, markers};
use super::stream::Stream;
use super::*;

const KEY: &str = concat!("q7Zp2LmX9vKd", "4TbR8sWn3HyC", "6fJg1AeU");
const BODY: &str = concat!("R8x2Kq9ZmP4vT7bN", "c3WdY6hL1sJf5GaE0uXo");

fn under(name: &str, content: &str, is_hidden: bool) -> Hider {
    let source = Source {
        name,
        is_hidden,
        public_names: &["SENTRY_*".into()],
        typed: None,
    };
    let mut hider = Hider::default();
    hider.add_contents(source.parse(content, ""), None);
    hider
}

fn of(name: &str, content: &str) -> Hider {
    under(name, content, true)
}

/// The name of the first secret that keeps the text from being written.
fn first(hider: &Hider, text: &str) -> Option<String> {
    let mut found = hider.find(text, None).into_iter();
    found.next().map(|(secret, _)| secret.name)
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
        assert_eq!(first(&secrets, KEY).unwrap(), name);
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
    assert_eq!(first(&secrets, &KEY[..15]), None);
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
        "DB_PASSWORD=hunt2\nURL=redis://app:sesam@cache:6379",
    );
    for text in ["DB_PASSWORD=@", r#""DB_PASSWORD": "@""#, "db_password: @\n"] {
        assert_eq!(
            secrets.hide(&text.replace('@', "hunt2"), None),
            text.replace('@', "[hidden: DB_PASSWORD]")
        );
    }
    assert_eq!(
        secrets.hide("redis://app:sesam@cache:6379", None),
        "redis://app:[hidden: URL]@cache:6379"
    );
    assert_eq!(
        first(&secrets, &STANDARD.encode("app:sesam")).unwrap(),
        "URL"
    );
    assert_eq!(
        first(&secrets, "hunt2, open sesam, DB_PASSWORD=hunt22"),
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
        let hider = of(".env", setting);
        assert_eq!(
            (hider.hide(value, None), first(&hider, setting)),
            (value.into(), None),
            "{name}"
        );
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
        first(
            &secrets,
            &format!("sk-ant-api03-... {header}.eyJ django-insecure-abc")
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
    let secrets = Hider::default();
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
            assert_eq!(first(&secrets, &format!("{prefix}{body}")), None);
        }
    }
    assert_eq!(
        first(&secrets, concat!("AKIA", "Q3ZT7XK2MWD5RB6N")).unwrap(),
        "aws-access-key"
    );
    assert_eq!(
        first(&secrets, &format!("{}IOSFODNN7EXAMPLE task-{BODY}", "AKIA")),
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
        (Hider::default(), "private-key"),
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
            .matcher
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

/// Each is a line's text after the name, and what a program would get.
const AWKWARD: &[(&str, &str, &str)] = &[
    (
        "DATABASE_URL",
        "postgres://app:k9/Rm2xw@db:5432/app",
        "k9/Rm2xw",
    ),
    (
        "CACHE_URL",
        "redis://:p@ss#w0rd?@cache:6379/0",
        "p@ss#w0rd?",
    ),
    ("BROKER", "amqp://app:pl%40n%2Fb77@mq", "pl@n/b77"),
    (
        "WALLET_PASSPHRASE",
        "\"correct horse battery staple\"",
        "correct horse battery staple",
    ),
    ("# OLD_PASSWORD", "winter-is-coming", "winter-is-coming"),
    ("SMTP_PASS", "notyourbusiness", "notyourbusiness"),
    (
        "ADMIN_PASSWORD",
        "change-your-mind-77",
        "change-your-mind-77",
    ),
    ("A_SECRET", "'k3v$(9x2m)z7'", "k3v$(9x2m)z7"),
    ("UPSTREAM", "reporter:tulip4ever", "tulip4ever"),
    ("B_PASSWORD", "maple77#syrup", "maple77"),
    ("C_PASSWORD", "orchid42$river", "orchid42"),
    ("D_PASSWORD", "\"gr4nite\\$peak\"", "gr4nite$peak"),
    ("E_PASSWORD", "c0pper$$wire", "c0pper$wire"),
    ("F_PASSWORD", "'it\\'s-m1ne'", "it's-m1ne"),
    ("G_PASSWORD", "'l'\\''eau-2-vie'", "l'eau-2-vie"),
    (
        "export H_PASSWORD",
        "\"say \"hi\" 2 me\" # was Tr0ub4dor&3",
        "Tr0ub4dor&3",
    ),
    ("I_PASSWORD", "`b4ck'tick\"`", "b4ck'tick\""),
    ("J_PASSWORD", "pässwörd-süß", "pässwörd-süß"),
    ("K_PASSWORD", "tin$UNSET!kettle", "tin!kettle"),
    ("GATE", "Xy7!qPz#2", "Xy7!qPz#2"),
    ("BANK_PIN", "48291377", "48291377"),
    ("MULTI_SECRET", "\"first-half\nsecond-half\"", "second-half"),
];

#[test]
fn a_printed_file_shows_no_value_and_a_secret_is_hidden_alone_too() {
    let plain = "# rotate it on Fridays\nDOOR=open sesame\nPW=ab1\nCODE_PIN=4821\nMODE='blue'\njust a stray line\n";
    let lines = AWKWARD
        .iter()
        .map(|(name, written, _)| format!("{name}={written}\n"));
    let file: String = lines.chain([plain.into()]).collect();
    for end in ["\n", "\r\n"] {
        let file = file.replace('\n', end);
        let hider = of(".env", &file);
        for line in hider.hide(&file, None).lines() {
            let mut rest = line
                .split_once('=')
                .map_or(line, |(_, value)| value)
                .to_owned();
            markers(line).for_each(|marker| rest = rest.replace(marker, ""));
            assert!(!rest.contains(char::is_alphanumeric), "{line}");
        }
        for (_, _, secret) in AWKWARD {
            let hidden = hider
                .hide(&format!("with {secret} today"), None)
                .into_owned();
            let marker = markers(&hidden).next().unwrap_or(secret);
            assert_eq!(hidden.replace(marker, "*"), "with * today");
            assert_ne!(marker, *secret);
        }
    }
}

#[test]
fn a_setting_is_hidden_only_as_its_file_has_it_and_may_be_written() {
    let hider = of(
        ".env",
        "# Mail\nNODE_ENV=staging\nPORT=8080\nDEBUG=true\nPIN=8080",
    );
    for (text, hidden) in [
        ("NODE_ENV: 'staging',", "NODE_ENV: '[hidden: NODE_ENV]',"),
        ("# Mail\n", "# [hidden: .env]\n"),
        ("PIN=8080", "PIN=[hidden: PIN]"),
    ] {
        assert_eq!(hider.hide(text, None), hidden);
    }
    let harmless = "staging NODE_ENV === 'staging' MY_NODE_ENV=staging NODE_ENV=staging2 PORT=8080 DEBUG=true Mail\n# Mail server";
    assert_eq!(hider.hide(harmless, None), harmless);
    assert_eq!(first(&hider, "ENV NODE_ENV=staging"), None);
    let config = "apiVersion: v1\nkind: Config\nregion = eu-west-1\nname: default\n";
    assert_eq!(of("config", config).hide(config, None), config);
}

#[test]
fn public_names_and_ids_are_shown_whatever_their_shape() {
    let file = format!(
        "NEXT_PUBLIC_MAPS_KEY=AIza{BODY}\nSENTRY_DSN=https://{KEY}@o1.example.com/2\nPLAN=price_1{}\n",
        &KEY[3..]
    );
    let hider = of(".env", &file);
    assert_eq!(
        (hider.hide(&file, None).into_owned(), first(&hider, &file)),
        (file, None)
    );
    assert_eq!(
        of(".env", &format!("VITE_SECRET={KEY}")).hide(KEY, None),
        "[hidden: VITE_SECRET]"
    );
}

#[test]
fn under_values_only_secrets_are_hidden() {
    for (name, content) in [
        (
            ".mcp.json",
            r#"{"mcpServers": {"a": {"command": "npx", "args": ["-y", "--api-key", "@"]}}}"#,
        ),
        (
            ".mcp.json",
            r#"{"url": "https://example.com/mcp", "headers": {"Authorization": "@"}}"#,
        ),
        (
            ".zshrc",
            "# My tools\nalias ll='ls -l'\nexport EDITOR=vim\nexport WORK_TOKEN=\"@\"\nsource ~/.more",
        ),
        ("config.fish", "set -gx EDITOR vim\nset -gx WORK_TOKEN @"),
        (
            "a.tfvars",
            "region = \"eu-west-1\"\nami = \"ami-0c55b159cbfafe1f0\"\ndb_password = \"@\"",
        ),
        (
            "a.tfstate",
            r#"{"lineage": "0b6f3c1e-8a4d-4f2b-9c7e-5d1a2b3c4e6f", "password": "@"}"#,
        ),
        (
            "secrets.yaml",
            "kind: Secret\nstringData:\n  host: db.internal\n  password: @",
        ),
    ] {
        for secret in [KEY, "plum-tree-house"] {
            let text = content.replace('@', secret);
            let hidden = under(name, &text, false).hide(&text, None).into_owned();
            assert_eq!(
                hidden.replace(markers(&hidden).next().unwrap_or("?"), "@"),
                content
            );
        }
    }
}

#[test]
fn every_token_in_the_table_is_hidden() {
    let (hider, mut rng) = (Hider::default(), fastrand::Rng::with_seed(5));
    for (name, prefixes, least, ..) in tokens::TOKENS {
        for prefix in *prefixes {
            let mut is_hidden = || {
                let text = format!("a {prefix}{} b", random(&mut rng, *least));
                hider.hide(&text, None) == format!("a [hidden: {name}] b")
            };
            assert!((0..20).filter(|_| is_hidden()).count() >= 17, "{prefix}");
        }
    }
}

#[test]
fn a_value_from_no_file_is_known_by_its_url_or_its_label() {
    let hider = Hider::default();
    for (text, secret, name) in [
        (
            "at mysql://app:*@db:3306/app.",
            "n0/way#j0se",
            "url-password",
        ),
        ("\"redis://:*@cache\"", "p@ssw0rd!", "url-password"),
        (
            r#"{"SecretAccessKey": "*", "a": 1}"#,
            &format!("/{KEY}+a"),
            "SecretAccessKey",
        ),
        (
            "aws_session_token = *\n",
            &BODY.repeat(20),
            "aws_session_token",
        ),
    ] {
        assert_eq!(
            hider.hide(&text.replace('*', secret), None),
            text.replace('*', &format!("[hidden: {name}]"))
        );
    }
    let harmless = "http://localhost:5173/@vite/client https://user:password@host postgres://app:${PW}@db \
        docker://ubuntu:22.04@sha256:ab ssh://git@host:22/a https://a.com/b:c@d http://h:80?to=a@b.c \
        f\"redis://{user}:{password}@{host}\" SessionToken: credentials.sessionToken, \
        eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiIxIn0.dBjftJeZ4CVPmB92K27uhbUJU1p1r_wW1gFWFOEjXk";
    assert_eq!(hider.hide(harmless, None), harmless);
}
