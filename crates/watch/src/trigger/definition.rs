//! A trigger, and the checks on its fields.

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex_syntax::hir::Hir;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tripline_protocol::config::Origin;
use tripline_protocol::text::clip;

use super::action::Action;
use super::pattern::{self, Pattern};
use super::presets::{self, Presets};
use super::schema::{self, FIELDS};

pub const MAX_TRIGGERS: usize = 64;
pub const MAX_CONTEXT: usize = 200;
pub const DEFAULT_CONTEXT: usize = 30;
const MAX_NOTE_CHARS: usize = 500;
/// The limit of `within`, `silence` and a mute.
pub const MAX_SECONDS: f64 = 7.0 * 86_400.0;
pub const MAX_IGNORES: usize = 32;
/// The `within` of a trigger that has `wait`.
const DEFAULT_WAIT: Seconds = Seconds { ms: 120_000 };

/// What a trigger waits for. It serialises as an event's `trigger`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Pattern(String),
    Preset(String),
    Silence(Seconds),
}

/// A time span that is written in seconds, whole where it can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "f64")]
pub struct Seconds {
    pub ms: u64,
}

impl Seconds {
    pub(crate) fn duration(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.ms)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = anyhow::Error;

    fn try_from(seconds: f64) -> Result<Self> {
        ensure!(
            seconds > 0.0 && seconds <= MAX_SECONDS,
            "expected seconds above 0 and at most {MAX_SECONDS}"
        );
        Ok(Self {
            ms: ((seconds * 1000.0).round() as u64).max(1),
        })
    }
}

impl From<Seconds> for Value {
    fn from(Seconds { ms }: Seconds) -> Self {
        if ms.is_multiple_of(1000) {
            (ms / 1000).into()
        } else {
            (ms as f64 / 1000.0).into()
        }
    }
}

impl std::fmt::Display for Seconds {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} s", Value::from(*self))
    }
}

impl std::fmt::Display for Condition {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Pattern(pattern) => write!(formatter, "/{}/", clip(pattern, 60)),
            Self::Preset(name) => write!(formatter, "preset {}", clip(name, 60)),
            Self::Silence(seconds) => write!(formatter, "silence of {seconds}"),
        }
    }
}

/// A trigger that has passed every check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigger {
    pub condition: Condition,
    /// The regex of a preset from the config, fixed when the trigger was declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) custom_preset: Option<String>,
    pub action: Action,
    pub once: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Seconds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub context: usize,
    /// Who wrote its pattern and note.
    #[serde(default)]
    pub origin: Origin,
    /// A line that matches one of these is no match, and no context.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: Vec<String>,
    /// Matches the line that says the trouble is over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clears: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub before: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: u64,
    /// The call that arms it waits for it. Then `within` is set, unless it waits for silence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: bool,
}

/// One thing that lines are searched for: a trigger's condition, its `clears`, or one of its `ignore`s.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Needle {
    Regex(String),
    /// The name of a built-in preset.
    Preset(String),
}

impl Needle {
    /// A preset's is not worth parsing: it is fast, and has no fixed text.
    pub(crate) fn syntax(&self) -> Result<Hir> {
        match self {
            Self::Regex(regex) => pattern::parse(regex),
            Self::Preset(_) => Ok(Hir::empty()),
        }
    }

    pub(crate) fn compile(&self) -> Result<Pattern> {
        match self {
            Self::Regex(regex) => Pattern::new(regex),
            Self::Preset(name) => presets::built_in(name),
        }
    }
}

