//! Where the elements of an array of any layout lie.

use std::ops::Range;

use slic_kernels::copy::MOST_AXES;

#[derive(Clone, Debug)]
pub(crate) struct Strides {
    /// Bytes in an element.
    pub(super) size: usize,
    /// Each axis's length, and its stride in bytes.
    pub(super) axes: Vec<(usize, isize)>,
}

impl Strides {
    /// Those of C order. A shape that is too large to address is refused before they are used.
    pub fn packed(shape: &[usize], size: usize) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().fold(size, |bytes, &len| bytes.wrapping_mul(len)) as isize;
        Self { size, axes: shape.iter().enumerate().map(|(axis, &len)| (len, stride(axis))).collect() }
    }

    /// The same elements with one axis first and one last, and with neighbouring axes fused where they can be.
    pub fn in_order(&self, first: Option<usize>, last: Option<usize>) -> Self {
        let others = (0..self.axes.len()).filter(|&axis| ![first, last].contains(&Some(axis)));
        let mut axes: Vec<(usize, isize)> = Vec::new();
        for (len, stride) in first.into_iter().chain(others).chain(last).map(|axis| self.axes[axis]) {
            match axes.last_mut() {
                _ if len == 1 => (),
                Some(outer) if outer.1 == stride * len as isize => *outer = (outer.0 * len, stride),
                _ => axes.push((len, stride)),
            }
        }
        if axes.is_empty() {
            axes.push((1, self.size as isize));
        }
        Self { axes, ..*self }
    }

    /// The number of bytes, if [`in_order`](Self::in_order) found them contiguous.
    pub fn packed_bytes(&self) -> Option<usize> {
        match self.axes[..] {
            [(len, stride)] if stride == self.size as isize => Some(len * self.size),
            _ => None,
        }
    }

    /// The elements whose index along an axis lies in a range, and the offset in bytes of the first.
    pub fn part(&self, axis: usize, range: Range<usize>) -> (isize, Self) {
        let ((len, stride), mut part) = (self.axes[axis], self.clone());
        assert!(range.start < range.end && range.end <= len, "a part lies within its array");
        part.axes[axis].0 = range.len();
        (range.start as isize * stride, part)
    }

    /// The same elements, without an axis of length 1.
    pub fn without(&self, axis: usize) -> Self {
        let mut rest = self.clone();
        assert_eq!(rest.axes.remove(axis).0, 1);
        rest
    }

    /// The elements from the first to the last, gaps included. No stride is negative.
    pub fn extent(&self) -> usize {
        self.axes.iter().map(|&(len, stride)| (len - 1) * stride as usize / self.size).sum::<usize>() + 1
    }

    /// As [`Gather`](slic_kernels::copy::Gather) takes them. No stride is negative.
    pub fn for_kernel(&self) -> [[usize; 2]; MOST_AXES] {
        let mut axes = self.axes.iter().rev().map(|&(len, stride)| [len, stride as usize / self.size]);
        std::array::from_fn(|_| axes.next().unwrap_or([1, 0]))
    }
}
