//! Named patterns: the built-in ones, and the config's, which may replace them.
//!
//! A built-in preset is a file in `presets/` with one regex a line, any of which may match. A line that
//! starts with `unless ` vetoes a match. `\w`, `\b` and letter case are ASCII there, which is much faster.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use tripline_protocol::config::Config;
use tripline_protocol::text::clip;

use super::pattern::Pattern;

const BUILT_IN: [(&str, &str); 4] = [
    ("error", include_str!("presets/error.txt")),
    ("prompt", include_str!("presets/prompt.txt")),
    ("ready", include_str!("presets/ready.txt")),
    ("test-failed", include_str!("presets/test-failed.txt")),
];
/// The one preset that is no pattern: see `crate::problem`.
pub(crate) const BUILD: &str = "build";
/// The name of a test that passes can say anything.
const PASSING_TEST: &str = r"^\s*(?:✓|✔|√|ok \d|ok\s+\S+\s|(?:--- )?PASS\b|PASSED\b|=== RUN|# Subtest|\[ +(?:OK|RUN) +\]|\(pass\))|\.\.\. ?(?:ok|skipped)|\sPASSED\b|\sPassed +\d";

/// The config's presets, by lower-case name.
#[derive(Debug, Default)]
pub struct Presets(BTreeMap<String, String>);

impl Presets {
    pub fn new(config: &Config) -> Self {
        Self(
            config
                .presets
                .iter()
                .map(|(name, regex)| (name.to_lowercase(), regex.value.clone()))
                .collect(),
        )
    }

    /// The config's regex for this name, or `None` for a preset that is built in.
    pub fn custom(&self, name: &str) -> Result<Option<String>> {
        let built_in = BUILT_IN.iter().map(|(name, _)| *name).chain([BUILD]);
        let names: BTreeSet<_> = built_in.chain(self.0.keys().map(String::as_str)).collect();
        if !names.contains(name) {
            bail!(
                "unknown preset `{}`; the presets are {}",
                clip(name, 40),
                clip(&Vec::from_iter(names).join(", "), 200)
            );
        }
        Ok(self.0.get(name).cloned())
    }
}

/// The regexes of a built-in preset, for people to read.
pub fn definition(name: &str) -> Option<String> {
    let (_, file) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(format!(
        "{file}\n# A test that passes\nunless {PASSING_TEST}\n"
    ))
}

