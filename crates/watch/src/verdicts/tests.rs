use std::time::Duration;

use proptest::prelude::*;

use super::State::{Failing, Passing, Running, Unclear};
use super::sign::{self, Sign};
use super::{Edit, Judge, Outcome, State, Verdict, prefix};
use crate::clock::{Moment, at_ms};
use crate::line::clean::clean;

const CLEARS: [&str; 4] = ["\x1bc", "\x1b[2J", "\x1b[3J", "\x0c"];

/// Plays a timeline to a judge on a simulated clock, as the watcher's processes would.
#[derive(Default)]
pub struct Player {
    pub judge: Judge,
    pub now_ms: u64,
    unfinished: String,
    lines: u64,
    verdicts: Vec<Verdict>,
}

impl Player {
    pub fn now(&self) -> Moment {
        at_ms(self.now_ms)
    }

    /// Raw output, all read at one moment.
    pub fn write(&mut self, output: &str) -> &mut Self {
        self.unfinished.push_str(output);
        while let Some(end) = self.unfinished.find('\n') {
            let raw: String = self.unfinished.drain(..=end).collect();
            if CLEARS.iter().any(|clear| raw.contains(clear)) {
                self.judge.clear_screen();
            }
            let text = clean(raw.as_bytes(), &mut Vec::new()).into_owned();
            self.lines += 1;
            self.judge
                .read(text.trim_end_matches('\n'), self.lines, self.now());
        }
        // Each write may be read by another process.
        self.judge = serde_json::from_str(&self.stored()).unwrap();
        self.wait(0)
    }

    pub fn stored(&self) -> String {
        serde_json::to_string(&self.judge).unwrap()
    }

    pub fn edit(&mut self, file: &str) -> &mut Self {
        self.edit_by(None, file)
    }

    pub fn edit_by(&mut self, author: Option<&str>, file: &str) -> &mut Self {
        let author = author.map(str::to_owned);
        self.judge.edit(
            Edit {
                author,
                at: self.now(),
            },
            file,
        );
        self
    }

    /// Offers a sample, which the judge gets only if it wants one.
    pub fn cpu(&mut self, used_ms: u64) -> &mut Self {
        if self.judge.wants_cpu_every().is_some() {
            self.judge
                .sample_cpu(Duration::from_millis(used_ms), self.now());
        }
        self
    }

    pub fn wait(&mut self, ms: u64) -> &mut Self {
        self.now_ms += ms;
        self.verdicts.extend(self.judge.look(self.now()));
        assert!(self.judge.next_look().is_none_or(|next| next > self.now()));
        assert!(self.state() != State::Running || self.judge.next_look().is_some());
        self
    }

    pub fn state(&self) -> State {
        self.judge.state()
    }

    pub fn take(&mut self) -> Vec<Verdict> {
        std::mem::take(&mut self.verdicts)
    }

    /// What the verdicts since the last call said.
    pub fn told(&mut self) -> Vec<State> {
        self.take()
            .iter()
            .map(|verdict| verdict.outcome.state())
            .collect()
    }
}

const TSC_START: &str = "File change detected. Starting incremental compilation...\n";
const TSC_PASS: &str = "Found 0 errors. Watching for file changes.\n";
const TSC_FAIL: &str = "cart.ts(1,7): error TS2304: Cannot find name 'ledger'.\nFound 1 error. Watching for file changes.\n";
const TRACEBACK: &str =
    "Traceback (most recent call last):\n  File \"app.py\", line 5, in index\nKeyError: 'tax'\n";

/// A shell whose first output is long past.
fn after(output: &str) -> Player {
    let mut player = Player::default();
    player.write(output).wait(20_000).take();
    player
}

/// A shell that has also answered an edit with the same output.
fn after_two(output: &str) -> Player {
    let mut player = after(output);
    player
        .edit("cart.ts")
        .wait(100)
        .write(output)
        .wait(20_000)
        .take();
    player
}

