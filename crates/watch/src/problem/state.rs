//! How a tool or a shell stands.

use std::fmt;

/// Invariant: the gravest comes first, since a shell takes the least of its tools' states.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Failing,
    Running,
    Unclear(Doubt),
    Passing,
    /// A server with no problem. That says nothing of code which nobody has run.
    Up,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The edit of this file got no answer, though one was to be expected.
    Unanswered(String),
    NotRerun,
    NoResult,
    /// The asker works elsewhere than in this tree.
    OtherTree(String),
}

impl State {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Failing => "failing",
            Self::Running => "running",
            Self::Unclear(_) => "unclear",
            Self::Passing => "passing",
            Self::Up => "up",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unanswered(file) => {
                write!(formatter, "it printed nothing after the edit of {file}")
            }
            Self::NotRerun => write!(
                formatter,
                "it states a pass, but may not have rerun the test that failed"
            ),
            Self::NoResult => write!(formatter, "its newest output states no result"),
            Self::OtherTree(tree) => write!(formatter, "it reads another working tree, {tree}"),
        }
    }
}
