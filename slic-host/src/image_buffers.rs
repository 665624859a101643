//! The `image` crate's buffers as inputs, without a copy. Alpha is left out, as it is when a file is read.

use std::ops::Deref;

use image::{DynamicImage, FlatSamples, ImageBuffer, Pixel};
use ndarray::{ArrayView3, s};

use crate::{Element, Input};

/// Grey gives the shape (height, width), and colour (height, width, 3). It needs the `image` feature.
impl<'a, P, C> From<&'a ImageBuffer<P, C>> for Input<'a>
where
    P: Pixel<Subpixel: Element>,
    C: Deref<Target = [P::Subpixel]>,
{
    fn from(buffer: &'a ImageBuffer<P, C>) -> Self {
        without_alpha(buffer.as_flat_samples())
    }
}

/// As for an [`ImageBuffer`], so that `slic(&image::open(path)?, &options)` segments a file.
impl<'a> From<&'a DynamicImage> for Input<'a> {
    fn from(image: &'a DynamicImage) -> Self {
        let input = image.as_flat_samples_u8().map(without_alpha);
        let input = input.or_else(|| image.as_flat_samples_u16().map(without_alpha));
        let input = input.or_else(|| image.as_flat_samples_f32().map(without_alpha));
        // A type of sample that a later `image` may add becomes an empty image, which a job refuses.
        input.unwrap_or_else(|| ndarray::aview2::<u8, 0>(&[]).into())
    }
}

fn without_alpha<T: Element>(FlatSamples { samples, layout, .. }: FlatSamples<&[T]>) -> Input<'_> {
    let shape = (layout.height as usize, layout.width as usize, usize::from(layout.channels));
    let pixels = ArrayView3::from_shape(shape, samples).expect("a buffer holds its pixels in C order");
    if shape.2 < 3 { pixels.slice_move(s![.., .., 0]).into() } else { pixels.slice_move(s![.., .., ..3]).into() }
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};
    use ndarray::{Array3, Axis};

    use super::*;
    use crate::{Device, Engine, Options};

    fn labels<'a>(image: impl Into<Input<'a>>) -> ndarray::ArrayD<u32> {
        let options = Options::new().n_segments(12);
        Engine::new(Device::Cpu).unwrap().job(image.into(), &options).run().unwrap().into_labels()
    }

    #[test]
    fn a_buffer_gives_the_labels_of_its_colours() {
        let level = |y: usize, x: usize, channel: usize| ((x + y / 2) / 9 * 83 * (channel + 1) + y) as u8;
        let photo = Array3::from_shape_fn((30, 50, 3), |(y, x, channel)| level(y, x, channel));
        let pixel = |x, y| Rgba([0, 1, 2, 3].map(|channel| level(y as usize, x as usize, channel)));
        let buffer = RgbaImage::from_fn(50, 30, pixel);
        assert_eq!(labels(&buffer), labels(&photo));

        let image = DynamicImage::from(buffer);
        assert_eq!(labels(&image), labels(&photo));
        assert_eq!(labels(&image.to_rgb8()), labels(&photo));
        assert_eq!(labels(&DynamicImage::from(image.to_rgba16())), labels(&photo.mapv(|level| u16::from(level) * 257)));
        assert_eq!(
            labels(&DynamicImage::from(image.to_rgb32f())),
            labels(&photo.mapv(|level| f32::from(level) / 255.0))
        );

        let grey = image.to_luma_alpha8();
        let with_alpha = Array3::from_shape_vec((30, 50, 2), grey.to_vec()).unwrap();
        assert_eq!(labels(&grey), labels(with_alpha.index_axis(Axis(2), 0)));
    }
}
