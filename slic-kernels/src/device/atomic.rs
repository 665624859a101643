//! Relaxed atomic operations on global memory.

use crate::Buf;

/// A read-modify-write method, as a PTX instruction and as a method of the host's atomic type.
macro_rules! update {
    ($(#[$doc:meta])* $name:ident, $type:ty, $atomic:ident, $class:ident, $ptx:expr, $host:ident) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, index: usize, value: $type) -> $type {
            #[cfg(target_arch = "nvptx64")]
            {
                let old;
                // SAFETY: the address lies in an array in global memory.
                unsafe {
                    core::arch::asm!(
                        concat!("atom.global.", $ptx, " {}, [{}], {};"),
                        out($class) old, in(reg64) self.at(index), in($class) value, options(nostack),
                    );
                }
                old
            }
            #[cfg(not(target_arch = "nvptx64"))]
            self.atomic(index).$host(value, core::sync::atomic::Ordering::Relaxed)
        }
    };
}

/// A method that reads, with the scope and the type of its PTX instruction.
macro_rules! read {
    ($(#[$doc:meta])* $name:ident, $type:ty, $class:ident, $ptx:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(self, index: usize) -> $type {
            #[cfg(target_arch = "nvptx64")]
            {
                let value;
                // SAFETY: the address lies in an array in global memory.
                unsafe {
                    core::arch::asm!(
                        concat!("ld.relaxed.", $ptx, " {}, [{}];"),
                        out($class) value, in(reg64) self.at(index), options(nostack),
                    );
                }
                value
            }
            #[cfg(not(target_arch = "nvptx64"))]
            self.atomic(index).load(core::sync::atomic::Ordering::Relaxed)
        }
    };
}

macro_rules! atomics {
    ($type:ty, $atomic:ident, $class:ident, $bits:literal) => {
        impl Buf<$type> {
            #[cfg(not(target_arch = "nvptx64"))]
            #[inline(always)]
            fn atomic<'a>(self, index: usize) -> &'a core::sync::atomic::$atomic {
                // SAFETY: `at` stays within the array, and `from_raw`'s caller allows only atomic races on it.
                unsafe { core::sync::atomic::$atomic::from_ptr(self.at(index)) }
            }

            read!(
                /// Reads a value that other threads may be changing.
                load, $type, $class, concat!("gpu.global.u", $bits)
            );
            read!(
                /// The same, but a GPU may give an earlier value from its nearest cache. That spares the memory a queue
                /// where all threads read one word.
                peek, $type, $class, concat!("cta.global.u", $bits)
            );

            /// Writes a value that other threads may be reading or writing.
            #[inline(always)]
            pub fn store(self, index: usize, value: $type) {
                #[cfg(target_arch = "nvptx64")]
                // SAFETY: the address lies in an array in global memory.
                unsafe {
                    core::arch::asm!(
                        concat!("st.relaxed.gpu.global.u", $bits, " [{}], {};"),
                        in(reg64) self.at(index), in($class) value, options(nostack),
                    );
                }
                #[cfg(not(target_arch = "nvptx64"))]
                self.atomic(index).store(value, core::sync::atomic::Ordering::Relaxed);
            }

            update!(fetch_add, $type, $atomic, $class, concat!("add.u", $bits), fetch_add);
            update!(fetch_min, $type, $atomic, $class, concat!("min.u", $bits), fetch_min);
            update!(fetch_max, $type, $atomic, $class, concat!("max.u", $bits), fetch_max);
            update!(fetch_or, $type, $atomic, $class, concat!("or.b", $bits), fetch_or);
            update!(swap, $type, $atomic, $class, concat!("exch.b", $bits), swap);

            /// Does what `fetch_add` does, with no result to wait for.
            #[inline(always)]
            pub fn add(self, index: usize, value: $type) {
                #[cfg(target_arch = "nvptx64")]
                // SAFETY: the address lies in an array in global memory.
                unsafe {
                    core::arch::asm!(
                        concat!("red.global.add.u", $bits, " [{}], {};"),
                        in(reg64) self.at(index), in($class) value, options(nostack),
                    );
                }
                #[cfg(not(target_arch = "nvptx64"))]
                self.fetch_add(index, value);
            }

            /// Writes `value` if `expected` is there, and returns what was there.
            #[inline(always)]
            pub fn compare_swap(self, index: usize, expected: $type, value: $type) -> $type {
                #[cfg(target_arch = "nvptx64")]
                {
                    let old;
                    // SAFETY: the address lies in an array in global memory.
                    unsafe {
                        core::arch::asm!(
                            concat!("atom.global.cas.b", $bits, " {}, [{}], {}, {};"),
                            out($class) old, in(reg64) self.at(index), in($class) expected, in($class) value,
                            options(nostack),
                        );
                    }
                    old
                }
                #[cfg(not(target_arch = "nvptx64"))]
                {
                    let order = core::sync::atomic::Ordering::Relaxed;
                    self.atomic(index).compare_exchange(expected, value, order, order).unwrap_or_else(|old| old)
                }
            }

            /// Raises a value to at least `value`. It is cheap when the value is high enough already.
            #[inline(always)]
            pub fn raise(self, index: usize, value: $type) {
                if self.peek(index) < value {
                    self.fetch_max(index, value);
                }
            }

            /// Lowers a value to at most `value`. It is cheap when the value is low enough already.
            #[inline(always)]
            pub fn lower(self, index: usize, value: $type) {
                if self.peek(index) > value {
                    self.fetch_min(index, value);
                }
            }
        }
    };
}

atomics!(u32, AtomicU32, reg32, "32");
atomics!(u64, AtomicU64, reg64, "64");
