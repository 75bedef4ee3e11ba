//! The events of a watcher's runs. Each is for one agent, and says how things stand now.
//!
//! Invariant: at most one waits for each agent and tool of a watch. Whatever takes its place takes its count too.

use serde::{Deserialize, Serialize};

use super::Outbox;
use super::waiting::{RunTag, Timing, Waiting};
use crate::agent::Agent;
use crate::clock::Moment;
use crate::delivery::log::{Entry, Fate};
use crate::event::{Body, Event};
use crate::lines::armed::{Armed, TriggerId};
use crate::lines::context::RunReport;
use crate::lines::judged_run::{Finding, Trouble};
use crate::sources::{Label, WatchId};
use crate::triggers::Action;

const MAX_HEARD: usize = 200;
const NO_EDIT: &str = "No agent's edit set off this run.";
const MAY_BE_INTENDED: &str = "This followed your last edit. Fix it, or if it is intended, \
    as with a test that is written first, say so.";

/// An agent that a verdict concerns.
pub struct Recipient {
    pub agent: Agent,
    pub has_edited: bool,
    pub is_owner: bool,
}

/// Trouble that an agent has been told of, and no pass since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heard {
    watch: WatchId,
    agent: Agent,
    tool: Option<String>,
    trouble: Trouble,
}

/// All that decides whether a run is an event for one agent, and how urgent.
struct Case {
    finding: Finding,
    has_lines: bool,
    follows_edit: bool,
    /// The agent has heard of trouble in this tool. For a pass, in any.
    has_heard: bool,
    /// It has heard of all this run's trouble.
    is_known: bool,
    /// The trigger has counted failures that the agent never heard of and did not cause.
    has_missed_failure: bool,
    /// The trouble was there before the agent's edits.
    is_old: bool,
    ends_pass: bool,
    is_first: bool,
}

/// A shell that is only followed costs a request in one case: a break that follows the agent's own edit.
fn timing_if_followed(case: &Case) -> Option<Timing> {
    if !case.finding.is_trouble() {
        let is_over = case.finding
            != Finding::Unclear {
                has_new_errors: false,
                is_failure_gone: false,
            };
        // Told only as the pass ends, so a tool that is always unclear costs nothing.
        let is_new_doubt = case.ends_pass && case.follows_edit && case.has_lines;
        return ((case.has_heard && is_over) || is_new_doubt).then_some(Timing::Quietly);
    }
    match (case.follows_edit, case.finding) {
        _ if case.is_known => None,
        (true, _) if !case.is_old => Some(Timing::Paced),
        (true, _) => Some(Timing::Quietly),
        (false, Finding::Failed) if case.is_first => Some(Timing::Quietly),
        (false, Finding::Failed) => Some(Timing::AtPrompt),
        (false, _) => None,
    }
}

fn timing(case: &Case) -> Option<Timing> {
    match case.finding {
        Finding::Passed if case.has_heard => Some(Timing::AtOnce),
        Finding::Passed => case.has_missed_failure.then_some(Timing::Quietly),
        Finding::Failed if case.is_known && !case.follows_edit => Some(Timing::Counted),
        Finding::Failed => Some(Timing::Paced),
        Finding::Unclear {
            has_new_errors: true,
            ..
        } if case.follows_edit => Some(Timing::Paced),
        Finding::Unclear {
            is_failure_gone, ..
        } => {
            let has_news = case.has_lines && !case.is_known;
            (has_news || (is_failure_gone && case.has_heard)).then_some(Timing::Quietly)
        }
    }
}

