//! Watches of what is no background shell, and is followed like one though nobody has asked for that.

use std::path::{Path, PathBuf};

use super::{Life, Server, Watch, WatchId};
use crate::clock::Moment;
use crate::problem::{Problem, Telling};
use crate::runs;
use crate::tail::file::Tail;
use crate::tail::source::{Links, Source};
use crate::tail::streams::Streams;

impl Watch {
    /// It reads the file on from where this tail stands.
    pub fn of_server(
        id: WatchId,
        server: Server,
        command: String,
        path: PathBuf,
        tail: Tail,
    ) -> Self {
        let streams = Streams::of_file(&path, Links::Refused);
        let file = matches!(server, Server::Job | Server::Log).then(|| path.display().to_string());
        let source = Source::File {
            path,
            links: Links::Refused,
        };
        let mut watch = Self::resume(id, source, command, tail);
        if server == Server::Job {
            watch.life = Life::Detached;
        }
        (watch.server, watch.label.file, watch.streams) =
            (Some(server), file, Some(Box::new(streams)));
        watch
    }

    pub fn is_log(&self) -> bool {
        self.server == Some(Server::Log)
    }

    /// Where a server may have named its port: each file, with the byte at which the server's output starts.
    pub fn starts_of_output(&self) -> Vec<(PathBuf, u64)> {
        let mut starts = Vec::from_iter(self.output_paths().map(|path| (path.to_owned(), 0)));
        let appended = self.reading_path().filter(|_| self.tail.began_at > 0);
        starts.extend(appended.map(|path| (path.to_owned(), self.tail.began_at)));
        starts.extend(
            self.run_s_output()
                .map(|output| (runs::start_of(output), 0)),
        );
        starts
    }

    fn run_s_output(&self) -> Option<&Path> {
        self.source
            .path()
            .filter(|_| matches!(self.server, Some(Server::Run { .. })))
    }

    /// Call it before the output is read, so that the last of it is.
    pub(super) fn check_run(&mut self) {
        if self.life == Life::Running && self.run_s_output().is_some_and(runs::has_ended) {
            self.life = Life::WriterGone;
        }
    }

    /// A crash leaves a problem in the last lines, and no exit code comes to tell of it.
    pub(super) fn has_problem_to_tell(&self, now: Moment) -> bool {
        self.problems().is_some_and(|problems| {
            let is_untold = |problem: &Problem| problem.telling != Telling::Done;
            problems.standing(now).any(is_untold)
                || (problems.newest().any(is_untold) && problems.next_change(now).is_some())
        })
    }
}
