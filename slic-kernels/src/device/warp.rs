//! Operations across a warp. All its lanes must make the same call.

pub const LANES: u32 = 32;

pub trait Warp {
    /// One bit for each lane that says yes.
    fn ballot(&self, yes: bool) -> u32;

    /// The `value` of lane `from`.
    fn shuffle(&self, value: u32, from: u32) -> u32;

    /// One bit for each lane that has this lane's `value`.
    fn same(&self, value: u32) -> u32;

    fn warp_sum(&self, value: u32) -> u32;

    fn warp_min(&self, value: u32) -> u32;

    fn warp_max(&self, value: u32) -> u32;

    fn warp_or(&self, value: u32) -> u32;

    /// Waits for the whole warp. Its earlier writes are then visible to all its lanes.
    fn sync_warp(&self);

    #[inline(always)]
    fn any(&self, yes: bool) -> bool {
        self.ballot(yes) != 0
    }
}
