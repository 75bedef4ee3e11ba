//! What the agent is told of a shell that has ended: why it failed, or nothing.

use std::time::Instant;

use super::report::{Listener, Report};
use super::single::{Life, Watch};
use crate::digest::job::{Job, JobOutput, exit_code_at_end};
use crate::durations::JOB_READING_TIME;
use crate::event::Event;
use crate::outcome::Outcome;
use crate::redact::Redaction;

/// An event has at most 3,000 characters. The rest is for what a delivery adds: its `seq`, `age` and `name`.
const EVENT_CHARS: usize = 2_850;
/// Of those, what the output may take unless it needs many escapes.
const OUTPUT_CHARS: usize = 2_400;
const HIDDEN_FAILURE: &str = "The exit code is 0, but the output ends in a failure, so the job has \
    most likely failed. A pipe or a later command can hide a job's own code.";

impl Watch {
    /// For a shell that is gone: whether the module was told to stop it, and it did not exit by itself first.
    pub fn was_killed_as_asked(&self) -> bool {
        self.stop_is_asked && self.source.path().and_then(exit_code_at_end).is_none()
    }

    pub fn awaits_job_report(&self) -> bool {
        !self.is_job_reported && !self.is_file() && !self.is_left_alone()
    }

    /// Reports that its shell has ended with this code.
    pub fn report_job(&mut self, code: i64, redaction: &Redaction, listener: &mut impl Listener) {
        let Some(output) = self.source.path() else {
            return;
        };
        self.is_job_reported = true;
        // What a shell has left running on purpose has no outcome yet.
        if code == 0 && self.life == Life::Detached {
            return;
        }
        let job = Job {
            command: &self.command,
            code,
            output,
            redirect: self.redirected_output(),
        };
        let deadline = Instant::now() + JOB_READING_TIME;
        let event = match JobOutput::read(&job, deadline) {
            Ok(output) => event_of(&output, &self.label.id.0, code, redaction),
            Err(_) => (code != 0).then(|| Event::exit(&self.label.id.0, code, Vec::new())),
        };
        if let Some(event) = event {
            listener(&self.label, Report::Exit(event));
        }
    }
}

/// Escapes can make the text six times as long in JSON, so it is given less room until the event fits.
fn event_of(output: &JobOutput, shell: &str, code: i64, redaction: &Redaction) -> Option<Event> {
    let mut chars = OUTPUT_CHARS;
    loop {
        let report = output.report(redaction, chars);
        let event = match report.outcome {
            Outcome::Passed => return None,
            Outcome::Failed => Event::exit(shell, code, report.last_lines),
            Outcome::FailedWithCodeZero => Event::notice(shell, HIDDEN_FAILURE.to_owned()),
        };
        let event = event.with_digest(report.digest);
        let taken = event.to_json().chars().count();
        if taken <= EVENT_CHARS || chars == 0 {
            return Some(event);
        }
        chars = chars * EVENT_CHARS / taken * 9 / 10;
    }
}
