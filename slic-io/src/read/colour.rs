//! The YCbCr of JFIF, which slides and DICOM use outside JPEG too.

/// Converts interleaved pixels of three bytes in place.
pub(super) fn rgb_of_ycbcr(pixels: &mut [u8]) {
    for pixel in pixels.as_chunks_mut::<3>().0 {
        let luma = f32::from(pixel[0]);
        let [blue, red] = [pixel[1], pixel[2]].map(|chroma| f32::from(chroma) - 128.0);
        let rgb = [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue];
        *pixel = rgb.map(|value| (value + 0.5) as u8);
    }
}
