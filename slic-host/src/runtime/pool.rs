//! Lends scratch within a budget, and keeps it afterwards, so that a warm engine allocates nothing.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Allocation, Arena, Footprint, Stream, host};
use crate::values::Bytes;
use crate::{Error, Result};

/// Below this, a job does not ask how much memory is free: it would take longer to ask than to run.
const SMALL_GPU_JOB_BYTES: u64 = 64 << 20;
const SMALL_CPU_JOB_BYTES: u64 = 4 << 20;

/// How much of its device's memory a job may take.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Budget {
    /// The engine's limit.
    Limit(u64),
    /// What the device has free.
    Free(u64),
}

impl Budget {
    pub fn bytes(self) -> u64 {
        let (Self::Limit(bytes) | Self::Free(bytes)) = self;
        bytes
    }

    /// The bytes that are never passed. A job that cannot fit in any other way may go a little over the budget, for
    /// its counters and for the gaps that align its buffers.
    pub fn ceiling(self) -> u64 {
        self.bytes().saturating_add((self.bytes() / 50 + 256).min(self.bytes() / 10))
    }

    /// The error for a job that needs `least` bytes.
    pub fn refusal(self, least: u64, remark: &str) -> Error {
        let needed = Bytes(least);
        let bytes = Bytes(self.bytes());
        let message = match self {
            Self::Limit(_) => {
                format!("the memory limit of {bytes} is too small: the smallest that would do is {needed} ({remark})")
            }
            Self::Free(_) => format!(
                "the job needs {needed} of memory, but {bytes} is free; free some or use another device ({remark})"
            ),
        };
        Error::too_little_memory(least, message)
    }
}

/// An allocation that serves one type of scratch.
struct Slot {
    scratch: &'static str,
    memory: Allocation,
    capacity: u64,
}

struct Ledger {
    idle: Vec<Slot>,
    /// The capacity of the slots on lease.
    lent: u64,
    /// What the leases asked for, and the most device memory that they have asked for in this job.
    asked: Footprint,
    peak: u64,
    budget: Budget,
    /// What the job's plan adds up to.
    planned: u64,
    /// Whether the budget has room for a lease to take a slot that is larger than it needs.
    roomy: bool,
    allocations: u64,
}

impl Ledger {
    fn held(&self) -> u64 {
        self.lent + self.idle.iter().map(|slot| slot.capacity).sum::<u64>()
    }

    /// What is in use or idle, as the budget counts it.
    fn charge(&self, stream: &Stream) -> u64 {
        Footprint { device: self.held(), ..self.asked }.charge(stream)
    }

    /// Frees the idle slots that `goes` picks, which pending kernels may still be using.
    fn free(&mut self, stream: &Stream, goes: impl Fn(&Slot) -> bool) {
        if self.idle.iter().any(&goes) {
            drop(stream.sync_on_drop());
            self.idle.retain(|slot| !goes(slot));
        }
    }

    fn take_idle(&mut self, scratch: &str, bytes: u64) -> Option<Slot> {
        let serves =
            |slot: &Slot| slot.scratch == scratch && (slot.capacity == bytes || self.roomy && slot.capacity > bytes);
        let places = (0..self.idle.len()).filter(|&place| serves(&self.idle[place]));
        places.min_by_key(|&place| self.idle[place].capacity).map(|place| self.idle.swap_remove(place))
    }
}

#[derive(Clone)]
pub(crate) struct Pool(Arc<Mutex<Ledger>>);

impl Default for Pool {
    fn default() -> Self {
        let (idle, asked, budget) = (Vec::new(), Footprint::default(), Budget::Free(u64::MAX));
        let ledger = Ledger { idle, lent: 0, asked, peak: 0, budget, planned: 0, roomy: true, allocations: 0 };
        Self(Arc::new(Mutex::new(ledger)))
    }
}

impl Pool {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The limit or what the device has free, whichever is less, for a job that would like `wanted` bytes.
    pub fn budget(&self, stream: &Stream, limit: Option<u64>, wanted: u64) -> Result<Budget> {
        let ledger = self.ledger();
        let warm = limit.is_none() && ledger.planned == wanted && ledger.held() >= wanted / 2;
        let small = if stream.is_host() { SMALL_CPU_JOB_BYTES } else { SMALL_GPU_JOB_BYTES };
        let surely_fits = warm || wanted.min(limit.unwrap_or(u64::MAX)) <= small;
        let free = if surely_fits { None } else { Allocation::free_on_device(stream)? };
        Ok(match (limit, free.map(|free| free - free / 16 + ledger.held())) {
            (Some(limit), free) if free.is_none_or(|free| limit <= free) => Budget::Limit(limit),
            (_, free) => Budget::Free(free.unwrap_or(u64::MAX)),
        })
    }

    /// Gets ready for a job whose plan adds up to `planned` bytes.
    pub fn prepare(&self, stream: &Stream, budget: Budget, planned: u64) {
        let ledger = &mut *self.ledger();
        let roomy = ledger.held().saturating_add(planned) <= budget.bytes();
        (ledger.budget, ledger.planned, ledger.roomy, ledger.peak) = (budget, planned, roomy, ledger.asked.device);
        stream.cpu.set_spare(budget.bytes().saturating_sub(planned).saturating_add(budget.bytes() / 16));
    }

    /// Lets no lease of this job take a slot that is larger than it needs.
    pub fn lend_exactly(&self) {
        self.ledger().roomy = false;
    }

