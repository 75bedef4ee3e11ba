//! Tokens are put together at run time, so that no secret scanner takes this file for a leak.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use tripline_protocol::config::{Config, Origin};

use super::*;
use crate::line::clean::clean;
use crate::trigger::pattern::Pattern;

fn redact_with(redaction: &Redaction, text: &str) -> String {
    let mut lines: Vec<String> = text.split('\n').map(str::to_owned).collect();
    redaction.apply(&mut Vec::from_iter(&mut lines), &|_| Vec::new());
    lines.join("\n")
}

fn redact(text: &str) -> String {
    redact_with(&Redaction::default(), text)
}

fn random(length: usize) -> String {
    "aB3dE6gH9".chars().cycle().take(length).collect()
}

/// One token of each kind in `kinds.txt`.
fn tokens() -> Vec<String> {
    let shapes = include_str!("tests/kinds.txt").lines();
    let shapes = shapes.filter(|line| !line.starts_with('#'));
    shapes.flat_map(str::split_whitespace).map(filled).collect()
}

/// The shape with characters in place of each `{length}`, `{hlength}`, `{Ulength}` and `{dlength}`.
fn filled(shape: &str) -> String {
    let mut token = String::new();
    for part in shape.split_inclusive('}') {
        let (fixed, slot) = part.split_once('{').unwrap_or((part, "0}"));
        let (alphabet, length) = match slot.trim_end_matches('}').split_at(1) {
            ("h", length) => ("9f86d081c7e5", length),
            ("U", length) => ("Q2W3E4R5T6Y7", length),
            ("d", length) => ("1234567890", length),
            _ => ("aB3dE6gH9", slot.trim_end_matches('}')),
        };
        token.push_str(fixed);
        token.extend(alphabet.chars().cycle().take(length.parse().unwrap()));
    }
    token
}

fn pem(label: &str) -> Vec<String> {
    vec![
        format!("-----BEGIN {label}-----"),
        random(64),
        random(64),
        format!("{}==", random(10)),
        format!("-----END {label}-----"),
    ]
}

fn config(user: &str, project: &str) -> Config {
    let mut config = Config::default();
    config.add_from(Origin::User, "user", user);
    config.add_from(Origin::Project, "project", project);
    config
}

#[test]
fn well_known_tokens_are_hidden() {
    for token in tokens() {
        let shown = redact(&format!("é using {token}. Done"));
        assert_eq!(shown, "é using [redacted]. Done", "{token}");
    }
    println!("{} kinds", tokens().len());
}

#[test]
fn a_token_is_hidden_wherever_its_line_pauses_or_is_clipped() {
    for token in tokens() {
        // These are known late: by a text within them, by their third part, or by a long prefix.
        let is_late = [".atlasv1.", "MTaB", "hooks.slack"]
            .iter()
            .any(|text| token.contains(text));
        let first = if is_late { 35 } else { 19 };
        for (end, cut) in (first..token.len()).flat_map(|end| [(end, ""), (end, "…")]) {
            let shown = redact(&format!("using {}{cut}", &token[..end]));
            let shown = shown.trim_end_matches(['.', '…']);
            assert_eq!(shown, "using [redacted]", "{}{cut}", &token[..end]);
        }
    }
}

#[test]
fn a_secret_is_hidden_where_its_writer_pauses() {
    for line in [
        "postgres://app:§",
        "smtp://dev@example.com:§",
        "redis://:§",
        "sent Bearer §",
        "got token: §",
        "GET /a?sig=§",
        r#"{"password":"§"#,
        "https://discord.com/api/webhooks/123/§",
        "-----BEGIN PRIVATE KEY-----\n§",
    ] {
        for end in 6..20 {
            let start = random(end);
            assert_eq!(redact(&line.replace('§', &start)), line.replace('§', MARK));
        }
    }
    assert_eq!(redact("postgres://app:h"), "postgres://app:[redacted]");
    assert_eq!(redact(r"using ghp_a\u00"), r"using [redacted]\u00");
}

