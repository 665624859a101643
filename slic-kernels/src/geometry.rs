//! Shapes, slabs and boxes.

/// The lengths of the z, y and x axes of an array of fewer than 2³¹ voxels.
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

/// Whole planes of the image, from plane `first` on.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slab {
    pub first: u32,
    pub dims: Dims,
}

impl Slab {
    /// The index in the whole image of the slab's first voxel.
    #[inline(always)]
    pub fn offset(self) -> u64 {
        u64::from(self.first) * u64::from(self.dims.plane())
    }

    /// Where a point of the slab lies in the whole image.
    #[inline(always)]
    pub fn in_image(self, [z, y, x]: [u32; 3]) -> [i32; 3] {
        [(self.first + z) as i32, y as i32, x as i32]
    }

    /// The part of the image that a tile of the slab covers.
    #[inline(always)]
    pub fn tile(self, origin: [u32; 3], size: [u32; 3]) -> Extent {
        let last = each_axis(|axis| (origin[axis] + size[axis]).min(self.dims.0[axis]) - 1);
        Extent { low: self.in_image(origin), high: self.in_image(last) }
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
        let dims = self.dims().0;
        let inside = each_axis(|axis| point[axis].wrapping_sub(self.low[axis] as u32) < dims[axis]);
        inside[0] & inside[1] & inside[2]
    }
}

#[inline(always)]
pub fn each_axis<T>(mut value: impl FnMut(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}
