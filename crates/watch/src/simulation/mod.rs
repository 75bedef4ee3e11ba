//! The real machine against a simulated client, on a simulated clock.
//!
//! Output and the transcript are real files, and every decision comes from [`Session::handle`](crate::session::Session::handle).

mod build;
mod changes;
mod client;
mod compiler;
mod failures;
mod field;
mod following;
mod incidents;
mod limits;
mod pacing;
mod promises;
mod protocol;
mod recordings;

/// A line that is unlike that of any other number.
fn novel_line(number: u64) -> String {
    let mut word = String::new();
    for digit in number.to_string().bytes() {
        word.push(char::from(digit - b'0' + b'k'));
    }
    word
}
