//! Works out each command's exit code from what the shell's traps have recorded.
//!
//! Invariant: a record that does not fit the command exactly gives no code at all.

use super::plain::{Joint, Pipeline, Plain};

/// What is known of one pipeline.
#[derive(Clone, Debug, PartialEq)]
pub enum Ran {
    /// One code for each stage.
    With(Vec<i64>),
    /// It ran, and its last stage passed.
    Passed,
    No,
    Unknown,
}

/// One line of a record: `$?`, and the code of each stage.
struct Entry {
    is_child: bool,
    status: i64,
    codes: Vec<i64>,
}

/// `log` is the traps' record, which is empty if there were none. `status` is the code of the whole call.
/// `is_folder` says whether a `cd` to that word can have worked.
pub fn of_pipelines(
    plain: &Plain,
    log: &str,
    status: i64,
    is_folder: &dyn Fn(&str) -> bool,
) -> Vec<Ran> {
    let pipelines = &plain.pipelines;
    let lists = Vec::from_iter(pipelines.chunk_by(|_, next| next.joint != Joint::Always));
    let known = match log.split_once('\n') {
        Some(("bash", lines)) => entries(lines).and_then(|entries| from_steps(pipelines, entries)),
        Some(("zsh", lines)) => entries(lines).and_then(|entries| {
            // The client's own lists come first.
            let own = &entries[entries.len().checked_sub(lists.len())?..];
            let ran = lists
                .iter()
                .zip(own)
                .flat_map(|(list, entry)| from_last(list, entry, is_folder));
            (own.last()?.status == status).then(|| ran.collect())
        }),
        _ if pipelines.iter().all(|pipeline| pipeline.stages.len() == 1) && lists.len() == 1 => {
            let (is_child, codes) = (false, vec![status]);
            Some(from_last(
                pipelines,
                &Entry {
                    is_child,
                    status,
                    codes,
                },
                is_folder,
            ))
        }
        _ => None,
    };
    known.unwrap_or(vec![Ran::Unknown; pipelines.len()])
}

fn entries(lines: &str) -> Option<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in lines.lines() {
        let (kind, numbers) = line.split_once(' ')?;
        let numbers = Vec::from_iter(
            numbers
                .split_whitespace()
                .map_while(|number| number.parse().ok()),
        );
        let (&status, codes) = numbers.split_first()?;
        let is_child = kind == "child";
        // The CHLD trap's own command is a step too.
        entries.pop_if(|step| is_child && !step.is_child);
        entries.push(Entry {
            is_child,
            status,
            codes: codes.to_vec(),
        });
    }
    Some(entries)
}

/// bash takes a step before each stage that runs. The step after a pipeline has its status, and its codes too,
/// unless that pipeline was the call's last. Then a child before that step has them.
fn from_steps(pipelines: &[Pipeline], entries: Vec<Entry>) -> Option<Vec<Ran>> {
    let steps = Vec::from_iter((0..entries.len()).filter(|&index| !entries[index].is_child));
    let (mut ran, mut taken, mut status) = (Vec::new(), 0, 0);
    for pipeline in pipelines {
        if !pipeline.joint.runs_after(status) {
            ran.push(Ran::No);
            continue;
        }
        let stages = pipeline.stages.len();
        taken += stages;
        let after = *steps.get(taken)?;
        status = entries[after].status;
        let since_last_stage = &entries[steps[taken - 1] + 1..=after];
        let fitting = since_last_stage
            .iter()
            .rfind(|entry| entry.codes.len() == stages);
        ran.push(Ran::With(fitting?.codes.clone()));
    }
    // What is left is the EXIT trap, and after a pass the client's `pwd`.
    (steps.len() - taken == if status == 0 { 2 } else { 1 }).then_some(ran)
}

/// Of a list of pipelines, only the last that ran is recorded. That is whichever fits, if just one does.
fn from_last(list: &[Pipeline], entry: &Entry, is_folder: &dyn Fn(&str) -> bool) -> Vec<Ran> {
    let may_be_last = |&index: &usize| {
        let stages = &list[index].stages;
        let cannot_fail = match &stages[0].words[..] {
            [program, ..] if program == "echo" || program == "true" => true,
            [program, folder] => program == "cd" && is_folder(folder),
            _ => false,
        };
        stages.len() == entry.codes.len()
            && !(stages.len() == 1 && cannot_fail && entry.status != 0)
            && list[index + 1..]
                .iter()
                .all(|later| !later.joint.runs_after(entry.status))
    };
    let [last] = Vec::from_iter((0..list.len()).filter(may_be_last))[..] else {
        return vec![Ran::Unknown; list.len()];
    };
    let is_chain = list[1..=last]
        .iter()
        .all(|pipeline| pipeline.joint == Joint::AfterPass);
    let mut ran = vec![if is_chain { Ran::Passed } else { Ran::Unknown }; last];
    ran.push(Ran::With(entry.codes.clone()));
    ran.resize(list.len(), Ran::No);
    ran
}
