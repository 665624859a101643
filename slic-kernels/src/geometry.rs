//! Shapes and boxes.

use core::ops::Range;

/// The lengths of the z, y and x axes. Only the `wide` methods serve an array of 2³¹ voxels or more.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims(pub [u32; 3]);

impl Dims {
    #[inline(always)]
    pub fn plane(self) -> u32 {
        self.0[1] * self.0[2]
    }

    #[inline(always)]
    pub fn voxels(self) -> usize {
        (self.0[0] * self.plane()) as usize
    }

    #[inline(always)]
    pub fn strides(self) -> [u32; 3] {
        [self.plane(), self.0[2], 1]
    }

    #[inline(always)]
    pub fn index(self, [z, y, x]: [u32; 3]) -> u32 {
        (z * self.0[1] + y) * self.0[2] + x
    }

    #[inline(always)]
    pub fn point(self, index: u32) -> [u32; 3] {
        let row = index / self.0[2].max(1);
        let z = row / self.0[1].max(1);
        [z, row - z * self.0[1], index - row * self.0[2]]
    }

    /// The point whose index is the sum of two points', found without dividing.
    #[inline(always)]
    pub fn advance(self, point: [u32; 3], step: [u32; 3]) -> [u32; 3] {
        let mut sum = each_axis(|axis| point[axis] + step[axis]);
        for axis in [2, 1] {
            if sum[axis] >= self.0[axis] {
                (sum[axis], sum[axis - 1]) = (sum[axis] - self.0[axis], sum[axis - 1] + 1);
            }
        }
        sum
    }

    #[inline(always)]
    pub fn wide_voxels(self) -> u64 {
        self.wide_index([self.0[0], 0, 0])
    }

    #[inline(always)]
    pub fn wide_index(self, [z, y, x]: [u32; 3]) -> u64 {
        (u64::from(z) * u64::from(self.0[1]) + u64::from(y)) * u64::from(self.0[2]) + u64::from(x)
    }

    #[inline(always)]
    pub fn wide_point(self, index: u64) -> [u32; 3] {
        let (height, width) = (u64::from(self.0[1].max(1)), u64::from(self.0[2].max(1)));
        [(index / width / height) as u32, (index / width % height) as u32, (index % width) as u32]
    }

    /// One of a voxel's [`Dims::neighbours`].
    #[inline(always)]
    pub fn neighbour(self, index: u32, side: u32) -> u32 {
        let (stride, span) = match side / 2 {
            0 => (1, self.0[2]),
            1 => (self.0[2], self.plane()),
            _ => (self.plane(), self.voxels() as u32),
        };
        match (side % 2, index % span.max(1)) {
            (0, within) if within + stride < span => index + stride,
            (1, within) if within >= stride => index - stride,
            _ => index,
        }
    }

    /// A voxel's neighbours in the order in which scikit-image tries them: +x, -x, +y, -y, +z, -z. The voxel itself
    /// stands for one that lies outside.
    #[inline(always)]
    pub fn neighbours(self, index: u32) -> [u32; 6] {
        let (point, strides) = (self.point(index), self.strides());
        let mut around = [index; 6];
        for axis in 0..3 {
            if point[axis] + 1 < self.0[axis] {
                around[4 - 2 * axis] += strides[axis];
            }
            if point[axis] > 0 {
                around[5 - 2 * axis] -= strides[axis];
            }
        }
        around
    }
}

/// The box of the image that an array holds, in raster order. A *voxel* is an index into that array.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub origin: [u32; 3],
    pub dims: Dims,
}

impl Area {
    #[inline(always)]
    pub fn voxels(self) -> usize {
        self.dims.voxels()
    }

    /// Where a point of the area lies in the image.
    #[inline(always)]
    pub fn in_image(self, point: [u32; 3]) -> [i32; 3] {
        each_axis(|axis| (self.origin[axis] + point[axis]) as i32)
    }

    /// Where a voxel lies in the image.
    #[inline(always)]
    pub fn point(self, voxel: u32) -> [u32; 3] {
        let point = self.dims.point(voxel);
        each_axis(|axis| self.origin[axis] + point[axis])
    }

    /// The voxel at a point of the image, which the area contains.
    #[inline(always)]
    pub fn voxel(self, point: [u32; 3]) -> u32 {
        self.dims.index(each_axis(|axis| point[axis] - self.origin[axis]))
    }

    #[inline(always)]
    pub fn contains(self, point: [u32; 3]) -> bool {
        let inside = each_axis(|axis| point[axis].wrapping_sub(self.origin[axis]) < self.dims.0[axis]);
        inside[0] & inside[1] & inside[2]
    }

    /// The part of the image that a tile of the area covers.
    #[inline(always)]
    pub fn tile(self, origin: [u32; 3], size: [u32; 3]) -> Extent {
        let last = each_axis(|axis| (origin[axis] + size[axis]).min(self.dims.0[axis]) - 1);
        Extent { low: self.in_image(origin), high: self.in_image(last) }
    }

    /// The coordinates that it covers along an axis.
    pub fn along(self, axis: usize) -> Range<u32> {
        self.origin[axis]..self.origin[axis] + self.dims.0[axis]
    }

    /// The same area, but for its coordinates along one axis.
    pub fn with(mut self, axis: usize, range: Range<u32>) -> Self {
        (self.origin[axis], self.dims.0[axis]) = (range.start, range.len() as u32);
        self
    }

    /// Whether the voxels of a part follow each other in this area's array.
    pub fn is_contiguous(self, part: Self) -> bool {
        part.dims.0[1..] == self.dims.0[1..]
    }
}

/// A box that includes both its corners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub low: [i32; 3],
    pub high: [i32; 3],
}

impl Extent {
    pub const EMPTY: Self = Self { low: [0; 3], high: [-1; 3] };

    #[inline(always)]
    pub fn dims(self) -> Dims {
        Dims(each_axis(|axis| (self.high[axis] - self.low[axis] + 1) as u32))
    }

    /// The box's point number `index`, in raster order.
    #[inline(always)]
    pub fn point(self, index: u32) -> [u32; 3] {
        let offset = self.dims().point(index);
        each_axis(|axis| self.low[axis] as u32 + offset[axis])
    }

    #[inline(always)]
    pub fn contains(self, point: [u32; 3]) -> bool {
        Area { origin: each_axis(|axis| self.low[axis] as u32), dims: self.dims() }.contains(point)
    }
}

#[inline(always)]
pub fn each_axis<T>(mut value: impl FnMut(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}
