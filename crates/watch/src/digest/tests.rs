mod fit;

use std::path::Path;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::job::{Job, JobOutput, Report};
use super::pick::size;
use super::{of_lines, of_stream};
use crate::outcome::Outcome;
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

fn report_on(
    command: &str,
    code: i64,
    output: &[u8],
    redirect: Option<(&Path, u64)>,
    within: Duration,
) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    let marker = format!("\n[exited with code {code}]\n");
    std::fs::write(&file, [output, marker.as_bytes()].concat()).unwrap();
    let job = Job {
        command,
        code,
        output: file.path(),
        redirect,
    };
    let output = JobOutput::read(&job, Instant::now() + within).unwrap();
    output.report(&Redaction::default(), 2400)
}

#[derive(Deserialize)]
struct Recorded {
    command: String,
    exit: i64,
    outcome: String,
    output: String,
    #[serde(default)]
    must_show: Vec<String>,
}

#[test]
fn each_recorded_job_has_its_outcome_and_shows_its_cause() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/jobs");
    let paths: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(paths.len() >= 50);
    for path in paths {
        let job: Recorded = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let report = report_on(
            &job.command,
            job.exit,
            job.output.as_bytes(),
            None,
            Duration::ZERO,
        );
        assert_eq!(
            report.outcome == Outcome::Passed,
            job.outcome == "pass",
            "{path:?}"
        );
        let told = [report.digest, report.last_lines].concat();
        assert!(size(&told) <= 2400, "{path:?}");
        assert_eq!(told.is_empty(), job.outcome == "pass", "{path:?}");
        for cause in job.must_show {
            assert!(
                told.join("\n").contains(&cause),
                "{path:?} lacks {cause}: {told:#?}"
            );
            assert!(
                digest(&job.output).contains(&cause),
                "{path:?} lacks {cause}"
            );
        }
    }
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
    let report = report_on("make", 2, output.as_bytes(), None, Duration::ZERO);
    assert_eq!(report.last_lines, requests(10).lines().collect::<Vec<_>>());
    assert_eq!(report.digest, [ERROR]);
}

#[test]
fn past_its_deadline_a_report_reads_a_file_s_start_and_end() {
    let middle = requests(30_000);
    let output = format!("{ERROR}\n{middle}FATAL: in the middle\n{middle}the end\n");
    for (within, has_middle) in [(Duration::ZERO, false), (Duration::from_secs(600), true)] {
        let report = report_on("make", 2, output.as_bytes(), None, within);
        let shown = report.digest.join("\n");
        assert!(shown.contains(ERROR), "{shown}");
        assert_eq!(shown.contains("in the middle"), has_middle);
        assert_eq!(report.last_lines[9], "the end");
    }
}

#[test]
fn a_redirect_is_read_from_where_the_job_began() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old run\n3 failed\nCODE=1\n").unwrap();
    let command = r#"sh check.sh >> check.log 2>&1; echo "CODE=$?" >> check.log"#;
    let report = report_on(command, 0, b"", Some((file.path(), 8)), Duration::ZERO);
    assert_eq!(report.outcome, Outcome::FailedWithCodeZero);
    assert_eq!(report.digest, ["3 failed", "CODE=1"]);
}

#[test]
fn utf_16_output_is_read_without_the_client_s_marker() {
    let output: Vec<u8> = "\u{feff}één\r\n2 failed\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(digest(&output), "één\n2 failed");
    assert_eq!(
        report_on("test", 1, &output, None, Duration::ZERO).last_lines,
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