#[test]
fn an_escape_that_is_written_out_hides_no_secret() {
    for line in [
        r#"{"msg":"password=\u001b[36m§\u001b[0m ok"}"#,
        r#"{"msg":"\u001b[1mpassword\u001b[0m: \u001B[1;36m§\u001b[0m"}"#,
        r#"{"log":"{\"msg\":\"password=\\u001b[36m§\\u001b[0m\"}"}"#,
        r"b'password=\x1b[36m§\x1b[0m' password=\033[36m§ password=\e[1m§",
        "#033[1mpassword#033[0m=§ ok",
        r#"{"url":"postgres:\/\/app:§@db\/app"}"#,
        r#"{"url":"postgres://app:\u001b[36m§\u001b[0m@db"}"#,
        r#"{"url":"/a?b=1\u0026password\u003d§\u0026c=2"}"#,
        r#"{"out":"user: app\npassword:\t§\nport: 1"}"#,
        "GET /go?to=postgres%3A%2F%2Fapp%3A§%40db HTTP/1.1",
        "GET /go?to=%2Fa%253Fpassword%253D§%2526b HTTP/1.1",
        "body=%7B%22password%22%3A%22§%22%7D sent",
    ] {
        let secret = line.replace('§', "swordfish");
        assert_eq!(redact(&secret), line.replace('§', MARK));
    }
    for before in [r"\u001b[36m", r"\n", r"\u0020", "%20", r"\x1b[1;31m"] {
        let line = format!("a{before}ghp_{} b", random(36));
        assert_eq!(redact(&line), format!("a{before}{MARK} b"));
    }
}

#[test]
fn a_secret_is_hidden_in_any_part_of_a_url() {
    for line in [
        "cloning https://§@git.example.com/a.git now",
        "dsn https://§@o1.ingest.sentry.io/2 set",
        "POST https://discord.com/api/webhooks/123456789012345678/§ 204",
        "POST https://hooks.zapier.com/hooks/catch/123/§ 200",
        "POST https://chat.example.com/hooks/§?a=1 200",
        "GET https://a.example.com/b?sv=1&sig=§&se=2 200",
        "GET /b?X-Amz-Signature=§ 200",
        "POST https://acme.webhook.office.com/webhookb2/§ 200",
        "GET /maps?key=§ 200",
        "GET /callback?code=§&state=1 200",
        "open https://a.example.com/#access_token=§&a=1 now",
    ] {
        assert_eq!(
            redact(&line.replace('§', &random(32))),
            line.replace('§', MARK)
        );
    }
}

#[test]
fn a_broken_config_leaves_the_earlier_regexes_in_force() {
    let hides_acme = |redaction: &Redaction| redact_with(redaction, "acme_1 ok") == "[redacted] ok";
    for broken in [
        "redact = ['acme_[0-9+']",
        "redact = ['acme_[0-9]+'",
        "redact = 'acme_[0-9]+'",
        "redcat = ['acme_[0-9]+']",
    ] {
        let mut redaction = Redaction::default();
        assert!(redaction.update(&config("redact = ['acme_[0-9]+']", "")));
        assert!(!redaction.update(&config(broken, "")));
        assert!(redaction.update(&config(broken, "redact = ['pin_[0-9]+']")));
        assert!(hides_acme(&redaction), "{broken}");
        assert_eq!(redact_with(&redaction, "pin_1"), MARK);

        assert!(redaction.update(&config("", "")));
        assert!(!hides_acme(&redaction));
    }
}

