//! Formats that are built on HDF5, with conventions of their own. Each is either followed or refused by its name.

use std::io;

use rust_hdf5::{H5Dataset, H5File};

use super::attributes::{OfDataset, OfGroup, scalar};
use super::group;
use crate::axes::lettered;
use crate::error::unsupported;
use crate::grid::IndexMap;
use crate::read::Opened;
use crate::read::packing::{Attributes, Line, Packing};

const RASTER: &str = "convert it to GeoTIFF with gdal_translate";
/// What netCDF leaves in floats that were never written.
const NETCDF_FILL: f64 = 9.969_209_968_386_869e36;

/// Each format by a group that only it has, with a way round.
const REFUSED: [(&str, &str, &str); 5] = [
    ("/minc-2.0", "MINC", "save it as NIfTI, as mnc2nii and nibabel do"),
    ("/BAG_root", "a Bathymetric Attributed Grid", RASTER),
    ("/BathymetryCoverage", "an S-102 grid", RASTER),
    ("/BAND1/METADATA", "KEA", RASTER),
    ("/Application/Velox", "Velox's EMD", "save it as TIFF, as HyperSpy can"),
];

pub(super) fn require_known(file: &H5File) -> io::Result<()> {
    let is_velox = group(file, "/Data/Image").is_some() && file.dataset("/Version").is_ok();
    let is_it = |(path, ..): &&(&str, _, _)| group(file, path).is_some() || (is_velox && path.ends_with("Velox"));
    REFUSED.iter().find(is_it).map_or(Ok(()), |(_, name, way_round)| Err(unsupported(name, way_round)))
}

/// How the numbers of the dataset `name` stand for values.
pub(super) fn packing(file: &H5File, dataset: &H5Dataset, name: &str) -> Packing {
    let own = OfDataset(dataset);
    let mut packing = Packing::of(&own);
    let (parent, leaf) = name.rsplit_once('/').unwrap_or(("", name));
    let says = |path: &str, key| group(file, path).and_then(|group| OfGroup(group).text(key)).unwrap_or_default();

    if says(parent, "NX_class") == "NXdata" {
        // NeXus adds its offset first. Before 2023 the two fields had no prefix, and were of the signal.
        let is_signal = says(parent, "signal") == leaf || dataset.attr("signal").is_ok();
        let bare = |key: &str| scalar(file, &format!("{parent}/{key}")).filter(|_| is_signal);
        let field = |key: &str| scalar(file, &format!("{name}_{key}")).or_else(|| bare(key));
        let Line { scale, offset } = Line::new(field("scaling_factor"), field("offset"));
        if (Line { scale, offset }) != Line::IDENTITY {
            packing.lines = vec![Line { scale, offset: offset * scale }];
        }
    } else if says("/", "Conventions").starts_with("ODIM_H5") {
        // A weather radar's `what` is that of the data, or else of the sweep.
        let sweep = parent.rsplit_once('/').map_or("", |(sweep, _)| sweep);
        let number =
            |key| [parent, sweep].iter().find_map(|path| OfGroup(group(file, &format!("{path}/what"))?).number(key));
        packing.lines = vec![Line::new(number("gain"), number("offset"))];
        packing.missing.extend([number("nodata"), number("undetect")].into_iter().flatten());
    } else if is_of_big_data_viewer(file, name) {
        packing.is_unsigned = Some(true);
    } else if packing.missing.is_empty() && own.numbers("_Netcdf4Coordinates").is_some() {
        // netCDF sets the dataset's own fill value to its default, which only floats are sure not to mean.
        packing.missing.extend(
            super::dtype(dataset)
                .is_ok_and(|dtype| matches!(dtype, slic_host::DType::F32 | slic_host::DType::F64))
                .then_some(NETCDF_FILL),
        );
    }
    packing
}

/// BigDataViewer keeps unsigned samples in signed shorts.
fn is_of_big_data_viewer(file: &H5File, name: &str) -> bool {
    let setup = name.split('/').nth(2).unwrap_or_default();
    name.ends_with("/cells") && file.dataset(&format!("/{setup}/resolutions")).is_ok()
}

/// Gives the axes the order and the names that the format means.
pub(super) fn arrange(image: &mut Opened, file: &H5File, dataset: &H5Dataset, name: &str) {
    let rank = image.shape.len();
    if let Some(class) = OfDataset(dataset).text("MATLAB_class") {
        // MATLAB has its first axis fastest, so HDF5 lists the axes backwards.
        let map = IndexMap::reordering(&(0..rank).rev().map(Some).collect::<Vec<_>>(), rank);
        let shape: Vec<_> = image.shape.iter().rev().copied().collect();
        image.rearrange(&map, crate::Grid::new(&shape, image.axes.iter().rev().cloned().collect()));
        if class == "logical" && image.dtype.size() == 1 {
            image.dtype = slic_host::DType::Bool;
        }
    } else if rank == 3 && is_of_big_data_viewer(file, name) {
        image.axes = lettered("ZYX");
    }
}