fn failure_text(verdict: &Verdict) -> String {
    let Outcome::Failed { lines } = &verdict.outcome else {
        panic!("{verdict:?}")
    };
    lines.iter().map(|(_, text)| format!("{text}\n")).collect()
}

#[test]
fn a_pass_from_before_an_edit_does_not_answer_it() {
    let mut tsc = after(TSC_PASS);
    assert_eq!(tsc.edit("cart.ts").wait(300).state(), Running);
    assert!(tsc.judge.is_unanswered(&None));
    // The end is known to be the last stage, so no time passes.
    let [verdict] = &tsc.write(TSC_START).write(TSC_FAIL).take()[..] else {
        panic!()
    };
    assert!(failure_text(verdict).contains("ledger"));
    assert_eq!(
        (verdict.began, verdict.edits[0].at),
        (at_ms(20_300), at_ms(20_000))
    );
    assert!(!tsc.judge.is_unanswered(&None));
}

#[test]
fn a_backlog_ends_in_the_state_of_its_last_run() {
    let tsc = [TSC_START, TSC_FAIL, TSC_START, TSC_PASS].concat();
    let webpack = "asset main.js\ncompiled with 1 error\nasset main.js\ncompiled successfully\n";
    for backlog in [&tsc, webpack] {
        assert_eq!(
            Player::default().write(backlog).wait(1000).told(),
            [Failing, Passing]
        );
    }
}

#[test]
fn an_edit_during_a_slow_first_compile_is_answered_by_the_next_run() {
    let mut tsc = Player::default();
    tsc.write("Starting compilation in watch mode...\n")
        .wait(2000)
        .edit("cart.ts");
    assert_eq!(tsc.wait(9000).write(TSC_PASS).wait(1200).state(), Running);
    assert!(tsc.judge.is_unanswered(&None));
    let [stale, fresh] = &tsc.write(TSC_START).write(TSC_FAIL).take()[..] else {
        panic!()
    };
    assert_eq!((stale.began, stale.edits.len()), (at_ms(0), 0));
    assert_eq!((fresh.outcome.state(), fresh.edits.len()), (Failing, 1));
}

#[test]
fn an_ignored_edit_leaves_the_state_standing_within_two_seconds() {
    for (output, state) in [(TSC_PASS, Passing), (TSC_FAIL, Failing)] {
        let mut tsc = after_two(output);
        assert_eq!(tsc.edit("README.md").wait(1500).state(), state);
        assert!(!tsc.judge.is_unanswered(&None));
        assert_eq!(tsc.wait(60_000).told(), []);
    }
}

#[test]
fn a_quick_rename_that_ends_well_ends_in_a_pass_for_its_last_edit() {
    let tsc = (
        [TSC_START, TSC_FAIL].concat(),
        [TSC_START, TSC_PASS].concat(),
    );
    let sass = (
        "Error: Undefined variable.\n".into(),
        "Compiled a.scss to a.css.\n".into(),
    );
    for (failure, pass) in [tsc, sass] {
        let mut tool = after(&pass);
        for file in ["a", "b", "c", "d"] {
            tool.edit(file).wait(200).write(&failure).wait(200);
        }
        let last_edit = tool.edit("e").now();
        let mut verdicts = tool.wait(200).write(&pass).wait(10_000).take();
        verdicts.retain(|verdict| verdict.began >= last_edit);
        assert!(
            matches!(
                &verdicts[..],
                [Verdict {
                    outcome: Outcome::Passed,
                    ..
                }]
            ),
            "{verdicts:?}"
        );
    }
}

#[test]
fn a_run_names_the_authors_of_its_edits() {
    let mut tsc = after(TSC_PASS);
    tsc.edit_by(Some("a1"), "cart.ts")
        .wait(100)
        .write(TSC_START);
    assert!(tsc.judge.is_unanswered(&Some("a1".into())) && !tsc.judge.is_unanswered(&None));
    assert_eq!(
        tsc.write(TSC_FAIL).take()[0].edits[0].author.as_deref(),
        Some("a1")
    );
    assert_eq!(
        tsc.wait(9000).write(TSC_START).write(TSC_FAIL).take()[0].edits,
        []
    );
}

