mod fit;

use std::path::Path;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::job::read_job;
use super::pick::size;
use super::{Line, of_lines, of_numbered, of_stream, stated_failure};
use crate::redact::Redaction;

const ERROR: &str = "src/cart.c:12:5: error: 'total' undeclared";

fn digest(output: impl AsRef<[u8]>) -> String {
    of_stream(output.as_ref(), 2000, &Redaction::default())
        .unwrap()
        .join("\n")
}

fn requests(count: usize) -> String {
    (0..count)
        .map(|n| format!("GET /orders/{n} answered with status 200 after 3 ms\n"))
        .collect()
}

/// The lines of a job whose shell has written this output, and the client its marker.
fn job_lines(output: &[u8], redirect: Option<(&Path, u64)>, within: Duration) -> Vec<Line> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [output, b"\n[exited with code 1]\n"].concat()).unwrap();
    read_job(file.path(), redirect, Instant::now() + within).unwrap()
}

fn texts(lines: Vec<Line>) -> Vec<String> {
    Vec::from_iter(lines.into_iter().map(|(_, text)| text))
}

#[derive(Deserialize)]
struct Recorded {
    outcome: String,
    output: String,
    #[serde(default)]
    must_show: Vec<String>,
}

/// The rule for unknown codes only quotes, but it should seldom quote a pass.
#[test]
fn each_recorded_job_shows_its_cause_and_few_passes_end_in_a_failure() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/jobs");
    let (mut all, mut quoted) = ([0, 0], [0, 0]);
    for file in folder.read_dir().unwrap() {
        let path = file.unwrap().path();
        let job: Recorded = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        for cause in job.must_show {
            assert!(
                digest(&job.output).contains(&cause),
                "{path:?} lacks {cause}"
            );
        }
        let lines = job_lines(job.output.as_bytes(), None, Duration::ZERO);
        all[usize::from(job.outcome == "pass")] += 1;
        quoted[usize::from(job.outcome == "pass")] += usize::from(stated_failure(&lines).is_some());
    }
    println!("of {all:?} failures and passes, {quoted:?} end in a stated failure or a trace");
    assert!(quoted[0] * 3 > all[0] && quoted[1] * 4 < all[1]);
}

#[test]
fn output_that_fits_is_whole() {
    let long = "word ".repeat(300) + "end";
    assert_eq!(
        digest(format!("a\n\n\x1b[31ma\x1b[0m\r\n{long}")),
        format!("a\n\na\n{long}")
    );
    assert_eq!(digest(""), "");
}

#[test]
fn a_fault_far_from_both_ends_is_found_among_repeated_ones() {
    let noise = (requests(20) + "Error: cache is cold\n").repeat(1200);
    let shown = digest(format!("{noise}FATAL: disk is full\n{noise}"));
    assert!(shown.contains("FATAL: disk is full"), "{shown}");
    assert_eq!(shown.matches("cache is cold").count(), 1, "{shown}");
}

#[test]
fn the_first_error_of_many_is_shown() {
    let name = |n: u32| {
        String::from_iter([n / 26, n % 26].map(|letter| char::from(b'g' + letter as u8 % 20)))
    };
    let errors: Vec<String> = (0..300)
        .map(|n| {
            format!(
                "src/{}.ts(1,2): error TS2304: Cannot find name '{}'.",
                name(n),
                name(n)
            )
        })
        .collect();
    assert_eq!(of_lines(&errors, 600, &Redaction::default())[0], errors[0]);
}

#[test]
fn so_it_is_where_its_message_is_of_another_kind() {
    let mut errors = vec!["app/db.py:9: error: Function is missing a type annotation".to_owned()];
    for name in ('a'..='z').map(|letter| letter.to_string().repeat(4)) {
        errors.push(format!(
            "app/{name}.py:3: error: Expected {name}, but got an invalid value"
        ));
    }
    assert_eq!(of_lines(&errors, 600, &Redaction::default())[0], errors[0]);
}

#[test]
fn a_trace_in_a_noisy_log_keeps_its_message_and_the_project_s_frames() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/watchers/uvicorn-json.log");
    let shown = digest(std::fs::read(path).unwrap());
    assert!(
        shown.contains("line 19, in load") && shown.contains("\nKeyError: 'email'"),
        "{shown}"
    );
    assert!(shown.contains("library frames left out"), "{shown}");
}