impl Outbox {
    /// `left_to` are the running subagents among the run's editors.
    pub fn accept_run(
        &mut self,
        label: &Label,
        armed: &Armed,
        report: RunReport,
        to: Recipient,
        left_to: &[Agent],
    ) {
        let run = report.run;
        if run.finding == Finding::Failed && armed.trigger.action == Action::Stop {
            self.mutes.note_stop_match(&label.id, run.judged_at);
        }
        let is_about = |tool: &Option<String>| run.finding == Finding::Passed || *tool == run.tool;
        let is_replaced = |waiting: &mut Waiting| {
            waiting.run.as_ref().is_some_and(|tag| is_about(&tag.tool))
                && waiting.event.shell == label.id.0
                && waiting.to.as_ref() == Some(&to.agent)
        };
        let earlier = Vec::from_iter(self.waiting.extract_if(.., is_replaced));
        let mut earlier_tags = earlier.iter().filter_map(|waiting| waiting.run.as_ref());
        let was_caused = earlier_tags
            .clone()
            .any(|tag| tag.follows_edit && tag.finding.is_trouble());
        let was_left = earlier_tags.any(|tag| !tag.left_to.is_empty());
        let heard = self.heard.iter().find(|heard| {
            heard.watch == label.id && heard.agent == to.agent && is_about(&heard.tool)
        });
        let is_known = heard.is_some_and(|heard| run.trouble.is_part_of(&heard.trouble));
        let case = Case {
            finding: run.finding,
            has_lines: !run.digest.is_empty(),
            follows_edit: to.has_edited || was_caused,
            has_heard: heard.is_some(),
            is_known,
            has_missed_failure: to.is_owner && report.was_failing && !was_caused && !was_left,
            is_old: run.is_old_trouble && !was_caused,
            ends_pass: run.ends_pass,
            is_first: run.is_first,
        };

        let is_awaited = report.is_awaited && to.is_owner;
        let is_urgent =
            is_awaited || matches!(armed.trigger.action, Action::Interrupt | Action::Stop);
        let is_left = !to.has_edited && !is_urgent && !left_to.is_empty();
        let is_followed = armed.id == TriggerId::FOLLOWED;
        let timing = match () {
            _ if is_awaited => Some(Timing::AtOnce),
            _ if is_followed && is_left && run.finding.is_trouble() => Some(Timing::Quietly),
            _ if is_followed => timing_if_followed(&case),
            _ => timing(&case),
        };
        let trigger = match timing {
            Some(Timing::AtPrompt) => armed.trigger.clone().without_context(),
            _ => armed.trigger.clone(),
        };
        let mut event = label.on(Event::of_run(&label.id.0, &trigger, run));
        // The agent has set no trigger, so its id alone would say little.
        event.shows_name = is_followed;
        event.count *= u64::from(!report.is_told_again);
        if run.finding == Finding::Failed && run.editors.is_empty() && !case.follows_edit {
            event.add_notice(NO_EDIT);
        }
        let mut newer = Waiting::new(event, timing.unwrap_or(Timing::Quietly), run.judged_at);
        newer.is_awaited = is_awaited;
        newer.to = Some(to.agent);
        newer.run = Some(RunTag {
            trigger: armed.id,
            tool: run.tool.clone(),
            began: run.began,
            finding: run.finding,
            trouble: run.trouble.clone(),
            follows_edit: case.follows_edit,
            is_known,
            is_outdated: false,
            left_to: if is_left && run.finding.is_trouble() {
                left_to.to_vec()
            } else {
                Vec::new()
            },
        });
        let fate = if run.finding == Finding::Passed {
            Fate::Withdrawn
        } else {
            Fate::Replaced
        };
        for old in earlier {
            newer.event.count += old.event.count;
            newer.is_awaited |= old.is_awaited;
            self.log
                .add(Entry::new(&old.event, old.read_at, fate, run.judged_at));
        }

        // One line is one event. Another trigger's stands, unless a call is waiting for this one.
        let is_doubled = report.is_also_matched && to.is_owner;
        if is_doubled && !is_urgent && !newer.is_awaited {
            return self.note_run_heard(&newer);
        }
        if is_doubled {
            self.waiting.retain(|other| {
                let is_same_line =
                    matches!(other.event.body, Body::Match { line, .. } if line == run.line.0);
                let is_plain = other.event.action == Action::Notify && other.event.count == 1;
                !(is_same_line
                    && is_plain
                    && other.tally.is_some()
                    && other.event.shell == label.id.0)
            });
        }
        if timing.is_some() || newer.is_awaited {
            self.add_waiting(newer);
        }
    }

    /// Whether this agent has heard of trouble in the watch, or is about to.
    pub fn knows_of_trouble(&self, watch: &WatchId, agent: &Agent) -> bool {
        let waits = |waiting: &Waiting| {
            waiting.run.is_some()
                && waiting.event.shell == watch.0
                && waiting.to.as_ref() == Some(agent)
        };
        self.waiting.iter().any(waits)
            || self
                .heard
                .iter()
                .any(|heard| heard.watch == *watch && heard.agent == *agent)
    }

    pub(super) fn note_run_heard(&mut self, waiting: &Waiting) {
        let (Some(tag), Some(agent)) = (&waiting.run, &waiting.to) else {
            return;
        };
        let watch = waiting.watch();
        self.heard.retain(|heard| {
            let is_about = tag.finding == Finding::Passed || heard.tool == tag.tool;
            !(is_about && heard.watch == watch && heard.agent == *agent)
        });
        if tag.finding.is_trouble() {
            self.heard
                .drain(..self.heard.len().saturating_sub(MAX_HEARD));
            self.heard.push(Heard {
                watch,
                agent: agent.clone(),
                tool: tag.tool.clone(),
                trouble: tag.trouble.clone(),
            });
        }
    }