    pub(super) fn lease<T>(&self, stream: &Stream, describe: impl Fn(&mut Arena) -> T) -> Result<Lease<T>> {
        let (scratch, asked, mut ledger) =
            (std::any::type_name::<T>(), Footprint::of_frames(stream.frames, &describe), self.ledger());
        let least = (ledger.asked + asked).charge(stream);
        if matches!(ledger.budget, Budget::Limit(_)) && least > ledger.budget.ceiling() {
            return Err(ledger.budget.refusal(least, "its data need more than its header shows"));
        }
        let mut slot = ledger.take_idle(scratch, asked.device);
        let more = Footprint { device: slot.as_ref().map_or(asked.device, |slot| slot.capacity), ..asked };
        let crowded = ledger.charge(stream).saturating_add(more.charge(stream)) > ledger.budget.bytes();
        let outgrown = slot.is_none() && asked.device > 0;
        ledger.free(stream, |idle| crowded || outgrown && idle.scratch == scratch);
        if outgrown {
            let memory = Allocation::on_device(stream, usize::try_from(asked.device).unwrap_or(usize::MAX))?;
            (slot, ledger.allocations) =
                (Some(Slot { scratch, memory, capacity: asked.device }), ledger.allocations + 1);
        }
        (ledger.lent, ledger.asked) = (ledger.lent + more.device, ledger.asked + asked);
        ledger.peak = ledger.peak.max(ledger.asked.device);
        drop(ledger);
        let start = slot.as_ref().map_or(std::ptr::null_mut(), |slot| slot.memory.start());
        // SAFETY: the lease holds the slot, and once it is back the slot is freed only after the stream's work is done.
        let value = describe(&mut unsafe { Arena::over(start, asked.device, stream.frames) });
        Ok(Lease { value, slot, asked, pool: self.clone() })
    }

    /// Counts host memory that is taken already, whether or not the budget has room for it.
    pub fn charge(&self, host: u64) -> Lease<()> {
        let (asked, ledger) = (Footprint { device: 0, host }, &mut *self.ledger());
        ledger.asked = ledger.asked + asked;
        Lease { value: (), slot: None, asked, pool: self.clone() }
    }

    /// The budget that [`Pool::prepare`] was given.
    pub fn current_budget(&self) -> Budget {
        self.ledger().budget
    }

    /// The bytes that [`Pool::prepare`] was told of.
    pub fn planned(&self) -> u64 {
        self.ledger().planned
    }

    /// What the leases have asked for.
    pub fn asked(&self) -> Footprint {
        self.ledger().asked
    }

    /// The bytes of the budget that no lease has.
    pub fn room(&self, stream: &Stream) -> u64 {
        let ledger = self.ledger();
        ledger.budget.bytes().saturating_sub(ledger.asked.charge(stream))
    }

    /// The same for the host's memory.
    pub fn host_room(&self, stream: &Stream) -> u64 {
        let Ledger { budget, asked, .. } = *self.ledger();
        match budget {
            _ if stream.is_host() => self.room(stream),
            Budget::Limit(limit) => limit.saturating_sub(asked.host),
            Budget::Free(_) => host::available().map_or(u64::MAX, |free| free / 2),
        }
    }

    /// Frees the idle slots if the budget is otherwise too small for this much more of the host's memory.
    pub fn make_room(&self, stream: &Stream, host: u64) {
        let mut ledger = self.ledger();
        // The plan also has what the source and the sink hold, which outlasts their leases.
        let taken = ledger.charge(stream).max(ledger.planned);
        let crowded = taken + Footprint { device: 0, host }.charge(stream) > ledger.budget.bytes();
        ledger.free(stream, |_| crowded);
    }

    pub(super) fn release(&self, stream: &Stream) {
        self.ledger().free(stream, |_| true);
    }

    pub fn held(&self) -> u64 {
        self.ledger().held()
    }

    /// The most device memory that was on lease at once since [`Pool::prepare`].
    pub fn peak(&self) -> u64 {
        self.ledger().peak
    }

    /// How often the pool has allocated.
    #[cfg(feature = "internals")]
    pub fn allocations(&self) -> u64 {
        self.ledger().allocations
    }
}

/// Scratch, which goes back to its pool when it is dropped.
pub(crate) struct Lease<T> {
    value: T,
    slot: Option<Slot>,
    asked: Footprint,
    pool: Pool,
}

impl<T> Lease<T> {
    /// Hands the memory over to another pool of the same device. No kernel may be using it.
    pub fn move_to(&mut self, pool: &Pool) {
        let capacity = self.leave_ledger();
        self.pool = pool.clone();
        let ledger = &mut *self.pool.ledger();
        (ledger.lent, ledger.asked) = (ledger.lent + capacity, ledger.asked + self.asked);
    }

    /// Returns the capacity that the pool no longer counts as lent.
    fn leave_ledger(&self) -> u64 {
        let (ledger, capacity) = (&mut *self.pool.ledger(), self.slot.as_ref().map_or(0, |slot| slot.capacity));
        ledger.asked = Footprint {
            device: ledger.asked.device - self.asked.device,
            host: ledger.asked.host.saturating_sub(self.asked.host),
        };
        ledger.lent -= capacity;
        capacity
    }
}

impl<T> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Lease<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for Lease<T> {
    fn drop(&mut self) {
        self.leave_ledger();
        self.pool.ledger().idle.extend(self.slot.take());
    }
}
