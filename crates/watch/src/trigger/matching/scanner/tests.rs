use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::trigger::trigger;

/// A match's line number, text and context.
type Seen = (u64, String, Vec<String>);

/// Scans the pieces in turn, through a saved and reloaded scanner. An empty piece is a pause.
fn run(triggers: &[Value], pieces: &[&[u8]]) -> Vec<Seen> {
    let (mut scanner, cache) = (Scanner::default(), &mut ScanCache::default());
    triggers
        .iter()
        .for_each(|value| scanner.arm(trigger(value.clone()), Moment::START));
    let (mut seen, mut pending) = (Vec::new(), Vec::new());
    let sink = &mut |_: &Armed, hit: Hit| {
        let context = hit.context().into_iter().map(|(_, text)| text).collect();
        seen.push((hit.matched.number, hit.matched.text.clone(), context));
    };
    for piece in pieces.iter().chain([&&[][..]]) {
        pending.extend_from_slice(piece);
        while let used @ 1.. = scanner
            .scan(
                &pending[..pending.len().min(BLOCK_BYTES)],
                cache,
                Moment::START,
                sink,
            )
            .unwrap()
        {
            pending.drain(..used);
        }
        if piece.is_empty() {
            scanner.pause(&pending, cache, Moment::START, sink).unwrap();
        }
        scanner = serde_json::from_str(&serde_json::to_string(&scanner).unwrap()).unwrap();
    }
    seen
}

fn lines(pattern: &str, pieces: &[&[u8]]) -> Vec<(u64, String)> {
    run(&[json!({"pattern": pattern})], pieces)
        .into_iter()
        .map(|(number, text, _)| (number, text))
        .collect()
}

#[test]
fn colour_split_inside_an_escape_gives_one_clean_match() {
    assert_eq!(
        lines("^ERROR x$", &[b"\x1b[31mERR\x1b[", b"0mOR x\r", b"\n"]),
        [(1, "ERROR x".into())]
    );
}

#[test]
fn a_bom_does_not_hide_the_first_line() {
    assert_eq!(
        lines("^E", &[b"\xef\xbb", b"\xbfE1\r\n"]),
        [(1, "E1".into())]
    );
}

#[test]
fn frames_are_lines_that_share_a_number() {
    assert_eq!(
        lines("%", &[b"a\r\n1%\r2%  \r\n3%"]),
        [(2, "1%".into()), (2, "2%".into()), (3, "3%".into())]
    );
}

#[test]
fn a_screen_that_is_cleared_in_a_later_frame_ends_the_context_there() {
    let output = b"ERROR x\rdetail\r\x1bcrebuilding\n";
    for pieces in [vec![&output[..]], Vec::from_iter(output.chunks(1))] {
        assert_eq!(
            run(&[json!({"pattern": "ERROR"})], &pieces),
            [(1, "ERROR x".into(), vec!["detail".into()])]
        );
    }
}

#[test]
fn an_unfinished_line_fires_once() {
    let pieces: &[&[u8]] = &[b"Go? ", b"", b"yes", b"", b"!\nGo? no\n"];
    assert_eq!(
        lines("Go", pieces),
        [(1, "Go?".into()), (2, "Go? no".into())]
    );
    assert_eq!(lines("yes!", pieces), [(1, "Go? yes!".into())]);
}

