//! A progress bar on standard error.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crate::console;

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
const WIDTH: usize = 30;

/// Draws only on a terminal, and erases itself when dropped.
pub struct ProgressBar {
    enabled: bool,
    start: Instant,
    next: Duration,
    drawn: usize,
}

impl ProgressBar {
    pub fn new(quiet: bool) -> Self {
        Self { enabled: !quiet && io::stderr().is_terminal(), start: Instant::now(), next: DELAY, drawn: 0 }
    }

    pub fn show(&mut self, fraction: f64) {
        let elapsed = self.start.elapsed();
        if self.enabled && elapsed >= self.next {
            let done = "#".repeat((fraction * WIDTH as f64) as usize);
            let line = format!("[{done:-<WIDTH$}] {:3.0}%  {} s", 100.0 * fraction, elapsed.as_secs());
            console::to_stderr(format_args!("\r{line}"));
            (self.next, self.drawn) = (elapsed + INTERVAL, line.len());
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.drawn > 0 {
            console::to_stderr(format_args!("\r{:1$}\r", "", self.drawn));
        }
    }
}
