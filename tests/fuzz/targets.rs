//! What must hold of our parsers for any bytes. `tests/fuzz/run` searches for bytes that break it.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use serde_json::{Value, json};
use tripline_guard::Mode;
use tripline_protocol::config::Config;
use tripline_protocol::environment::Environment;
use tripline_protocol::hook::Hook;
use tripline_protocol::host::prompt::Prompt;
use tripline_protocol::input::HookInput;
use tripline_protocol::text::Text;
use tripline_watch::digest::of_stream;
use tripline_watch::follow::{self, Source};
use tripline_watch::for_fuzzing::{
    Agent, Edit, Moment, Plain, Problems, State, buffering, detached_jobs, is_announced, job_file,
    named_by, starts_again,
};
use tripline_watch::redact::Redaction;
use tripline_watch::trigger::presets::Presets;
use tripline_watch::trigger::{Trigger, declare};

pub type Target = fn(&[u8]);
pub const TARGETS: [(&str, Target); 10] = [
    ("declaration", declaration),
    ("lines", lines),
    ("transcript", transcript),
    ("config", config),
    ("digest", digest),
    ("plain", plain),
    ("redaction", redaction),
    ("problems", problems),
    ("command", command),
    ("hook-input", hook_input),
];

/// Triggers that are accepted can be run, and a command can be any text.
fn declaration(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    buffering::warning(&text, false);
    if let Some(Ok(triggers)) =
        declare::declaration(&text, true).map(|list| declare::parse(list, &Presets::default()))
    {
        events(Cursor::new(bytes.to_vec()), triggers);
    }
}

/// Reading byte by byte changes nothing.
fn lines(bytes: &[u8]) {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }
    let triggers = || {
        let declared = [
            json!({"pattern": "^E|r$", "context": 3}),
            json!({"pattern": "a\\sb", "once": true}),
        ];
        Vec::from(
            declared.map(|trigger| Trigger::from_json(&trigger, &Presets::default()).unwrap()),
        )
    };
    assert_eq!(
        events(Cursor::new(bytes.to_vec()), triggers()),
        events(Trickle(Cursor::new(bytes.to_vec())), triggers())
    );
}

/// Each event is one line of JSON that opens no tag and steers no terminal.
fn events(source: impl Read + 'static, triggers: Vec<Trigger>) -> Vec<String> {
    let mut lines = Vec::new();
    let scanned = follow::scan(Source::Stream(Box::new(source)), "s", triggers, |event| {
        lines.push(event.to_json());
        Ok(())
    });
    assert_eq!(scanned.unwrap(), lines.len() as u64);
    for line in &lines {
        assert!(serde_json::from_str::<Value>(line).is_ok());
        assert!(!line.contains(|c: char| c == '<' || c.is_control()));
    }
    lines
}

/// No marker is seen where there is none, and none is missed after any lines.
fn transcript(bytes: &[u8]) {
    const MARKER: &str = "[ANDY-INTERNAL-TASK] [discord-thread]";
    let folder = tempfile::tempdir().unwrap();
    let is_guarded = |content: &[u8]| {
        let path = folder.path().join("transcript");
        std::fs::write(&path, content).unwrap();
        let text = |path: &std::path::Path| Text(path.display().to_string());
        let input = HookInput {
            transcript_path: text(&path),
            cwd: text(folder.path()),
            ..HookInput::default()
        };
        tripline_guard::detect::detect(
            &Hook::new("fuzz", input, Environment::default()),
            Mode::DropIn,
        )
        .reason
        .guards()
    };
    assert!(!is_guarded(bytes) || String::from_utf8_lossy(bytes).contains("[ANDY-INTERNAL-TASK]"));
    assert!(is_guarded(
        &[
            bytes,
            format!("\n{}", json!({"content": MARKER})).as_bytes()
        ]
        .concat()
    ));
}

/// A file that is not TOML never passes in silence.
fn config(bytes: &[u8]) {
    let (mut config, text) = (Config::default(), String::from_utf8_lossy(bytes));
    config.add_from(
        tripline_protocol::config::Origin::User,
        "f",
        &format!("= broken\n{text}"),
    );
    assert!(
        config
            .problems
            .first()
            .is_some_and(|problem| problem.starts_with("f:"))
    );
    Config::default().add_from(tripline_protocol::config::Origin::User, "f", &text);
}

