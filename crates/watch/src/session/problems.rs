//! Takes each watch's news to the dispatcher, with the edits that bear on it.

use super::Session;
use crate::agent::Agent;
use crate::clock::Moment;
use crate::outbox::Currency;
use crate::problem::{News, State, Telling};
use crate::turn::account;
use crate::watch::{Watch, WatchId};

impl Session {
    /// Call it after output is read.
    pub(super) fn pass_on_news(&mut self, now: Moment) {
        let problems = self.watches.iter().filter_map(Watch::problems);
        let answered_edit = problems
            .filter_map(|problems| problems.own_answered_edit())
            .max();
        let mut all = Vec::new();
        for watch in self.watches.iter_mut() {
            if let Some(problems) = watch.problems_mut() {
                problems.answered_edit = answered_edit.unwrap_or_default();
            }
            all.push(watch.take_news(now));
        }
        for (watch, news) in self.watches.iter().zip(all) {
            for mut told in news {
                if matches!(&told.news, News::Problem(problem) if self.watches.is_echo(watch, problem))
                {
                    continue;
                }
                let owner = self.dispatcher.owner(watch.id());
                if told.is_awaited
                    && let Some(doubt) = self.edits.other_tree(owner, watch)
                {
                    told.news = News::Neither(State::Unclear(doubt));
                }
                let named = match &told.news {
                    News::Problem(problem) => self.edits.named_by(problem, watch),
                    _ => Vec::new(),
                };
                self.dispatcher
                    .accept_news(watch.label(), &told, named, &self.redaction, now);
            }
        }
    }

    pub(super) fn review_news(&mut self, now: Moment) {
        let (watches, requests) = (&self.watches, &self.requests);
        self.dispatcher.outbox.review_news(
            |id, agent, account| {
                let Some(problems) = watches.get(id).and_then(Watch::problems) else {
                    return Currency::Current;
                };
                let Some(account) = account else {
                    return match problems.state(now) {
                        State::Failing => Currency::Over,
                        State::Passing => Currency::Current,
                        _ => Currency::InDoubt,
                    };
                };
                let has_problem = problems
                    .newest()
                    .any(|problem| problem.tool == account.tool);
                match problems.state_of(&account.tool, now) {
                    // It may belong with that command's result.
                    _ if requests.iter().any(|request| request.is_to(id, agent)) => {
                        Currency::InDoubt
                    }
                    Some(State::Failing) => Currency::Current,
                    Some(State::Running) => Currency::InDoubt,
                    _ if has_problem => Currency::InDoubt,
                    _ => Currency::Over,
                }
            },
            now,
        );
    }

    /// What a subagent that has ended was to hear goes to its shell's owner.
    pub(super) fn tell_problems_again(&mut self) {
        for problems in self.watches.iter_mut().filter_map(Watch::problems_mut) {
            problems.tell_again(Telling::Again);
        }
    }

    /// The agent has asked, and is being told how this watch stands.
    pub(super) fn note_state_told(&mut self, id: &WatchId, agent: &Agent, now: Moment) {
        let Some(problems) = self.watches.get(id).and_then(Watch::problems) else {
            return;
        };
        let outbox = &mut self.dispatcher.outbox;
        for problem in problems.standing(now) {
            outbox.note_news_heard(id, agent, Some(&account(problem, true, false)));
        }
        if problems.state(now) == State::Passing {
            outbox.note_pass_heard(id, agent);
        }
    }
}