#[test]
fn a_command_is_an_edit_only_if_a_run_begins_during_it_or_just_after() {
    for (delay, edits) in [(1900, 1), (2100, 0)] {
        let mut tsc = after(TSC_PASS);
        tsc.judge.begin_command(None, tsc.now());
        assert_eq!(tsc.wait(30_000).state(), Passing);
        tsc.judge.end_command(None, tsc.now());
        assert_eq!(
            tsc.wait(delay).write(TSC_START).write(TSC_FAIL).take()[0]
                .edits
                .len(),
            edits
        );
    }
}

#[test]
fn a_run_that_is_over_before_the_editing_call_returns_answers_it() {
    let mut tsc = after_two(TSC_PASS);
    tsc.judge.begin_command(None, tsc.now());
    let at = tsc.wait(10).now();
    let verdicts = tsc.wait(10).write(TSC_START).write(TSC_FAIL).take();
    assert_eq!(verdicts[0].edits.len(), 1);
    tsc.wait(10)
        .judge
        .edit(Edit { author: None, at }, "cart.ts");
    assert!(!tsc.judge.is_unanswered(&None));
    assert_eq!((tsc.wait(9000).told(), tsc.state()), (vec![], Failing));

    let mut vet = Player::default();
    vet.wait(20).write("main.go:7:14: undefined: ledger\n");
    vet.judge.edit(
        Edit {
            author: None,
            at: at_ms(10),
        },
        "main.go",
    );
    assert_eq!(vet.wait(9000).told(), [Failing]);
    assert!(vet.judge.is_watcher());
}

// Reported as rtk-ai/rtk#2874.
#[test]
fn a_stated_failure_outweighs_a_stated_pass() {
    for output in [
        " Tests  1 passed (1)\n Errors  1 error\n FAIL  Tests failed. Watching for file changes...\n",
        "Jest: \"global\" coverage threshold for lines (90%) not met: 50%\nTests: 1 passed, 1 total\n",
    ] {
        let mut tests = after_two("Tests: 1 passed, 1 total\n");
        assert_eq!(
            tests
                .edit("cart.ts")
                .wait(100)
                .write(output)
                .wait(9000)
                .told(),
            [Failing]
        );
    }
}

// Reported as microsoft/vscode#158821.
#[test]
fn one_tools_pass_does_not_clear_anothers_failure() {
    for form in [
        "[N] ",
        "N-1  | ",
        "12:00:01 N.1 | ",
        "@shop/N:dev: ",
        "apps/N dev: ",
    ] {
        let from = |name, text: &str| -> String {
            text.lines()
                .map(|line| format!("{}{line}\n", form.replace('N', name)))
                .collect()
        };
        let mut shell = Player::default();
        shell
            .write("> shop@1.0.0 dev\n")
            .write(&from("api", TSC_FAIL))
            .write(&from("web", TSC_PASS));
        assert_eq!(shell.wait(9000).told(), [Failing], "{form}");
        shell
            .edit("web.ts")
            .write(&from("web", TSC_START))
            .write(&from("web", TSC_PASS));
        assert_eq!((shell.wait(9000).told(), shell.state()), (vec![], Failing));
        shell
            .edit("api.ts")
            .write(&from("api", TSC_START))
            .write(&from("api", TSC_PASS));
        assert_eq!(
            (shell.wait(1500).told(), shell.state()),
            (vec![Passing], Passing)
        );
    }
}

#[test]
fn a_tool_that_is_first_heard_after_an_edit_answers_it() {
    let mut shell = after(&format!("[web] {TSC_PASS}[api] {TSC_PASS}"));
    shell
        .edit("a.py")
        .wait(100)
        .write(&format!("[web] {TSC_START}[web] {TSC_PASS}"));
    let verdicts = shell
        .wait(300)
        .write("[lint] a.py:1:7: undefined name 'x'\n")
        .wait(9000)
        .take();
    assert!(
        matches!(&verdicts[..], [Verdict { edits, .. }] if edits.len() == 1),
        "{verdicts:?}"
    );
    assert_eq!(shell.state(), Failing);
}