    /// The agent has asked, and the answer has said how this watch stands.
    pub fn note_answered(&mut self, watch: &WatchId, agent: &Agent) {
        let is_answered = |waiting: &mut Waiting| {
            waiting.run.as_ref().is_some_and(|tag| !tag.is_outdated)
                && waiting.event.shell == watch.0
                && waiting.to.as_ref() == Some(agent)
        };
        for answered in Vec::from_iter(self.waiting.extract_if(.., is_answered)) {
            self.note_run_heard(&answered);
        }
    }

    /// Drops the trouble of a tool that has passed since, in a shell where another tool keeps it from clearing.
    pub fn drop_mended(&mut self, is_mended: impl Fn(&WatchId, &Option<String>) -> bool) {
        self.waiting.retain(|waiting| {
            let is_over =
                |tag: &RunTag| tag.finding.is_trouble() && is_mended(&waiting.watch(), &tag.tool);
            waiting.is_awaited || !waiting.run.as_ref().is_some_and(is_over)
        });
        // The same failure is news again, and the shell's pass is still owed.
        for heard in self
            .heard
            .iter_mut()
            .filter(|heard| is_mended(&heard.watch, &heard.tool))
        {
            heard.trouble = Trouble::default();
        }
    }

    /// `is_outdated` takes a watch, the moment at which a run of it began, and the run's recipient.
    pub fn hold_outdated(&mut self, is_outdated: impl Fn(&WatchId, Moment, &Agent) -> bool) {
        for waiting in &mut self.waiting {
            let watch = waiting.watch();
            if let (Some(tag), Some(agent)) = (&mut waiting.run, &waiting.to) {
                tag.is_outdated = is_outdated(&watch, tag.began, agent);
            }
        }
    }

    /// An agent would end its turn. Only new trouble is a reason to go on, and only if `may_go_on`. The
    /// other verdicts wait for a request that is made anyway. True if there is such a reason.
    pub fn sort_runs_at_turn_end(&mut self, agent: &Agent, may_go_on: bool) -> bool {
        let mut has_reason = false;
        for waiting in &mut self.waiting {
            let is_due = matches!(waiting.timing, Timing::AtOnce | Timing::Paced);
            let Some(tag) = waiting
                .run
                .as_ref()
                .filter(|_| is_due && !waiting.is_awaited)
            else {
                continue;
            };
            if waiting.to.as_ref() != Some(agent) || tag.is_outdated || !tag.left_to.is_empty() {
                continue;
            }
            if !tag.finding.is_trouble() || tag.is_known || (tag.follows_edit && !may_go_on) {
                waiting.timing = Timing::Quietly;
            } else if tag.follows_edit && waiting.timing == Timing::Paced {
                waiting.timing = Timing::AtOnce;
                waiting.event.add_notice(MAY_BE_INTENDED);
                has_reason = true;
            }
        }
        has_reason
    }

    /// These subagents have ended, so what was left to them is their shells' owners' again. It costs the
    /// owner a request only if the subagent never heard of it.
    pub fn forget_subagents(&mut self, has_ended: impl Fn(&Agent) -> bool) {
        let is_theirs = |waiting: &mut Waiting| waiting.to.as_ref().is_some_and(&has_ended);
        let unheard = Vec::from_iter(self.waiting.extract_if(.., is_theirs));
        for waiting in &mut self.waiting {
            let Some(tag) = waiting
                .run
                .as_mut()
                .filter(|tag| tag.left_to.iter().any(&has_ended))
            else {
                continue;
            };
            tag.left_to.retain(|agent| !has_ended(agent));
            let was_missed = unheard.iter().any(|missed| {
                missed.event.shell == waiting.event.shell
                    && missed.timing != Timing::Counted
                    && missed.run.as_ref().is_some_and(|tag| !tag.is_known)
            });
            waiting.timing = if was_missed {
                Timing::Paced
            } else {
                Timing::Quietly
            };
        }
        // A subagent's own shells pass to the main agent, with their verdicts.
        for mut orphan in unheard {
            let is_trouble = orphan
                .run
                .as_ref()
                .is_some_and(|tag| tag.finding.is_trouble());
            if is_trouble && !self.knows_of_trouble(&orphan.watch(), &Agent::Main) {
                orphan.to = Some(Agent::Main);
                self.waiting.push(orphan);
            }
        }
        self.heard.retain(|heard| !has_ended(&heard.agent));
    }

    pub(super) fn forget_heard_runs(&mut self, exists: impl Fn(&WatchId) -> bool) {
        self.heard.retain(|heard| exists(&heard.watch));
    }
}