pub(super) fn built_in(name: &str) -> Result<Pattern> {
    let (_, file) = BUILT_IN
        .iter()
        .find(|(known, _)| *known == name)
        .context("unknown preset")?;
    let (mut any, mut unless) = (Vec::new(), vec![PASSING_TEST]);
    for line in file
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("# "))
    {
        match line.strip_prefix("unless ") {
            Some(veto) => unless.push(veto),
            None => any.push(line),
        }
    }
    let join = |regexes: Vec<&str>| format!("(?-u:(?:{}))", regexes.join(")|(?:"));
    Pattern::trusted(&join(any), &join(unless))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines on which the preset fires, and those on which it does not.
    fn sort<'a>(preset: &str, lines: &[&'a str]) -> (Vec<&'a str>, Vec<&'a str>) {
        let pattern = built_in(preset).unwrap();
        lines.iter().partition(|line| {
            let mut fired = false;
            pattern.find_lines(line, |_| fired = true);
            fired
        })
    }

    #[track_caller]
    fn fires(preset: &str, lines: &[&str]) {
        assert_eq!(sort(preset, lines).1, [""; 0], "missed");
    }

    #[track_caller]
    fn is_quiet(preset: &str, lines: &[&str]) {
        assert_eq!(sort(preset, lines).0, [""; 0], "fired");
    }

    #[test]
    fn ready_passes_over_a_server_that_is_awaited_stopped_or_promised() {
        // google-gemini/gemini-cli#17900
        is_quiet(
            "ready",
            &[
                "stopped listening on 127.0.0.1:4100",
                "waiting for the server to be ready on port 4100",
                "Waiting for 127.0.0.1:5432 to be ready to accept connections",
                "Waiting until the app is up",
                "Waiting for application startup.",
                "Checking if the server is running on port 3000",
                "Make sure the API is running at http://localhost:8080",
                "Stopping server running on port 3000",
                "Shutting down the server listening on :8080",
                "no longer listening on port 80",
                "Server listening on port 3000 has stopped.",
                "Your app will be available at http://localhost:3000",
                "About to start listening on port 9000",
                "Service not available on port 8080",
            ],
        );
    }

    #[test]
    fn ready_fires_once_a_server_has_started() {
        fires(
            "ready",
            &[
                "INFO:     Application startup complete.",
                "Server startup complete",
                "INFO [main] org.apache.catalina.startup.Catalina.start Server startup in [412] milliseconds",
                "Listening on http://127.0.0.1:3000, press Ctrl-C to stop",
                "Server running at http://localhost:1234 and will reload when files change",
                "Waiting for the database... ready on port 5432",
                "waiting for connections on port 27017",
                "Found 0 errors. Watching for file changes.",
            ],
        );
    }

    #[test]
    fn error_fires_on_a_5xx_status() {
        fires(
            "error",
            &[
                r#"INFO:     127.0.0.1:40394 - "GET /boom HTTP/1.1" 500 Internal Server Error"#,
                r#"::1 - - [25/Dec/2026:12:00:00 +0000] "POST /a HTTP/2.0" 502 157 "-" "curl/8""#,
                "GET /cart 500 12.345 ms - 148",
                " GET /api/cart 500 in 31ms",
                "[GIN] 2026/12/25 - 12:00:00 | 503 |     1.2ms |  ::1 | GET      \"/a\"",
                "Completed 500 Internal Server Error in 4ms",
                "[info] Sent 500 in 2ms",
                "[Fri Dec 25 12:41:40 2026] 127.0.0.1:38814 [500]: GET /",
                "Request finished HTTP/1.1 GET http://localhost:5000/a - 500 0 - 12.1ms",
                r#"{"level":30,"res":{"statusCode":500},"msg":"request completed"}"#,
                "at=info method=GET path=/ status=503 bytes=12",
            ],
        );
    }

    #[test]
    fn error_passes_over_a_size_or_a_duration_of_500() {
        is_quiet(
            "error",
            &[
                r#"::1 - - [25/Dec/2026:12:00:00 +0000] "GET /500 HTTP/1.1" 200 500 "-" "curl/8""#,
                r#""GET / HTTP/1.1" 404 503"#,
                "GET /cart 200 500 ms - 500",
                "GET /cart 500 ms",
                "GET /cart 500ms",
                "GET /cart 512 B",
                "Completed 200 OK in 500ms",
                "Completed 500 of 900 rows",
                "Sent 500 bytes",
                r#"{"status":200,"size":500,"duration":503}"#,
                "status=200 bytes=500",
                "  ✓ answers with status: 500",
            ],
        );
    }

    #[test]
    fn error_fires_on_perl_s_compile_errors() {
        fires(
            "error",
            &[
                r#"Global symbol "$n" requires explicit package name at a.pl line 2."#,
                "Missing right curly or square bracket at a.pl line 9, at end of line",
                "BEGIN failed--compilation aborted at a.pl line 1.",
                "Execution of a.pl aborted due to compilation errors.",
            ],
        );
    }

    #[test]
    fn prompt_fires_on_an_open_question() {
        fires(
            "prompt",
            &[
                "Do you want to continue? [Y/n] ",
                "Overwrite? (y/n)",
                "Proceed ([y]/n)? ",
                "Ok to proceed? (y) ",
                "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
                "Password:",
                "[sudo] password for dev: ",
                "Enter passphrase for key '/home/dev/.ssh/id_ed25519':",
                "  Enter a value: ",
                "? Select a framework",
                "? Which package manager? (Use arrow keys)",
                "◆  Select a framework:",
                "Press any key",
                "Press any key to continue . . . ",
                "(Pdb) ",
            ],
        );
    }

    #[test]
    fn prompt_passes_over_answers_hints_and_settings() {
        is_quiet(
            "prompt",
            &[
                "Do you want to continue? [Y/n] y",
                r#"    input("Overwrite? [y/N] ")"#,
                "  password:",
                "Password: ok",
                "Invalid password:",
                "Did you mean this?",
                "goroutine 1 [running]:",
                "Press CTRL+C to quit",
                "  ➜  press h + enter to show help",
                " › Press Enter to trigger a test run.",
                "?   \texample.com/app\t[no test files]",
                "?? notes.txt",
                "(gdb) run",
                ">>> 1 + 1",
            ],
        );
    }
}
