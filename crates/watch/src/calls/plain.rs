//! Reads a *plain* command: programs with their arguments and redirections, joined by `|`, `&&`, `||`, `;` or line ends.
//!
//! Only such a command cannot notice traps in its shell. It has no `$`, backtick, subshell, here-document, `&`, keyword
//! or builtin, other than `cd`, `echo` and `true`.

use std::iter::Peekable;
use std::str::Chars;

use tripline_protocol::client::answers_with_code_1;

/// A longer command is left alone. The shell compares it byte by byte.
const MAX_COMMAND_BYTES: usize = 8 << 10;
/// The keywords and builtins of bash and zsh, less the three that are allowed.
const SHELL_WORDS: &str = ". : alias autoload bg bind bindkey break builtin bye caller case chdir command compgen complete \
    compopt continue coproc declare dirs disable disown do done echotc echoti elif else emulate enable end esac eval exec \
    exit export false fc fg fi float for foreach function functions getln getopts hash help history if in integer jobs kill \
    let limit local log logout mapfile nocorrect noglob popd print printf private pushd pushln pwd r read readarray readonly \
    rehash repeat return sched select set setopt shift shopt source suspend test then time times trap ttyctl type typeset \
    ulimit umask unalias unfunction unhash unlimit unset unsetopt until vared wait whence where which while zcompile \
    zformat zle zmodload zparseopts zregexparse zstyle";
/// These would see the copier among the processes.
const PROCESS_LISTERS: [&str; 9] = [
    "ps", "pgrep", "pkill", "pidof", "pstree", "top", "lsof", "fuser", "killall",
];
/// The filters whose input is copied. The scripts have a function for each.
const FILTERS: [&str; 3] = ["tail", "grep", "egrep"];
/// Beside those, the programs that read all of their input.
const WHOLE_READERS: [&str; 9] = [
    "tee", "cat", "sort", "uniq", "wc", "cut", "tr", "jq", "xargs",
];

#[derive(Debug, PartialEq)]
pub struct Plain {
    pub pipelines: Vec<Pipeline>,
}

/// When a pipeline runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Joint {
    /// It is the first, or follows `;` or a line end.
    Always,
    AfterPass,
    AfterFailure,
}

#[derive(Debug, PartialEq)]
pub struct Pipeline {
    pub joint: Joint,
    /// Invariant: there is at least one.
    pub stages: Vec<Stage>,
    /// The index of the filter whose input is copied.
    pub copied: Option<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Stage {
    /// The program and its arguments, without their quotes. Invariant: there is a program.
    pub words: Vec<String>,
    /// Its last redirection is `2>&1`.
    joins_errors: bool,
    /// Its input is redirected, or variables are assigned before it.
    has_own_setting: bool,
}

impl Joint {
    pub fn runs_after(self, code: i64) -> bool {
        match self {
            Self::Always => true,
            Self::AfterPass => code == 0,
            Self::AfterFailure => code != 0,
        }
    }
}

impl Pipeline {
    /// Whether the copy is of this stage's output.
    pub fn copies_output_of(&self, index: usize) -> bool {
        self.copied.is_some()
            && self.stages.iter().position(|stage| stage.joins_errors) == Some(index)
    }
}

impl Stage {
    pub fn program(&self) -> &str {
        &self.words[0]
    }

    /// As a filter's function sees it.
    pub fn text(&self) -> String {
        self.words.join(" ")
    }

    /// Whether this code of its is a failure. 141 is the end of a program whose reader has gone.
    pub fn fails_with(&self, code: i64) -> bool {
        let is_answer = code == 1 && answers_with_code_1(&self.words);
        code != 0 && code != 141 && !is_answer
    }

    /// Whether one of its options is one of these letters, or begins with one of these words.
    pub fn has_option(&self, letters: &str, words: &[&str]) -> bool {
        self.words[1..]
            .iter()
            .any(|word| match word.strip_prefix("--") {
                Some(long) => words.iter().any(|start| long.starts_with(start)),
                None => word.starts_with('-') && word.contains(|c| letters.contains(c)),
            })
    }

    /// Whether it is known never to close its input early, which would make the program before it fail.
    pub fn reads_everything(&self) -> bool {
        match self.program() {
            "grep" | "egrep" => {
                !self.has_option("qmlL", &["quiet", "silent", "max-count", "files-with"])
            }
            program => program == "tail" || WHOLE_READERS.contains(&program),
        }
    }
}

enum Token {
    Word {
        text: String,
        is_bare: bool,
    },
    /// With its descriptor, such as `2>&`.
    Redirection(String),
    Pipe,
    Joint(Joint),
    LineEnd,
}

impl Plain {
    /// `None` unless the command is surely plain.
    pub fn read(command: &str) -> Option<Self> {
        if command.len() > MAX_COMMAND_BYTES
            || command.contains(|c: char| c.is_control() && !"\n\t".contains(c))
        {
            return None;
        }
        let mut pipelines = Vec::new();
        let (mut joint, mut stages, mut stage) = (Joint::Always, Vec::new(), Stage::default());
        let mut tokens = tokens(command)?.into_iter().chain([Token::LineEnd]);
        while let Some(token) = tokens.next() {
            match token {
                Token::Word { text, is_bare } => add_word(&mut stage, text, is_bare)?,
                Token::Redirection(operator) => {
                    let Some(Token::Word { text, .. }) = tokens.next() else {
                        return None;
                    };
                    stage.joins_errors = operator == "2>&" && text == "1";
                    stage.has_own_setting |= operator.contains('<');
                }
                // A blank line, or one that ends in an operator and so goes on.
                Token::LineEnd if stage == Stage::default() => {}
                _ if stage.words.is_empty() => return None,
                Token::Pipe => stages.push(std::mem::take(&mut stage)),
                Token::Joint(_) | Token::LineEnd => {
                    stages.push(std::mem::take(&mut stage));
                    let stages = std::mem::take(&mut stages);
                    pipelines.push(Pipeline {
                        joint,
                        copied: copied_filter(&stages),
                        stages,
                    });
                    joint = match token {
                        Token::Joint(next) => next,
                        _ => Joint::Always,
                    };
                }
            }
        }
        let is_whole = joint == Joint::Always && stages.is_empty() && !pipelines.is_empty();
        is_whole.then(|| Self { pipelines }.without_doubtful_copies())
    }

