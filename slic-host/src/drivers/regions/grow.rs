//! Growing markers: a pass for the markers, one for the graph and one or two for its contrasts. The rest needs no voxels.

use ndarray::{Array1, s};

use super::sizing::{Demand, Header};
use super::{Driver, State};
use crate::values::regions::{Adjacency, Coarsening, Contrasts, Grower};
use crate::{Error, Input, Result};

impl Demand {
    /// What [`Driver::grower`] does.
    pub fn grower(image: Header) -> [Self; 3] {
        [Self::Adjacency, Self::Contrasts(image), Self::Grower]
    }
}

impl State {
    /// Contrasts that are NaN for lack of samples are no fault. Nothing grows across them.
    fn check_contrasts(&self, graph: &Adjacency, contrasts: &Contrasts, has_missing: bool) -> Result<()> {
        let is_usable = |value: f64| value.is_finite() || has_missing && value.is_nan();
        let mut values = contrasts.colour_differences.iter().zip(&contrasts.boundary_contrasts);
        let Some(edge) = values.position(|(&difference, &contrast)| !is_usable(difference) || !is_usable(contrast))
        else {
            return Ok(());
        };
        let id = self.ids.of_row[graph.edges[[edge, 0]] as usize];
        let other = self.name_of(graph.edges[[edge, 1]] as usize);
        Err(Error::input(format!(
            "the difference between region {id} and {other} is not finite; \
             make the voxels with NaN or infinite samples background"
        )))
    }

    fn check_markers(&self, markers: &Input<'_>) -> Result<()> {
        if markers.shape() == self.task.shape {
            return Ok(());
        }
        let shapes = format!("shape {:?}, but the labels have shape {:?}", markers.shape(), self.task.shape);
        Err(Error::input(format!("the markers have {shapes}")))
    }
}

impl Driver<'_, '_> {
    pub fn grower(&mut self, image: &mut Input<'_>) -> Result<Grower> {
        let has_missing = !self.header(image)?.missing.is_none();
        let graph = self.adjacency()?;
        let contrasts = self.contrasts(&graph, image)?;
        self.state.check_contrasts(&graph, &contrasts, has_missing)?;
        let regions = self.state.ids.of_row.len();
        let beside = self.sizer().beside_grower();
        self.step(Demand::Grower, |driver| {
            let make = |(): &(), _: &State| Ok(Grower::new(regions, &graph, &contrasts));
            driver.finish(Demand::Grower, |arena| arena.count_host(beside), make)
        })
    }

    /// Each region's commonest marker.
    fn markers(&mut self, markers: &mut Input<'_>) -> Result<Array1<u32>> {
        self.state.check_markers(markers)?;
        let values = self.majority_of(markers, "markers", 0)?.values;
        match values.iter().position(|&value| value < 0) {
            None => Ok(values.mapv(|value| value as u32)),
            Some(row) => {
                let place = self.state.name_of(row);
                Err(Error::input(format!("the markers include {} in {place}, but may not be negative", values[row])))
            }
        }
    }

    pub fn growth(&mut self, image: &mut Input<'_>, markers: &mut Input<'_>) -> Result<Coarsening> {
        self.header(image)?;
        let markers = self.markers(markers)?;
        let marked = markers.iter().filter(|&&marker| marker != 0).count();
        let outvoted = self.state.counts.marks.expect("the markers have been counted") - marked;
        let new_ids = self.grower(image)?.grow(&markers)?;
        let distinct = |ends: &[usize]| {
            let of_frame = markers.slice(s![ends[0]..ends[1]]);
            let mut values: Vec<u32> = of_frame.iter().copied().filter(|&value| value != 0).collect();
            values.sort_unstable();
            values.dedup();
            values.len() as u32
        };
        let counts = self.state.ids.frame_offsets.windows(2).map(distinct).collect();
        Ok(Coarsening { new_ids, counts, outvoted })
    }
}
