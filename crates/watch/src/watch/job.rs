//! What the agent is told of a shell that has ended: why it failed, or nothing.

use std::path::Path;
use std::time::Instant;

use tripline_protocol::text::clip;

use super::report::{Listener, Report};
use super::single::{Life, Watch};
use crate::calls::ended::{CallEnd, EndedCall, Ending};
use crate::calls::report::{COMMAND_CHARS, MOST_FAILURES};
use crate::digest::job::{append, exit_code_at_end, last_lines, read_job};
use crate::digest::{Line, of_numbered, size, stated_failure};
use crate::durations::LONG_WORK;
use crate::event::Event;
use crate::line::kind::kind;
use crate::redact::Redaction;

/// An event has at most 3,000 characters. The rest is for what a delivery adds: its `seq`, `age` and `name`.
const EVENT_CHARS: usize = 2_850;
/// Of those, what the output may take unless it needs many escapes.
const OUTPUT_CHARS: usize = 2_400;
const ENDS_IN_FAILURE: &str = "The shell's exit code is 0, and those of its commands are unknown. Its output ends in a \
stated failure or a stack trace.";

impl Watch {
    /// For a shell that is gone: whether the module was told to stop it, and it did not exit by itself first.
    pub fn was_killed_as_asked(&self) -> bool {
        self.stop_is_asked && self.source.path().and_then(exit_code_at_end).is_none()
    }

    pub fn awaits_job_report(&self) -> bool {
        !self.is_job_reported && !self.is_file() && !self.is_left_alone()
    }

    /// Reports that its shell has ended with this code. Returns how the last check in its command ended.
    pub fn report_job(
        &mut self,
        code: i64,
        redaction: &Redaction,
        listener: &mut impl Listener,
    ) -> Ending {
        self.is_job_reported = true;
        let Some(output) = self.source.path() else {
            return Ending::Unknown;
        };
        // The client wrote its marker just after the shell ended.
        let ended_at = output.metadata().and_then(|file| file.modified());
        let run = self
            .expected
            .as_ref()
            .zip(ended_at.ok())
            .and_then(|(call, at)| call.take(at));
        let folder = self
            .start
            .as_ref()
            .map_or(Path::new(""), |start| &start.folder);
        let call = match run {
            Some(run) => EndedCall::read(run, CallEnd::Code(code)),
            None => EndedCall::unrecorded(&self.command, CallEnd::Code(code), folder),
        };
        // What a shell has left running on purpose has no outcome yet.
        let has_outcome = code != 0 || !matches!(self.life, Life::Detached | Life::WriterGone);
        let has_passed =
            !call.commands.is_empty() && call.commands.iter().all(|it| it.ending == Ending::Passed);
        let mut told = String::new();
        if has_outcome && (code != 0 || !has_passed) {
            let deadline = Instant::now() + LONG_WORK;
            let lines = read_job(output, self.redirected_output(), deadline).unwrap_or_default();
            if let Some(event) = event_of(&self.label.id.0, code, &call, lines, redaction) {
                told = event.notice.clone().unwrap_or_default();
                listener(&self.label, Report::Exit(event));
            }
        }
        call.keep_only(&told);
        call.last_check()
            .map_or(Ending::Unknown, |check| check.ending)
    }
}

/// `own` is the output of the whole job, after any filter.
fn event_of(
    shell: &str,
    code: i64,
    call: &EndedCall,
    own: Vec<Line>,
    redaction: &Redaction,
) -> Option<Event> {
    let mut notice = String::new();
    let mut unfiltered = Vec::new();
    let failed = call
        .commands
        .iter()
        .filter(|command| matches!(command.ending, Ending::Failed(_)));
    for command in failed.take(MOST_FAILURES) {
        let Ending::Failed(own_code) = command.ending else {
            continue;
        };
        if own_code != code || command.filtered.is_some() {
            let text = clip(&redaction.hide(&command.text), COMMAND_CHARS);
            notice += &format!("`{text}` failed with exit code {own_code}. ");
        }
        if let Some(filtered) = &command.filtered {
            notice += &format!("Its whole output is in {} ", filtered.path.display());
            append(&mut unfiltered, filtered.lines.clone());
        }
    }
    if code == 0 && notice.is_empty() {
        // No code is known to be bad. A copy is kept only if its command's code is unknown.
        let copies = call
            .commands
            .iter()
            .filter_map(|command| command.filtered.as_ref());
        let mut outputs = copies.map(|copy| &copy.lines).chain([&own]);
        unfiltered.clone_from(outputs.find(|lines| stated_failure(lines).is_some())?);
        ENDS_IN_FAILURE.clone_into(&mut notice);
    } else if code == 0
        && unfiltered.is_empty()
        && !own.iter().any(|(_, text)| kind(text).is_trouble())
    {
        return None;
    }

    // Escapes can make the text six times as long in JSON, so it is given less room until the event fits.
    let mut chars = OUTPUT_CHARS;
    loop {
        let last = if code == 0 {
            Vec::new()
        } else {
            last_lines(&own, chars / 2, redaction)
        };
        let room = chars.saturating_sub(size(&last));
        let digest = match &unfiltered[..] {
            [] => of_numbered(own.clone(), last.len(), room, redaction),
            _ => of_numbered(unfiltered.clone(), 0, room, redaction),
        };
        let mut event = match code {
            0 => Event::notice(shell, String::new()),
            _ => Event::exit(shell, code, last),
        };
        event.notice = (!notice.is_empty()).then(|| notice.trim_end().to_owned());
        let event = event.with_digest(digest);
        let taken = event.to_json().chars().count();
        if taken <= EVENT_CHARS || chars == 0 {
            return Some(event);
        }
        chars = chars * EVENT_CHARS / taken * 9 / 10;
    }
}
