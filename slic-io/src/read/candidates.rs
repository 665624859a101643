//! Chooses the image in a container that may hold several arrays.

use std::io;

use crate::Dataset;
use crate::error::invalid;

const MAX_LISTED: usize = 30;

/// Whether an array is more than a single row or column.
pub(super) fn is_image(shape: &[usize]) -> bool {
    shape.iter().filter(|&&len| len > 1).count() >= 2
}

/// The images among `arrays`, by name. A single row or column counts only if there is nothing better.
pub(super) fn images(mut arrays: Vec<Dataset>) -> Vec<Dataset> {
    let has_better = arrays.iter().any(|array| is_image(&array.shape));
    arrays.retain(|array| if has_better { is_image(&array.shape) } else { array.shape.len() >= 2 });
    arrays.sort_by(|a, b| a.name.cmp(&b.name));
    arrays
}

/// The name of the only one of `images`, or an error that lists them.
pub(super) fn only_image(images: &[Dataset]) -> io::Result<String> {
    match images {
        [] => Err(invalid("it holds no image dataset")),
        [only] => Ok(only.name.clone()),
        _ => Err(invalid(format!("it holds {} image datasets; {}", images.len(), invitation(images)))),
    }
}

/// `name one after a colon: /a [2, 3], /b [4, 5]`.
pub(super) fn invitation(images: &[Dataset]) -> String {
    let listed: Vec<_> =
        images.iter().take(MAX_LISTED).map(|image| format!("{} {:?}", image.name, image.shape)).collect();
    format!("name one after a colon: {}{}", listed.join(", "), if images.len() > MAX_LISTED { ", ..." } else { "" })
}
