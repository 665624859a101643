//! A borrowed host array of any layout, read in C order.

use std::marker::PhantomData;

use ndarray::{ArrayView, Dimension};

use crate::Element;

#[derive(Clone, Debug)]
pub(crate) struct Strided<'a> {
    start: *const u8,
    /// Bytes in an element.
    size: usize,
    /// Each axis's length, and its stride in bytes.
    axes: Vec<(usize, isize)>,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain numbers.
unsafe impl Send for Strided<'_> {}
// SAFETY: as above.
unsafe impl Sync for Strided<'_> {}

impl<'a> Strided<'a> {
    pub fn of<A: Element, D: Dimension>(view: ArrayView<'a, A, D>) -> Self {
        let size = size_of::<A>();
        let axes = view.shape().iter().zip(view.strides()).map(|(&len, &stride)| (len, stride * size as isize));
        Self { start: view.as_ptr().cast(), size, axes: axes.collect(), borrow: PhantomData }
    }

    /// Bytes that hold an array in C order.
    pub fn packed(bytes: &'a [u8], shape: &[usize], size: usize) -> Self {
        assert_eq!(bytes.len(), shape.iter().product::<usize>() * size);
        let stride = |axis: usize| (shape[axis + 1..].iter().product::<usize>() * size) as isize;
        let axes = shape.iter().enumerate().map(|(axis, &len)| (len, stride(axis))).collect();
        Self { start: bytes.as_ptr(), size, axes, borrow: PhantomData }
    }

    pub fn flat(bytes: &'a [u8]) -> Self {
        Self::packed(bytes, &[bytes.len()], 1)
    }

    /// The same elements with the channel axis last, and with neighbouring axes fused where they can be.
    pub fn channels_last(&self, channel_axis: Option<usize>) -> Self {
        self.in_order((0..self.axes.len()).filter(|&axis| Some(axis) != channel_axis).chain(channel_axis))
    }

    /// Does what [`channels_last`](Self::channels_last) does, and puts another axis first.
    pub fn by_planes(&self, first: usize, channel_axis: Option<usize>) -> Self {
        let others = (0..self.axes.len()).filter(|&axis| axis != first && Some(axis) != channel_axis);
        self.in_order([first].into_iter().chain(others).chain(channel_axis))
    }

    fn in_order(&self, order: impl Iterator<Item = usize>) -> Self {
        let mut axes: Vec<(usize, isize)> = Vec::new();
        for (len, stride) in order.map(|axis| self.axes[axis]).filter(|&(len, _)| len != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride * len as isize => *outer = (outer.0 * len, stride),
                _ => axes.push((len, stride)),
            }
        }
        if axes.is_empty() {
            axes.push((1, self.size as isize));
        }
        Self { axes, ..*self }
    }

    /// The bytes, if [`channels_last`](Self::channels_last) found them contiguous.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        match self.axes[..] {
            [(len, stride)] if stride == self.size as isize => {
                // SAFETY: one axis with no gaps covers exactly these bytes of the borrowed array, which has no padding.
                Some(unsafe { std::slice::from_raw_parts(self.start, len * self.size) })
            }
            _ => None,
        }
    }

    /// Fills `out` with whole elements, from byte `offset` of the array in C order.
    pub fn copy_to(&self, offset: usize, out: &mut [u8]) {
        let elements: usize = self.axes.iter().map(|&(len, _)| len).product();
        assert!(offset + out.len() <= elements * self.size);
        match self.size {
            1 => self.gather::<1>(offset, out),
            2 => self.gather::<2>(offset / 2, out),
            4 => self.gather::<4>(offset / 4, out),
            _ => self.gather::<8>(offset / 8, out),
        }
    }

    fn gather<const SIZE: usize>(&self, first: usize, out: &mut [u8]) {
        let Some((&(row_len, step), outer)) = self.axes.split_last() else { return };
        let (mut out, _) = out.as_chunks_mut::<SIZE>();
        let (mut index, mut row) = (vec![0; outer.len()], self.start);
        let (mut rest, mut column) = (first / row_len, first % row_len);
        for (at, &(len, stride)) in index.iter_mut().zip(outer).rev() {
            (*at, rest) = (rest % len, rest / len);
            row = row.wrapping_offset(*at as isize * stride);
        }
        while !out.is_empty() {
            let (run, later) = out.split_at_mut((row_len - column).min(out.len()));
            let element = |x: usize| row.wrapping_offset((column + x) as isize * step).cast::<[u8; SIZE]>();
            if step == SIZE as isize {
                // SAFETY: `copy_to` checked that these elements are in the array, and they are adjacent.
                run.copy_from_slice(unsafe { std::slice::from_raw_parts(element(0), run.len()) });
            } else {
                // SAFETY: `copy_to` checked that these elements are in the array.
                run.iter_mut().enumerate().for_each(|(x, value)| *value = unsafe { element(x).read() });
            }
            (out, column) = (later, 0);
            for (at, &(len, stride)) in index.iter_mut().zip(outer).rev() {
                (*at, row) = (*at + 1, row.wrapping_offset(stride));
                if *at < len {
                    break;
                }
                (*at, row) = (0, row.wrapping_offset(-stride * len as isize));
            }
        }
    }
}
