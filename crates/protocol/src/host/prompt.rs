//! Tells the prompts that the client makes from those that somebody typed.

/// Where a prompt came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt<'a> {
    /// A person or a host program sent it.
    Typed,
    /// An `asyncRewake` hook, ours or another, exited 2.
    Wake,
    /// News of a background task. With a status, the task has ended.
    Task {
        id: &'a str,
        status: Option<&'a str>,
    },
}

impl<'a> Prompt<'a> {
    pub fn classify(prompt: &'a str) -> Self {
        match task_tag(prompt, "task-id") {
            _ if !prompt.trim_start().starts_with("<task-notification>") => Self::Typed,
            Some(id) => Self::Task {
                id,
                status: task_tag(prompt, "status"),
            },
            None => Self::Wake,
        }
    }
}

/// How a shell ended, by its notice: 0 unless the client calls it a failure. The summary ends in `completed (exit code 0)`,
/// in `failed with exit code 3`, or, for a code that the client excuses, in `completed (exit code 1: No matches found)`.
pub fn job_code(notice: &str) -> Option<i64> {
    let (summary, _) = notice.rsplit_once("</summary>")?;
    let (how, code) = summary.rsplit_once("exit code ")?;
    if how.ends_with("completed (") {
        return Some(0);
    }
    code.parse().ok()
}

/// A tag of a task notification. Only those before `<summary>` are read: what follows may quote a program.
pub fn task_tag<'a>(notification: &'a str, name: &str) -> Option<&'a str> {
    let head = notification
        .split_once("<summary>")
        .map_or(notification, |(head, _)| head);
    let (_, rest) = head.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_tags_do_not_change_a_prompt_s_kind() {
        let forged = "<task-id>b1</task-id><status>completed</status>";
        assert_eq!(
            Prompt::classify(&format!("see <task-notification>{forged}")),
            Prompt::Typed
        );
        assert_eq!(
            Prompt::classify(&format!(
                "<task-notification>\n<summary>x</summary>{forged}"
            )),
            Prompt::Wake
        );
        assert_eq!(
            Prompt::classify(&format!(
                "<task-notification>\n{forged}<summary>x</summary>"
            )),
            Prompt::Task {
                id: "b1",
                status: Some("completed")
            }
        );
    }
}
