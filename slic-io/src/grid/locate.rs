//! Finds the voxels of one grid among those of another, by the best evidence that both have.
//!
//! The evidence is, in order: affines of one kind; the coordinates of each axis; the image that both are parts or
//! levels of; the axes' names; the shapes. Only what a file states outright can make two grids of one shape differ. A
//! voxel size alone never does, since masks are often saved with a wrong one or none.

use super::fit::{TOLERANCE, classify, differing_shapes};
use super::{Along, Fit, Grid, IndexMap, Whole, long_axes, reshaping};
use crate::metadata::conversion;
use crate::{AxisRole, NamedAxis, Placement};

/// The map from a grid to a target and what it amounts to, or why there is none.
type Located = Result<(IndexMap, Fit), String>;

/// A copy must be smaller by at least this factor to be taken for a thumbnail by its proportions alone.
const LEAST_REDUCTION: f64 = 1.5;

impl Grid {
    /// The map whose old array is this grid and whose new one is `target`.
    pub(crate) fn locate(&self, target: &Self) -> Located {
        if self.shape.contains(&0) || target.shape.contains(&0) {
            return Err(differing_shapes(&self.shape, &target.shape));
        }
        let pair = Pair { grid: self, target, axes: self.upright(), target_axes: target.upright() };
        (pair.by_affine())
            .or_else(|| pair.by_coordinates())
            .or_else(|| pair.by_whole())
            .or_else(|| pair.by_names())
            .or_else(|| pair.by_shape())
            .or_else(|| pair.by_steps())
            .or_else(|| pair.by_proportion())
            .unwrap_or_else(|| Err(differing_shapes(&self.shape, &target.shape)))
    }
}

/// Two grids, and their upright axes. Each `by_` method gives `None` if its evidence does not decide.
struct Pair<'a> {
    grid: &'a Grid,
    target: &'a Grid,
    axes: Vec<NamedAxis>,
    target_axes: Vec<NamedAxis>,
}