/// Keeps the fields that most triggers lack out of the state file.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Trigger {
    /// Checks one declared trigger, all but its regexes: see [`Trigger::all_checked`].
    pub fn from_json(value: &Value, presets: &Presets) -> Result<Self> {
        let fields = value
            .as_object()
            .context("a trigger is an object, such as {\"pattern\":\"ready\"}")?;
        let is_known = |name: &String| FIELDS.iter().any(|field| field.name == name);
        if let Some(unknown) = fields.keys().find(|name| !is_known(name)) {
            bail!(
                "unknown field `{}`; the fields are {}",
                clip(unknown, 40),
                schema::names(&FIELDS)
            );
        }
        let condition = match (
            field(fields, "pattern")?,
            field::<String>(fields, "preset")?,
            field(fields, "silence")?,
        ) {
            (Some(pattern), None, None) => Condition::Pattern(pattern),
            (None, Some(name), None) => Condition::Preset(name.to_lowercase()),
            (None, None, Some(seconds)) => Condition::Silence(seconds),
            _ => bail!("a trigger needs exactly one of `pattern`, `preset` and `silence`"),
        };
        let action = field::<String>(fields, "action")?.map(|name| Action::named(&name));
        let ignore = match fields.get("ignore") {
            Some(Value::String(regex)) => vec![regex.clone()],
            _ => field(fields, "ignore")?.unwrap_or_default(),
        };
        let mut trigger = Self {
            custom_preset: if let Condition::Preset(name) = &condition {
                presets.custom(name)?
            } else {
                None
            },
            condition,
            action: action.transpose()?.unwrap_or_default(),
            once: field(fields, "once")?.unwrap_or(false),
            within: field(fields, "within")?,
            note: field(fields, "note")?,
            context: field(fields, "context")?.unwrap_or(DEFAULT_CONTEXT),
            origin: Origin::User,
            ignore,
            clears: field(fields, "clears")?,
            before: field(fields, "before")?.unwrap_or(0),
            skip: field(fields, "skip")?.unwrap_or(0),
            wait: field(fields, "wait")?.unwrap_or(false),
        };
        trigger.check_limits()?;
        trigger.check_combination()?;
        if trigger.wait && trigger.silence().is_none() {
            trigger.within.get_or_insert(DEFAULT_WAIT);
        }
        Ok(trigger)
    }

    /// A built-in preset, with every other field at its default.
    pub(crate) fn of_preset(name: &str) -> Self {
        let declared = serde_json::json!({"preset": name});
        Self::from_json(&declared, &Presets::default()).expect("the preset is built in")
    }

    pub(super) fn check_limits(&self) -> Result<()> {
        ensure!(
            self.context <= MAX_CONTEXT,
            "`context` is at most {MAX_CONTEXT} lines"
        );
        ensure!(
            self.before <= MAX_CONTEXT,
            "`before` is at most {MAX_CONTEXT} lines"
        );
        ensure!(
            self.ignore.len() <= MAX_IGNORES,
            "`ignore` takes at most {MAX_IGNORES} regexes"
        );
        let note_chars = self.note.as_ref().map_or(0, |note| note.chars().count());
        ensure!(
            note_chars <= MAX_NOTE_CHARS,
            "`note` is at most {MAX_NOTE_CHARS} characters"
        );
        Ok(())
    }

    fn check_combination(&self) -> Result<()> {
        let of_lines = [
            ("within", self.within.is_some()),
            ("clears", self.clears.is_some()),
            ("ignore", !self.ignore.is_empty()),
            ("before", self.before > 0),
            ("skip", self.skip > 0),
        ];
        for (name, is_given) in of_lines {
            ensure!(
                !is_given || self.silence().is_none(),
                "`{name}` goes with `pattern` or `preset`, not `silence`"
            );
        }
        ensure!(
            !self.follows_runs() || self.clears.is_none(),
            "the `build` preset clears by itself, so it takes no `clears`"
        );
        Ok(())
    }

    /// Its condition's regex, unless it waits for a built-in preset or for silence.
    fn regex(&self) -> Option<&String> {
        match &self.condition {
            Condition::Pattern(regex) => Some(regex),
            _ => self.custom_preset.as_ref(),
        }
    }

    pub(super) fn regexes(&self) -> impl Iterator<Item = &String> {
        self.regex()
            .into_iter()
            .chain(&self.clears)
            .chain(&self.ignore)
    }

    /// What a line must hold to match. `silence` and the `build` preset match no single line.
    pub(crate) fn needle(&self) -> Option<Needle> {
        match (self.regex(), &self.condition) {
            (Some(regex), _) => Some(Needle::Regex(regex.clone())),
            (None, Condition::Preset(name)) if !self.follows_runs() => {
                Some(Needle::Preset(name.clone()))
            }
            (None, _) => None,
        }
    }

    /// Whether it is the built-in `build` preset.
    pub(crate) fn follows_runs(&self) -> bool {
        let is_named = matches!(&self.condition, Condition::Preset(name) if name == presets::BUILD);
        is_named && self.custom_preset.is_none()
    }

    /// Whether it is either failing or passing.
    pub(crate) fn has_state(&self) -> bool {
        self.clears.is_some() || self.follows_runs()
    }

    /// How long a call may wait for it. A shell that never falls silent must not hold one for good.
    pub(crate) fn longest_wait(&self) -> std::time::Duration {
        let own = self.within.or(self.silence()).map(Seconds::duration);
        own.unwrap_or_default() + DEFAULT_WAIT.duration()
    }

    pub fn silence(&self) -> Option<Seconds> {
        match self.condition {
            Condition::Silence(seconds) => Some(seconds),
            _ => None,
        }
    }

    #[must_use]
    pub(crate) fn without_context(self) -> Self {
        Self {
            context: 0,
            before: 0,
            ..self
        }
    }
}

impl std::fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let action = match self.action {
            Action::Notify => None,
            Action::Interrupt => Some("interrupt"),
            Action::Quiet => Some("quietly"),
            Action::Stop => Some("stops the shell"),
        };
        let options = [
            action.map(str::to_owned),
            self.once.then(|| "once".to_owned()),
            self.within.map(|seconds| format!("within {seconds}")),
            (self.skip > 0).then(|| format!("skip {}", self.skip)),
            self.clears
                .as_ref()
                .map(|regex| format!("clears /{}/", clip(regex, 40))),
            (!self.ignore.is_empty())
                .then(|| format!("ignores /{}/", clip(&self.ignore.join("/ /"), 60))),
        ];
        match options
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
            .as_str()
        {
            "" => write!(formatter, "{}", self.condition),
            options => write!(formatter, "{} ({options})", self.condition),
        }
    }
}

/// A field that is absent or null is `None`.
fn field<'a, T: Deserialize<'a>>(fields: &'a Map<String, Value>, name: &str) -> Result<Option<T>> {
    let value = fields.get(name).unwrap_or(&Value::Null);
    Option::deserialize(value)
        .map_err(|error| anyhow!("`{name}`: {}", clip(&error.to_string(), 200)))
}
