//! `tripline-watch`: the hooks that watch background shells.

use tripline_protocol::client::{COMBINED, arguments_or};

fn main() -> std::process::ExitCode {
    tripline_watch::program::main(
        arguments_or(COMBINED),
        tripline_guard::detect::is_guarded,
        tripline_guard::watcher::after_watcher,
    )
}