#[test]
fn nothing_is_left_of_a_secret_wherever_the_line_is_clipped() {
    for (before, secret) in [
        ("postgres://app:", "swordfish".to_owned()),
        ("postgres://app:", "12345678".to_owned()),
        ("password: ", "swordfish".to_owned()),
        (r#"{"token":""#, random(30)),
        (r#"{\"password\":\""#, "open sesame now".to_owned()),
        ("Authorization: Basic ", random(30)),
        ("sent Bearer ", random(30)),
    ] {
        for end in 1..=secret.len() {
            assert_eq!(
                redact(&format!("{before}{}…", &secret[..end])),
                format!("{before}{MARK}…")
            );
        }
    }
}

#[test]
fn an_incomplete_match_of_the_config_s_regex_is_hidden() {
    let config = config("redact = ['acme_[a-z0-9]{32}']", "");
    let redaction = Redaction::from_config(&config.redact);
    assert_eq!(redact_with(&redaction, "key acme_a1b2…"), "key [redacted]…");
    assert_eq!(redact_with(&redaction, "key acme_a1b2"), "key [redacted]");
    assert_eq!(redact_with(&redaction, "in acme_a1.rs"), "in acme_a1.rs");
}

#[test]
fn the_end_of_a_secret_is_hidden_where_the_line_s_start_is_clipped() {
    assert_eq!(redact("…dfish@db/app"), "…[redacted]@db/app");
    assert_eq!(redact(&format!("…{} ok", random(20))), "…[redacted] ok");
}

#[test]
fn a_plain_word_in_a_key_value_pair_is_hidden() {
    for line in [
        "  password: §",
        "JWT_SECRET=§ PORT=80",
        "token=§&a=1",
        "db_password: §, user: app",
        r#"{"token":"§","secret":"§"}"#,
        r#"{"body":"{\"token\":\"§\"}"}"#,
    ] {
        assert_eq!(
            redact(&line.replace('§', "swordfish")),
            line.replace('§', MARK)
        );
    }
}

#[test]
fn a_password_in_json_is_hidden_whatever_it_holds() {
    for password in ["correct horse battery staple", "a\"b", "ab\\", "a…b"] {
        let json = |value: &str| serde_json::json!({"password": value, "user": "app"}).to_string();
        let escaped = |value: &str| serde_json::json!({"body": json(value)}).to_string();
        assert_eq!(redact(&json(password)), json(MARK));
        assert_eq!(redact(&escaped(password)), escaped(MARK));
    }
}

#[test]
fn a_secret_is_known_by_its_surroundings() {
    for line in [
        "postgres://app:§@db/app",
        "redis://:§@cache:6379",
        "smtp://dev@example.com:§@mail",
        "amqp://app:§…",
        "Authorization: Basic §",
        "authorization: §",
        "curl -H 'Proxy-Authorization: token §' http://localhost",
        r#"{"authorization":"Bearer §","a":1}"#,
        r#"{"msg":"{\"Authorization\": \"Basic §\"}"}"#,
        "map[Authorization:[Basic §]]",
        "sent Bearer § to the API",
        "host=db password=§ user=app",
        "GET /a?api_key=§&page=2",
        "X-Api-Key: §",
        "AWS_SECRET_ACCESS_KEY=§",
        r#"{"clientSecret": "§"}"#,
        "{ password: '§' }",
        r#"{"password"=>"§"}"#,
        "CI_TOKEN=§",
        "Cookie: _gitlab_session=§; a=1",
        "MAILGUN_KEY=§ DB_PASS=§ npm start",
        "Server=db;Uid=app;Pwd=§;",
        "serve --password § --api-key '§' --port 80",
        "curl -s -u app:§ http://localhost",
    ] {
        assert_eq!(
            redact(&line.replace('§', &random(20))),
            line.replace('§', MARK)
        );
    }
}

#[test]
fn a_url_s_password_may_hold_punctuation() {
    for password in ["p@ss", "a/b", "12#é", "1234"] {
        assert_eq!(
            redact(&format!("mysql://app:{password}@db/a")),
            "mysql://app:[redacted]@db/a"
        );
    }
}

#[test]
fn a_long_value_is_hidden_to_its_end() {
    assert_eq!(
        redact(&format!("token={} ok", random(900))),
        "token=[redacted] ok"
    );
}

#[test]
fn ordinary_text_stays() {
    let sha256 = "9f86d081884c7d65".repeat(4);
    for text in [
        &format!("{sha256}\n{sha256}"),
        &format!("integrity sha384-{0}\nintegrity sha384-{0}", random(64)),
        &format!("docker://node:20@sha256:{sha256}"),
        &pem("CERTIFICATE").join("\n"),
        "request 123e4567-e89b-12d3-a456-426614174000 on sk-123e4567-e89b-12d3-a456-426614174000",
        "http://localhost:5173/@vite/client http://[::1]:80/a@b ssh://git@example.com:22/a",
        "http://localhost:3000?email=dev@example.com http://localhost:30…",
        "postgres://app:***@db postgres://app:${PASSWORD}@db",
        "npm_config_registry npm_package_name ASIA",
        "SyntaxError: Unexpected token: 'export'",
        "Authorization: failed; Authorization: Bearer token missing",
        "password: string; password=None max_tokens=4096",
        r#"{"password":"must be at least 8 characters"}"#,
        r#"connect(password=args.password, api_key=os.environ["KEY"])"#,
        "test reset_password::case1 ... ok",
        "/etc/passwd:1:root",
        "ms_per_token=12.3456 token=EOF",
        "Invalid password: too short",
        "tries left to enter a password: 3",
        "…pilation has ended",
        "listening on http://localhost:3000\nusing postgres://db:5432\nsee http://api:80.",
        "from git+ssh://git@github.com:acme/app.git",
        "GET http://localhost:5173/src/hooks/useOauth2Callback.ts",
        "npm_config_registry\npip install sk-learn\nfrom hf_hub\nSKIPPED\nsent Bearer token",
        "GET /a?key=name&code=404 cache key=9f86d081884c7d659f86 NUM_PASS=12 PWD=/home/app",
        "docker run -u 1000:1000 --password-stdin; use the --password option",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn any_two_or_more_lines_of_a_private_key_are_hidden() {
    for prefix in ["", "api-1  | "] {
        let key: Vec<_> = pem("RSA PRIVATE KEY")
            .iter()
            .map(|line| format!("{prefix}{line}"))
            .collect();
        for shown in [0..5, 0..2, 1..3, 1..4, 2..5, 3..5] {
            let mut expected = key.clone();
            expected[1..4].fill(format!("{prefix}{MARK}"));
            assert_eq!(
                redact(&key[shown.clone()].join("\n")),
                expected[shown].join("\n")
            );
        }
    }
}

#[test]
fn a_private_key_in_json_is_hidden() {
    let key = pem("PRIVATE KEY");
    assert_eq!(
        redact(&format!(r#"{{"key":"{}","a":1}}"#, key.join("\\n"))),
        format!(r#"{{"key":"{}{MARK}{}","a":1}}"#, key[0], key[4])
    );
}

#[test]
fn what_the_trigger_matched_stays() {
    let mut line = "password=one1 api_key=two2".to_owned();
    let pattern = Pattern::new(r"password=\S+").unwrap();
    Redaction::default().apply(&mut [&mut line], &|line| pattern.spans(line));
    assert_eq!(line, "password=one1 api_key=[redacted]");
}

#[test]
fn the_trigger_is_not_asked_about_a_line_without_secrets() {
    let mut line = "all is well".to_owned();
    Redaction::default().apply(&mut [&mut line], &|line| panic!("asked about {line}"));
}

#[test]
fn both_configs_add_regexes() {
    let config = config(r"redact = ['pin \S+']", "redact = ['acme_[a-z0-9]+']");
    let redaction = Redaction::from_config(&config.redact);
    let once = redact_with(&redaction, "pin 12, acme_x1 password=a");
    assert_eq!(once, "[redacted] [redacted] password=[redacted]");
    assert_eq!(redact_with(&redaction, &once), once);
}

#[test]
fn the_user_can_switch_it_off() {
    let config = config("redact = false", "redact = true");
    assert_eq!(
        redact_with(&Redaction::from_config(&config.redact), "password=a"),
        "password=a"
    );
}

#[test]
fn a_project_cannot_switch_it_off() {
    let config = config("", "redact = false");
    assert_eq!(Redaction::from_config(&config.redact), Redaction::default());
    assert!(config.problems[0].starts_with("project:1: redact: a project cannot"));
}

#[test]
fn a_project_has_few_regexes() {
    let config = config("", &format!("redact = [{}]", "'acme_1',".repeat(9)));
    assert_eq!(Redaction::from_config(&config.redact).custom.len(), 8);
    assert_eq!(
        config.problems,
        ["project:1: redact: only the first 8 regexes are used"]
    );
}

#[test]
fn a_project_s_bad_regex_is_reported_and_not_used() {
    for (regex, cause) in [
        ("(a", "unclosed group"),
        ("a*", "empty text"),
        ("[a-z]+", "fixed text"),
        ("error.+", "no space"),
        (r"level\S+", "no space or double quote"),
        (r"acme\w{20}", "too large"),
    ] {
        let config = config("", &format!("redact = ['{regex}']"));
        let problems = config_problems(&config.redact);
        assert!(problems[0].contains(cause), "{problems:?}");
        assert_eq!(Redaction::from_config(&config.redact), Redaction::default());
    }
}

/// The output in every log and every recording of a watcher under the folder.
fn captured_outputs(folder: &Path) -> Vec<Vec<u8>> {
    let mut outputs = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            outputs.extend(captured_outputs(&path));
        } else if extension == "log" {
            outputs.push(fs::read(path).unwrap());
        } else if extension == "json" && folder.iter().any(|part| part == "watchers") {
            outputs.push(recorded_output(&path));
        }
    }
    outputs
}

fn recorded_output(path: &Path) -> Vec<u8> {
    let recording: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let mut output = String::new();
    for run in recording["runs"].as_array().unwrap() {
        for write in run["writes"].as_array().unwrap() {
            output.push_str(write[1].as_str().unwrap());
        }
    }
    output.into_bytes()
}

#[test]
fn of_all_the_captured_logs_only_the_line_with_secrets_changes() {
    let outputs = captured_outputs(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data"));
    let logs = outputs.len();
    let mut lines = 0;
    let mut changed = Vec::new();
    for raw in outputs {
        let text = clean(&raw, &mut Vec::new())
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        lines += text.lines().count();
        for (before, after) in text.lines().zip(redact(&text).lines()) {
            if before != after {
                changed.push(after.to_owned());
            }
        }
    }
    println!("{} of {lines} lines in {logs} logs changed", changed.len());
    assert_eq!(
        changed,
        [
            r#"{"ts": "2026-12-25T17:03:12", "level": "info", "logger": "api", "msg": "db url postgres://app:[redacted]@db/app Authorization: Bearer [redacted]"}"#
        ]
    );
}

#[test]
fn no_secret_of_a_server_s_log_survives() {
    let log = include_str!("../../../../tests/data/watchers/uvicorn-json.log");
    let redacted = redact(log);
    for secret in ["hunter2", "FAKE0000"] {
        assert!(log.contains(secret));
        assert!(!redacted.contains(secret));
    }
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn a_second_pass_changes_nothing(pieces in prop::collection::vec(prop::sample::select(vec![
        "password", "token", "Authorization", "Bearer ", "Digest ", "a://", "ghp_", "=", ":", "@", "/", " ",
        "\"", "\\", "é", "…", "\n", "x1", "aB3dE6gH9aB3dE6gH9aB3dE6gH9aB3dE", "-----", "END PRIVATE KEY",
    ]), 0..14)) {
        let once = redact(&pieces.concat());
        prop_assert_eq!(redact(&once), once);
    }
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn any_escapes_leave_a_password_hidden(noise in r"(\\|%|#|u|x|0|1b|25|033|\[|m|é|…|://|:|@|Q~|hooks\.|/){0,16}") {
        let shown = redact(&format!("{noise} a password=swordfish {noise}"));
        prop_assert!(!shown.contains("swordfish"), "{shown}");
    }
}

fn rows(table: &str) -> Vec<String> {
    let rows = table.lines().filter(|row| !row.starts_with("# "));
    Vec::from_iter(rows.map(|row| row.replace('⏎', "\n")))
}

#[test]
fn everyday_forms_are_hidden() {
    let mut shown = Vec::new();
    for row in rows(include_str!("tests/secret-forms.txt")) {
        for secret in ["Kq4vT9mBr2xW", "9f86d081884c7d659a2feaa0c55ad015"] {
            let redacted = redact(&row.replace('§', secret));
            // A sentence's full stop may go with the secret.
            if redacted.trim_end_matches('.') != row.replace('§', MARK).trim_end_matches('.') {
                shown.push(redacted);
            }
        }
    }
    assert_eq!(shown, [""; 0]);
}

#[test]
fn look_alikes_stay() {
    let rows = rows(include_str!("tests/look-alikes.txt"));
    let changed = rows.iter().filter(|row| redact(row) != **row);
    assert_eq!(Vec::from_iter(changed.map(|row| redact(row))), [""; 0]);
}

#[test]
fn a_fault_withholds_the_text() {
    let mut lines = ["fine".to_owned(), "password=swordfish".to_owned()];
    Redaction::default().apply(&mut Vec::from_iter(&mut lines), &|_| panic!("a fault"));
    assert_eq!(lines, [WITHHELD; 2]);
}

#[test]
fn a_stored_regex_that_does_not_compile_withholds_the_text() {
    let stored = r#"{"custom":[{"regex":"acme(","literal":"acme","origin":"User"}]}"#;
    let redaction = serde_json::from_str(stored).unwrap();
    assert_eq!(redact_with(&redaction, "acme_1"), WITHHELD);
}

#[test]
fn a_variable_is_secret_by_its_name_and_its_length() {
    let secrets = variables::secrets_in;
    assert_eq!(
        secrets("DB_PASSWORD", "open sesame now"),
        ["open sesame now"]
    );
    assert_eq!(secrets("APP_KEY", &pem("PRIVATE KEY").join("\n")).len(), 3);
    for (name, value) in [
        ("DB_PASSWORD", "elevenchars"),
        ("DB_HOST", "db.example.com"),
        ("TOKEN_FILE", "secrets/token.txt"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/app/google.json"),
        ("PWD", "/home/app/shop"),
        ("CLAUDE_CODE_SESSION_ID", "123e4567-e89b-12d3-a456"),
    ] {
        assert_eq!(secrets(name, value), [""; 0], "{name}");
    }
}

/// Redacts after each line, as the state of a watch is.
fn redact_line_by_line(redaction: &Redaction, text: &str) -> String {
    let mut lines = Vec::new();
    for line in text.lines() {
        lines.push(line.to_owned());
        redaction.apply_to_all(&mut lines);
    }
    lines.join("\n")
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn a_further_regex_never_reveals_more(
        form in prop::sample::select({
            let mut forms = rows(include_str!("tests/secret-forms.txt"));
            forms.push(format!("-----BEGIN PRIVATE KEY-----\n§{}\nnext", random(40)));
            forms
        }),
        start in any::<prop::sample::Index>(),
        length in 1..12usize,
    ) {
        let secret = "Kq4vT9mBr2xW";
        let text = form.replace('§', secret);
        let part = String::from_iter(text.chars().skip(start.index(text.len())).take(length));
        let regex = serde_json::json!([regex::escape(&part)]);
        let redaction = Redaction::from_config(&config(&format!("redact = {regex}"), "").redact);
        for shown in [redact_with(&redaction, &text), redact_line_by_line(&redaction, &text)] {
            let has_leak = (0..8).any(|at| shown.contains(&secret[at..at + 4]));
            prop_assert!(!has_leak, "{shown}");
        }
    }
}
