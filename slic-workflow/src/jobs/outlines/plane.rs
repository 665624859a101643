//! Which plane of the labels is outlined.

use std::ops::Range;

use slic_host::{Message, Remedy, message};
use slic_io::{AxisRole, Coordinates, Grid, Plane};

use crate::error::Result;
use crate::image::{LabelAxes, label_grid};
use crate::overlay::Position;

/// The image, frame or slice of some labels that is outlined, and where it lies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChosenPlane {
    /// Its box in the labels, which has one index along all but its two axes.
    pub ranges: Vec<Range<usize>>,
    /// The labels' axes of its rows and its columns.
    pub axes: [usize; 2],
    /// Its index along the axis of frames, if there is one.
    pub frame: Option<usize>,
    /// Where its pixels lie.
    pub plane: Plane,
}

impl ChosenPlane {
    /// The plane that `frame` and `slice` leave of labels on `grid`, which record this axis of frames. An axis of length
    /// 1 needs neither.
    ///
    /// # Errors
    /// Unless they leave two axes.
    pub fn new(
        grid: &Grid,
        recorded_frames: Option<usize>,
        frame: Option<&Position>,
        slice: Option<&Position>,
    ) -> Result<Self> {
        let axes = LabelAxes { named: grid.axes().to_vec(), shape: grid.shape().to_vec() };
        let rank = axes.shape.len();
        let mut frame_axis = recorded_frames.or(axes.time()).or((rank > 3).then_some(0));
        let mut ranges: Vec<_> = axes.shape.iter().map(|&len| 0..len).collect();
        let mut left = axes.all();
        for (option, position) in [("frame", frame), ("slice", slice)] {
            let Some(position) = position else { continue };
            if left.len() < 3 {
                return Err(axes.wrong(message!(Remedy::option(option), " would leave fewer than two axes")));
            }
            let usual = match frame_axis.filter(|axis| left.contains(axis)) {
                Some(axis) if option == "frame" || left.len() == 3 => axis,
                Some(axis) if axis == left[0] => left[1],
                _ => left[0],
            };
            let (axis, index) = position.locate(&axes, option, usual, &left)?;
            ranges[axis] = index..index + 1;
            left.retain(|&other| other != axis);
            if option == "frame" {
                frame_axis = Some(axis);
            }
        }
        while let Some(spare) = left.iter().position(|&axis| axes.shape[axis] == 1).filter(|_| left.len() > 2) {
            left.remove(spare);
        }
        if let Some(&axis) = left.iter().find(|&&axis| axes.named[axis].role() == AxisRole::Channel) {
            let first = Remedy::set("slice", format!("{}=0", axes.named[axis].name()));
            return Err(
                axes.wrong(message!("labels have no channels; to outline one of these, give it, as with ", first))
            );
        }

        let [rows, columns] = left[..] else {
            let cause = match frame_axis.filter(|axis| left.contains(axis)) {
                _ if left.len() < 2 => message!("outlines need labels with two axes"),
                Some(_) if left.len() > 3 => {
                    message!(
                        "outlines are of one plane; choose it with ",
                        Remedy::option("frame"),
                        " and ",
                        Remedy::option("slice")
                    )
                }
                Some(_) => message!("outlines are of one frame; choose it, as with ", Remedy::set("frame", 0)),
                None => message!("outlines are of one slice of a volume; choose it, as with ", Remedy::set("slice", 0)),
            };
            return Err(axes.wrong(cause));
        };
        let frame_axis = frame_axis.filter(|axis| !left.contains(axis));
        let plane = label_grid(grid, None, frame_axis).cropped(&ranges).plane(rows, columns);
        Ok(Self { frame: frame_axis.map(|axis| ranges[axis].start), ranges, axes: [rows, columns], plane })
    }

    /// Why a GIS would not put the outlines where it puts the labels, if it would not.
    pub fn warning(&self) -> Option<Message> {
        let cause = match self.plane.coordinates() {
            Coordinates::MapOfUnknownSystem => {
                "the labels' coordinate system has no code and is not one that can be translated, so the outlines name \
                 none; give them the labels' own, as with ogr2ogr -a_srs"
            }
            Coordinates::PixelsOfUnrectifiedMap => {
                "the labels have only control points or a sensor's model, so the outlines are in pixels; warp the image \
                 first for coordinates on the map"
            }
            _ => return None,
        };
        Some(cause.into())
    }
}
