use proptest::prelude::*;

use super::*;

const UVICORN: &str = include_str!("../../../../../tests/data/watchers/uvicorn-json.log");

fn numbered(text: &str) -> Vec<(u64, String)> {
    (1..).zip(text.lines().map(str::to_owned)).collect()
}

fn fold(text: &str) -> Vec<String> {
    let folded = fold_library_frames(numbered(text));
    folded.into_iter().map(|(_, line)| line).collect()
}

/// The numbers of the lines that are left, with `…` after that of a marker.
fn outline(text: &str) -> String {
    let mut numbers = Vec::new();
    for (number, line) in fold_library_frames(numbered(text)) {
        let mark = if line.starts_with('…') { "…" } else { "" };
        numbers.push(format!("{number}{mark}"));
    }
    numbers.join(" ")
}

#[test]
fn a_server_s_traceback_keeps_only_the_project_s_frames() {
    let start = UVICORN.find("500 Internal Server Error").unwrap();
    let end = UVICORN.find("KeyError").unwrap() + "KeyError".len();
    let folded = fold(&UVICORN[start..end]);
    assert_eq!(
        folded,
        [
            "500 Internal Server Error",
            "ERROR:    Exception in ASGI application",
            "Traceback (most recent call last):",
            "… 27 library frames left out …",
            "  File \"/home/dev/app/app.py\", line 23, in boom",
            "    return load(uid)",
            "           ^^^^^^^^^",
            "  File \"/home/dev/app/app.py\", line 19, in load",
            "    def load(uid): return {}[\"email\"]",
            "                          ~~^^^^^^^^^",
            "KeyError",
        ]
    );
}

