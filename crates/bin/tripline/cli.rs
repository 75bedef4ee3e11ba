//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};
use serde_json::json;
use tripline_protocol::config::Config;
use tripline_protocol::text::printable;
use tripline_setup::registration::Part;
use tripline_setup::scope::{Places, Scope};
use tripline_watch::trigger::presets::Presets;
use tripline_watch::trigger::{Action, DEFAULT_CONTEXT, MAX_TRIGGERS, Trigger};

/// Claude Code hooks with which an agent never loses a failure: behind `| tail`, in a background job or in a server's log.
#[derive(Parser)]
#[command(
    name = "tripline",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  tripline install                             Register the hooks for your user
  tripline demo                                See it at work, with no client
  tripline run -- npm run dev                  Let agents follow your own server
  tripline scan build.log --preset error       Try a trigger on a saved log
  tripline add b3blngap8 -e 'ready in' --once  Watch a shell that already runs"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Register the hooks in Claude Code's settings
    #[command(
        after_help = "Examples:\n  tripline install\n  tripline install --scope project --only watch --dry-run"
    )]
    Install {
        /// Whose settings to change
        #[arg(long, value_enum, default_value = "user")]
        scope: ScopeName,
        /// Register one part alone
        #[arg(long, value_enum)]
        only: Option<PartName>,
        /// Print what would be written, and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove what `install` added, and put back what it replaced
    #[command(after_help = "Example:\n  tripline uninstall --scope project")]
    Uninstall {
        /// Whose settings to change [default: the first of user, project and local that has tripline]
        #[arg(long, value_enum)]
        scope: Option<ScopeName>,
        /// Print what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Check that the hooks will work here; exits 1 if not
    #[command(
        after_help = "Example:\n  tripline doctor --json | jq '.checks[] | select(.status != \"ok\")'"
    )]
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Check a host's own client, an executable or a cli.js, in place of the `claude` on PATH
        #[arg(long, value_name = "PATH")]
        client: Option<PathBuf>,
    },
    /// Run a command as usual, and have every agent in this working tree follow its output
    #[command(
        after_help = "Examples:\n  tripline run -- npm run dev\n  tripline run --name api -- flask run --debug"
    )]
    Run {
        /// What agents and `status` call it [default: the command]
        #[arg(long)]
        name: Option<String>,
        /// `run` starts this executable again, to lead the command's terminal.
        #[arg(long, hide = true)]
        lead: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// List the followed shells, servers and files, with their states, triggers and last event
    #[command(after_help = "Example:\n  tripline status --json | jq -r '.shells[].shellId'")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Say whether each watcher passes, once its run is over. Exits 0 if all pass, 1 if any fails, and else 2
    Check {
        /// One shell, by its id or its name
        shell_id: Option<String>,
        /// The longest wait for runs in progress
        #[arg(long, value_name = "SECONDS", default_value_t = 30.0)]
        within: f64,
        #[arg(long)]
        json: bool,
    },
    /// Add triggers to a running background shell, or watch a log file
    #[command(
        after_help = "Examples:\n  tripline add b3blngap8 --preset ready --once --within 60\n  tripline add --file /var/log/app.log --preset error --ignore 'health check'"
    )]
    Add {
        /// The shell's id or name, or the start of either
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        shell_id: Option<String>,
        /// Watch this file in place of a shell, from its present end
        #[arg(long, value_name = "PATH")]
        file: Option<PathBuf>,
        #[command(flatten)]
        triggers: TriggerFlags,
        #[command(flatten)]
        options: WaitFlags,
        #[command(flatten)]
        agent: AgentFlags,
    },
    /// Stop a shell's wakes and interrupts, or all; matches are counted and go quietly afterwards
    #[command(after_help = "Example:\n  tripline mute b3 --for 10m")]
    Mute {
        /// The shell's id or name, or the start of either [default: all]
        shell_id: Option<String>,
        /// Such as 90s, 10m or 2h [default: until `unmute`]
        #[arg(long = "for", value_name = "TIME", value_parser = humantime::parse_duration)]
        span: Option<Duration>,
    },
    /// Let a muted shell wake the agent again, or all
    #[command(after_help = "Example:\n  tripline unmute b3")]
    Unmute {
        /// The shell's id or name, or the start of either [default: all]
        shell_id: Option<String>,
    },
    /// Have all of a shell's triggers pass over the lines that match a regex
    #[command(after_help = "Example:\n  tripline ignore b3 'otel exporter'")]
    Ignore {
        /// The shell's id or name, or the start of either
        shell_id: String,
        #[arg(allow_hyphen_values = true)]
        regex: String,
    },
    /// List recent events: when each matched, and when it was delivered or why not
    #[command(after_help = "Example:\n  tripline log b3 --json | jq '.events[] | select(.whyNot)'")]
    Log {
        /// The shell's id or name, or the start of either [default: all]
        shell_id: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a running shell's triggers: the named ones, or all
    #[command(after_help = "Example:\n  tripline remove b3blngap8 -e 'WARN'")]
    Remove {
        /// The shell's id or name, or the start of either
        shell_id: String,
        /// Remove the trigger with this pattern
        #[arg(
            short = 'e',
            long = "pattern",
            alias = "interrupt",
            value_name = "PATTERN",
            allow_hyphen_values = true
        )]
        patterns: Vec<String>,
        /// Remove the trigger with this preset
        #[arg(long = "preset", value_name = "NAME")]
        presets: Vec<String>,
        /// Remove the trigger for this many seconds of silence
        #[arg(long, value_name = "N")]
        silence: Option<f64>,
    },
    /// Print every event of a finished file; exits 0 on a match, 1 on none and 2 on an error
    #[command(
        after_help = "Examples:\n  tripline scan server.log -e Traceback\n  cargo test 2>&1 | tripline scan - --preset test-failed"
    )]
    Scan {
        /// The file, or - for stdin
        file: PathBuf,
        #[command(flatten)]
        triggers: TriggerFlags,
    },
    /// Follow a file and print events; exits 1 if --within runs out
    #[command(
        after_help = "Example:\n  tripline watch server.log --from-end --preset ready --once --within 30 && npm test"
    )]
    Watch {
        /// The file, which need not exist yet
        file: PathBuf,
        #[command(flatten)]
        triggers: TriggerFlags,
        #[command(flatten)]
        options: WaitFlags,
        /// Pass over what the file holds already
        #[arg(long)]
        from_end: bool,
        /// The events' shellId [default: the file]
        #[arg(long, value_name = "ID")]
        shell_id: Option<String>,
    },
    /// Print the lines of any output that say why it failed
    #[command(
        after_help = "Examples:\n  tripline digest build.log\n  cargo test 2>&1 | tripline digest --chars 800"
    )]
    Digest {
        /// The file, or - for stdin
        #[arg(default_value = "-")]
        file: PathBuf,
        /// The most characters to print, up to 100000
        #[arg(long, value_name = "N", default_value_t = 2000)]
        chars: usize,
    },
    /// List the standing rules, or those that match a command; exits 1 if none does
    #[command(after_help = "Examples:\n  tripline rules\n  tripline rules 'cd web && npm run dev'")]
    Rules {
        /// A command, as the agent would run it
        #[arg(trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// List the presets, or show one in full
    #[command(after_help = "Example:\n  tripline presets ready")]
    Presets {
        /// The preset to show
        name: Option<String>,
    },
    /// Print a short starter config
    #[command(after_help = "Example:\n  tripline init --write")]
    Init {
        /// Save it as the project's .claude/tripline.toml, if there is none
        #[arg(long)]
        write: bool,
    },
    /// Print the JSON Schema of tripline.toml, for editors
    #[command(after_help = "Example:\n  tripline schema > .claude/tripline.schema.json")]
    Schema,
    /// Say what the guard decides on a hook input, and why
    #[command(
        after_help = "Example:\n  echo '{\"tool_name\":\"Workflow\"}' | LARK_CHANNEL=1 tripline explain"
    )]
    Explain {
        /// The hook input, or - for stdin
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Explain hold mode alone
        #[arg(long)]
        hold: bool,
        /// Explain drop-in mode alone
        #[arg(long, conflicts_with = "hold")]
        drop_in: bool,
    },
    /// Show a piped failure and a break being told, a trigger and a denial, from the real hook code and with no client
    Demo {
        /// The demo runs this executable again for each of its parts.
        #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
        play: Vec<OsString>,
    },
    /// Print a completion script
    #[command(
        after_help = "Example:\n  tripline completions bash > ~/.local/share/bash-completion/completions/tripline"
    )]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct TriggerFlags {
    /// A regex, tried on each line
    #[arg(
        short = 'e',
        long = "pattern",
        value_name = "PATTERN",
        allow_hyphen_values = true
    )]
    patterns: Vec<String>,
    /// A regex whose match also interrupts the agent
    #[arg(long = "interrupt", value_name = "PATTERN", allow_hyphen_values = true)]
    interrupts: Vec<String>,
    /// ready, error, build, test-failed, prompt, or a preset from the config
    #[arg(long = "preset", value_name = "NAME")]
    presets: Vec<String>,
    /// The most following lines in an event
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONTEXT)]
    context: usize,
    /// The most preceding lines in an event
    #[arg(long, value_name = "N", default_value_t = 0)]
    before: usize,
    /// A regex for lines that are no match and no context
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    ignore: Vec<String>,
    /// A regex for the line that says the trouble is over
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    clears: Option<String>,
    /// Let this many matches pass first
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
}

