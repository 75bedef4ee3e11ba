//! The JSON object that a synchronous hook writes to stdout.

use serde::Serialize;
use serde_json::value::RawValue;

use crate::input::HookEvent;

/// A hook's answer. The default says nothing. It has no way to grant a permission.
#[derive(Debug, Default)]
pub struct Reply {
    /// PreToolUse: the reason to deny the call. Any other event: the reason to block it.
    pub refusal: Option<String>,
    /// Text for the model.
    pub context: Option<String>,
    /// PreToolUse: the whole tool input to use instead.
    pub updated_input: Option<Box<RawValue>>,
    /// Text for the user.
    pub message: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wire<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_specific_output: Option<Specific<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Specific<'a> {
    hook_event_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission_decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    permission_decision_reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    updated_input: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    additional_context: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    watch_paths: &'a [String],
}

impl Reply {
    pub fn refuse(reason: impl Into<String>) -> Self {
        Self {
            refusal: Some(reason.into()),
            ..Self::default()
        }
    }

    /// Stop and SubagentStop: whether this answer keeps the turn going.
    pub fn goes_on(&self) -> bool {
        self.context.is_some() || self.refusal.is_some()
    }

    /// At Stop and SubagentStop, this text keeps the turn going. A refusal would too, but is shown as a problem.
    pub fn for_model(context: Option<String>) -> Self {
        Self {
            context,
            ..Self::default()
        }
    }

    /// Adds what another reply says. A refusal or an updated input that is already here stays.
    pub fn merge(&mut self, other: Self) {
        self.refusal = self.refusal.take().or(other.refusal);
        self.updated_input = self.updated_input.take().or(other.updated_input);
        other.context.inspect(|text| self.tell_model(text));
        other.message.inspect(|text| self.tell_user(text));
    }

    pub fn tell_model(&mut self, text: &str) {
        append(&mut self.context, text);
    }

    pub fn tell_user(&mut self, text: &str) {
        append(&mut self.message, text);
    }

    /// The answer in the form that this event takes, or `None` if there is nothing to say.
    pub fn to_json(&self, event: HookEvent) -> Option<String> {
        self.to_json_watching(event, &[])
    }

    /// The same for SessionStart, with the files whose changes the client should report.
    pub(crate) fn to_json_watching(
        &self,
        event: HookEvent,
        watch_paths: &[String],
    ) -> Option<String> {
        let refusal = self.refusal.as_deref();
        let (denial, block) = if event == HookEvent::PreToolUse {
            (refusal, None)
        } else {
            (None, refusal)
        };
        let specific = denial.is_some()
            || self.context.is_some()
            || self.updated_input.is_some()
            || !watch_paths.is_empty();
        if !specific && block.is_none() && self.message.is_none() {
            return None;
        }
        let wire = Wire {
            decision: block.map(|_| "block"),
            reason: block,
            hook_specific_output: specific.then(|| Specific {
                hook_event_name: format!("{event:?}"),
                permission_decision: denial.map(|_| "deny"),
                permission_decision_reason: denial,
                updated_input: self.updated_input.as_deref(),
                additional_context: self.context.as_deref(),
                watch_paths,
            }),
            system_message: self.message.as_deref(),
        };
        Some(serde_json::to_string(&wire).expect("strings and raw JSON always serialise"))
    }
}

fn append(slot: &mut Option<String>, text: &str) {
    *slot = Some(
        slot.take()
            .map_or_else(|| text.to_owned(), |earlier| format!("{earlier}\n{text}")),
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn going_on_is_no_refusal() {
        let reply = Reply::for_model(Some("news".to_owned()));
        assert_eq!(
            reply.to_json(HookEvent::Stop).unwrap(),
            r#"{"hookSpecificOutput":{"hookEventName":"Stop","additionalContext":"news"}}"#
        );
    }

    #[test]
    fn a_refusal_takes_its_event_s_form() {
        let reply = Reply::refuse("no");
        assert_eq!(
            reply.to_json(HookEvent::Stop).unwrap(),
            r#"{"decision":"block","reason":"no"}"#
        );
        assert_eq!(
            reply.to_json(HookEvent::PreToolUse).unwrap(),
            r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}}"#
        );
        assert_eq!(Reply::default().to_json(HookEvent::Stop), None);
    }
}
