//! From classes to objects.

use ndarray::{Array1, ArrayD};

use super::canvas::Surface;
use super::{Canvas, ComponentOptions, Components, Holder, Regions};
use crate::drivers::regions::{Demand, Painting, State};
use crate::plan::RegionTask;
use crate::stages::regions::components::Cleaning;
use crate::stages::regions::zeros;
use crate::{DType, Engine, Input, Nodata, Result};

impl Engine {
    /// Numbers the connected parts of each value other than 0 in a 2D or 3D array, as scikit-image's
    /// `measure.label(connectivity=1)` does: from 1, in the order of their first voxels. It returns those labels, and the
    /// number of objects in each frame.
    ///
    /// The classes may be of any type, if they are whole numbers. Voxels are connected where they share a face.
    ///
    /// ```
    /// use slic_host::{Device, Engine, ndarray::array, regions::ComponentOptions};
    ///
    /// let classes = array![[5u8, 5, 5, 0, 5], [5, 0, 5, 0, 0], [5, 5, 5, 7, 7]];
    /// let mut engine = Engine::new(Device::Auto)?;
    /// let (objects, found) = engine.components(&classes, &ComponentOptions::new().min_size(2).fill_holes(1))?;
    /// assert_eq!(objects, array![[1, 1, 1, 0, 0], [1, 1, 1, 0, 0], [1, 1, 1, 2, 2]].into_dyn());
    /// assert_eq!(found.counts(), array![2]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an option is out of range, a class is no whole number, or the memory cannot hold a few planes.
    pub fn components<'b>(
        &mut self,
        classes: impl Into<Input<'b>>,
        options: &ComponentOptions,
    ) -> Result<(ArrayD<u32>, Components)> {
        let classes = classes.into();
        let mut objects: ArrayD<u32> = zeros(&self.runtime_in_use().stream, classes.shape().to_vec())?;
        let found = self.components_into(classes, options, &mut objects)?;
        Ok((objects, found))
    }

    /// Does what [`components`](Self::components) does, into an array on the host or on the device, or into a sink. With a
    /// source and a sink the classes may be of any size, and have any number of objects.
    ///
    /// # Errors
    /// As for `components`, or if the output has another shape, or a source, a sink or a scratch file fails.
    pub fn components_into<'b, 'c>(
        &mut self,
        classes: impl Into<Input<'b>>,
        options: &ComponentOptions,
        objects: impl Into<Canvas<'c, u32>>,
    ) -> Result<Components> {
        self.find_components(classes.into(), options, objects.into())
    }

    /// Each class is a region, whose parts are the objects.
    fn find_components(
        &mut self,
        mut classes: Input<'_>,
        options: &ComponentOptions,
        mut objects: Canvas<'_, u32>,
    ) -> Result<Components> {
        if let Some(Nodata::Value(value)) = options.nodata {
            classes.description.get_or_insert_default().nodata = Some(value);
        }
        let of_regions = options.of_regions(classes.shape(), classes.description())?;
        let mut task = RegionTask::new(classes.shape(), classes.dtype, classes.description(), &of_regions)?;
        task.takes_negative_ids = true;
        objects.check(&task.shape)?;

        let cleaning = Cleaning { min_size: options.min_size, max_hole: options.fill_holes };
        let painting = |delivery| Painting { delivery, dtype: DType::U32, channels: 1 };
        let runtime = match objects.surface {
            Surface::Device(_) => self.runtime(),
            _ => self.runtime_for_regions(&classes),
        };
        let plan = vec![Demand::Components(painting(objects.surface.delivery(&runtime.stream, &task, 1)), cleaning)];
        let scratch_dir = self.resources.scratch_dir();
        let state = State::new(runtime, &self.resources, task, &mut classes, Some(plan))?;
        let mut regions = Regions::new(state, Some(classes), Holder::Borrowed(self));
        let mut counts = Vec::new();
        regions.fill(objects, None, &mut |driver, delivery, store| {
            counts = driver.components(cleaning, painting(delivery), store, &scratch_dir)?;
            Ok(())
        })?;
        Ok(Components { counts: Array1::from(counts), frame_axis: regions.frame_axis() })
    }
}