    /// A filter's function knows its place only by its words. So it copies nothing if they also stand elsewhere.
    fn without_doubtful_copies(mut self) -> Self {
        let mut uncopied = Vec::new();
        for pipeline in &self.pipelines {
            let others = pipeline
                .stages
                .iter()
                .enumerate()
                .filter(|(index, _)| Some(*index) != pipeline.copied);
            uncopied.extend(others.map(|(_, stage)| stage.text()));
        }
        for Pipeline { stages, copied, .. } in &mut self.pipelines {
            copied.take_if(|index| uncopied.contains(&stages[*index].text()));
        }
        self
    }

    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.pipelines.iter().flat_map(|pipeline| &pipeline.stages)
    }

    pub fn copied_filters(&self) -> impl Iterator<Item = &Stage> {
        self.pipelines
            .iter()
            .filter_map(|pipeline| pipeline.stages.get(pipeline.copied?))
    }
}

/// The first stage that follows `2>&1 |`, if it is a filter that reads everything. A `tee` may stand between.
fn copied_filter(stages: &[Stage]) -> Option<usize> {
    let after = 1 + stages.iter().position(|stage| stage.joins_errors)?;
    let index = after
        + stages[after..]
            .iter()
            .take_while(|stage| stage.program() == "tee")
            .count();
    let filter = stages.get(index)?;
    let is_copied = FILTERS.contains(&filter.program())
        && filter.reads_everything()
        && !filter.has_own_setting
        && !filter.text().contains('\n');
    is_copied.then_some(index)
}

/// `None` if the word makes the command no plain one.
fn add_word(stage: &mut Stage, word: String, is_bare: bool) -> Option<()> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if PROCESS_LISTERS.contains(&word.rsplit('/').next()?) {
        return None;
    }
    if stage.words.is_empty() {
        if word.split_once('=').is_some_and(|(name, _)| is_name(name)) {
            stage.has_own_setting = true;
            return Some(());
        }
        let is_path = word.contains('/') && !word.contains(['{', '*', '?', '[', '\n']);
        let is_program = is_bare
            && !word.starts_with('-')
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || "_.+-".contains(c));
        if !is_path && (!is_program || SHELL_WORDS.split(' ').any(|known| known == word)) {
            return None;
        }
    }
    stage.words.push(word);
    Some(())
}

fn tokens(command: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut chars = command.chars().peekable();
    while let Some(&first) = chars.peek() {
        if !" \t\n#;|&<>".contains(first) {
            let (text, is_bare) = word(&mut chars)?;
            let is_descriptor = is_bare && text.len() == 1 && text.parse::<u8>().is_ok();
            match chars.peek() {
                Some('<' | '>') if is_descriptor => tokens.push(redirection(text, &mut chars)?),
                // Only an escaped line end was there.
                _ if text.is_empty() && is_bare => {}
                _ => tokens.push(Token::Word { text, is_bare }),
            }
            continue;
        }
        if matches!(first, '<' | '>') {
            tokens.push(redirection(String::new(), &mut chars)?);
            continue;
        }
        chars.next();
        match first {
            '#' => while chars.next_if(|&c| c != '\n').is_some() {},
            '\n' => tokens.push(Token::LineEnd),
            ';' => tokens.push(Token::Joint(Joint::Always)),
            '|' if chars.next_if_eq(&'|').is_some() => {
                tokens.push(Token::Joint(Joint::AfterFailure))
            }
            '|' => tokens.push(Token::Pipe),
            '&' if chars.next_if_eq(&'&').is_some() => tokens.push(Token::Joint(Joint::AfterPass)),
            '&' => return None,
            _ => {}
        }
    }
    Some(tokens)
}

fn redirection(mut operator: String, chars: &mut Peekable<Chars>) -> Option<Token> {
    let start = operator.len();
    while let Some(c) = chars.next_if(|c| "<>&|!".contains(*c)) {
        operator.push(c);
    }
    ["<", ">", ">>", ">&"]
        .contains(&&operator[start..])
        .then_some(Token::Redirection(operator))
}

/// The next word without its quotes, and whether it had none.
fn word(chars: &mut Peekable<Chars>) -> Option<(String, bool)> {
    let (mut text, mut is_bare) = (String::new(), true);
    let mut quote = None;
    while let Some(c) = chars.next_if(|&c| quote.is_some() || !" \t\n;|&<>".contains(c)) {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => text.push(c),
            (_, '$' | '`') | (None, '(' | ')') => return None,
            (None, '\'' | '"') => (quote, is_bare) = (Some(c), false),
            (_, '\\') => match chars.next()? {
                '\n' => {}
                next if quote.is_some() && !"$`\"\\".contains(next) => text.extend(['\\', next]),
                next => {
                    text.push(next);
                    is_bare = false;
                }
            },
            _ => text.push(c),
        }
    }
    // In zsh, a closing brace ends a group wherever it stands.
    let is_brace = is_bare && text.ends_with('}') && !text.contains('{');
    (quote.is_none() && !is_brace).then_some((text, is_bare))
}
