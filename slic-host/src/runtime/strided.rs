//! A borrowed host array of any layout, read in C order.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView, Dimension};

use super::Strides;
use crate::Element;

#[derive(Clone, Debug)]
pub(crate) struct Strided<'a> {
    start: *const u8,
    strides: Strides,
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
        Self {
            start: view.as_ptr().cast(),
            strides: Strides { size, axes: axes.collect(), picks: None },
            borrow: PhantomData,
        }
    }

    /// Bytes that hold an array in C order.
    pub fn packed(bytes: &'a [u8], shape: &[usize], size: usize) -> Self {
        assert_eq!(bytes.len(), shape.iter().product::<usize>() * size);
        Self { start: bytes.as_ptr(), strides: Strides::packed(shape, size), borrow: PhantomData }
    }

    pub fn flat(bytes: &'a [u8]) -> Self {
        Self::packed(bytes, &[bytes.len()], 1)
    }

    /// The same elements with one axis first and one last, and with neighbouring axes fused where they can be.
    pub fn in_order(&self, first: Option<usize>, last: Option<usize>) -> Self {
        Self { strides: self.strides.in_order(first, last), ..*self }
    }

    /// The elements whose index along an axis lies in a range.
    pub fn part(&self, axis: usize, range: Range<usize>) -> Self {
        let (offset, strides) = self.strides.part(axis, range);
        Self { start: self.start.wrapping_offset(offset), strides, ..*self }
    }

    /// The elements that have these indices along an axis, in this order.
    pub fn picked(self, axis: usize, picks: Vec<usize>) -> Self {
        Self { strides: self.strides.picked(axis, picks), ..self }
    }

    /// The same elements, without an axis of length 1.
    pub fn without(&self, axis: usize) -> Self {
        Self { strides: self.strides.without(axis), ..*self }
    }

    /// The bytes, if [`in_order`](Self::in_order) found them contiguous.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        // SAFETY: one axis with no gaps covers exactly these bytes of the borrowed array, which has no padding.
        self.strides.packed_bytes().map(|bytes| unsafe { std::slice::from_raw_parts(self.start, bytes) })
    }

    /// Fills `out` with whole elements, from byte `offset` of the array in C order.
    pub fn copy_to(&self, offset: usize, out: &mut [u8]) {
        let elements: usize = self.strides.axes.iter().map(|&(len, _)| len).product();
        assert!(offset + out.len() <= elements * self.strides.size);
        match self.strides.size {
            1 => self.gather::<1>(offset, out),
            2 => self.gather::<2>(offset / 2, out),
            4 => self.gather::<4>(offset / 4, out),
            _ => self.gather::<8>(offset / 8, out),
        }
    }

    fn gather<const SIZE: usize>(&self, first: usize, out: &mut [u8]) {
        let Some((&(row_len, step), outer)) = self.strides.axes.split_last() else { return };
        let (mut out, _) = out.as_chunks_mut::<SIZE>();
        let (mut index, mut row) = (vec![0; outer.len()], self.start);
        let (mut rest, mut column) = (first / row_len, first % row_len);
        for (at, &(len, stride)) in index.iter_mut().zip(outer).rev() {
            (*at, rest) = (rest % len, rest / len);
            row = row.wrapping_offset(*at as isize * stride);
        }
        while !out.is_empty() {
            let (run, later) = out.split_at_mut((row_len - column).min(out.len()));
            let at = |x: usize| row.wrapping_offset(x as isize * step).cast::<[u8; SIZE]>();
            let element = |x: usize| at(column + x);
            if let Some((axis, picks)) = &self.strides.picks {
                assert_eq!(*axis, outer.len());
                // SAFETY: `Strides::picked` checked that the picks lie along the last axis of the array.
                run.iter_mut().zip(&picks[column..]).for_each(|(value, &pick)| *value = unsafe { at(pick).read() });
            } else if step == SIZE as isize {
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
