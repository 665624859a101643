//! Memory that a queue owns: named buffers that only grow, so that a warm engine allocates nothing.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use slic_kernels::Buf;

use super::{Queue, cuda, host};
use crate::plan::{Budget, Plan};
use crate::{Device, Error, Result};

/// An allocation, aligned for any sample.
pub(crate) enum Block {
    Host(host::Memory),
    Cuda(cuda::Memory, Device),
}

impl Block {
    pub fn start(&self) -> *mut u8 {
        match self {
            Self::Host(memory) => memory.start(),
            Self::Cuda(memory, _) => memory.start(),
        }
    }

    pub fn span(&self) -> DeviceSpan {
        let device = if let Self::Cuda(_, device) = self { *device } else { Device::Cpu };
        DeviceSpan { address: self.start().expose_provenance(), device: Some(device) }
    }
}

/// The start of an array that is already on a device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceSpan {
    address: usize,
    /// `None` for a GPU that the caller vouches for.
    device: Option<Device>,
}

impl DeviceSpan {
    pub fn foreign(address: u64) -> Self {
        Self { address: address as usize, device: None }
    }
}

struct Slot {
    block: Block,
    capacity: usize,
    /// The most bytes that the current job has asked for.
    used: usize,
}

#[derive(Default)]
pub(super) struct Pool {
    slots: HashMap<&'static str, Slot>,
    /// The plan of the last job.
    plan: Option<Plan>,
}

impl Queue {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Block> {
        match &self.gpu {
            Some(gpu) => Ok(Block::Cuda(gpu.allocate(bytes)?, self.device())),
            None => Ok(Block::Host(host::Memory::zeroed(bytes)?)),
        }
    }

    /// Zeroed host memory that the device copies quickly.
    pub fn allocate_pinned(&self, bytes: usize) -> Result<Block> {
        match &self.gpu {
            Some(gpu) => Ok(Block::Cuda(gpu.allocate_pinned(bytes)?, Device::Cpu)),
            None => self.allocate(bytes),
        }
    }

    /// The buffer of this name, with any contents. `T` is made of plain numbers.
    pub fn buffer<T: Copy>(&self, name: &'static str, len: usize) -> Result<Buf<T>> {
        let (bytes, mut pool) = (len * size_of::<T>(), self.pool());
        let mut slot = match pool.slots.remove(name) {
            Some(slot) if slot.capacity >= bytes => slot,
            outgrown => {
                // Pending kernels may use the old block, which is freed before the new one is made.
                let synced = self.sync();
                drop(outgrown);
                synced?;
                Slot { block: self.allocate(bytes)?, capacity: bytes, used: 0 }
            }
        };
        slot.used = slot.used.max(bytes);
        // SAFETY: the block holds `len` values, and lives as long as this module's parent says. Kernels keep their
        // writes apart or atomic, which the tests check on the pretend grid and under compute-sanitizer.
        let buffer = unsafe { Buf::from_raw(slot.block.start().cast(), len) };
        pool.slots.insert(name, slot);
        Ok(buffer)
    }

    /// The buffer of this name, with every byte set.
    pub fn filled<T: Copy>(&self, name: &'static str, len: usize, byte: u8) -> Result<Buf<T>> {
        let buffer = self.buffer(name, len)?;
        self.fill(buffer, byte)?;
        Ok(buffer)
    }

    /// An array that the caller has on this device.
    pub fn adopt<T: Copy>(&self, span: DeviceSpan, len: usize) -> Result<Buf<T>> {
        let start = std::ptr::with_exposed_provenance_mut::<T>(span.address);
        if span.device.map_or(self.is_host(), |device| device != self.device()) {
            let place = span.device.map_or("a GPU".to_owned(), |device| device.to_string());
            return Err(Error::input(format!("an array is on {place}, but the engine runs on {}", self.device())));
        }
        if start.is_null() || !start.is_aligned() {
            return Err(Error::input(format!("the device pointer {start:p} is null or not aligned for its type")));
        }
        // SAFETY: the span is that of a `DeviceArray` that the job borrows, or its maker vouched for it.
        Ok(unsafe { Buf::from_raw(start, len) })
    }

    pub fn held(&self) -> u64 {
        self.pool().slots.values().map(|slot| slot.capacity as u64).sum()
    }

    /// The bytes that were asked for since the last call.
    pub fn take_used(&self) -> u64 {
        self.pool().slots.values_mut().map(|slot| std::mem::take(&mut slot.used) as u64).sum()
    }

    /// Whether the last job had this plan, and its buffers are still there.
    pub fn is_warm_for(&self, plan: Plan) -> bool {
        let last = self.pool().plan;
        last == Some(plan) && self.held() >= plan.bytes / 2
    }

    /// Gets ready for a job. Buffers that were sized for another one go if they could take it past its budget.
    pub fn prepare(&self, plan: Plan, (Budget::Limit(budget) | Budget::Free(budget)): Budget) {
        if self.pool().plan.replace(plan) != Some(plan) && self.held().saturating_add(plan.bytes) > budget {
            self.release();
        }
        self.cpu.set_spare(budget.saturating_sub(plan.bytes).saturating_add(budget / 16));
        self.take_used();
    }

    /// Frees every buffer. No job may be running.
    pub fn release(&self) {
        self.pool().slots.clear();
    }

    /// The bytes that could be allocated now, if that can be known.
    pub fn free_memory(&self) -> Result<Option<u64>> {
        self.gpu.as_ref().map_or_else(|| Ok(host::available()), |gpu| gpu.free_memory().map(Some))
    }
}
