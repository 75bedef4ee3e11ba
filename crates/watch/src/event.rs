//! An event, and its one line of JSON.

pub(crate) mod readable;

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tripline_protocol::client::is_exit_marker;
use tripline_protocol::config::Origin;
use tripline_protocol::text::{clip, inert};

use self::readable::Readable;
use crate::digest;
use crate::problem::{News, State};
use crate::redact::Redaction;
use crate::trigger::matching::context::{Hit, Meaning};
use crate::trigger::pattern::Pattern;
use crate::trigger::{Action, Condition, Seconds, Trigger};

/// How many of the output's last lines a timeout shows.
pub(crate) const LAST_LINES: usize = 10;
/// A younger event has no `age`.
const NOTABLE_AGE_SECONDS: u64 = 2;
const SEQ_START: &str = ",\"seq\":";
const BUFFERING_HINT: &str = "The output is empty. The likely cause is buffering: many programs hold output back \
    when it is not a terminal. Try `stdbuf -oL`, `python -u` or the program's own flag, and no pipe at the end.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timeout {
    Within,
    Silence,
    ShellEnded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    Match {
        text: String,
        line: u64,
        /// Line numbers and texts.
        context: Vec<(u64, String)>,
    },
    Timeout {
        reason: Timeout,
        within: Option<Seconds>,
        last_lines: Vec<String>,
    },
    /// Only `notice` has anything to say.
    Notice,
    /// This line says that the trouble is over.
    Cleared { text: String, line: u64 },
    /// The shell has ended, and not well.
    Exit { code: i64, last_lines: Vec<String> },
}

/// A kind of match that an event counts and does not show, by its first line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Other {
    pub line: u64,
    pub text: String,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub shell: String,
    pub condition: Option<Condition>,
    pub action: Action,
    pub note: Option<String>,
    pub body: Body,
    /// Given at the first delivery, and kept if that must be repeated.
    pub seq: Option<u64>,
    /// The matches that this event stands for.
    pub count: u64,
    /// The last of them, where there are several.
    pub last_match: Option<String>,
    /// Our own words to the model.
    pub notice: Option<String>,
    /// Who wrote `condition` and `note`.
    #[serde(default)]
    pub origin: Origin,
    /// What its shell is called. The model is told only if `shows_name`.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub shows_name: bool,
    /// The path of a watched file.
    #[serde(default)]
    pub file: Option<String>,
    /// Whole seconds from reading its line to sending it.
    #[serde(default)]
    pub age: u64,
    /// The lines before a match. An exit or a notice has its digest here, and shows that as `context`.
    #[serde(default)]
    pub before: Vec<(u64, String)>,
    #[serde(default)]
    pub others: Vec<Other>,
    /// Its shell was stopped because of it.
    #[serde(default)]
    pub stopped: bool,
}

impl Event {
    /// The event of one hit, with its lines as they were written.
    pub fn matched(shell: &str, trigger: &Trigger, hit: Hit) -> Self {
        let (text, line) = (hit.matched.text.clone(), hit.matched.number);
        if hit.matched.meaning == Meaning::Pass {
            return Self {
                count: 0,
                ..Self::new(shell, Some(trigger), Body::Cleared { text, line })
            };
        }
        let body = Body::Match {
            text,
            line,
            context: hit.context(),
        };
        Self {
            before: hit.matched.before.clone(),
            ..Self::new(shell, Some(trigger), body)
        }
    }

    /// The event of a match, with its lines as a model should read them.
    pub(crate) fn readable(shell: &str, trigger: &Trigger, hit: Hit) -> Self {
        let Readable { text, context } = Readable::of(hit);
        let line = hit.matched.number;
        Self {
            before: hit.matched.before.clone(),
            ..Self::new(
                shell,
                Some(trigger),
                Body::Match {
                    text,
                    line,
                    context,
                },
            )
        }
    }

    /// Unless it `is_whole`, a problem has only its one line.
    pub(crate) fn of_news(
        shell: &str,
        trigger: &Trigger,
        news: &News,
        is_whole: bool,
        redaction: &Redaction,
    ) -> Self {
        let event = |body| Self::new(shell, Some(trigger), body);
        match news {
            News::Problem(problem) => {
                let (line, text) = problem.headline.clone();
                let text = problem
                    .tool
                    .as_ref()
                    .map_or(text.clone(), |tool| format!("[{tool}] {}", text.trim()));
                let digest = (is_whole && trigger.context > 0)
                    .then(|| digest::around(&problem.lines, line, redaction));
                let (before, context) = digest.unwrap_or_default();
                Self {
                    before,
                    ..event(Body::Match {
                        text,
                        line,
                        context,
                    })
                }
            }
            News::Pass((line, text)) => {
                let notice = text
                    .is_empty()
                    .then(|| "It printed only what its healthy runs do.".to_owned());
                Self {
                    count: 0,
                    notice,
                    ..event(Body::Cleared {
                        text: text.clone(),
                        line: *line,
                    })
                }
            }
            News::Neither(state) => {
                let notice = match state {
                    State::Unclear(doubt) => format!("Its state is unclear, since {doubt}."),
                    _ => "It is up, and has logged no problem. That is no pass.".to_owned(),
                };
                Self {
                    count: 0,
                    action: Action::Notify,
                    notice: Some(notice),
                    ..event(Body::Notice)
                }
            }
        }
    }