/// The flags that mean something only where an agent is told.
#[derive(Args, Default)]
pub struct AgentFlags {
    /// Say so after this many seconds without output
    #[arg(long, value_name = "N")]
    silence: Option<f64>,
    /// Start no turn: the event goes with the next prompt or tool result
    #[arg(long)]
    quietly: bool,
    /// Stop the shell at a match, then tell the agent
    #[arg(long, conflicts_with = "quietly")]
    stop: bool,
    /// A reminder that comes back in the event
    #[arg(long)]
    note: Option<String>,
}

#[derive(Args, Default)]
pub struct WaitFlags {
    /// Stop after the first match
    #[arg(long)]
    pub once: bool,
    /// Say so if nothing has matched after this many seconds
    #[arg(long, value_name = "N")]
    within: Option<f64>,
}

impl TriggerFlags {
    /// A flag that was given, and that only a trigger which reads lines can use.
    fn flag_about_lines(&self, options: &WaitFlags) -> Option<&'static str> {
        let flags = [
            ("--ignore", !self.ignore.is_empty()),
            ("--clears", self.clears.is_some()),
            ("--before", self.before > 0),
            ("--skip", self.skip > 0),
            ("--within", options.within.is_some()),
        ];
        let (flag, _) = flags.into_iter().find(|(_, is_given)| *is_given)?;
        Some(flag)
    }

    /// The flags as triggers, checked as a declaration's are.
    pub fn triggers(&self, options: &WaitFlags, agent: &AgentFlags) -> Result<Vec<Trigger>> {
        let usual = match (agent.quietly, agent.stop) {
            (true, _) => Action::Quiet,
            (_, true) => Action::Stop,
            _ => Action::Notify,
        };
        let kinds = [
            ("pattern", usual, &self.patterns),
            ("pattern", Action::Interrupt, &self.interrupts),
            ("preset", usual, &self.presets),
        ];
        let mut declared = Vec::new();
        for (condition, action, texts) in kinds {
            for text in texts {
                declared.push(json!({
                    condition: text, "action": action, "once": options.once, "within": options.within,
                    "note": agent.note, "context": self.context, "before": self.before,
                    "ignore": self.ignore, "clears": self.clears, "skip": self.skip,
                }));
            }
        }
        if let Some(seconds) = agent.silence {
            if let Some(flag) = self
                .flag_about_lines(options)
                .filter(|_| declared.is_empty())
            {
                bail!("{flag} needs a pattern or a preset, and does not apply to --silence");
            }
            ensure!(seconds.is_finite(), "--silence takes a number of seconds");
            declared.push(json!({"silence": seconds, "action": usual, "once": options.once, "note": agent.note}));
        }
        ensure!(
            !declared.is_empty(),
            "give at least one of -e PATTERN, --interrupt PATTERN and --preset NAME"
        );
        ensure!(
            declared.len() <= MAX_TRIGGERS,
            "at most {MAX_TRIGGERS} triggers can be given"
        );
        ensure!(
            options.within.is_none_or(f64::is_finite),
            "--within takes a number of seconds"
        );
        let presets = if self.presets.is_empty() {
            Presets::default()
        } else {
            Presets::new(&config()?)
        };
        Trigger::all_checked(&declared, &presets)
    }
}

pub fn config() -> Result<Config> {
    let places = Places::here()?;
    let config = Config::load(&places.environment, &places.project);
    config
        .problems
        .iter()
        .for_each(|problem| eprintln!("tripline: {}", printable(problem)));
    Ok(config)
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ScopeName {
    /// Yours, in every project
    User,
    /// This project's, for everyone
    Project,
    /// This project's, for you
    Local,
}

impl From<ScopeName> for Scope {
    fn from(name: ScopeName) -> Self {
        match name {
            ScopeName::User => Self::User,
            ScopeName::Project => Self::Project,
            ScopeName::Local => Self::Local,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PartName {
    Guard,
    Watch,
}

impl From<PartName> for Part {
    fn from(name: PartName) -> Self {
        match name {
            PartName::Guard => Self::Guard,
            PartName::Watch => Self::Watch,
        }
    }
}
