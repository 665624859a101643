//! What will be asked of some regions.

#[cfg(doc)]
use super::Regions;
use crate::drivers::regions::{Demand, Header, Painting, filters_for};
use crate::plan::RegionTask;
use crate::runtime::Stream;
use crate::transfer::Delivery;
use crate::{DType, Input, Result};

/// A plan counts no more values than this for each region, so that its sums cannot overflow.
const MOST_COLUMNS: usize = 1 << 20;

/// A call that will be made, for [`Engine::regions_by_slabs`](crate::Engine::regions_by_slabs). Only the headers of
/// its images are looked at.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// [`Regions::shapes`].
    Shapes,
    /// [`Regions::surfaces`].
    Surfaces,
    /// [`Regions::principal_axes`].
    PrincipalAxes,
    /// [`Regions::adjacency`].
    Adjacency,
    /// [`Regions::contrasts`].
    Contrasts(&'a Input<'a>),
    /// [`Regions::intensities`] or [`Regions::pool`].
    Intensities(&'a Input<'a>),
    /// [`Regions::gradient_histograms`], with this many bins.
    GradientHistograms(&'a Input<'a>, usize),
    /// [`Regions::filter_means`], with these scales.
    FilterMeans(&'a Input<'a>, &'a [f64]),
    /// [`Regions::neighbour_means`] of this many columns, after a step for the adjacency.
    NeighbourMeans(usize),
    /// [`Regions::smooth`] of this many classes, after a step for the adjacency.
    Smooth(usize),
    /// [`Regions::majority`].
    Majority(&'a Input<'a>),
    /// [`Regions::coarsening`].
    Coarsening(&'a Input<'a>),
    /// [`Regions::hierarchy`].
    Hierarchy(&'a Input<'a>),
    /// [`Regions::grower`]. After a step for the majority of the markers, it is [`Regions::growth`] too.
    Grower(&'a Input<'a>),
    /// [`Regions::set_channel_axis`].
    ChannelAxis(isize),
    /// [`Regions::paint_into`] or [`Regions::relabel_into`] a sink.
    Paint {
        /// The type of the values.
        dtype: DType,
        /// The values for each region.
        channels: usize,
        /// The sink's working memory.
        sink_memory: u64,
    },
}

/// Checks the steps, and says what each will need.
pub(super) fn demands(stream: &Stream, task: &RegionTask, steps: &[Step<'_>]) -> Result<Vec<Demand>> {
    let (mut task, mut demands) = (task.clone(), Vec::new());
    for &step in steps {
        let header = |image: &Input<'_>| Header::new(stream, &task, &image.stand_in().squeezed_to(&[&task.shape]));
        demands.push(match step {
            Step::Shapes => Demand::Shapes,
            Step::Surfaces => Demand::Surfaces,
            Step::PrincipalAxes => Demand::Axes,
            Step::Adjacency => Demand::Adjacency,
            Step::Contrasts(image) => Demand::Contrasts(header(image)?),
            Step::Intensities(image) => Demand::Intensities(header(image)?),
            Step::GradientHistograms(image, bins) => Demand::histograms(header(image)?, bins)?,
            Step::FilterMeans(image, scales) => {
                let filters = filters_for(stream, &task, &image.stand_in().squeezed_to(&[&task.shape]), scales)?;
                demands.extend(Demand::filter_means(header(image)?, &filters));
                continue;
            }
            Step::NeighbourMeans(columns) => Demand::NeighbourMeans(columns.min(MOST_COLUMNS)),
            Step::Smooth(classes) => Demand::Smoothing(classes.min(MOST_COLUMNS)),
            Step::Majority(scribbles) => Demand::majority(header(scribbles)?)?,
            Step::Coarsening(image) => {
                demands.extend(Demand::coarsening(header(image)?));
                continue;
            }
            Step::Hierarchy(image) => {
                demands.extend(Demand::hierarchy(header(image)?));
                continue;
            }
            Step::Grower(image) => {
                demands.extend(Demand::grower(header(image)?));
                continue;
            }
            Step::ChannelAxis(axis) => {
                task.channel_axis = Some(axis.into());
                continue;
            }
            Step::Paint { dtype, channels, sink_memory } => {
                let channels = channels.clamp(1, MOST_COLUMNS);
                let plane_bytes = task.plane() * channels * dtype.size();
                let delivery = Delivery::to_sink(stream, task.planes(), plane_bytes, sink_memory);
                Demand::Paint(Painting { delivery, dtype, channels })
            }
        });
    }
    Ok(demands)
}
