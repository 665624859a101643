//! Names the filters that the library lacks.

use std::io;

use rust_hdf5::H5Dataset;

use crate::error::{hdf5, unsupported};

/// The registered numbers of the filters that can be undone.
const KNOWN: [u16; 14] = [1, 2, 3, 4, 5, 6, 32000, 32001, 32004, 32008, 32015, 32022, 32023, 32026];

/// Fails if a dataset's samples went through a filter that cannot be undone.
pub(super) fn require_known(dataset: &H5Dataset) -> io::Result<()> {
    let filters = dataset.filters().map_err(hdf5)?;
    let Some(filter) = filters.iter().find(|filter| !KNOWN.contains(&filter.id)) else { return Ok(()) };
    // A writer may list an optional filter and then skip it, so the first chunk decides.
    let rank = dataset.ndims().map_err(hdf5)?;
    let (start, count) = (vec![0; rank], vec![1; rank]);
    if dataset.read_numeric_slice_as::<f64>(&start, &count).is_ok()
        || dataset.read_numeric_slice_as::<i128>(&start, &count).is_ok()
    {
        return Ok(());
    }
    let name = match filter.id {
        305 => "LZO",
        307 => "bzip2",
        32003 => "Snappy",
        32006 => "CBF",
        32012 => "JPEG-LS",
        32013 => "ZFP",
        32017 => "SZ",
        32018 => "FCIDECOMP",
        32019 => "JPEG",
        32024 => "SZ3",
        32028 => "SPERR",
        _ => filter.name.as_deref().unwrap_or("unnamed"),
    };
    let way_round = format!("copy the dataset without it (number {}), as h5py with hdf5plugin can", filter.id);
    Err(unsupported(format!("the {name} filter"), &way_round))
}
