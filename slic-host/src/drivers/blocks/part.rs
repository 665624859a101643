//! What goes from task to task.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;
use slic_kernels::Buf;
use slic_kernels::device::memory::Number;

use super::deferred::Deferred;
use super::processor::Processor;
use crate::{Error, Result};

/// One result of a task. Its form is for this version of the library alone.
#[derive(Debug, Default)]
pub struct Part {
    /// What the host reads.
    pub note: Vec<u8>,
    /// What kernels read. It is empty if the ticket [has it](Ticket::deferred_body).
    pub body: Vec<u64>,
    /// It stays behind when the part goes to another process or to a disk, once it has given up any body.
    pub ticket: Ticket,
}

/// A [`Part`], wherever it is stored.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct PartView<'a> {
    pub note: &'a [u8],
    pub body: &'a [u64],
    pub ticket: &'a Ticket,
}

impl<'a> PartView<'a> {
    /// The length of its body, wherever that is.
    pub fn words(self) -> usize {
        self.body.len() + self.ticket.deferred_words()
    }

    pub(super) fn body_on_host(self) -> Result<&'a [u64]> {
        self.ticket.deferred.as_ref().map_or(Ok(self.body), |(keeper, body)| body.move_to_host(keeper))
    }
}

impl Part {
    /// Lends it to a task.
    pub fn view(&self) -> PartView<'_> {
        PartView { note: &self.note, body: &self.body, ticket: &self.ticket }
    }

    pub(super) fn of_note(note: &impl Serialize) -> Self {
        Self { note: postcard::to_allocvec(note).expect("a note is plain data"), ..Self::default() }
    }
}

pub(super) fn decode<T: DeserializeOwned>(note: &[u8]) -> Result<T> {
    postcard::from_bytes(note).map_err(unreadable)
}

pub(super) fn unreadable(cause: impl fmt::Display) -> Error {
    Error::input(format!("cannot read another task's result ({cause}); all workers must have the same version"))
}

/// The claim to what a worker has kept for one part, which is freed when this is dropped. So kept memory lasts no longer
/// than the job needs it, however the job ends. A part that arrives without its ticket takes a new one.
pub struct Ticket {
    pub(super) number: u64,
    keepers: Mutex<Vec<Arc<Processor>>>,
    deferred: Option<(Arc<Processor>, Arc<Deferred>)>,
}

impl Default for Ticket {
    fn default() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self { number: ISSUED.fetch_add(1, Relaxed), keepers: Mutex::default(), deferred: None }
    }
}

impl Ticket {
    /// The length of the body that it has in its part's stead, or else 0.
    pub fn deferred_words(&self) -> usize {
        self.deferred.as_ref().map_or(0, |(_, body)| body.words)
    }

    /// A copy of that body, for a part that must go on without its ticket.
    ///
    /// # Errors
    /// If the host has no room for it, or the GPU fails.
    pub fn deferred_body(&self) -> Result<Option<Vec<u64>>> {
        self.deferred.as_ref().map(|(keeper, body)| body.copy(keeper)).transpose()
    }

    /// Says that the body of so many words, which `keeper` keeps under this ticket, is nowhere else.
    pub(super) fn defer(&mut self, keeper: &Arc<Processor>, words: usize) {
        let body = Arc::new(Deferred::new(self.number, words));
        keeper.keep.add_deferred(self.number, body.clone());
        self.deferred = Some((keeper.clone(), body));
    }

    pub(super) fn register(&self, keeper: &Arc<Processor>) {
        let mut keepers = self.keepers.lock().unwrap_or_else(PoisonError::into_inner);
        if !keepers.iter().any(|known| Arc::ptr_eq(known, keeper)) {
            keepers.push(keeper.clone());
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        for keeper in self.keepers.get_mut().unwrap_or_else(PoisonError::into_inner) {
            keeper.forget(self.number);
        }
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.number).finish()
    }
}

/// Lays out the arrays of a body. As with an arena, one description both adds them up and finds them.
pub(super) struct Body {
    /// It has none while it only adds up.
    words: Option<Buf<u64>>,
    taken: usize,
}

impl Body {
    /// The words that a description takes.
    pub fn len<T>(describe: impl FnOnce(&mut Self) -> T) -> usize {
        let mut body = Self { words: None, taken: 0 };
        describe(&mut body);
        body.taken
    }

    pub fn over<T>(words: Buf<u64>, describe: impl FnOnce(&mut Self) -> T) -> T {
        describe(&mut Self { words: Some(words), taken: 0 })
    }

    pub fn array<T: Number>(&mut self, len: usize) -> Buf<T> {
        let first = self.taken;
        self.taken += (len * size_of::<T>()).div_ceil(size_of::<u64>());
        match self.words {
            Some(words) if len > 0 => words.part(first, self.taken - first).cast().part(0, len),
            _ => Buf::EMPTY,
        }
    }
}