/// A digest keeps to its size, and steers no terminal.
fn digest(bytes: &[u8]) {
    for chars in [bytes.len() % 20, bytes.len() / 2, 2000] {
        let lines = of_stream(bytes, chars, &Redaction::default()).unwrap();
        let text = lines.concat();
        assert!(text.chars().count() + lines.len() <= chars);
        assert!(!text.contains(|c: char| c.is_control() && c != '\t'));
    }
}

/// Outside quotes and comments, a plain command has nothing that starts a subshell, a job or an expansion.
fn plain(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Some(plain) = Plain::read(&text) else {
        return;
    };
    assert!(plain.stages().all(|stage| !stage.program().is_empty()));
    if !text.contains(['\'', '"', '\\', '#']) {
        let bare = text.replace(">&", "").replace("&&", "");
        assert!(!bare.contains(['$', '`', '(', ')', '&']) && !text.contains("<<"));
    }
    // No quote is left open, or this would be a part of it.
    assert!(Plain::read(&format!("{text}\nexit")).is_none() || text.ends_with("\\\n"));
}

/// A token is hidden whatever surrounds it.
fn redaction(bytes: &[u8]) {
    let token = format!("ghp_{}", "Zq7".repeat(12));
    let text = String::from_utf8_lossy(bytes);
    let text = format!("{text} {token} {text}");
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    Redaction::default().apply(&mut Vec::from_iter(&mut lines), &|_| Vec::new());
    assert!(
        !lines
            .iter()
            .any(|line| line.contains(&format!(" {token} ")))
    );
}

/// Each line is a pause, a kind of step, and its text. Every look makes progress, and the tools come to rest.
fn problems(bytes: &[u8]) {
    let mut now = Moment::START + Duration::from_secs(1);
    let mut problems = Problems::new(now);
    for (number, step) in (1..).zip(bytes.split(|&byte| byte == b'\n')) {
        let [pause, kind, text @ ..] = step else {
            continue;
        };
        now = now + Duration::from_millis(u64::from(pause % 16).pow(2) * 40);
        let text = String::from_utf8_lossy(text);
        let agent = if pause % 2 == 0 {
            Agent::Main
        } else {
            Agent::Subagent(String::new())
        };
        match kind {
            b'e' => problems.edit(&Edit {
                agent,
                file: Some(text.into()),
                at: now,
            }),
            b'[' => problems.begin_call(&agent),
            b']' => problems.end_call(&agent, now),
            b'x' => problems.clear_screen(),
            _ => problems.read(number, &text, false, now),
        }
        problems.take_news(true, now);
        assert!(problems.next_change(now).is_none_or(|next| next > now));
    }
    let later = now + Duration::from_secs(3600);
    assert_ne!(problems.state(later), State::Running);
    assert_eq!(problems.next_change(later), None);
    let stored: Problems =
        serde_json::from_str(&serde_json::to_string(&problems).unwrap()).unwrap();
    assert_eq!(stored.state(later), problems.state(later));
}

/// A command that names no file sends its output to none, and a port is found whatever comes before it.
fn command(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let may_name_file = text.contains(['>', '|']) || text.contains("tee");
    assert!(job_file(&text, "/project".as_ref()).is_none() || may_name_file);
    let jobs = detached_jobs(&text, "/project".as_ref());
    assert!(jobs.len() <= 8 && (jobs.is_empty() || text.contains('&')));
    assert!(
        starts_again(&format!("nohup vite > log &\n{text}"), "vite", None) || text.len() > 100_000
    );
    assert!(named_by(&format!("curl localhost:3000/{text}")).contains(&3000));
    assert!(is_announced(3000, &format!("{text} on 3000")));
}

/// A last line break changes nothing, and each field of an accepted input can be read.
fn hook_input(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let with_break = HookInput::parse(&format!("{text}\r\n"));
    assert_eq!(HookInput::parse(&text).is_ok(), with_break.is_ok());
    if let Ok(input) = with_break {
        let _ = (
            input.background_shell(),
            input.edited_file(),
            input.detached(),
        );
        Prompt::classify(&input.prompt);
    }
}