#[test]
fn a_server_that_is_up_before_it_fails_to_load_is_not_left_passing() {
    let mut server = Player::default();
    server
        .write("Uvicorn running on http://127.0.0.1:8000\n")
        .wait(2000);
    assert_eq!(server.write(TRACEBACK).wait(9000).state(), Unclear);
}

#[test]
fn a_failed_test_waits_for_its_report_as_long_as_healthy_runs_pause() {
    let mut tests = Player::default();
    tests
        .write("test adds ... ok\n")
        .wait(2000)
        .write("2 passed\n")
        .wait(9000)
        .take();
    tests
        .edit("a")
        .wait(100)
        .write("test adds ... FAILED\n")
        .wait(2000);
    let verdicts = tests
        .write("left: 4103\n1 passed; 1 failed\n")
        .wait(9000)
        .take();
    assert!(failure_text(&verdicts[0]).contains("4103"));
}

#[test]
fn a_bundler_with_no_prefix_does_not_clear_a_type_error() {
    let mut shell = after(TSC_PASS);
    shell
        .edit("cart.ts")
        .write(TSC_START)
        .write(TSC_FAIL)
        .wait(2000);
    shell.write("build started\nbuilt in 8ms\n");
    assert_eq!(shell.wait(9000).told(), [Failing]);
    shell.edit("a.css").write("[vite] hmr update /a.css\n");
    assert_eq!(shell.wait(9000).told(), [Unclear]);
}

#[test]
fn a_prefix_holds_for_every_frame_of_its_line() {
    let mut shell = after(&format!("[0] {TSC_FAIL}").replace("\nFound", "\n[0] Found"));
    shell.write(&format!(
        "[1] {TSC_PASS}[1] \x1b[2J\x1b[H{TSC_START}[1] 50%\r{TSC_PASS}"
    ));
    assert_eq!(shell.wait(9000).state(), Failing);
    shell.write(&format!("[0] \x1b[2J\x1b[H{TSC_START}[0] 50%\r{TSC_PASS}"));
    assert_eq!(shell.wait(9000).state(), Passing);
}

#[test]
fn what_one_tool_prints_is_no_prefix() {
    for line in [
        "[INFO] x",
        "[12:00:01] x",
        "[1/3] x",
        "  3 | x",
        "cart.py:2: x",
        "test result: ok",
    ] {
        assert_eq!(prefix::split(line), None, "{line}");
    }
}

// Reported as RoccoC/webpack-build-notifier#71.
#[test]
fn a_run_with_several_stages_ends_with_its_last() {
    let mut webpack = Player::default();
    for _ in 0..2 {
        webpack
            .write("webpack compiled successfully\nType-checking in progress...\n")
            .wait(2500);
        webpack.write("ERROR in ./src/cart.ts:1:7\nTS2304: Cannot find name 'ledger'.\n");
        assert_eq!(webpack.wait(9000).told(), [Failing]);
        webpack.edit("other.ts").wait(100);
    }
}

#[test]
fn a_last_stage_is_learned_from_earlier_runs() {
    let mut tool = Player::default();
    tool.write("Found 0 errors\n")
        .wait(7000)
        .write("BUILD SUCCESS\n")
        .wait(9000)
        .take();
    tool.edit("a").wait(100).write("Found 0 errors\n");
    assert_eq!(tool.wait(7000).state(), Running);
    assert_eq!(tool.write("BUILD SUCCESS\n").wait(1000).told(), [Passing]);
    tool.wait(9000)
        .edit("a")
        .wait(100)
        .write("Found 0 errors\nLinken abgebrochen\n");
    assert_eq!(tool.wait(20_000).told(), [Unclear]);
}

#[test]
fn a_start_line_and_silence_clear_nothing() {
    let mut tsc = after(TSC_FAIL);
    assert_eq!(
        tsc.edit("cart.ts").write(TSC_START).wait(7000).state(),
        Running
    );
    assert_eq!(tsc.write(TSC_FAIL).told(), [Failing]);
}

