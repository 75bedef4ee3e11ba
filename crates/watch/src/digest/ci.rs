//! What CI services add to the output of the commands that they run.

use std::sync::LazyLock;

use regex::Regex;

use crate::quote::Quoted;

const STEP: &str = "##[group]Run ";
const CLEAN_UP: &str = "Post job cleanup.";
/// A failed step of no more lines, such as `echo "tests failed"; exit 1`, may only pass on an earlier failure.
const SILENT_STEP_LINES: usize = 3;

/// The time that GitHub Actions puts before each line, perhaps after the names of the job and the step.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[^\t]*\t[^\t]*\t)?(?-u:\d{4}-\d\d-\d\dT[\d:]{8}\.\d{7}Z ?)")
        .expect("the regex is valid")
});

pub fn remove_stamp(line: &mut String) {
    line.drain(..STAMP.find(line).map_or(0, |stamp| stamp.end()));
}

pub fn starts_step(line: &str) -> bool {
    line.starts_with("$ ") || line.starts_with(STEP)
}

/// Whether Travis CI, GitHub Actions or GitLab says here that a step has failed.
pub fn ends_failed_step(line: &str) -> bool {
    let is_travis = line.starts_with("The command \"") && line.contains(" exited with ");
    (is_travis && !line.ends_with(" 0."))
        || line.contains("Process completed with exit code")
        || line.starts_with("ERROR: Job failed")
}

/// Of a GitHub Actions log, the stretch from the first failed step to the last, without the
/// script and environment that each step quotes. Other output stays as it is.
pub fn failed_steps(mut lines: Vec<Quoted>) -> Vec<Quoted> {
    let mut is_quoting = false;
    lines.retain(|(_, text)| {
        let is_quoted = is_quoting || text == "##[endgroup]";
        is_quoting = text.starts_with(STEP) || (is_quoting && !text.starts_with("##["));
        !is_quoted
    });
    let is_error = |(_, text): &Quoted| text.starts_with("##[error]");
    let is_start = |(_, text): &Quoted| text.starts_with(STEP) || text == CLEAN_UP;
    let steps: Vec<&[Quoted]> = lines.chunk_by(|_, line| !is_start(line)).collect();
    let has_failed = |step: &&[Quoted]| step.iter().any(is_error);
    let (Some(first), Some(last)) = (
        steps.iter().position(has_failed),
        steps.iter().rposition(has_failed),
    ) else {
        let clean_up = lines.iter().position(|(_, text)| text == CLEAN_UP);
        lines.truncate(clean_up.map_or(usize::MAX, |index| index + 1));
        return lines;
    };
    let is_silent = steps[first].len() <= SILENT_STEP_LINES;
    steps[if is_silent { 0 } else { first }..=last].concat()
}