#[test]
fn progress_bars_take_no_room() {
    let bar: String = (0..=100)
        .map(|n| format!("\r{n}%|{}", "#".repeat(n)))
        .collect();
    assert_eq!(
        digest(format!("{bar}\n{ERROR}\n")),
        format!("100%|{}\n{ERROR}", "#".repeat(100))
    );
}

#[test]
fn a_github_log_shows_the_failed_step_and_not_its_script_or_the_clean_up() {
    let clean_up: String = (0..60)
        .map(|n| {
            format!(
                "[command]/usr/bin/git config --unset-all key{}\n",
                "x".repeat(n)
            )
        })
        .collect();
    let log = format!(
        "{}##[group]Run make\nmake || echo 'error: quoted'\n##[endgroup]\n{ERROR}\n\
         ##[error]Process completed with exit code 2.\nPost job cleanup.\n{clean_up}Post job cleanup.\n",
        requests(50)
    );
    let stamped: String = log
        .lines()
        .map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n"))
        .collect();
    let shown = digest(&stamped);
    assert!(shown.contains(&format!("\n{ERROR}\n")), "{shown}");
    assert!(
        !shown.contains("quoted") && !shown.contains("git config"),
        "{shown}"
    );
    assert!(
        shown.starts_with("…\n") && shown.ends_with("\n…"),
        "{shown}"
    );
    for job in ["tests", "🧪 tests", "テスト (ubuntu)"] {
        let named = stamped
            .lines()
            .map(|line| format!("{job}\tRun {job}\t{line}\n"));
        assert_eq!(digest(String::from_iter(named)), shown);
    }
}

/// rtk-ai/rtk#958
#[test]
fn output_that_is_wrapped_in_json_gives_the_digest_of_its_text() {
    let mut plain = requests(30_000) + "panic: test timed out after 2s\n";
    for number in 0..6000 {
        plain += &format!(
            "\ngoroutine {number} [chan receive]:\nshop.worker(0xc000{number})\n\t/app/cart.go:14 +0x2a\n"
        );
    }
    plain += "FAIL\tshop\t2.004s\n";
    assert!(digest(&plain).contains("panic: test timed out"));
    for key in ["Output", "log"] {
        let mut wrapped = json!({"Action": "start"}).to_string() + "\n";
        for line in plain.split_inclusive('\n') {
            wrapped += &format!("{}\n", json!({"Time": "2026-01-02T03:04:05Z", key: line}));
        }
        let shown = digest(wrapped);
        assert!(
            shown.contains("\npanic: test timed out after 2s\n") && !shown.contains("Time"),
            "{shown}"
        );
    }
}

#[test]
fn a_logger_s_record_is_read_with_its_level_and_its_trace() {
    let served = |number| {
        format!(
            "{}\n",
            json!({"level": 30, "msg": "served", "order": number})
        )
    };
    let failed = json!({"level": 50, "msg": "no cart", "err": {"stack": "TypeError: x is null\n    at add (/app/cart.js:3:9)"}});
    let noise = String::from_iter((0..300).map(served));
    let shown = digest(format!("{noise}{failed}\n{noise}"));
    assert!(
        shown.contains("ERROR: no cart\nTypeError: x is null\n    at add"),
        "{shown}"
    );
}

#[test]
fn steps_that_passed_are_left_out_unless_the_failed_one_says_nothing() {
    let passed = format!(
        "##[group]Run seed\n##[endgroup]\n{}Error: no cache\n",
        requests(50)
    );
    for (said, has_earlier) in [
        (format!("cc -c\nin main:\n{ERROR}\n"), false),
        (String::new(), true),
    ] {
        let shown = digest(format!(
            "{passed}##[group]Run acme/check@v1\n##[endgroup]\n{said}##[error]The check failed\n\
             ##[group]Run docker compose logs\n##[endgroup]\nFATAL: no such role\n"
        ));
        assert!(shown.contains(&said) && !shown.contains("FATAL"), "{shown}");
        assert_eq!(shown.contains("no cache"), has_earlier, "{shown}");
    }
}

#[test]
fn no_cut_shows_a_part_of_a_secret() {
    let token = format!("ghp_{}", "Zq7".repeat(12));
    for padding in (150..260).step_by(7).chain([7970, 16_370]) {
        let (before, after) = ("a ".repeat(padding / 2), "b ".repeat(20_000));
        let shown = digest(format!(
            "error: {before}{token} {after}{token} {}\n",
            &before[..padding % 90]
        ));
        assert!(
            shown.starts_with("error: a") && !shown.contains("Zq"),
            "{shown}"
        );
    }
}

