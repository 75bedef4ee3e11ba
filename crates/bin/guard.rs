//! `tripline-guard`: the hook that keeps detached work inside the turn.

fn main() -> std::process::ExitCode {
    tripline_guard::program::main(std::env::args_os().skip(1))
}