impl Pair<'_> {
    fn classify(&self, map: &IndexMap) -> Located {
        // Named axes of length 1, such as that of one frame, become those of the target that are left over.
        let mut free =
            (0..self.target_axes.len()).filter(|&axis| self.target.shape[axis] == 1 && map.old_axis(axis).is_none());
        let mut complete = map.clone();
        for (axis, along) in complete.0.iter_mut().enumerate() {
            if along.axis.is_none() && self.grid.shape[axis] == 1 && !self.axes[axis].name().is_empty() {
                along.axis = free.next();
            }
        }
        classify(&complete, &self.grid.shape, &self.target.shape)
    }

    /// Both placements, if they are of one kind.
    fn placements(&self) -> Option<(&Placement, &Placement)> {
        let (own, other) = (self.grid.placement()?, self.target.placement()?);
        own.is_of_the_kind_of(other).then_some((own, other))
    }

    /// Keeps an outcome that rests on weak evidence only if it is a match, and no worse than that of the shapes.
    fn unless_doubtful(&self, located: Located, is_certain: bool) -> Option<Located> {
        let has_one_shape = reshaping(&self.grid.shape, &self.target.shape).is_some();
        let is_plausible = located.as_ref().is_ok_and(|(_, fit)| *fit != Fit::Resampled || !has_one_shape);
        (is_certain || is_plausible).then_some(located)
    }

    fn by_affine(&self) -> Option<Located> {
        let (own, other) = self.placements()?;
        if let Some(difference) = own.difference_in_system(other) {
            return Some(Err(difference));
        }
        let (start, steps) = own.own_indices_of(other)?;
        let located = self.follow_affine(own, other, start, &steps).and_then(|map| self.classify(&map));
        self.unless_doubtful(located, own.is_certain && other.is_certain)
    }

    /// `start` is the target's first voxel and `steps` are its axes, both in the indices of the placement `own`.
    fn follow_affine(
        &self,
        own: &Placement,
        other: &Placement,
        start: [f64; 3],
        steps: &[[f64; 3]],
    ) -> Result<IndexMap, String> {
        let mut to_target = Vec::new();
        for (own_axis, held) in own.indices.0.iter().enumerate() {
            let reach = |axis: usize| steps[axis][own_axis].abs() * (self.target.shape[axis] - 1) as f64;
            let moving: Vec<_> = (0..steps.len()).filter(|&axis| reach(axis) > TOLERANCE).collect();
            let along = match moving[..] {
                [] => Along { start: start[own_axis], ..Along::FIRST },
                [axis] => Along { axis: Some(axis), start: start[own_axis], stride: steps[axis][own_axis] },
                _ => return Err("its axes are at an angle to those of that space".into()),
            };
            if held.axis.is_none() && (along.axis.is_some() || (along.start - held.start).abs() > TOLERANCE) {
                return Err("it lies in another plane".into());
            }
            to_target.push(along);
        }
        let mut map = own.indices.inverse(self.axes.len()).then(&IndexMap(to_target));

        let others = |placement: &Placement| {
            (0..placement.rank).filter(|&axis| placement.indices.old_axis(axis).is_none()).collect::<Vec<_>>()
        };
        let (axes, target_axes) = (others(own), others(other));
        let pairs = self.pair_by_name(&axes, &target_axes).or_else(|| self.pair_in_order(&axes, &target_axes));
        for (axis, target_axis) in pairs.ok_or_else(|| differing_shapes(&self.grid.shape, &self.target.shape))? {
            map.0[axis] = self.along(axis, target_axis);
        }
        Ok(map)
    }

    fn by_coordinates(&self) -> Option<Located> {
        let by_name = self.pair_all_by_name();
        let is_named_alike = by_name.is_some();
        let pairs = by_name.or_else(|| self.pair_all_in_order())?;
        let stated: Vec<_> = pairs.iter().filter(|&&(axis, target_axis)| self.are_stated(axis, target_axis)).collect();
        if stated.is_empty() {
            return None;
        }
        let has_like_units = stated.iter().all(|&&(axis, target_axis)| {
            match (self.axes[axis].unit(), self.target_axes[target_axis].unit()) {
                (Some(own), Some(other)) => own == other || conversion(other, own).is_some(),
                (own, other) => own == other,
            }
        });
        let is_certain = self.placements().is_some_and(|(own, other)| own.is_certain && other.is_certain);
        self.unless_doubtful(self.classify(&self.map_of(&pairs)), is_named_alike && has_like_units && is_certain)
    }

    fn by_whole(&self) -> Option<Located> {
        if self.grid.is_whole() && self.target.is_whole() {
            return None;
        }
        self.through(&self.grid.whole.without_short_axes())
    }

    /// Goes from the grid to `whole`, and from there to the target if that is its whole too.
    fn through(&self, whole: &Whole) -> Option<Located> {
        let other = self.target.whole.without_short_axes();
        let is_one_plane = |(own, other): (&Along, &Along)| own.axis.is_some() || own.start == other.start;
        if whole.shape != other.shape || !whole.indices.0.iter().zip(&other.indices.0).all(is_one_plane) {
            return None;
        }
        Some(self.classify(&whole.indices.inverse(self.axes.len()).then(&other.indices)))
    }

    fn by_names(&self) -> Option<Located> {
        if !(self.grid.has_chosen_names && self.target.has_chosen_names) {
            return None;
        }
        let pairs = self.pair_all_by_name()?;
        let has_one_length =
            |&(axis, target_axis): &(usize, usize)| self.grid.shape[axis] == self.target.shape[target_axis];
        pairs.iter().all(has_one_length).then(|| self.classify(&self.map_of(&pairs))).filter(Result::is_ok)
    }

    fn by_shape(&self) -> Option<Located> {
        Some(self.classify(&reshaping(&self.grid.shape, &self.target.shape)?))
    }

    /// Where only the target has coordinates, as the labels of a crop may, the grid is taken to start at zero.
    fn by_steps(&self) -> Option<Located> {
        let has_origin = |grid: &Grid| grid.axes.iter().any(|axis| axis.origin().is_some());
        if has_origin(self.grid) || !has_origin(self.target) || self.grid.placement().is_some_and(Placement::is_stated)
        {
            return None;
        }
        let pairs = self.pair_all_by_name()?;
        let has_like_steps = |&(axis, target_axis): &(usize, usize)| {
            self.axes[axis].unit().is_some() == self.target_axes[target_axis].unit().is_some()
        };
        pairs.iter().all(has_like_steps).then(|| self.classify(&self.map_of(&pairs))).filter(Result::is_ok)
    }

    /// A thumbnail has the proportions of its image, give or take a voxel, along two axes or more.
    fn by_proportion(&self) -> Option<Located> {
        let own = self.grid.whole.without_short_axes();
        let full = self.target.whole.without_short_axes().shape;
        if own.shape.len() != full.len() {
            return None;
        }
        let reduced: Vec<_> = (0..full.len()).filter(|&axis| own.shape[axis] != full[axis]).collect();
        let longest = *reduced.iter().max_by_key(|&&axis| full[axis])?;
        let factor = full[longest] as f64 / own.shape[longest] as f64;
        let slack = |axis: usize| 1.0 + own.shape[axis] as f64 / own.shape[longest] as f64;
        let is_in_proportion =
            |&axis: &usize| (full[axis] as f64 / factor - own.shape[axis] as f64).abs() < slack(axis);
        if reduced.len() < 2 || factor < LEAST_REDUCTION || !reduced.iter().all(is_in_proportion) {
            return None;
        }
        let mut spanning = Whole::above(&own.shape, &full).indices;
        // A grid of the size of the target's level is that level, wherever the file has put the level's voxels.
        let level = self.target.whole.without_short_axes().indices;
        let stride = |axis: usize| level.0[axis].stride.abs();
        if (0..full.len()).all(|axis| (full[axis] as f64 / stride(axis) - own.shape[axis] as f64).abs() < 1.0) {
            for (axis, along) in spanning.0.iter_mut().enumerate() {
                along.stride = stride(axis);
                along.start = (level.0[axis].start + TOLERANCE).rem_euclid(stride(axis)) - TOLERANCE;
            }
        }
        self.through(&Whole { shape: full, indices: spanning.then(&own.indices) })
    }

    /// Whether both files state coordinates for these axes. Times do not count, since images of two dates are compared.
    fn are_stated(&self, axis: usize, target_axis: usize) -> bool {
        let is_stated = |grid: &Grid, axis: usize| {
            let is_placed = grid.placement().is_some_and(|placement| placement.line(axis).is_some());
            (is_placed || grid.axes[axis].origin().is_some()) && grid.axes[axis].role() != AxisRole::Time
        };
        is_stated(self.grid, axis) && is_stated(self.target, target_axis)
    }

    /// The index along `axis`, by the coordinates if they are stated or the lengths differ.
    fn along(&self, axis: usize, target_axis: usize) -> Along {
        let has_one_length = self.grid.shape[axis] == self.target.shape[target_axis];
        if has_one_length && !self.are_stated(axis, target_axis) {
            return Along::same(target_axis);
        }
        let in_whole = |grid: &Grid, axis| {
            let old = grid.whole.indices.old_axis(axis)?;
            Some((grid.whole.shape[old], grid.whole.indices.0[old]))
        };
        if !self.are_stated(axis, target_axis)
            && let (Some((len, own)), Some((other_len, other))) =
                (in_whole(self.grid, axis), in_whole(self.target, target_axis))
            && len == other_len
        {
            let start = (other.start - own.start) / own.stride;
            return Along { axis: Some(target_axis), start, stride: other.stride / own.stride };
        }
        let own = &self.axes[axis];
        let other = self.target_axes[target_axis].clone().in_unit(own.unit().unwrap_or_default());
        let (step, other_step) = match (own.signed_step(), other.signed_step()) {
            (Some(step), Some(other_step)) => (step, other_step),
            (step, other_step) => [step.or(other_step).unwrap_or(1.0); 2].into(),
        };
        let start = (other.origin().unwrap_or(0.0) - own.origin().unwrap_or(0.0)) / step;
        Along { axis: Some(target_axis), start, stride: other_step / step }
    }

    fn map_of(&self, pairs: &[(usize, usize)]) -> IndexMap {
        let mut map = IndexMap(vec![Along::FIRST; self.axes.len()]);
        for &(axis, target_axis) in pairs {
            map.0[axis] = self.along(axis, target_axis);
        }
        map
    }

    fn pair_all_by_name(&self) -> Option<Vec<(usize, usize)>> {
        self.pair_by_name(&Vec::from_iter(0..self.axes.len()), &Vec::from_iter(0..self.target_axes.len()))
    }

    fn pair_all_in_order(&self) -> Option<Vec<(usize, usize)>> {
        self.pair_in_order(&Vec::from_iter(0..self.axes.len()), &Vec::from_iter(0..self.target_axes.len()))
    }

    /// Pairs axes of one name, such as `y` and `lat`. `None` if one longer than 1 is left over.
    fn pair_by_name(&self, axes: &[usize], target_axes: &[usize]) -> Option<Vec<(usize, usize)>> {
        let mut free = target_axes.to_vec();
        let mut pairs = Vec::new();
        for &axis in axes {
            match free.iter().position(|&other| self.axes[axis].is_named_like(&self.target_axes[other])) {
                Some(index) => pairs.push((axis, free.remove(index))),
                None if self.grid.shape[axis] == 1 => {}
                None => return None,
            }
        }
        free.iter().all(|&axis| self.target.shape[axis] == 1).then_some(pairs)
    }

    /// Pairs all the axes in their order, or else those longer than 1.
    fn pair_in_order(&self, axes: &[usize], target_axes: &[usize]) -> Option<Vec<(usize, usize)>> {
        if axes.len() == target_axes.len() {
            return Some(axes.iter().copied().zip(target_axes.iter().copied()).collect());
        }
        let long = |shape: &[usize], among: &[usize]| {
            long_axes(shape).into_iter().filter(|axis| among.contains(axis)).collect::<Vec<_>>()
        };
        let (axes, target_axes) = (long(&self.grid.shape, axes), long(&self.target.shape, target_axes));
        (axes.len() == target_axes.len()).then(|| axes.into_iter().zip(target_axes).collect())
    }
}