    pub(crate) fn exit(shell: &str, code: i64, last_lines: Vec<String>) -> Self {
        Self::new(shell, None, Body::Exit { code, last_lines })
    }

    pub fn timeout(
        shell: &str,
        trigger: &Trigger,
        reason: Timeout,
        last_lines: Vec<String>,
    ) -> Self {
        let empty =
            last_lines.iter().all(|line| is_exit_marker(line)) && reason != Timeout::ShellEnded;
        let event = Self::new(
            shell,
            Some(trigger),
            Body::Timeout {
                reason,
                within: trigger.within,
                last_lines,
            },
        );
        Self {
            notice: empty.then(|| BUFFERING_HINT.to_owned()),
            ..event
        }
    }

    pub fn notice(shell: &str, text: String) -> Self {
        Self {
            notice: Some(text),
            ..Self::new(shell, None, Body::Notice)
        }
    }

    pub(crate) fn new(shell: &str, trigger: Option<&Trigger>, body: Body) -> Self {
        let action = match (
            trigger.map(|trigger| trigger.action).unwrap_or_default(),
            &body,
        ) {
            // Good news stops nothing, and neither does a line that has failed to come.
            (Action::Interrupt | Action::Stop, Body::Cleared { .. }) => Action::Notify,
            (Action::Stop, Body::Timeout { reason, .. }) if *reason != Timeout::Silence => {
                Action::Notify
            }
            (action, _) => action,
        };
        Self {
            shell: shell.to_owned(),
            condition: trigger.map(|trigger| trigger.condition.clone()),
            action,
            note: trigger.and_then(|trigger| trigger.note.clone()),
            body,
            seq: None,
            count: 1,
            last_match: None,
            notice: None,
            origin: trigger.map(|trigger| trigger.origin).unwrap_or_default(),
            name: String::new(),
            shows_name: false,
            file: None,
            age: 0,
            before: Vec::new(),
            others: Vec::new(),
            stopped: false,
        }
    }

    /// For an exit or a notice.
    pub(crate) fn with_digest(self, lines: Vec<String>) -> Self {
        Self {
            before: Vec::from_iter((0..).zip(lines)),
            ..self
        }
    }

    pub(crate) fn add_notice(&mut self, text: &str) {
        self.notice = Some(
            self.notice
                .take()
                .map_or_else(|| text.to_owned(), |first| format!("{first} {text}")),
        );
    }

    /// Cuts every text short.
    pub fn clip(&mut self, chars: usize) {
        let mut texts = match &mut self.body {
            Body::Match { text, .. } | Body::Cleared { text, .. } => vec![text],
            Body::Timeout { last_lines, .. } | Body::Exit { last_lines, .. } => {
                last_lines.iter_mut().collect()
            }
            Body::Notice => Vec::new(),
        };
        if let Some(Condition::Pattern(text) | Condition::Preset(text)) = &mut self.condition {
            texts.push(text);
        }
        texts.extend(
            [&mut self.last_match, &mut self.note, &mut self.file]
                .into_iter()
                .flatten(),
        );
        texts.push(&mut self.shell);
        for text in texts {
            *text = clip(text, chars);
        }
    }

    /// Hides the secrets in its lines, apart from what the trigger's own pattern matches.
    pub(crate) fn redact(&mut self, redaction: &Redaction) {
        let mut lines = Vec::from_iter(self.before.iter_mut().map(|(_, text)| text));
        match &mut self.body {
            Body::Match { text, context, .. } => {
                lines.push(text);
                lines.extend(context.iter_mut().map(|(_, text)| text));
            }
            Body::Cleared { text, .. } => lines.push(text),
            Body::Timeout { last_lines, .. } | Body::Exit { last_lines, .. } => {
                lines.extend(last_lines)
            }
            Body::Notice => {}
        }
        lines.extend(&mut self.last_match);
        lines.extend(self.others.iter_mut().map(|other| &mut other.text));
        let own_pattern = LazyCell::new(|| match &self.condition {
            // A clone's rule must not be a way to switch redaction off.
            Some(Condition::Pattern(regex)) if self.origin == Origin::User => {
                Pattern::new(regex).ok()
            }
            _ => None,
        });
        redaction.apply(&mut lines, &|line| {
            own_pattern
                .as_ref()
                .map_or(Vec::new(), |pattern| pattern.spans(line))
        });
        redaction.apply(&mut [&mut self.name], &|_| Vec::new());
    }