#[test]
fn a_test_that_stays_red_comes_with_its_assertion() {
    let run = "RERUN  a.ts\n × SAVE20 39ms\n   → expected 80 to be 75\n Tests  1 failed (1)\n FAIL  Tests failed. Watching for file changes...\n";
    let verdicts = after(run).edit("other.ts").write(run).take();
    assert!(failure_text(&verdicts[0]).contains("expected 80 to be 75"));
}

#[test]
fn an_error_that_a_passing_test_logs_is_no_failure() {
    let mut tests = after_two("3 passed in 0.1s\n");
    tests.edit("cart.ts").wait(100).write(TRACEBACK).wait(3000);
    assert_eq!(
        tests.write("3 passed in 3.1s\n").wait(9000).told(),
        [Passing]
    );
}

#[test]
fn an_unclear_run_hands_over_what_is_new_in_it() {
    let mut tool = after("Übersetze\nfertig\n");
    let verdicts = tool
        .edit("a")
        .wait(100)
        .write("Übersetze\nKlammer fehlt\n")
        .wait(5000)
        .take();
    let new_lines = vec![(4, "Klammer fehlt".into())];
    assert_eq!(
        verdicts[0].outcome,
        Outcome::Unclear {
            new_lines,
            has_new_errors: false,
            is_failure_gone: false
        }
    );
}

#[test]
fn a_silent_tool_passes_only_if_it_can_have_run() {
    let broken = || {
        let mut vet = Player::default();
        vet.edit("main.go")
            .wait(400)
            .write("main.go:7:14: undefined: ledger\n")
            .wait(9000);
        assert_eq!(vet.told(), [Failing]);
        vet
    };
    let sampled = |file, ms_per_sample: u64| {
        let mut vet = broken();
        vet.edit(file).cpu(0);
        for sample in 1..=40 {
            vet.wait(250).cpu(ms_per_sample * sample.min(28));
            assert!(ms_per_sample == 0 || sample > 28 || vet.state() == Running);
        }
        vet.state()
    };
    assert_eq!(broken().edit("main.go").wait(9000).state(), Passing);
    assert_eq!(broken().edit("README.md").wait(9000).state(), Failing);
    assert_eq!(sampled("other.go", 200), Passing);
    assert_eq!(sampled("README.md", 0), Failing);
    assert_eq!(sampled("main.go", 0), Unclear);
}

/// A word that no other number gives, so that each line with one is of a new kind.
fn word(number: u64) -> String {
    let digits = number.to_string();
    digits.bytes().map(|digit| (digit + 49) as char).collect()
}

/// Each is a name, the first output, and the later output by its number.
type Bystander = (&'static str, &'static str, fn(u64) -> String);

const BYSTANDERS: [Bystander; 11] = [
    ("requests", "Listening on :80\n", |n| {
        format!("127.0.0.1 \"GET /orders/{n} HTTP/1.1\" 500 -\n")
    }),
    ("chatty server", "Listening on :80\n", |n| {
        format!("INFO user {} signed in\n", word(n))
    }),
    ("server with errors", "Listening on :80\n", |n| {
        match n % 7 {
            3 => format!("ERROR cannot reach {}\n", word(n)),
            5 => TRACEBACK.into(),
            _ => format!("INFO polled queue {n}\n"),
        }
    }),
    ("worker", "Worker up\n", |n| {
        format!("ERROR mailer: job {n} failed: mailbox full\n")
    }),
    ("training", "Loading\n", |n| {
        format!("epoch {n}: loss 0.{n}, error 0.2\ncheckpoint {n} saved successfully\n")
    }),
    ("training with no banner", "", |n| {
        format!("step {n} loss 0.{n}\nsaved\n")
    }),
    ("build", "   Compiling shop v0.1.0\n", |n| {
        format!("   Compiling {} v1.{n}.0\n", word(n))
    }),
    ("tests", "running 40 tests\n", |n| {
        format!("test {} ... ok\n", word(n))
    }),
    ("tail", "12:00:00 INFO import done\n", |n| match n % 5 {
        2 => format!("12:00:{n} ERROR {} timed out\n", word(n)),
        _ => format!("12:00:{n} INFO {} imported\n", word(n)),
    }),
    ("download", "Saving to: 'data.tar'\n", |n| {
        format!("{n}00K .......... .......... {n}% 1.2M 9s\n")
    }),
    ("sleep", "", |_| String::new()),
];

