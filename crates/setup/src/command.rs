//! Reads a registered command: what it runs, and whether it is ours.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tripline_protocol::client::{COMBINED, EACH_CALL};
use tripline_protocol::file::{open_regular, read_range};
use tripline_protocol::project::real;

use crate::registration::needs_no_quotes;
use crate::role::{Part, Role};
use crate::scope::Places;
use crate::settings::Registered;
use crate::{path_check, trust};

const SCRIPT_NAME: &str = "discord-foreground-subagent-guard";
const SCRIPT_SIGNATURE: &str = "DISCORD FOREGROUND RULE";

/// The command's words as they are written.
fn written_words(entry: &Registered) -> Vec<String> {
    let Some(args) = entry.hook["args"].as_array() else {
        return shlex::split(&path_check::strip(&entry.command)).unwrap_or_default();
    };
    let args = args.iter().filter_map(Value::as_str).map(str::to_owned);
    [entry.command.clone()].into_iter().chain(args).collect()
}

/// The command's words, with the variables that people use in paths filled in.
pub fn words(entry: &Registered, places: &Places) -> Vec<String> {
    let fill_in = |word: String| match entry.hook["args"] {
        // With no shell, this is the one variable that the client fills in for a settings file.
        Value::Array(_) => word.replace("${CLAUDE_PROJECT_DIR}", &places.project.to_string_lossy()),
        _ => expand(word, places),
    };
    written_words(entry).into_iter().map(fill_in).collect()
}

fn expand(word: String, places: &Places) -> String {
    let home = places.environment.home().unwrap_or_default();
    let variables = [
        ("~", &home),
        ("$HOME", &home),
        ("${HOME}", &home),
        ("$CLAUDE_PROJECT_DIR", &places.project),
        ("${CLAUDE_PROJECT_DIR}", &places.project),
    ];
    let expanded = variables
        .iter()
        .find_map(|(name, path)| Some(path.join(word.strip_prefix(name)?.strip_prefix('/')?)));
    expanded.map_or(word, |path| path.to_string_lossy().into_owned())
}

/// The role and the program of a hook that has exactly a form that `install` writes or once wrote.
/// A wrapper script, a further argument or a redirection shows that a person wrote it.
pub fn as_install_writes(hook: &Value) -> Option<(Role, String)> {
    let (command, args) = (hook["command"].as_str()?, hook.get("args"));
    let in_shell = path_check::strip(command);
    let program = match args {
        Some(_) => command.to_owned(),
        None => shlex::split(&in_shell)?.into_iter().next()?,
    };
    let quoted = shlex::try_quote(&program).ok()?;
    let has_form = |role: Role| match args {
        Some(args) if *args == json!([COMBINED]) || *args == json!([EACH_CALL]) => {
            role == Role::Sync
        }
        Some(args) => *args == json!(role.flag().as_slice()),
        None => in_shell == role.command(&quoted),
    };
    let fits = |&role: &Role| is_named(&program, role.part()) && has_form(role);
    Some((Role::ALL.into_iter().find(fits)?, program))
}

/// Whether this is the part's bare name, or a full path that ends in it.
fn is_named(program: &str, part: Part) -> bool {
    let name = part.program();
    let without_suffix = program.trim_end_matches(".exe");
    program == name
        || (Path::new(program).has_root() && without_suffix.ends_with(&format!("/{name}")))
}

/// Whether the hook runs nothing but tripline, or a copy of the bash guard in the user's own Claude folder.
pub fn is_harmless(hook: &Value, places: &Places) -> bool {
    let command = hook["command"].as_str().unwrap_or_default();
    let is_exec = hook.get("args").is_some();
    if let Some((role, program)) = as_install_writes(hook) {
        let path = Path::new(&program);
        let is_own = path.is_absolute() && trust::is_own_executable(places, role.part(), path);
        // An older client gives an exec form's path to a shell.
        return (program == role.part().program() || is_own)
            && (!is_exec || needs_no_quotes(command));
    }
    let script = command.strip_prefix("bash ").unwrap_or(command);
    let is_plain = needs_no_quotes(script.trim_start_matches("$HOME/").trim_start_matches("~/"));
    let script = PathBuf::from(expand(script.to_owned(), places));
    let is_within = |folder: PathBuf| real(&script).starts_with(real(&folder));
    let is_users = places.environment.claude_dir().is_some_and(is_within)
        && !trust::is_in_clone(places, &script);
    let is_script = script.is_file() && script.file_stem() == Some(SCRIPT_NAME.as_ref());
    !is_exec && is_plain && script.is_absolute() && is_script && is_users
}

/// Which of our hooks this is, if it is one.
pub fn role(entry: &Registered) -> Option<Role> {
    let words = written_words(entry);
    let name = Path::new(words.first()?).file_stem()?;
    let has = |role: Role| words.iter().any(|word| Some(word.as_str()) == role.flag());
    match Part::ALL.into_iter().find(|part| name == part.program())? {
        Part::Guard if has(Role::Hold) => Some(Role::Hold),
        Part::Guard => Some(Role::DropIn),
        Part::Watch if has(Role::Waiter) => Some(Role::Waiter),
        Part::Watch => Some(Role::Sync),
    }
}

/// The text of the bash guard, if this entry runs it. It is empty where only the name gives it away.
pub fn bash_guard(entry: &Registered, places: &Places) -> Option<String> {
    if entry.event != "PreToolUse" || role(entry).is_some() {
        return None;
    }
    let script_in = |word: &String| {
        let file = open_regular(&places.project.join(word)).ok()?;
        let text = String::from_utf8(read_range(&file, 0, 64 << 10).ok()?).ok()?;
        text.contains(SCRIPT_SIGNATURE).then_some(text)
    };
    let named = entry.command.contains(SCRIPT_NAME).then(String::new);
    words(entry, places).iter().find_map(script_in).or(named)
}
