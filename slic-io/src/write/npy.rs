//! Writes NumPy's `.npy`.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::{Encoder, Layout};
use crate::numpy::{MAGIC, type_names};

struct Npy(BufWriter<File>);

pub(crate) fn create(file: File, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let (code, _) = type_names(layout.dtype)?;
    let shape = layout.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let header = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // The header ends in a newline, and is padded so that the samples start at a multiple of 64 bytes.
    let before = MAGIC.len() + 4;
    let width = (before + header.len() + 1).next_multiple_of(64) - before - 1;
    let mut file = BufWriter::new(file);
    file.write_all(&[MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes()].concat())?;
    writeln!(file, "{header:width$}")?;
    Ok(Box::new(Npy(file)))
}

impl Encoder for Npy {
    fn next_band(&self) -> Option<usize> {
        None
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        self.0.write_all(band)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }

    fn memory(&self) -> u64 {
        self.0.capacity() as u64
    }
}