#[test]
fn a_shell_that_is_no_watcher_stays_silent_whatever_is_edited_meanwhile() {
    for (name, banner, log) in BYSTANDERS {
        for (gap, lines_per_edit) in [(100, 30), (700, 1), (2000, 1), (2000, 3), (8000, 1)] {
            let case = format!("{name}, every {gap} ms");
            let mut shell = Player::default();
            shell.write(banner);
            for n in 1..100 {
                shell.wait(gap);
                let is_edit_old = gap * lines_per_edit >= 2000 && n % lines_per_edit == 0;
                assert!(!is_edit_old || !shell.judge.is_unanswered(&None), "{case}");
                if n % lines_per_edit == 0 {
                    shell.edit("model.py");
                }
                shell.cpu(n * gap).wait(100).write(&log(n));
            }
            for verdict in shell.wait(9000).take() {
                let is_alarm = matches!(
                    verdict.outcome,
                    Outcome::Failed { .. }
                        | Outcome::Unclear {
                            has_new_errors: true,
                            ..
                        }
                );
                assert!(!is_alarm && verdict.edits.is_empty(), "{case}: {verdict:?}");
            }
            assert!(!shell.judge.is_watcher(), "{case}");
        }
    }
}

#[test]
fn a_test_run_that_began_before_an_edit_does_not_fail_because_of_it() {
    for gap in [500, 3000, 9000] {
        let mut job = Player::default();
        job.write("Finished in 2s\nrunning 2 tests\ntest adds ... ok\n")
            .wait(gap);
        job.edit("cart.rs").wait(200);
        job.write("test taxes ... FAILED\nat tests/tax.rs:3:9\n1 passed; 1 failed\n");
        let verdicts = [job.wait(9000).take(), job.judge.finish()].concat();
        assert!(
            verdicts.iter().all(|verdict| verdict.edits.is_empty()),
            "{gap}"
        );
        assert!(!job.judge.is_watcher(), "{gap}");
    }
}

#[test]
fn a_job_whose_only_output_is_its_failure_is_no_watcher() {
    let mut job = Player::default();
    job.edit("cart.c")
        .wait(200)
        .write("cart.c:3:9: error: no ledger\n");
    assert_eq!(job.judge.finish()[0].edits, []);
    assert!(!job.judge.is_watcher());
}

#[test]
fn a_rerun_that_says_nothing_passes_if_it_repeats_an_untroubled_start() {
    let start = "Lade Preise\nLaden offen\n";
    for (first, rerun, state) in [
        (start, start, Passing),
        (start, "Tschüss\nLade Preise\nLaden offen\n", Passing),
        (start, "Lade Preise\nKlammer fehlt\n", Unclear),
        (
            start,
            "Lade Preise\ncart.rb Zeile drei\nLaden offen\n",
            Unclear,
        ),
        (start, "cart.rb:3: Klammer fehlt\n", Failing),
        (
            "cart.rb:3: Klammer fehlt\n",
            "cart.rb:3: Klammer fehlt\n",
            Unclear,
        ),
    ] {
        let mut tool = after(first);
        tool.edit("src/cart.rb").wait(200).write(rerun);
        assert_eq!(tool.wait(9000).told(), [state], "{rerun}");
    }
}

