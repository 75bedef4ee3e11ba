//! The person's terminal, while its keys go to the command's pseudo-terminal.
//!
//! Invariant: it is raw only while we are in its foreground, and gets its own modes back before we stop or end.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;

use rustix::process::{Signal, getpgrp};
use rustix::stdio::stdin;
use rustix::termios::{
    LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, tcgetattr, tcgetpgrp,
    tcsetattr,
};

pub struct Terminal {
    own_modes: Termios,
    /// `None` while it is not ours.
    raw_modes: Option<Termios>,
}

fn is_in_foreground() -> bool {
    tcgetpgrp(stdin()) == Ok(getpgrp())
}

impl Terminal {
    /// `None` unless the command would have had all of it. One that is raw already has another reader.
    pub fn if_free() -> Option<Self> {
        let own_modes = tcgetattr(stdin()).ok()?;
        let is_free = io::stdout().is_terminal()
            && io::stderr().is_terminal()
            && is_in_foreground()
            && own_modes.local_modes.contains(LocalModes::ICANON);
        is_free.then(|| Self {
            own_modes,
            raw_modes: None,
        })
    }

    pub fn is_ours(&self) -> bool {
        self.raw_modes.is_some()
    }

    /// Makes it raw, unless we are in the background.
    pub fn take(&mut self) {
        if is_in_foreground() {
            let mut raw = self.own_modes.clone();
            raw.make_raw();
            // Other programs of a script may write to it too, and their lines must still start at the left.
            raw.output_modes = self.own_modes.output_modes;
            self.raw_modes = tcsetattr(stdin(), OptionalActions::Now, &raw)
                .is_ok()
                .then_some(raw);
        }
    }

    pub fn give_back(&mut self) {
        if self.raw_modes.take().is_some() && is_in_foreground() {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &self.own_modes);
        }
    }

    /// Has it treat line ends as the command has asked.
    pub fn mirror(&mut self, wanted: OutputModes) {
        if let Some(raw) = self
            .raw_modes
            .as_mut()
            .filter(|raw| raw.output_modes != wanted)
        {
            raw.output_modes = wanted;
            let _ = tcsetattr(stdin(), OptionalActions::Now, raw);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_back();
    }
}

/// What the last of some keys means to the pseudo-terminal.
pub enum Key {
    Other,
    /// Ctrl-C or Ctrl-\, with its signal unless the command reads the key itself.
    Ends(Option<Signal>),
}

impl Key {
    pub fn last_of(keys: &[u8], controller: BorrowedFd) -> Self {
        let Ok(modes) = tcgetattr(controller) else {
            return Self::Other;
        };
        let sends_signals = modes.local_modes.contains(LocalModes::ISIG);
        for (index, signal) in [
            (SpecialCodeIndex::VINTR, Signal::INT),
            (SpecialCodeIndex::VQUIT, Signal::QUIT),
        ] {
            if keys.last() == Some(&modes.special_codes[index]) {
                return Self::Ends(sends_signals.then_some(signal));
            }
        }
        Self::Other
    }
}
