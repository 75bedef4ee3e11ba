//! Reads triggers from a Bash call's description.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::definition::{MAX_TRIGGERS, Trigger};
use super::limits::{Checker, Depth};
use super::presets::Presets;
pub use super::rules::{add_standing, config_problems};
use crate::durations::CALL_CHECK_TIME;

const KEYWORD: &str = "triggers";
/// Parsed JSON takes up to a hundred times the memory of its text.
const MAX_DECLARATION_BYTES: usize = 512 << 10;

/// The text after `triggers=` in a description that declares triggers.
///
/// On a foreground call, prose such as "set triggers=off" declares nothing: a list must open with a bracket.
/// On a background call it is more likely a broken list, which must not pass in silence.
pub fn declaration(description: &str, background: bool) -> Option<&str> {
    let mut lists = description.match_indices('=').filter_map(|(at, _)| {
        let before = description[..at].trim_end();
        let (earlier, word) = before.split_at_checked(before.len().checked_sub(KEYWORD.len())?)?;
        let in_word = earlier.ends_with(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        (word.eq_ignore_ascii_case(KEYWORD) && !in_word).then(|| description[at + 1..].trim_start())
    });
    let opens = |list: &&str| list.trim_start_matches(['"', '\'']).starts_with(['[', '{']);
    lists
        .clone()
        .find(opens)
        .or_else(|| lists.next().filter(|_| background))
}

/// The description's own words, before any triggers.
pub(crate) fn without_declaration(description: &str) -> &str {
    let Some(list) = declaration(description, true) else {
        return description.trim();
    };
    let before_list = description[..description.len() - list.len()].trim_end();
    let before_sign = before_list.trim_end_matches('=').trim_end();
    before_sign[..before_sign.len() - KEYWORD.len()].trim()
}

/// Checks a declaration, regexes included.
pub fn parse(declaration: &str, presets: &Presets) -> Result<Vec<Trigger>> {
    parse_each(declaration, presets, Depth::Compile)
}

/// [`parse`] for a declaration that has passed it before.
pub(crate) fn parse_without_compiling(
    declaration: &str,
    presets: &Presets,
) -> Result<Vec<Trigger>> {
    parse_each(declaration, presets, Depth::Syntax)
}

fn parse_each(declaration: &str, presets: &Presets, depth: Depth) -> Result<Vec<Trigger>> {
    ensure!(
        declaration.len() <= MAX_DECLARATION_BYTES,
        "the triggers are over the limit of {} KiB; a shell takes at most {MAX_TRIGGERS}",
        MAX_DECLARATION_BYTES >> 10
    );
    let json = |text: &str| {
        serde_json::from_str(text).map_err(|e| anyhow!("the triggers are not valid JSON: {e}"))
    };
    let mut list = json(declaration)?;
    // A model passes a parameter that is not in the tool's schema as a string of JSON.
    if let Value::String(text) = &list {
        list = json(text)?;
    }
    let Value::Array(list) = list else {
        bail!("the triggers must be a JSON list, in square brackets")
    };
    ensure!(
        list.len() <= MAX_TRIGGERS,
        "a shell takes at most {MAX_TRIGGERS} triggers, not {}",
        list.len()
    );
    let mut checker = Checker::new(depth, CALL_CHECK_TIME);
    let check = |(index, value)| {
        checker
            .trigger(value, presets)
            .with_context(|| format!("trigger {}", index + 1))
    };
    list.iter().enumerate().map(check).collect()
}

#[cfg(test)]
mod tests {

    use tripline_protocol::config::Config;

    use super::*;
    use crate::trigger::Action;

    fn declared(description: &str) -> Result<Vec<Trigger>> {
        parse(declaration(description, true).unwrap(), &Presets::default())
    }

    #[test]
    fn prose_declares_nothing() {
        for prose in [
            "List the triggers",
            "Set triggers=off",
            "db_triggers=[1]",
            "éé triggers",
        ] {
            assert_eq!(declaration(prose, false), None, "{prose}");
        }
    }

    #[test]
    fn spacing_case_and_a_quoted_list_give_the_same_triggers() {
        let plain = declared(
            r#"Run triggers=[{"pattern":"triggers=\\[","action":"NOTIFY_AGENT_AND_INTERRUPT"}]"#,
        );
        let plain = plain.unwrap();
        assert_eq!(plain[0].action, Action::Interrupt);
        let list = r#"[ {"pattern": "triggers=\\[", "action": "notify_agent_and_interrupt", "note": null} ]"#;
        assert_eq!(
            declared(&format!("Run\r\nTriggers = {list}\r\n")).unwrap(),
            plain
        );
        assert_eq!(
            declared(&format!("triggers={}", Value::from(list))).unwrap(),
            plain
        );
    }

    #[test]
    fn each_mistake_is_named() {
        for (list, cause) in [
            (
                r#"[{"pattern":"("}]"#,
                "trigger 1: bad regex `(`: unclosed group",
            ),
            (
                r#"[{"pattern":"a"},{"pattern":"a","action":"WAKE"}]"#,
                "trigger 2: unknown action `WAKE`",
            ),
            (r#"[{"regex":"a"}]"#, "unknown field `regex`"),
            (r#"[{"pattern":"a"#, "not valid JSON: EOF"),
            (r#"[{"pattern":"\d"}]"#, "invalid escape"),
            (r#"[{"pattern":"a"}] and more"#, "trailing characters"),
            (r#"{"pattern":"a"}"#, "must be a JSON list"),
            ("pattern:a", "not valid JSON"),
            (r#"["a"]"#, "a trigger is an object"),
            (r#"[{"pattern":"a","preset":"ready"}]"#, "exactly one of"),
            (
                r#"[{"preset":"redy"}]"#,
                "unknown preset `redy`; the presets are build, error, prompt, ready, test-failed",
            ),
            (
                r#"[{"pattern":"a","within":0}]"#,
                "`within`: expected seconds above 0",
            ),
            (r#"[{"pattern":"a","once":"yes"}]"#, "`once`: invalid type"),
            (r#"[{"pattern":"a","context":201}]"#, "at most 200 lines"),
            (r#"[{"silence":1,"within":1}]"#, "not `silence`"),
            (r#"[{"silence":1,"clears":"a"}]"#, "`clears` goes with"),
            (r#"[{"preset":"build","clears":"a"}]"#, "clears by itself"),
            (r#"[{"pattern":"a","ignore":["b","("]}]"#, "bad regex `(`"),
            (r#"[{"pattern":"a","ignore":7}]"#, "`ignore`: invalid type"),
            (r#"[{"pattern":"a","skip":-1}]"#, "`skip`: invalid value"),
            (&"[".repeat(10_000), "recursion limit"),
            (
                &format!("[{}1]", "1,".repeat(64)),
                "at most 64 triggers, not 65",
            ),
        ] {
            let error = format!("{:#}", declared(&format!("x triggers={list}")).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_rule_adds_its_valid_triggers_once() {
        let mut config = Config::default();
        config.add_from(tripline_protocol::config::Origin::User,
            "f",
            "[presets]\nDone = 'ok'\n[[watch]]\ncommand = '^npm'\ntriggers = [\n{ pattern = 'a' },\n\
             { pattern = '(' },\n{ preset = 'done' }]\n[[watch]]\ncommand = '^make'\ntriggers = [{ silence = 5 }]",
        );
        let (mut triggers, mut problems) = (
            declared(r#"triggers=[{"pattern":"a","once":true}]"#).unwrap(),
            vec![],
        );
        add_standing(&mut triggers, "npm run dev", &config, &mut problems);
        assert_eq!(
            triggers.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["/a/ (once)", "preset done"]
        );
        assert_eq!(
            problems,
            ["f:7: watch.triggers: bad regex `(`: unclosed group"]
        );
        assert_eq!(config_problems(&config), problems);
    }
}