#[test]
fn a_slow_rerun_is_known_by_a_line_from_the_end_of_the_first_run() {
    let mut cargo = after("Compiling serde v1.0.9\nCompiling shop v0.1.0\nFinished in 9s\n");
    cargo
        .edit("lib.rs")
        .wait(200)
        .write("Compiling shop v0.1.0\n");
    assert!(cargo.wait(4000).judge.is_unanswered(&None));
    let verdicts = cargo.write("error[E0425]: no ledger\n").wait(9000).take();
    assert_eq!(
        (verdicts[0].outcome.state(), verdicts[0].edits.len()),
        (Failing, 1)
    );
}

#[test]
fn an_edit_during_a_silent_run_is_answered_by_the_run_after_it_too() {
    let (pass, failure) = (
        "3 passed in 4s\n",
        "FAILED test_cart.py::test_total\n1 failed, 2 passed in 4s\n",
    );
    // The user's own break, much later, is put down to nobody.
    for (silence, editors) in [(4000, 1), (20_000, 0)] {
        let mut tests = after(pass);
        tests.edit("cart.py").wait(4000).write(pass).wait(20_000);
        for tick in 0..16 {
            if tick % 8 == 0 {
                tests.edit("cart.py");
            }
            tests.cpu(tick * 250).wait(250);
        }
        tests.write(pass).wait(silence).take();
        let verdicts = tests.write(failure).wait(9000).take();
        let told = (verdicts[0].outcome.state(), verdicts[0].edits.len());
        assert_eq!(told, (Failing, editors));
    }
}

#[test]
fn a_varied_log_stops_changing_the_stored_state() {
    let mut server = after("Listening on :80\n");
    let mut log = |from| {
        for n in from..from + 100 {
            server.wait(50).write(&format!("{} signed in\n", word(n)));
        }
        server.stored()
    };
    assert_eq!(log(0), log(100));
}

#[test]
fn a_job_that_fails_some_time_after_an_edit_is_no_watcher() {
    let mut job = after("Compiling shop\n");
    job.edit("a.rs")
        .wait(4000)
        .write("error: linking failed\n1 error\n")
        .wait(9000);
    assert!(!job.judge.is_watcher());
}

#[test]
fn a_requests_error_is_no_run() {
    let mut server = after("Listening on :80\n");
    server
        .edit("a.py")
        .wait(300)
        .write(TRACEBACK)
        .write("\"GET / HTTP/1.1\" 500 -\n");
    assert_eq!(
        (server.wait(9000).told(), server.state()),
        (vec![], Passing)
    );
}

#[test]
fn a_healthy_log_line_leaves_the_stored_state_alone() {
    let mut server = after(include_str!(
        "../../../../tests/data/watchers/uvicorn-json.log"
    ));
    let stored = server.write("synced 1 orders\n").stored();
    server
        .wait(900)
        .write("synced 22 orders\n\"GET /new HTTP/1.1\" 200\n{\"msg\": \"1 error\"}\n");
    assert_eq!((server.stored(), server.state()), (stored, Passing));
}

#[test]
fn a_long_run_keeps_its_first_error_and_its_end() {
    let filler = "some detail\n".repeat(1000);
    let output = format!("{filler}a.c:1:1: error: first\n{filler}the last line\n");
    let mut tool = Player::default();
    tool.write(&output);
    let text = failure_text(&tool.judge.finish()[0]);
    assert!(
        text.contains("error: first") && text.ends_with("the last line\n") && text.len() < 3000
    );
}