#[test]
fn a_failed_job_s_digest_leaves_out_its_last_lines() {
    let output = format!("{ERROR}\n{}", requests(10));
    let lines = job_lines(output.as_bytes(), None, Duration::ZERO);
    assert_eq!(of_numbered(lines, 10, 2000, &Redaction::default()), [ERROR]);
}

#[test]
fn past_its_deadline_a_job_is_read_at_its_start_and_its_end() {
    let middle = requests(30_000);
    let output = format!("{ERROR}\n{middle}FATAL: in the middle\n{middle}the end\n");
    for (within, has_middle) in [(Duration::ZERO, false), (Duration::from_secs(600), true)] {
        let read = texts(job_lines(output.as_bytes(), None, within)).join("\n");
        assert!(read.starts_with(ERROR) && read.ends_with("the end"));
        assert_eq!(read.contains("in the middle"), has_middle);
    }
}

#[test]
fn a_redirect_is_read_from_where_the_job_began() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old run\n3 failed\nCODE=1\n").unwrap();
    let lines = job_lines(b"", Some((file.path(), 8)), Duration::ZERO);
    assert_eq!(texts(lines), ["3 failed", "CODE=1"]);
}

#[test]
fn utf_16_output_is_read_without_the_client_s_marker() {
    let output: Vec<u8> = "\u{feff}één\r\n2 failed\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(digest(&output), "één\n2 failed");
    assert_eq!(
        texts(job_lines(&output, None, Duration::ZERO)),
        ["één", "2 failed"]
    );
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_digest_keeps_to_its_size(output in "(error: |password=a1|[a-c é]{0,90}|\n|\r|\n  at ){0,60}", chars in 0..500_usize) {
        let lines = of_stream(output.as_bytes(), chars, &Redaction::default()).unwrap();
        prop_assert!(size(&lines) <= chars);
    }
}

#[test]
fn of_many_like_errors_the_first_is_shown_with_their_number() {
    let mut output = String::new();
    for name in 'a'..='y' {
        output += &format!(
            "src/checkout/steps/{name}.ts(1,22): error TS2304: Cannot find name '{name}Price' in this scope.\n"
        );
    }
    output += "src/z.ts(3,3): error TS2345: Argument of type 'string' is not assignable.\n";
    let shown = digest(&output);
    assert!(shown.starts_with(output.lines().next().unwrap()), "{shown}");
    assert!(
        shown.contains("\n… 25 like this in all, 19 left out …\nsrc/z.ts"),
        "{shown}"
    );
}

#[test]
fn passing_tests_and_the_runtime_s_frames_are_no_padding() {
    let failure =
        "not ok 9 - sums\n  error: 4 is not 5\n  stack: |-\n    total (file:///app/cart.mjs:3:30)";
    for pass in [
        "test NAME ... ok",
        "test_cart.py::NAME PASSED [ 50%]",
        "  ✓ NAME 1ms",
        "=== RUN   NAME\n--- PASS: NAME (0.00s)",
        "# Subtest: NAME\nok 1 - NAME\n  ---\n  duration_ms: 1\n  ...",
    ] {
        let passes = String::from_iter(
            (1..99).map(|length| pass.replace("NAME", &"n".repeat(length)) + "\n"),
        );
        let frames = "    Test.run (node:internal/test_runner/test:796:25)\n".repeat(2);
        let shown = digest(format!("{passes}{failure}\n{frames}{passes}1 failed\n"));
        assert_eq!(shown, format!("…\n{failure}\n…\n1 failed"));
    }
}

#[test]
fn a_linter_s_findings_are_shown_and_not_the_assertions_that_it_quotes() {
    let mut output = String::from(
        "F821 Undefined name `re`\n --> cart.py:3:9\n  |\n3 | re.match(name)\n  | ^^\n\n",
    );
    for name in 'a'..='y' {
        output += &format!(
            "ANN001 No annotation for `{name}`\n --> test_{name}.py:8:10\n  |\n8 | def test({name}):\n  |          ^\n\
             9 |     assert {name}.status == 200\n  |\n\n"
        );
    }
    let shown = digest(output + "Found 26 errors.\n");
    assert!(
        shown.starts_with("F821 Undefined name `re`\n --> cart.py:3:9\n"),
        "{shown}"
    );
    assert!(shown.contains("25 like this in all"), "{shown}");
}
