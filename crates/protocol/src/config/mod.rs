//! `tripline.toml`: what is valid in the user's and the project's file, and what is not.

mod keys;
mod reader;
mod values;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, ensure};

pub use self::keys::schema;
pub use self::values::{
    Config, DEFAULT_HOLD_SECONDS, FILE_NAME, GuardConfig, Origin, Placed, RedactConfig, Rule,
};
use crate::environment::Environment;
use crate::project_variables::ProjectVariables;

pub(crate) const MAX_CONFIG_BYTES: u64 = 256 << 10;
/// A file with more problems than this is hardly a config; the rest are only counted.
pub(crate) const MAX_PROBLEMS: usize = 10;

impl Config {
    pub fn load(environment: &Environment, project: &Path) -> Self {
        let mut config = Self::default();
        let environment = ProjectVariables::read(project).undo_in(environment);
        let user_file = environment
            .claude_dir()
            .map(|folder| folder.join(FILE_NAME));
        let project_file = project.join(".claude").join(FILE_NAME);
        if let Some(path) = &user_file {
            config.add_file(path, None, Origin::User);
        }
        if user_file.is_none_or(|path| path != project_file) {
            config.add_file(&project_file, Some(project), Origin::Project);
        }
        config
    }

    fn add_file(&mut self, path: &Path, within: Option<&Path>, origin: Origin) {
        let file = path.display().to_string();
        match read(path, within) {
            Ok(Some(text)) => self.add_from(origin, &file, &text),
            Ok(None) => {}
            Err(error) => self.problems.push(format!("{file}: {error}")),
        }
    }

    /// Adds one file's text. Lists add up; a single value replaces an earlier one.
    pub fn add_from(&mut self, origin: Origin, file: &str, text: &str) {
        let problems = reader::read(file, text.trim_start_matches('\u{feff}'), origin, self);
        self.problems.extend(first_problems(file, problems));
    }
}

/// The first [`MAX_PROBLEMS`], and a count of the others.
pub fn first_problems(file: &str, mut problems: Vec<String>) -> Vec<String> {
    let more = problems.len().saturating_sub(MAX_PROBLEMS);
    problems.truncate(MAX_PROBLEMS);
    if more > 0 {
        problems.push(format!("{file}: {more} more problems"));
    }
    problems
}