#[test]
fn figures_are_read_in_any_order_and_language() {
    for (sign, lines) in [
        (
            Sign::Tally,
            &[
                "Passed: 3 Failed: 0",
                "Tests run: 2, Failures: 0",
                "0 Fehler gefunden.",
                "Найдено ошибок: 0.",
                "找到 0 个错误。",
                "[ FAIL 0 | WARN 0 | PASS 3 ]",
                "ok  \texample.com/cart\t0.01s",
                "exited with code 0",
            ][..],
        ),
        (
            Sign::Failure,
            &[
                "1 success / 1 failure / 0 errors",
                "Failed: 1, Passed: 2",
                "3 passed 1 failed",
                "2 erreurs trouvées.",
                "FAILED | 0 passed",
                "a.c:2:3: Fehler: x",
                "exit status 2",
            ],
        ),
        (
            Sign::Plain,
            &["> 3 | throw new Error('x')", "cc -Werror -c errors.c"],
        ),
        (Sign::Tick, &["✓ reports that the build failed"]),
        (Sign::Ready, &["Tienda abierta en http://localhost:3000/"]),
        (Sign::Error, &["Srv 0 09:05:07 +0000 ERROR: no such name"]),
        (
            Sign::Warning,
            &["a.c:2:3: Warnung: x", "warning: 'error' is never read"],
        ),
    ] {
        for line in lines {
            assert_eq!(sign::read(line).sign, sign, "{line}");
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    /// `Player::wait` checks that every look makes progress.
    #[test]
    fn any_timeline_comes_to_rest(
        steps in prop::collection::vec((0..3000u64, 0..8usize, "(\\[[ab]\\] )?\\PC{0,20}\n"), 0..40)
    ) {
        let mut shell = Player::default();
        for (ms, kind, text) in steps {
            shell.wait(ms);
            match kind {
                0 => shell.edit(&text),
                1 => shell.cpu(ms),
                2..6 => shell.write([TSC_START, TSC_PASS, TSC_FAIL, TRACEBACK][kind - 2]),
                _ => shell.write(&text),
            };
        }
        prop_assert_ne!(shell.wait(61_000).state(), Running);
        prop_assert_eq!((shell.judge.next_look(), shell.judge.wants_cpu_every()), (None, None));
    }
}

#[test]
fn runs_that_one_command_sets_off_are_judged_one_by_one() {
    let start = "[watch] build started (change: \"cart.js\")\n";
    let broken = "✘ [ERROR] Unexpected \";\"\n    cart.js:1:58:\n1 error\n[watch] build finished\n";
    for first_gap in [0, 20, 3000] {
        let mut tool = Player::default();
        tool.judge.begin_command(None, tool.now());
        tool.write("[watch] build finished, watching for changes...\n");
        tool.wait(first_gap).write(start).write(broken);
        tool.wait(20).write(start).write(broken);
        tool.wait(20).write(start).write("[watch] build finished\n");
        assert_eq!(tool.wait(6000).state(), Passing, "{first_gap}");
    }
}

#[test]
fn a_request_s_error_just_before_a_restart_is_the_old_code_s() {
    let restart = " * Detected change in '/app/shop.py', reloading\n * Restarting with stat\n";
    let trace = "Traceback (most recent call last):\n  File \"/app/shop.py\", line 14\nSyntaxError: expected ':'\n";
    let request = |status| {
        format!("127.0.0.1 - - [27/Dec/2026 07:30:39] \"GET /stock HTTP/1.1\" {status} -\n")
    };
    let mut server = Player::default();
    server
        .write(" * Running on http://127.0.0.1:5000\n")
        .wait(7000);
    server.edit("/app/shop.py").wait(300).write(restart);
    server
        .wait(300)
        .write(trace)
        .write(&request(500))
        .wait(7000);
    assert_eq!(server.state(), Failing);
    server.take();
    server.edit("/app/shop.py").wait(200);
    server.write(trace).write(&request(500)).wait(300);
    server.write(restart).wait(500).write(&request(200));
    assert!(!server.wait(7000).told().contains(&Failing));
    assert_ne!(server.state(), Failing);
}

#[test]
fn a_server_that_dies_at_its_first_request_after_an_edit_has_not_passed() {
    let restart = "Restarting 'main.mjs'\nListening on http://localhost:5056\nGET /posts 200\n";
    for (file, state) in [("main.mjs", Failing), ("other.mjs", Passing)] {
        let mut server = after("Listening on http://localhost:5056\n");
        server
            .edit("/app/main.mjs")
            .wait(300)
            .write(restart)
            .wait(100);
        server.write(&format!(
            "file:///app/{file}:12\nTypeError: Buffer.join is not a function\n"
        ));
        assert_eq!(server.wait(7000).state(), state, "{file}");
    }
}
