//! A file of seeds. A job is planned from its header, and it is read only once the job is known to fit.

use anyhow::{Context, Result, bail};
use ndarray::{Array2, Axis, s};
use slic_host::Centres;

use crate::console::dimensions;
use crate::input::Input;

/// Rows that are read at a time.
const BAND: usize = 1 << 14;

pub struct Seeds {
    /// Until the file is read, as many seeds as it has, all at the origin. Those take no memory.
    pub centres: Centres,
    unread: Option<Input>,
}

impl Seeds {
    pub fn new(file: Input) -> Result<Self> {
        Ok(Self { centres: Centres::from_positions(zeros(&file)?), unread: Some(file) })
    }

    pub fn are_read(&self) -> bool {
        self.unread.is_none()
    }

    pub fn bytes(&self) -> u64 {
        (self.centres.positions().len() * size_of::<f64>()) as u64
    }

    pub fn read(&mut self) -> Result<()> {
        let budget = self.bytes();
        let Some(file) = &mut self.unread else { return Ok(()) };
        let mut positions = zeros(file)?;
        file.image.set_memory_budget(budget);
        for (mut band, first) in positions.axis_chunks_iter_mut(Axis(0), BAND).zip((0..).step_by(BAND)) {
            let rows = first..first + band.nrows();
            band.assign(&file.read_f64(0, rows)?.slice(s![.., .., 0]));
        }
        *self = Self { centres: Centres::from_positions(positions), unread: None };
        Ok(())
    }
}

fn zeros(file: &Input) -> Result<Array2<f64>> {
    let (path, shape) = (file.path.display(), file.image.shape());
    let &[rows, columns @ 2..=3] = shape else {
        bail!("{path}: seeds are rows of 2 or 3 coordinates, but the shape is {}", dimensions(shape));
    };
    let values =
        slic_host::memory::zeroed(rows * columns).with_context(|| format!("{path}: {rows} seeds are too many"))?;
    Ok(Array2::from_shape_vec((rows, columns), values)?)
}