    pub fn subtype(&self) -> &'static str {
        match self.body {
            Body::Match { .. } => "trigger_event",
            Body::Timeout { .. } => "trigger_timeout",
            Body::Notice => "trigger_notice",
            Body::Cleared { .. } => "trigger_cleared",
            Body::Exit { .. } => "trigger_exit",
        }
    }

    /// What it says, in one line for a person.
    pub(crate) fn headline(&self) -> String {
        let condition = self
            .condition
            .as_ref()
            .map_or(String::new(), Condition::to_string);
        match &self.body {
            Body::Match { text, context, .. } => readable::exception(text, context)
                .unwrap_or(text.trim())
                .to_owned(),
            Body::Cleared { text, .. } => format!("cleared: {}", text.trim()),
            Body::Timeout { reason, within, .. } => match (reason, within) {
                (Timeout::Within, Some(seconds)) => format!("no {condition} within {seconds}"),
                (Timeout::ShellEnded, _) => format!("ended with no {condition}"),
                _ => condition,
            },
            Body::Exit { code, last_lines } => match last_lines.last() {
                Some(line) => format!("exited with code {code}: {}", line.trim()),
                None => format!("exited with code {code}"),
            },
            Body::Notice => self.notice.clone().unwrap_or_default(),
        }
    }

    /// The public form. The five fields of the feature request come first, and newer ones last.
    pub(crate) fn to_value(&self) -> Value {
        let mut fields = Map::new();
        let mut put = |name: &str, value: Value| {
            if !value.is_null() {
                fields.insert(name.to_owned(), value);
            }
        };
        let texts = |lines: &[(u64, String)]| {
            let texts: Vec<_> = lines.iter().map(|(_, text)| text).collect();
            json!((!texts.is_empty()).then_some(texts))
        };
        put("type", json!("system"));
        put("subtype", json!(self.subtype()));
        put("shellId", json!(self.shell));
        put("trigger", json!(self.condition));
        match &self.body {
            Body::Match { text, .. } | Body::Cleared { text, .. } => {
                put("matchedLine", json!(text))
            }
            Body::Timeout { last_lines, .. } | Body::Exit { last_lines, .. } => {
                put("lastLines", json!(last_lines))
            }
            Body::Notice => {}
        }
        put("seq", json!(self.seq));
        put(
            "action",
            json!(self.condition.as_ref().map(|_| self.action)),
        );
        let mut unremarkable_count = 1;
        match &self.body {
            Body::Match { line, context, .. } => {
                put("line", json!(line));
                put("context", texts(context));
            }
            Body::Cleared { line, .. } => {
                put("line", json!(line));
                unremarkable_count = 0;
            }
            Body::Timeout { reason, within, .. } => {
                put("reason", json!(reason));
                put("within", json!(within));
            }
            Body::Notice | Body::Exit { .. } => {}
        }
        put(
            "count",
            json!((self.count > unremarkable_count).then_some(self.count)),
        );
        put("lastMatch", json!(self.last_match));
        put("note", json!(self.note));
        put("notice", json!(self.notice));
        put(
            "name",
            json!((self.shows_name && self.file.is_none()).then_some(&self.name)),
        );
        put("file", json!(self.file));
        put(
            "age",
            json!((self.age >= NOTABLE_AGE_SECONDS).then_some(self.age)),
        );
        let has_digest = matches!(self.body, Body::Notice | Body::Exit { .. });
        put(
            if has_digest { "context" } else { "before" },
            texts(&self.before),
        );
        put(
            "others",
            json!((!self.others.is_empty()).then_some(&self.others)),
        );
        if let Body::Exit { code, .. } = self.body {
            put("exitCode", json!(code));
        }
        put("stopped", json!(self.stopped.then_some(true)));
        Value::Object(fields)
    }

    /// One line, safe to show to a model or in a terminal.
    pub fn to_json(&self) -> String {
        inert(&self.to_value().to_string())
    }
}

/// One line for each event.
pub(crate) fn render(events: &[Event]) -> String {
    events
        .iter()
        .map(Event::to_json)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn mark_of_seq(seq: u64) -> String {
    format!("{SEQ_START}{seq},")
}

/// The `seq` of each event that this text holds.
pub(crate) fn seqs_in(text: &str) -> impl Iterator<Item = u64> {
    let rests = text.split(SEQ_START).skip(1);
    rests.filter_map(|rest| rest.split_once(',')?.0.parse().ok())
}
