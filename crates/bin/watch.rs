//! `tripline-watch`: the hooks that watch background shells.

fn main() -> std::process::ExitCode {
    tripline_watch::program::main(
        std::env::args_os().skip(1),
        tripline_guard::detect::is_guarded,
        tripline_guard::watcher::after_watcher,
    )
}
