//! Finds the shells that have ended, and with what code, so that a failure is explained with the client's notice.
//!
//! Invariant: only the client says that a job has ended. Any program can print the marker that the client appends.

use tripline_protocol::host::prompt::job_code;
use tripline_protocol::host::transcript::recent_notification;
use tripline_protocol::platform::has_writer;

use super::{Session, listener};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::digest::job::exit_code_at_end;
use crate::shell::words::is_code_1_excused;
use crate::turn::events::{HostEvent, PromptKind};
use crate::watch::{Ending, Watch};

impl Session {
    pub(super) fn report_jobs(&mut self, event: &HostEvent, now: Moment) {
        let codes = Vec::from_iter(self.watches.iter().map(|watch| self.job_code(watch, event)));
        let listener = &mut listener(&mut self.dispatcher, now);
        for (watch, code) in self.watches.iter_mut().zip(codes) {
            if let Some(code) = code {
                let check = watch.report_job(code, &self.redaction, listener);
                self.checks.note_outcome(&watch.id().0, check.into());
            }
        }
    }

    /// The code of the watch's job, if this event is the time to tell of its end. A code that the client excuses is 0.
    fn job_code(&self, watch: &Watch, event: &HostEvent) -> Option<i64> {
        let output = watch
            .source()
            .path()
            .filter(|_| watch.awaits_job_report())?;
        let owner = self.dispatcher.owner(watch.id());
        let has_ended = self.ending(watch, event) == Some(Ending::Exited);
        match event {
            HostEvent::Prompt {
                kind:
                    PromptKind::TaskNews {
                        ended: Some(shell),
                        exit_code: Some(code),
                        ..
                    },
                ..
            } if shell == watch.id() => return Some(*code),
            // No prompt hook comes with the notice to a subagent.
            HostEvent::CallsDone { agent } if agent == owner => {}
            _ if has_ended => {}
            _ => return None,
        }

        // Without the marker, the transcript is not worth a search.
        let marked_code = exit_code_at_end(output)?;
        if let Ok(Some(notice)) = recent_notification(&self.transcript, &watch.id().0) {
            return job_code(&notice.text);
        }
        // The transcript is late, or there is none. The marker is the client's if the shell is surely gone.
        let is_gone = has_ended || (*owner != Agent::Main && has_writer(output) == Some(false));
        let is_excused = marked_code == 1 && is_code_1_excused(watch.command());
        is_gone.then_some(if is_excused { 0 } else { marked_code })
    }
}
