//! Gathers pieces of any size into the bands that an encoder asks for.

use std::io;

use rayon::prelude::*;

use super::Encoder;
use crate::pixels::zeroed;

/// What one thread copies at a time.
const COPY_BYTES: usize = 1 << 20;

pub(super) struct Bands<E: Encoder + ?Sized> {
    pub encoder: Box<E>,
    band: Vec<u8>,
    /// The bytes of the band that have arrived.
    filled: usize,
    largest_band: usize,
}

impl<E: Encoder + ?Sized> Bands<E> {
    pub(super) fn new(encoder: Box<E>) -> Self {
        let largest_band = encoder.next_band().unwrap_or(0);
        Self { encoder, band: Vec::new(), filled: 0, largest_band }
    }

    /// That of the band and the encoder.
    pub(super) fn memory(&self) -> u64 {
        self.largest_band as u64 + self.encoder.memory()
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let wanted = self.encoder.next_band().unwrap_or(bytes.len());
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(wanted - self.filled));
            if piece.len() == wanted {
                self.encoder.encode(piece)?;
                continue;
            }
            if self.band.is_empty() {
                self.band = zeroed(self.largest_band)?;
            }
            let parts = self.band[self.filled..][..piece.len()].par_chunks_mut(COPY_BYTES);
            parts.zip(piece.par_chunks(COPY_BYTES)).for_each(|(to, from)| to.copy_from_slice(from));
            self.filled = (self.filled + piece.len()) % wanted;
            if self.filled == 0 {
                self.encoder.encode(&self.band[..wanted])?;
            }
        }
        Ok(())
    }
}