/// `within` keeps a project's file from being a link to any other file of the user's.
fn read(path: &Path, within: Option<&Path>) -> Result<Option<String>> {
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        metadata => metadata?,
    };
    ensure!(metadata.is_file(), "not a regular file");
    ensure!(
        metadata.len() <= MAX_CONFIG_BYTES,
        "larger than {} KiB",
        MAX_CONFIG_BYTES >> 10
    );
    if let Some(project) = within {
        ensure!(
            path.canonicalize()?.starts_with(project.canonicalize()?),
            "links to outside the project"
        );
    }
    Ok(Some(fs::read_to_string(path)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "[guard]\nmarkers = [\"[b]\"]\ntip = \"\"\n[[watch]]\ncommand = '^npm'\n\
                         triggers = [{ preset = \"ready\" }]\n[presets]\ndone = 'Deployed'\n";

    fn parse(text: &str) -> Config {
        let mut config = Config::default();
        config.add_from(Origin::User, "f", text);
        config
    }

    #[test]
    fn a_bom_crlf_and_blank_lines_change_nothing() {
        assert_eq!(parse(CLEAN).problems, [""; 0]);
        assert_eq!(
            parse(&format!("\u{feff}{}\r\n\r\n", CLEAN.replace('\n', "\r\n"))),
            parse(CLEAN)
        );
    }

    #[test]
    fn lists_add_up_and_the_later_single_value_wins() {
        let mut config = parse(CLEAN);
        config.add_from(
            Origin::User,
            "g",
            &CLEAN.replace("[b]", "[c]").replace("\"\"", "\"mine\""),
        );
        assert_eq!(config.guard.markers.unwrap(), ["[b]", "[c]"]);
        assert_eq!(
            (config.guard.tip.unwrap().as_str(), config.rules.len()),
            ("mine", 2)
        );
    }

    #[test]
    fn a_problem_names_its_line_and_key_and_costs_only_itself() {
        for (line, expected) in [
            ("tipp = 1", "f:3: guard.tipp: unknown key"),
            ("tip = 1", "f:3: guard.tip: invalid type"),
            (
                "hold_seconds = -1",
                "f:3: guard.hold_seconds: invalid value",
            ),
        ] {
            let config = parse(&CLEAN.replace("tip = \"\"", line));
            assert!(
                matches!(&config.problems[..], [one] if one.starts_with(expected)),
                "{:?}",
                config.problems
            );
            assert_eq!(config.guard.markers.unwrap(), ["[b]"], "{line}");
            assert_eq!(
                (config.guard.tip, config.rules.len(), config.presets.len()),
                (None, 1, 1),
                "{line}"
            );
        }
    }

    #[test]
    fn a_no_break_space_is_named_unless_it_is_in_a_comment() {
        let config = parse(&CLEAN.replace("^npm", "^npm\u{a0}run"));
        assert!(
            matches!(&config.problems[..], [one] if one.starts_with("f:5: holds a no-break space"))
        );
        assert_eq!(config.rules[0].command.value, "^npm\u{a0}run");
        assert_eq!(
            parse("#\u{a0}a\nredact = true # b\u{a0}:").problems,
            [""; 0]
        );
    }

    fn both_files(user: &str, project: &str) -> (Config, usize) {
        let mut config = Config::default();
        config.add_from(Origin::User, "user", user);
        config.add_from(Origin::Project, "project", project);
        let problems = config.problems.len();
        (config, problems)
    }

    #[test]
    fn stop_wait_is_seconds_within_its_limit_and_a_project_only_shortens_it() {
        for (user, project, milliseconds, problems) in [
            ("", "", 0, 0),
            ("stop_wait = 0", "", 0, 0),
            ("stop_wait = 0.25", "", 250, 0),
            ("stop_wait = 60", "stop_wait = 10", 10_000, 0),
            ("stop_wait = 3", "stop_wait = 3", 3000, 0),
            ("stop_wait = 3", "stop_wait = 3.5", 3000, 1),
            ("stop_wait = 0", "stop_wait = 1", 0, 1),
            ("stop_wait = 61", "stop_wait = -1", 0, 2),
            ("stop_wait = inf", "stop_wait = nan", 0, 2),
            ("stop_wait = '5s'", "", 0, 1),
        ] {
            let (config, found) = both_files(user, project);
            let result = (config.stop_wait.as_millis(), found);
            assert_eq!(result, (milliseconds, problems), "{user} / {project}");
        }
    }

    #[test]
    fn a_project_can_switch_follow_all_off_and_not_on() {
        for (user, project, follows, problems) in [
            ("", "", true, 0),
            ("", "follow_all = true", true, 0),
            ("follow_all = true", "follow_all = false", false, 0),
            ("follow_all = false", "follow_all = true", false, 1),
        ] {
            let (config, found) = both_files(user, project);
            let result = (config.follow_all, found);
            assert_eq!(result, (follows, problems), "{user} / {project}");
        }
    }

    #[test]
    fn a_file_that_is_not_toml_is_refused_whole_with_its_line() {
        for line in [
            "tip = \"open",
            "stray words",
            "markers = []",
            "[gaurd",
            // The string's content must not become a key.
            "tip = \"\"\" \\q\nhold_seconds = 1\n\"\"\"",
        ] {
            let config = parse(&CLEAN.replace("tip = \"\"", line));
            assert!(
                matches!(&config.problems[..], [one] if one.starts_with("f:3: not TOML")),
                "{config:?}"
            );
            assert_eq!((config.guard, config.rules), Default::default());
        }
    }

    #[test]
    #[cfg(unix)]
    fn a_project_s_config_cannot_link_to_another_file() {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().join("project");
        fs::create_dir_all(project.join(".claude")).unwrap();
        fs::write(folder.path().join("secret"), "TOKEN = 1").unwrap();
        std::os::unix::fs::symlink(
            folder.path().join("secret"),
            project.join(".claude").join(FILE_NAME),
        )
        .unwrap();
        let problems = Config::load(&Environment::default(), &project).problems;
        assert!(matches!(&problems[..], [one] if one.ends_with("links to outside the project")));
    }
}