#[test]
fn context_ends_at_a_pause_or_its_limit_and_once_means_once() {
    let pieces: &[&[u8]] = &[b"E1\na\n\nb\nc\nE2\nd\n", b"", b"e\n"];
    let contexts = |value| {
        run(&[value], pieces)
            .into_iter()
            .map(|seen| seen.2.join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        contexts(json!({"pattern": "E", "context": 2})),
        ["a b", "d"]
    );
    assert_eq!(contexts(json!({"pattern": "E", "context": 0})), ["", ""]);
    assert_eq!(
        contexts(json!({"pattern": "E", "once": true})),
        ["a b c E2 d"]
    );
}

#[test]
fn a_long_trace_keeps_its_head_and_its_last_lines() {
    let repeat = |frame: &str| frame.repeat(50);
    let python = repeat("  File \"a.py\", line 1, in f\n    f()\n");
    for (trace, last) in [
        (
            format!(
                "{python}KeyError: 'a'\n\nDuring handling of it:\n\nTraceback:\n{python}OSError: b\n"
            ),
            "OSError: b",
        ),
        (
            format!(
                "{}Caused by: IOException\n\tat b.B.g(B.java:2)\n",
                repeat("\tat a.A.f(A.java:1)\n")
            ),
            "IOException",
        ),
        (
            format!(
                "\ngoroutine 1:\n{}main.main()\n\t/m.go:9\n",
                repeat("main.f()\n\t/m.go:3 +0x1\n")
            ),
            "/m.go:9",
        ),
    ] {
        let log = format!("FAULT\n{trace}{}", repeat("unrelated\n"));
        let context = &run(&[json!({"pattern": "FAULT"})], &[log.as_bytes()])[0].2;
        assert_eq!(
            (context.len(), context[0].as_str()),
            (30, trace.trim_start_matches('\n').lines().next().unwrap())
        );
        assert!(context[19].contains("left out"), "{context:?}");
        assert!(context[27..].join("").contains(last), "{context:?}");
    }
}

#[test]
fn a_match_anywhere_in_a_huge_line_fires_once_and_is_cut() {
    for at in [
        0,
        BLOCK_BYTES - 3,
        BLOCK_BYTES - OVERLAP_BYTES + 5,
        3 * BLOCK_BYTES,
    ] {
        let log = format!(
            "{}NEEDLE{}NEEDLE\nNEEDLE\n",
            "x".repeat(at),
            "x".repeat(2 * BLOCK_BYTES)
        );
        let found = lines("NEEDLE", &[log.as_bytes()]);
        assert_eq!(
            found.iter().map(|(number, _)| *number).collect::<Vec<_>>(),
            [1, 2]
        );
        assert!(found[0].1.contains("NEEDLE"));
        assert!(found[0].1.ends_with('…'));
        assert!(found[0].1.len() < 1100);
        assert_eq!(lines("^x|x$", &[log.as_bytes()]).len(), usize::from(at > 0));
    }
}

#[test]
fn a_space_matches_a_no_break_space_and_the_line_stays_as_it_was() {
    for space in ['\u{a0}', '\u{202f}', '\u{2007}'] {
        let line = format!("took 1{space}200{space}ms");
        let log = format!("{space}a{space}\n{line}\ntook 1 200 ms\n");
        assert_eq!(
            lines("^took 1 200 ms$", &[log.as_bytes()]),
            [(2, line), (3, "took 1 200 ms".into())]
        );
    }
}

#[test]
fn a_pattern_that_names_a_no_break_space_matches_only_that() {
    let log = "1 2\n1\u{a0}2\n1\u{202f}2\n";
    for pattern in ["1\u{a0}2", r"1\xA02", r"1[\u00a0]2"] {
        assert_eq!(lines(pattern, &[log.as_bytes()]), [(2, "1\u{a0}2".into())]);
    }
}

#[test]
fn presets_and_their_vetoes_take_a_no_break_space_for_a_space() {
    for (preset, line, events) in [
        ("ready", "Listening\u{a0}on\u{a0}port\u{a0}3000", 1),
        ("error", "9:41\u{202f}ERROR\u{a0}no disk", 1),
        ("error", "ok\u{a0}1 - logs ERROR: once", 0),
    ] {
        let seen = run(&[json!({"preset": preset})], &[line.as_bytes()]);
        assert_eq!(seen.len(), events, "{line}");
    }
}

#[test]
fn a_long_line_is_cut_around_a_match_after_many_no_break_spaces() {
    let filler = "x\u{202f}".repeat(3000);
    let log = format!("{filler}disk\u{a0}full{filler}\n");
    let found = lines("disk full", &[log.as_bytes()]);
    assert!(found[0].1.contains("disk\u{a0}full"));
}

#[test]
fn a_redacted_scanner_holds_only_the_secret_that_was_asked_for() {
    let mut scanner = Scanner::default();
    for value in [
        json!({"pattern": r"open token=\S+", "before": 2}),
        json!({"preset": "build"}),
    ] {
        scanner.arm(trigger(value), Moment::START);
    }
    let log = "password=hunter2a\nopen token=8f3aB77c01 password=hunter2b\n\
               a.ts(1,1): error TS2322: password=hunter2c\npassword=hunter2d\n";
    let (cache, sink) = (&mut ScanCache::default(), &mut |_: &Armed, _: Hit| {});
    scanner
        .scan(log.as_bytes(), cache, Moment::START, sink)
        .unwrap();

    assert!(scanner.redact(&Redaction::default()));
    let stored = serde_json::to_string(&scanner).unwrap();
    assert!(!stored.contains("hunter2"), "{stored}");
    assert!(stored.contains("open token=8f3aB77c01 password=[redacted]"));
    assert!(stored.contains("TS2322: password=[redacted]"), "{stored}");
    assert!(!scanner.redact(&Redaction::default()));
}

#[test]
fn the_cut_before_a_match_parts_no_secret_from_its_name() {
    for gap in 200..260 {
        let filler = "a ".repeat(600);
        let log = format!(
            "{filler}password: 'open sesame' {} NEEDLE\n",
            "-".repeat(gap)
        );
        let (_, mut text) = lines("NEEDLE", &[log.as_bytes()]).remove(0);
        Redaction::default().apply(&mut [&mut text], &|_| Vec::new());
        assert!(!text.contains("me'") && text.ends_with("NEEDLE"), "{text}");
    }
}

/// The text with a BOM, in UTF-16 of both byte orders.
fn in_utf16(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{text}");
    [u16::to_le_bytes, u16::to_be_bytes].map(|order| text.encode_utf16().flat_map(order).collect())
}

#[test]
fn a_pause_inside_a_utf16_character_shows_no_bad_character() {
    for bytes in in_utf16("🚀é\n") {
        let pieces: Vec<&[u8]> = [&bytes[..2]]
            .into_iter()
            .chain(bytes[2..].chunks(1))
            .flat_map(|byte| [byte, &[]])
            .collect();
        assert_eq!(lines(".", &pieces), [(1, "🚀".into())]);
    }
}

#[test]
fn a_match_at_the_cut_of_a_huge_utf16_line_fires_once() {
    let before = "x".repeat(BLOCK_BYTES / 2 - 4);
    let text = format!("{before}NEEDLE{}\nNEEDLE\n", "🚀".repeat(BLOCK_BYTES));
    for bytes in in_utf16(&text) {
        let found = lines("NEEDLE", &[&bytes]);
        assert_eq!(found, lines("NEEDLE", &[text.as_bytes()]));
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_line_fires_once_if_it_matches_with_plain_spaces_or_as_it_is(
        log in "[ab é\u{a0}\u{202f}\u{2007}\n]{0,40}",
        pattern in prop::sample::select(vec!["a b", "^ ", " $", r"a\s", r"\xa0", "b", "a[^ ]"]),
    ) {
        let regex = regex::Regex::new(pattern).unwrap();
        let mut expected = Vec::new();
        for (number, line) in (1..).zip(log.split('\n')) {
            let plain = line.replace(['\u{a0}', '\u{202f}', '\u{2007}'], " ");
            if regex.is_match(line) || regex.is_match(&plain) {
                expected.push((number, line.trim_end().to_owned()));
            }
        }
        prop_assert_eq!(lines(pattern, &[log.as_bytes()]), expected);
    }

    #[test]
    fn utf16_in_any_split_gives_the_events_of_utf8(
        text in "(ERR|ok| |\n|\r|\r\n|\x1b\\[31m|é|🚀|Ċ|上|\u{0a00}|\u{0d00}|\u{5b0a}){0,40}",
        step in 1..9usize,
    ) {
        let triggers = [json!({"pattern": "^ERR|🚀$", "context": 3})];
        let expected = run(&triggers, &[text.as_bytes()]);
        for bytes in in_utf16(&text) {
            let pieces: Vec<_> = bytes.chunks(step).collect();
            prop_assert_eq!(&run(&triggers, &pieces), &expected);
        }
    }

    #[test]
    fn every_split_gives_the_same_events(
        atoms in prop::collection::vec(prop::sample::select(vec![
            &b"ERR"[..], b"OR", b" ", b"ok", b"\n", b"\n", b"\r", b"\r\n", b"\x1b[31m", b"\x1b[G", b"\x1b]0;t\x07", b"\x1b",
            b"\0", b"\x08", b"\xff", "é✓".as_bytes(), b"  at f (a.js:1)\n",
        ]), 0..60),
        cuts in prop::collection::vec(1..9usize, 1..20),
    ) {
        let bytes = atoms.concat();
        let (mut rest, mut pieces) = (&bytes[..], Vec::new());
        for &cut in cuts.iter().cycle().take(bytes.len()) {
            pieces.extend(rest.split_off(..cut.min(rest.len())).filter(|piece| !piece.is_empty()));
        }
        let triggers = [
            json!({"pattern": "^ERROR", "context": 3}),
            json!({"pattern": "✓$|ok", "context": 0}),
            json!({"pattern": "R.", "once": true}),
        ];
        prop_assert_eq!(run(&triggers, &pieces), run(&triggers, &[&bytes]));
    }
}
