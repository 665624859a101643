//! One input, and the files that go with it.

use std::path::{Path, PathBuf};

use slic_host::regions::RegionOptions;
use slic_host::{Message, Nodata, Spacing};

use super::columns::Source;
use super::features::INPUT_NAME;
use super::{Feature, PlacedRegions, Regions, channel_suffixes};
use crate::error::{Context, Result};
use crate::image::ImageFile;
use crate::labels::{Pair, PairRequest, open_beside};
use crate::outputs::companion;
use crate::values::Reading;

/// Every file is read on the labels' voxels.
pub(super) struct Subject {
    pub pair: Pair,
    pub features: Vec<ImageFile>,
    pub scribbles: Option<ImageFile>,
    pub options: RegionOptions,
}

impl Subject {
    /// Reads the headers, and checks them against each other.
    pub fn open(request: &Regions, input: &Path, scratch_dir: Option<&PathBuf>) -> Result<Self> {
        let file_for_input = |path: &Path| companion(path, input, request.inputs.len() > 1);
        let plain = Reading { scratch_dir: scratch_dir.cloned(), ..Reading::default() };
        let mut pair = Pair::open(&PairRequest {
            image: input,
            labels: &file_for_input(&request.labels)?,
            reading: request.reading.unpacking_in(scratch_dir),
            channel_axis: request.channel_axis.as_ref(),
            nodata: request.nodata,
        })?;

        let grid = pair.grid();
        let owner = pair.labels.path.display().to_string();
        // A value that the request gives is the image's.
        let keeps_all = request.nodata.filter(|&nodata| nodata == Nodata::None);
        let mut features = Vec::new();
        for Feature { name, path } in &request.features {
            let feature = file_for_input(path).and_then(|path| open_beside(&grid, &owner, &path, &plain));
            let mut feature = feature.context(format_args!("cannot use the feature {name}"))?;
            feature.heed_all_that_is_missing(keeps_all)?;
            features.push(feature);
        }
        let open_scribbles = |path: &Path| pair.open_marks(&file_for_input(path)?, request.nodata);
        let scribbles =
            request.majority.as_deref().map(open_scribbles).transpose().context("cannot use the scribbles")?;

        pair.settle_frames(request.frames.as_ref())?;
        let mut options = pair.region_options(request.background, request.nodata);
        options.spacing = match &request.spacing {
            Some(Spacing::File) => Some(pair.image.required_voxel_size()?.into()),
            given => given.clone(),
        };
        Ok(Self { pair, features, scribbles, options })
    }

    /// Where the regions lie, if the image or the labels have a place or a voxel size.
    pub fn placed(&self) -> Option<PlacedRegions> {
        PlacedRegions::new(&self.pair.grid(), self.pair.labels.frame_axis, self.options.spacing.as_ref())
    }

    /// The input and the features, as their columns are named. A file that lacks the names asked for gets a note.
    pub fn sources<'a>(&self, request: &'a Regions, notes: &mut Vec<Message>) -> Vec<Source<'a>> {
        let names = [INPUT_NAME].into_iter().chain(request.features.iter().map(|feature| feature.name.as_str()));
        let mut sources = Vec::new();
        for (name, file) in names.zip([&self.pair.image].into_iter().chain(&self.features)) {
            let given = file.channel_names().filter(|_| request.channel_names);
            if request.channel_names && given.is_none() && file.channel_axis.is_some() {
                notes.push(
                    format!("{}: it has no names for its channels, so they are numbered", file.path.display()).into(),
                );
            }
            let channels = file.channel_axis.map(|_| channel_suffixes(given.unwrap_or_default(), file.channels()));
            sources.push(Source { name, channels });
        }
        sources
    }

    pub fn files(&self) -> impl Iterator<Item = &ImageFile> {
        [&self.pair.image, &self.pair.labels].into_iter().chain(&self.features).chain(&self.scribbles)
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut ImageFile> {
        [&mut self.pair.image, &mut self.pair.labels].into_iter().chain(&mut self.features).chain(&mut self.scribbles)
    }
}
