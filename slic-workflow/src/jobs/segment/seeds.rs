//! A file of seeds. A job is planned from its header, and it is read only once the job is known to fit.

use ndarray::{Array2, Axis, s};
use slic_host::{Centres, SlabSource};

use crate::error::{Context, Error, Result};
use crate::image::ImageFile;
use crate::text::dimensions;

/// Rows that are read at a time.
const BAND: usize = 1 << 14;

pub(super) struct Seeds {
    /// Until the file is read, as many seeds as it has, all at the origin. Those take no memory.
    pub centres: Centres,
    unread: Option<ImageFile>,
}

impl Seeds {
    pub fn new(file: ImageFile) -> Result<Self> {
        Ok(Self { centres: Centres::from_positions(zeros(&file)?), unread: Some(file) })
    }

    pub fn bytes(&self) -> u64 {
        (self.centres.positions().len() * size_of::<f64>()) as u64
    }

    pub fn read(&mut self) -> Result<()> {
        let Some(mut file) = self.unread.take() else { return Ok(()) };
        let mut positions = zeros(&file)?;
        file.image.set_memory_budget(self.bytes());
        for (index, mut band) in positions.axis_chunks_iter_mut(Axis(0), BAND).enumerate() {
            let rows = index * BAND..index * BAND + band.nrows();
            let read = file.read_f64(&[rows, 0..band.ncols()])?;
            band.assign(&read.slice(s![.., .., 0]));
        }
        self.centres = Centres::from_positions(positions);
        Ok(())
    }
}

fn zeros(file: &ImageFile) -> Result<Array2<f64>> {
    let path = file.path.display();
    let &[rows, columns @ 2..=3] = file.shape() else {
        let shape = dimensions(file.shape());
        return Err(Error::input(format!("{path}: seeds are rows of 2 or 3 coordinates, but the shape is {shape}")));
    };
    let values =
        slic_host::memory::zeroed(rows * columns).context(format_args!("{path}: {rows} seeds are too many"))?;
    Ok(Array2::from_shape_vec((rows, columns), values).expect("there is a value for each place"))
}
