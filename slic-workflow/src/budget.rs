//! How a job's memory is shared between the engine and the files.
//!
//! Readers and writers work in any memory, and are quicker with more. So their shares must never decide whether a job
//! fits. Where a plan tells the least that the job needs, they come out of what is spare. Where nothing tells it
//! beforehand, they are small and lie on top of the limit, within the tenth by which it may be passed.

use slic_host::Device;

use crate::error::Error;

/// What is taken to be free where the system does not say.
const ASSUMED_BYTES: u64 = 4 << 30;
/// About what the CUDA driver keeps resident on the host, with the engine's pinned buffers.
const DRIVER_BYTES: u64 = 256 << 20;
/// Enough to keep one thread compressing.
const BYTES_PER_ENCODER: u64 = 8 << 20;

/// The bytes that a job may use: the limit or what is free, whichever is less.
pub fn available_memory(limit: Option<u64>) -> u64 {
    limit.into_iter().chain(slic_host::memory::available()).min().unwrap_or(ASSUMED_BYTES)
}

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub limit: Option<u64>,
    /// See [`available_memory`].
    pub bytes: u64,
}

/// Memory that only saves time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub bytes: u64,
    /// Whether it lies on top of the limit, so that the engine is not told of it.
    is_on_top: bool,
}

impl Share {
    /// That of each of so many files.
    pub fn split(self, files: usize) -> Self {
        Self { bytes: self.bytes / files as u64, ..self }
    }

    /// How much of a file's working memory the engine must leave room for, if the file has this share.
    pub fn counted(self, working_memory: u64) -> u64 {
        if self.is_on_top { working_memory.saturating_sub(self.bytes) } else { working_memory }
    }
}

/// The default is no memory at all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shares {
    /// For all the files that are read.
    pub decoding: Share,
    pub encoding: Share,
    /// It is left free for the GPU's driver.
    pub driver: u64,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit, bytes: available_memory(limit) }
    }

    /// Whether so many bytes of samples may be held whole, so that they are decoded only once.
    pub fn may_load(self, bytes: u64) -> bool {
        self.limit.is_none() && bytes <= self.bytes / 4
    }

    /// The error of a job whose table, with its labels, needs `least` bytes.
    pub fn refusal(self, least: u64) -> Error {
        let mebibytes = least.div_ceil(1 << 20);
        let cause = match self.limit == Some(self.bytes) {
            true => format!("the memory limit is too small; the smallest that would do is {mebibytes}MiB"),
            false => format!("the table and the labels need {mebibytes}MiB of memory, which is more than is free"),
        };
        Error::too_little_memory(mebibytes << 20, cause)
    }

    /// The share of a file that is searched before the job proper.
    pub fn for_a_search(self) -> Share {
        Share { bytes: self.bytes / 16, is_on_top: false }
    }

    /// The shares of a job that needs `least` bytes without any, if that is known.
    pub fn shares(self, least: Option<u64>, device: Device) -> Shares {
        let driver = if device == Device::Cpu { 0 } else { DRIVER_BYTES };
        let all_encoders = BYTES_PER_ENCODER * rayon::current_num_threads() as u64;
        let spare = match least {
            Some(least) => self.bytes.saturating_sub(least),
            None if self.limit.is_none() => self.bytes,
            None => {
                // Together they are a sixteenth of the limit.
                let on_top = |bytes| Share { bytes, is_on_top: true };
                return Shares {
                    decoding: on_top(self.bytes / 24),
                    encoding: on_top(all_encoders.min(self.bytes / 48)),
                    driver: if self.bytes >= 4 * driver { driver } else { 0 },
                };
            }
        };
        // A GPU's job has little other use for the host's memory.
        let (decoding, encoding) = match device {
            Device::Cpu => (self.bytes / 4, self.bytes / 16),
            _ => (self.bytes / 3, self.bytes / 8),
        };
        let decoding = decoding.min(spare / 2);
        let encoding = encoding.min(spare / 4).min(all_encoders);
        Shares {
            decoding: Share { bytes: decoding, is_on_top: false },
            encoding: Share { bytes: encoding, is_on_top: false },
            driver: if decoding + encoding + driver <= spare { driver } else { 0 },
        }
    }
}