#[test]
fn pytest_s_own_form_of_a_traceback_is_folded_too() {
    let trace = "\
.venv/lib/python3.11/site-packages/werkzeug/test.py:1166: in get
    return self.open(*args, **kw)
           ^^^^^^^^^^^^^^^^^^^^^^
.venv/lib/python3.11/site-packages/flask/app.py:902: in dispatch_request
    return view(**view_args)
shop/api.py:22: in posts
    return row[\"created\"]
E   IndexError: No item with that key";
    assert_eq!(outline(trace), "1… 6 7 8");
}

#[test]
fn a_server_s_failure_folds_to_a_fraction_of_an_event() {
    let start = UVICORN.find("INFO:     127.0.0.1:40394").unwrap();
    let end = UVICORN.find("KeyError: 'email'").unwrap() + "KeyError: 'email'".len();
    let whole = UVICORN[start..end].chars().count();
    let folded = fold(&UVICORN[start..end]).join("\n").chars().count();
    println!("{whole} characters fold to {folded}");
    assert!(folded <= 1100);
}

#[test]
fn captured_traces_fold() {
    let java = include_str!("../../../../../tests/data/logs-tuning/junit4-fail.log");
    assert_eq!(outline(java), "1 2 3 4 5 6 7 8… 11 12 13 14 15");
    let node = include_str!("../../../../../tests/data/logs/node-crash.log");
    assert_eq!(outline(node), "1 2 3 4 5 6 7 8 9… 11 12");
}

#[test]
fn a_process_manager_s_prefix_does_not_hide_frames() {
    let flask = include_str!("../../../../../tests/data/logs-tuning/flask-request-exception.log");
    for prefix in ["api-1  | ", "[api] "] {
        let prefixed: Vec<_> = flask
            .lines()
            .map(|line| format!("{prefix}{line}"))
            .collect();
        assert_eq!(
            outline(&prefixed.join("\n")),
            "1 2 3 4 5 6 7 8… 20 21 22 23 24"
        );
    }
}

#[test]
fn each_runtime_s_library_frames_fold() {
    let go = "goroutine 7 [running]:\n\
        shop.cart()\n\t/home/x/go/src/shop/cart.go:9 +0x1d\n\
        net/http.HandlerFunc.ServeHTTP(0x0)\n\t/usr/local/go/src/net/http/server.go:2136 +0x29\n\
        github.com/go-chi/chi.(*Mux).ServeHTTP(0x0)\n\t/home/x/go/pkg/mod/github.com/go-chi/chi@v1/mux.go:7\n\
        main.main()\n\t/home/x/go/src/shop/main.go:4 +0x2e";
    assert_eq!(outline(go), "1 2 3 4… 8 9");
    let rust = "stack backtrace:\n   0: rust_begin_unwind\n      at /rustc/1f/library/std/src/panicking.rs:6:5\
        \n   1: core::panicking::panic_fmt\n      at /rustc/1f/library/core/src/panicking.rs:7:14\
        \n   2: shop::main\n      at ./src/main.rs:3:21\n   3: core::ops::function::FnOnce::call_once";
    assert_eq!(outline(rust), "1 2 3 4… 6 7 8…");
    let ruby = "/usr/lib/ruby/3.1.0/json/common.rb:216:in `parse': bad (JSON::ParserError)\n\
        \tfrom /var/lib/gems/3.1.0/gems/rack-3.0.0/lib/rack/a.rb:4:in `call'\n\tfrom app.rb:4:in `<main>'";
    assert_eq!(outline(ruby), "1 2… 3");
    let dotnet = "System.FormatException: bad\n   at System.Number.ThrowFormatException(String s)\
        \n   at System.Int32.Parse(String s, IFormatProvider p)\n   at Shop.Cart.Add() in /src/Cart.cs:line 9";
    assert_eq!(outline(dotnet), "1 2 3… 4");
    let php = "#0 /srv/app/vendor/a/Db.php(3): run()\n#1 /srv/app/vendor/a/Router.php(8): query()\n\
        #2 /srv/app/index.php(5): route()\n#3 {main}";
    assert_eq!(outline(php), "1 2… 3 4");
}

#[test]
fn a_project_under_a_system_path_is_no_library() {
    let python = "  File \"/usr/src/app/lib/python_tools/a.py\", line 1, in f\n    g()\n".repeat(3);
    assert_eq!(outline(&python), "1 2 3 4 5 6");
    let node = "    at handle (/usr/src/app/lib/internal/a.js:1:2)\n".repeat(3);
    assert_eq!(outline(&node), "1 2 3");
}

#[test]
fn a_fold_that_saves_nothing_is_not_made() {
    assert_eq!(outline("  at f (a.js:1:1)\n  at node:fs:1:1"), "1 2");
}

#[test]
fn a_trace_in_json_becomes_lines_and_keeps_the_library_frame_that_raised() {
    let logged = UVICORN
        .lines()
        .find(|line| line.contains("exc_info"))
        .unwrap();
    let (line, trace) = trace_in_json(logged).unwrap();
    assert_eq!(
        line,
        r#"{"ts": "2026-12-25T17:03:12", "level": "error", "logger": "api", "msg": "charge failed", "exc_info": "…"}"#
    );
    assert_eq!(outline(&trace.join("\n")), "1 2 3 4 5… 11 12 13 14");
}

#[test]
fn a_nested_trace_is_found_and_cleaned() {
    let logged = r#"{"a":"x\\", "err":[{"stack":"\u001b[31mError\u0007\u009b\r\n\n  at f (a.js:1:1)"}], "n":1.0}"#;
    let (line, trace) = trace_in_json(logged).unwrap();
    assert_eq!(line, r#"{"a":"x\\", "err":[{"stack":"…"}], "n":1.0}"#);
    assert_eq!(trace, ["Error", "  at f (a.js:1:1)"]);
}

#[test]
fn other_lines_hold_no_trace() {
    for line in [
        r#"{"sql":"select *\n  from users\n  at once"}"#,
        r#"{"path":"C:\\new  at f (a.js:1:1)"}"#,
        r#"{"stack":"Error\n  at f (a.js:1:1)"#,
        r"Error\n  at f (a.js:1:1)",
        &format!(r#"{{"\n":{}"#, "[".repeat(64 << 10)),
    ] {
        assert_eq!(trace_in_json(line), None);
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn folding_keeps_the_order_and_every_line_of_the_project(lines in prop::collection::vec(
        prop::sample::select(vec![
            "Error: mine é", "  at mine (/app/a.js:1:1)", "  at f (/app/node_modules/x/index.js:10:10)",
            "  File \"/app/mine.py\", line 1", "  File \"/usr/lib/python3.11/json/a.py\", line 1", "    x()",
        ]),
        0..20,
    )) {
        let text = lines.join("\n");
        let folded = fold_library_frames(numbered(&text));
        prop_assert!(folded.is_sorted_by(|above, below| above.0 < below.0));
        for line in numbered(&text).iter().filter(|(_, text)| text.contains("mine")) {
            prop_assert!(folded.contains(line));
        }
    }
}
