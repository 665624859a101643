//! The files beside an image that describe it, which would be wrong for another image of its name.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Format;
use crate::identity::follow_links;

/// What follows a file's whole name in GDAL's and ArcGIS's metadata, overviews and masks.
const ENDINGS: [&str; 10] =
    ["aux.xml", "ovr", "OVR", "ovr.aux.xml", "msk", "MSK", "msk.ovr", "msk.aux.xml", "vat.dbf", "vat.cpg"];

/// The images that can share a world file with a TIFF or a PNG of their stem.
const RASTERS: [&str; 10] = ["tif", "tiff", "png", "jpg", "jpeg", "jp2", "gif", "bmp", "img", "webp"];

/// How an `.aux` file begins if it holds overviews. LaTeX has that extension too.
const ERDAS_SIGNATURE: &[u8; 15] = b"EHFA_HEADER_TAG";

/// The files that must go when a new file is written to `output`: beside its name, and beside what that is a link to.
pub(crate) fn stale_sidecars(output: &Path) -> Vec<PathBuf> {
    let format = Format::from_extension(output);
    if matches!(format, None | Some(Format::Zarr)) {
        return Vec::new();
    }
    let mut names = vec![output.to_owned()];
    if output.is_symlink() {
        names.extend(follow_links(output));
    }
    let mut stale = vec![crate::sidecar::path_for(output)];
    stale.retain(|record| record.is_file());
    for name in names {
        stale.extend(ENDINGS.iter().map(|ending| name.with_added_extension(ending)).filter(|file| file.is_file()));
        // Where there is no image yet, a file of its stem is not known to be about one.
        if matches!(format, Some(Format::Tiff | Format::Png)) && name.is_file() {
            stale.extend(of_the_stem(&name));
        }
    }
    stale
}

/// The world files and overviews that are named by an image's stem, less those that another image has too.
fn of_the_stem(image: &Path) -> Vec<PathBuf> {
    let existing = |extension: &str| {
        let cases = [extension.to_ascii_lowercase(), extension.to_ascii_uppercase()];
        cases.into_iter().map(|extension| image.with_extension(extension)).filter(|file| file.is_file())
    };
    let own = image.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = stem_extensions(&own);
    for other in RASTERS.into_iter().filter(|other| *other != own && existing(other).next().is_some()) {
        let shared = stem_extensions(other);
        extensions.retain(|extension| !shared.contains(extension));
    }
    let is_other_aux =
        |file: &PathBuf| file.extension().is_some_and(|found| found.eq_ignore_ascii_case("aux")) && !is_erdas(file);
    extensions.iter().flat_map(|extension| existing(extension)).filter(|file| !is_other_aux(file)).collect()
}

/// For `tif`: `tfw`, `tifw`, `wld` and `aux`.
fn stem_extensions(extension: &str) -> Vec<String> {
    let ends: String = extension.chars().take(1).chain(extension.chars().next_back()).collect();
    vec![format!("{ends}w"), format!("{extension}w"), "wld".into(), "aux".into()]
}

fn is_erdas(file: &Path) -> bool {
    let mut start = [0; ERDAS_SIGNATURE.len()];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *ERDAS_SIGNATURE
}
