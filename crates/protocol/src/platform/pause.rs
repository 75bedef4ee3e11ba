//! The pause before another try, where the system gives no event to wait for.

use std::time::Duration;

/// Too short for a person to notice, and long enough to cost next to no processor time.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub fn pause(most: Duration) {
    std::thread::sleep(most.min(POLL_INTERVAL));
}
