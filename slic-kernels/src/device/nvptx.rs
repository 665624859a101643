//! The real device.

use core::arch::{asm, global_asm, nvptx};

use super::shared::{Shared, WORDS_PER_WARP};
use super::thread::Thread;
use super::warp::{LANES, Warp};
use super::words::Words;
use crate::Buf;

global_asm!(".extern .shared .align 16 .b8 slic_shared[];");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: a trap ends the kernel with an error, which the host reports.
    unsafe { nvptx::trap() }
}

pub struct Nvptx;

/// The grid's second index.
#[inline(always)]
pub fn frame() -> u32 {
    // SAFETY: reading a special register has no precondition.
    unsafe { nvptx::_block_idx_y() as u32 }
}

macro_rules! registers {
    ($($name:ident = $read:ident),*) => {$(
        #[inline(always)]
        fn $name(&self) -> u32 {
            // SAFETY: reading a special register has no precondition.
            unsafe { nvptx::$read() as u32 }
        }
    )*};
}

impl Thread for Nvptx {
    registers!(thread = _thread_idx_x, block = _block_idx_x, block_size = _block_dim_x, blocks = _grid_dim_x);

    #[inline(always)]
    fn sync_threads(&self) {
        // SAFETY: every kernel reaches its barriers with its whole block, which the pretend grid checks.
        unsafe { nvptx::_syncthreads() }
    }
}

/// A reduction over the warp: one instruction from sm_80 on, five shuffles before.
macro_rules! reduction {
    ($name:ident, $ptx:literal, $combine:expr) => {
        #[inline(always)]
        fn $name(&self, mut value: u32) -> u32 {
            if cfg!(target_feature = "sm_80") {
                // SAFETY: the whole warp makes the call.
                unsafe { asm!(concat!("redux.sync.", $ptx, " {0}, {0}, -1;"), inout(reg32) value, options(nostack)) };
            } else {
                for shift in 0..LANES.ilog2() {
                    value = $combine(value, self.shuffle(value, self.lane() ^ (1 << shift)));
                }
            }
            value
        }
    };
}

impl Warp for Nvptx {
    #[inline(always)]
    fn ballot(&self, yes: bool) -> u32 {
        let bits;
        // SAFETY: the whole warp makes the call.
        unsafe {
            asm!(
                "{{ .reg .pred yes; setp.ne.u32 yes, {}, 0; vote.sync.ballot.b32 {}, yes, -1; }}",
                in(reg32) u32::from(yes), out(reg32) bits, options(nostack),
            );
        }
        bits
    }

    #[inline(always)]
    fn shuffle(&self, mut value: u32, from: u32) -> u32 {
        // SAFETY: the whole warp makes the call.
        unsafe {
            asm!("shfl.sync.idx.b32 {0}, {0}, {1}, 31, -1;", inout(reg32) value, in(reg32) from, options(nostack))
        };
        value
    }

    #[inline(always)]
    fn same(&self, mut value: u32) -> u32 {
        // SAFETY: the whole warp makes the call.
        unsafe { asm!("match.any.sync.b32 {0}, {0}, -1;", inout(reg32) value, options(nostack)) };
        value
    }

    reduction!(warp_sum, "add.u32", u32::wrapping_add);
    reduction!(warp_min, "min.u32", u32::min);
    reduction!(warp_max, "max.u32", u32::max);
    reduction!(warp_or, "or.b32", core::ops::BitOr::bitor);

    #[inline(always)]
    fn sync_warp(&self) {
        // SAFETY: the whole warp makes the call.
        unsafe { asm!("bar.warp.sync -1;", options(nostack)) };
    }
}

impl Shared for Nvptx {
    #[inline(always)]
    fn shared(&self) -> Buf<u64> {
        let start: *mut u64;
        // SAFETY: the host gives this much shared memory to every kernel whose grid has any, and barriers order its use.
        unsafe {
            asm!("cvta.shared.u64 {}, slic_shared;", out(reg64) start, options(pure, nomem, nostack));
            Buf::from_raw(start, (self.block_size() / LANES * WORDS_PER_WARP) as usize)
        }
    }

    #[inline(always)]
    fn shared_words(&self) -> Words {
        let address;
        // SAFETY: it only takes an address.
        unsafe { asm!("mov.u32 {}, slic_shared;", out(reg32) address, options(pure, nomem, nostack)) };
        Words(address)
    }
}
