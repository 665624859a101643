//! A progress bar on standard error, and word of what a job waits for.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use slic_workflow::{Event, Resources, Session};

use crate::console;

/// Work that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
const WIDTH: usize = 30;

/// Shows the events of a session's jobs. The bar is drawn only on a terminal.
pub struct Progress {
    has_bar: bool,
    job: Mutex<Job>,
}

struct Job {
    start: Instant,
    /// How long after the start the bar is next drawn.
    next: Duration,
    /// The length of the line that is showing.
    drawn: usize,
    has_told_of_a_wait: bool,
}

impl Job {
    fn new() -> Self {
        Self { start: Instant::now(), next: DELAY, drawn: 0, has_told_of_a_wait: false }
    }

    fn draw(&mut self, fraction: f64) {
        let elapsed = self.start.elapsed();
        if elapsed >= self.next {
            let done = "#".repeat((fraction * WIDTH as f64) as usize);
            let line = format!("[{done:-<WIDTH$}] {:3.0}%  {} s", 100.0 * fraction, elapsed.as_secs());
            console::to_stderr(format_args!("\r{line}"));
            self.next = elapsed + INTERVAL;
            self.drawn = line.len();
        }
    }

    fn erase(&mut self) {
        if self.drawn > 0 {
            console::to_stderr(format_args!("\r{:1$}\r", "", self.drawn));
            self.drawn = 0;
        }
    }
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        Self { has_bar: !quiet && io::stderr().is_terminal(), job: Mutex::new(Job::new()) }
    }

    fn job(&self) -> MutexGuard<'_, Job> {
        self.job.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A session whose events this shows.
    pub fn session(&self, resources: Resources) -> Session<'_> {
        Session::new(resources).on_event(|event| {
            self.show(event);
            ControlFlow::Continue(())
        })
    }

    fn show(&self, event: Event<'_>) {
        let mut job = self.job();
        match event {
            Event::Progress(fraction) if self.has_bar => job.draw(fraction),
            Event::Waiting(folder) if !job.has_told_of_a_wait => {
                job.erase();
                job.has_told_of_a_wait = true;
                let folder = folder.display();
                console::to_stderr(format_args!("waiting for another program's lock on the folder {folder}\n"));
            }
            _ => {}
        }
    }

    /// Passes on the outcome of a job, and clears the line for what is printed next.
    pub fn end<T>(&self, outcome: T) -> T {
        let mut job = self.job();
        job.erase();
        *job = Job::new();
        outcome
    }
}
