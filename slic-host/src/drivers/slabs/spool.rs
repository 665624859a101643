//! The features for a step that takes many passes, without decoding the source in each.

use std::ops::Range;
use std::path::Path;

use slic_kernels::features::{Features, Levels};
use slic_kernels::geometry::Area;

use super::feed::{FeatureFeed, slabs};
use crate::Result;
use crate::plan::Task;
use crate::runtime::{Arena, HostBuffer, Lease, Stream};
use crate::stages::Context;
use crate::transfer::ScratchFile;

/// A source is decoded this often at most. The last time, its features are saved for the passes that follow.
pub(in crate::drivers) const MOST_PASSES: u32 = 5;

/// The way from a GPU to the file of features.
pub(super) struct SpoolScratch(HostBuffer);

impl SpoolScratch {
    pub fn new(arena: &mut Arena, stream: &Stream, task: &Task<'_>) -> Self {
        let bytes = (4 * task.geometry.plane()).clamp(1 << 12, 1 << 24);
        Self(arena.host_buffer(if stream.is_host() { 0 } else { bytes as usize }))
    }
}

/// The features, from the input or from a scratch file that has them one channel after another.
pub(super) struct Spool<'s, 'a, 'f> {
    context: Context<'a>,
    features: &'s mut FeatureFeed<'a, 'f, Levels>,
    folder: &'s Path,
    file: Option<(ScratchFile, Lease<SpoolScratch>)>,
    /// The planes that the file has.
    saved: u32,
}

impl<'s, 'a, 'f> Spool<'s, 'a, 'f> {
    pub fn new(context: Context<'a>, features: &'s mut FeatureFeed<'a, 'f, Levels>, folder: &'s Path) -> Self {
        Self { context, features, folder, file: None, saved: 0 }
    }

    pub fn begin_pass(&mut self) -> Result<()> {
        let (Context { runtime, stream, task, .. }, image) = (self.context, &mut self.features.feed.image);
        // Windows overlap, which can make one sweep count for two.
        if self.file.is_none() && image.decodes_each_pass() && image.passes()? + 2 > MOST_PASSES {
            let scratch = runtime.lease(|arena| SpoolScratch::new(arena, stream, task))?;
            self.file = Some((ScratchFile::create(self.folder)?, scratch));
        }
        Ok(())
    }

    /// Shows `visit` the features of these planes, a slab at a time.
    pub fn each(&mut self, planes: Range<u32>, mut visit: impl FnMut(Area, Features<f32>) -> Result<()>) -> Result<()> {
        let (Context { stream, task, .. }, slab) = (self.context, self.features.sizes().slab);
        let (bus, split) = (stream.bus(), self.saved.clamp(planes.start, planes.end));
        for planes in slabs(planes.start..split, slab).chain(slabs(split..planes.end, slab)) {
            let (first, is_saved) = (u64::from(planes.start) * task.geometry.plane(), planes.end <= self.saved);
            let features = if is_saved {
                self.features.room(planes.clone())
            } else {
                self.features.bring_and_make(planes.clone())?.features
            };
            if let Some((file, scratch)) = &mut self.file {
                stream.sync()?;
                for (values, channel) in features.values.pieces(features.voxels).zip(0..) {
                    let place = |at: usize| 4 * (channel * task.geometry.voxels() + first) + at as u64;
                    match is_saved {
                        true => bus.pour(values.bytes(), &mut scratch.0, |at, bytes| file.read(place(at), bytes))?,
                        false => bus.drain(values.bytes(), &mut scratch.0, |at, bytes| file.write(place(at), bytes))?,
                    }
                }
                self.saved = self.saved.max(planes.end);
            }
            visit(task.geometry.slab(planes), features)?;
        }
        Ok(())
    }
}
