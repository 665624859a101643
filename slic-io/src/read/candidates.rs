//! Chooses the image in a container that may hold several arrays.

use std::io;

use crate::error::invalid;

const MAX_LISTED: usize = 30;

/// The name of the only image among `arrays`, or an error that lists them. A single row or column counts as an
/// image only if there is nothing better.
pub(super) fn only_image(arrays: impl IntoIterator<Item = (String, Vec<usize>)>) -> io::Result<String> {
    let is_image = |shape: &[usize]| shape.iter().filter(|&&len| len > 1).count() >= 2;
    let mut images: Vec<_> = arrays.into_iter().filter(|(_, shape)| shape.len() >= 2).collect();
    if images.iter().any(|(_, shape)| is_image(shape)) {
        images.retain(|(_, shape)| is_image(shape));
    }
    images.sort();
    match images.len() {
        0 => Err(invalid("it holds no image dataset")),
        1 => Ok(images.remove(0).0),
        count => {
            let listed: Vec<_> =
                images.iter().take(MAX_LISTED).map(|(name, shape)| format!("{name} {shape:?}")).collect();
            let more = if count > MAX_LISTED { ", ..." } else { "" };
            Err(invalid(format!(
                "it holds {count} image datasets; name one after a colon: {}{more}",
                listed.join(", ")
            )))
        }
    }
}
