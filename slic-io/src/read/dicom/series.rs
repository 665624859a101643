//! Sorts the frames of DICOM files into series, and makes an image of one.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::{fmt, io};

use super::encoding::Encoding;
use super::frames::{Frame, Frames};
use super::geometry::Orientation;
use super::header::{self, Header, Pixels, Tag};
use crate::error::{about, corrupt, invalid};
use crate::placement::{Terms, length};
use crate::read::packing::Line;
use crate::read::{Facts, Opened, checked_bytes};
use crate::{ColourSpace, Format, NamedAxis, Placement};

/// The least bytes that a compressed frame takes in a file.
const FRAME_BYTES: u64 = 8;
/// What tells the time points at one position apart, in the order in which it is heeded.
const TIME_KEYS: [Tag; 5] = [
    header::TIME_POINT,
    header::TRIGGER_TIME,
    header::FRAME_REFERENCE_TIME,
    header::ACQUISITION_NUMBER,
    header::INSTANCE_NUMBER,
];
/// A series whose slices face more ways than this is no set of stacks.
const MAX_ORIENTATIONS: usize = 1000;

/// One frame of a file.
struct Slice {
    file: Arc<Header>,
    frame: usize,
}

impl Slice {
    fn number(&self, tag: Tag) -> Option<f64> {
        self.file.number(self.frame, tag)
    }

    fn orientation(&self) -> Option<Orientation> {
        Orientation::of(&self.file.numbers(self.frame, header::ORIENTATION)?)
    }

    /// An old multi-frame file gives the position of its first frame, and the offsets or the spacing of the others.
    fn position(&self, orientation: &Orientation) -> Option<[f64; 3]> {
        let position = self.file.numbers(self.frame, header::POSITION)?.try_into().ok()?;
        if self.frame == 0 || self.file.describes_frames() {
            return Some(position);
        }
        let distance = match self.file.values.numbers(header::FRAME_OFFSETS) {
            Some(offsets) => offsets.get(self.frame)? - offsets[0],
            None if self.is_of_a_film() => 0.0,
            None => self.number(header::SLICE_SPACING).or(self.number(header::THICKNESS))? * self.frame as f64,
        };
        Some(orientation.beyond(position, distance))
    }

    fn is_of_a_film(&self) -> bool {
        self.file.values.has(header::FRAME_TIME) || self.file.values.has(header::FRAME_TIMES)
    }

    fn time(&self) -> [f64; TIME_KEYS.len()] {
        TIME_KEYS.map(|tag| self.number(tag).unwrap_or(0.0))
    }

    fn line(&self) -> Line {
        Line::new(self.number(header::SLOPE).or(self.number(header::DOSE_SCALE)), self.number(header::INTERCEPT))
    }

    fn padding(&self, encoding: &Encoding) -> Option<[f64; 2]> {
        let [least, greatest] = encoding.range().filter(|_| encoding.shape[2] == 1)?;
        let number = |tag| {
            self.file
                .values
                .short(tag)
                .map(|bits| if least < 0.0 { bits.cast_signed().into() } else { f64::from(bits) })
        };
        let value = number(header::PADDING)?;
        let limit = number(header::PADDING_LIMIT).unwrap_or(value);
        Some([value.min(limit).max(least), value.max(limit).min(greatest)]).filter(|[low, high]| low <= high)
    }
}

/// Frames of one series, size and orientation.
pub(super) struct Series {
    slices: Vec<Slice>,
    orientation: Option<Orientation>,
}

impl Series {
    /// Volumes come before single images and scouts, and otherwise the scanner's numbers give the order.
    pub(super) fn sort(headers: Vec<Header>) -> io::Result<Vec<Self>> {
        let mut all = Vec::<Self>::new();
        let mut by_key = HashMap::<_, Vec<usize>>::new();
        for file in headers.into_iter().map(Arc::new) {
            let size = [header::ROWS, header::COLUMNS, header::SAMPLES].map(|tag| file.values.short(tag));
            let names = [header::SERIES, header::ECHO].map(|tag| file.values.text(tag).to_owned());
            let alike = by_key.entry((names, size, is_scout(&file))).or_default();
            for frame in 0..about(&file.path, || frame_count(&file))? {
                let slice = Slice { file: file.clone(), frame };
                let orientation = slice.orientation();
                let faces_alike = |&index: &usize| match (all[index].orientation, orientation) {
                    (Some(own), Some(other)) => own.is_like(&other),
                    (own, other) => own.is_none() && other.is_none(),
                };
                match alike.iter().copied().find(faces_alike) {
                    Some(index) => all[index].slices.push(slice),
                    None if alike.len() == MAX_ORIENTATIONS => {
                        return Err(invalid("the slices of a series face too many ways"));
                    }
                    None => {
                        alike.push(all.len());
                        all.push(Self { slices: vec![slice], orientation });
                    }
                }
            }
        }
        all.sort_by_cached_key(|series| {
            let first = &series.slices[0];
            let [number, echo] =
                [header::SERIES_NUMBER, header::ECHO].map(|tag| first.number(tag).map(|number| number as i64));
            let is_lesser = is_scout(&first.file) || series.slices.len() == 1;
            (is_lesser, number, first.file.values.text(header::SERIES).to_owned(), echo)
        });
        Ok(all)
    }

    pub(super) fn slice_count(&self) -> usize {
        self.slices.len()
    }

    /// `slices_read` counts those of the other series too.
    pub(super) fn open(mut self, slices_read: usize) -> io::Result<Opened> {
        let mut facts = Facts { colour: Some(ColourSpace::Rgb), ..Facts::default() };
        self.leave_out_copies(&mut facts);
        let first = &self.slices[0];
        let spacing = [header::PIXEL_SPACING, header::DETECTOR_SPACING].map(|tag| first.file.numbers(first.frame, tag));
        let spacing = spacing.into_iter().flatten().find_map(|lengths| <[f64; 2]>::try_from(lengths).ok());
        let spacing = spacing.filter(|lengths| lengths.iter().all(|&len| len > 0.0));
        let has_spacing = |slice: &Slice| {
            let own = slice.file.numbers(slice.frame, header::PIXEL_SPACING).unwrap_or_default();
            own.iter().zip(spacing.iter().flatten()).all(|(own, first)| (own / first - 1.0).abs() < 1e-3)
        };
        if !self.slices.iter().all(has_spacing) {
            return Err(invalid("the slices of the series differ in the size of their pixels"));
        }

        let positions =
            self.orientation.and_then(|facing| self.slices.iter().map(|slice| slice.position(&facing)).collect());
        let Order { slices, outer, place } = match self.orientation.zip(positions) {
            Some((orientation, positions)) => self.by_position(orientation, positions)?,
            None => self.by_number()?,
        };
        let (mut axes, lengths): (Vec<_>, Vec<_>) = outer.into_iter().filter(|(_, len)| *len > 1).unzip();
        let frames = self.frames(&slices)?;
        let shape = [&lengths[..], &frames[0].encoding.shape].concat();
        let frames = Frames::new(frames, &lengths, slices_read);
        checked_bytes(&shape, frames.dtype.size())?;

        let slice_axis = axes.iter().position(|axis| axis.name() == "z");
        let [height, width] = spacing.unwrap_or_default();
        axes.extend(
            [("y", height), ("x", width), ("c", 0.0)]
                .map(|(name, step)| NamedAxis::new(name).with_step(step, Some("mm"))),
        );
        if let (Some((orientation, origin, step)), Some(spacing)) = (place, spacing) {
            let terms = Terms::Scanner(orientation.scanner(origin, spacing, step));
            let own_axes = [Some(lengths.len() + 1), Some(lengths.len()), slice_axis];
            facts.placement = Some(Placement::new(terms, &own_axes, shape.len()));
            if orientation.is_tilted(step) {
                facts.notes.push("the gantry was tilted, so the slices lean; the place keeps that as a shear".into());
            }
        }
        facts.nodata = frames.nodata;
        Ok(Opened { axes, facts, ..Opened::new(Format::Dicom, shape, frames.dtype, Box::new(frames)) })
    }

    /// A folder may hold a file twice, under two names.
    fn leave_out_copies(&mut self, facts: &mut Facts) {
        let (count, mut seen) = (self.slices.len(), HashSet::new());
        self.slices.retain(|slice| {
            let names = [header::INSTANCE, header::POSITION, header::INSTANCE_NUMBER]
                .map(|tag| slice.file.values.text(tag).to_owned());
            names[0].is_empty() || seen.insert((names, slice.frame))
        });
        if self.slices.len() < count {
            facts.notes.push(format!("{} copies of its slices were left out", count - self.slices.len()).into());
        }
    }

    /// Several slices at each position are time points.
    fn by_position(&self, orientation: Orientation, positions: Vec<[f64; 3]>) -> io::Result<Order> {
        let mut layers = orientation.layers(&positions);
        let times = layers[0].len();
        if let Some(other) = layers.iter().find(|layer| layer.len() != times) {
            let cause = format!("one position has {times} and another has {}", other.len());
            return Err(invalid(format!("some slices are missing, or are there twice: {cause}")));
        }
        for layer in &mut layers {
            let time = |&index: &usize| (self.slices[index].time(), self.slices[index].frame);
            layer.sort_by(|a, b| time(a).partial_cmp(&time(b)).unwrap_or(std::cmp::Ordering::Equal));
            if layer.windows(2).any(|pair| time(&pair[0]) == time(&pair[1])) {
                return Err(invalid("two slices lie at one position, and nothing tells their order"));
            }
        }
        let firsts: Vec<_> = layers.iter().map(|layer| positions[layer[0]]).collect();
        let step = match firsts.len() {
            1 => orientation
                .beyond([0.0; 3], self.slices[0].number(header::THICKNESS).filter(|&len| len > 0.0).unwrap_or(1.0)),
            _ => orientation.step(&firsts)?,
        };
        Ok(Order {
            slices: (0..times).flat_map(|time| layers.iter().map(move |layer| layer[time])).collect(),
            outer: vec![
                (self.time_axis(), times),
                (NamedAxis::new("z").with_step(length(step), Some("mm")), layers.len()),
            ],
            place: Some((orientation, firsts[0], step)),
        })
    }

    /// Without positions, the frames of a file are in their order, and the files in that of their numbers.
    fn by_number(&self) -> io::Result<Order> {
        let number = |&index: &usize| self.slices[index].number(header::INSTANCE_NUMBER).map(|number| number as i64);
        let mut slices: Vec<_> = (0..self.slices.len()).collect();
        slices.sort_by_key(|index| (number(index), self.slices[*index].frame));
        for pair in
            slices.windows(2).filter(|pair| !Arc::ptr_eq(&self.slices[pair[0]].file, &self.slices[pair[1]].file))
        {
            match (number(&pair[0]), number(&pair[1])) {
                (Some(last), Some(next)) if next.abs_diff(last) == 1 => {}
                (Some(last), Some(next)) if last < next => {
                    return Err(invalid(format!("slices are missing: their numbers jump from {last} to {next}")));
                }
                _ => return Err(invalid("the slices have neither positions nor numbers that give their order")),
            }
        }
        let first = &self.slices[0];
        let depth =
            NamedAxis::new("z").with_step(first.number(header::SLICE_SPACING).map_or(0.0, f64::abs), Some("mm"));
        let axis = if first.is_of_a_film() { self.time_axis() } else { depth };
        Ok(Order { outer: vec![(axis, slices.len())], slices, place: None })
    }

    fn time_axis(&self) -> NamedAxis {
        NamedAxis::new("t").with_step(self.slices[0].number(header::FRAME_TIME).unwrap_or(0.0), Some("ms"))
    }

    /// The frames of these slices, each of which is found to be whole in its file.
    fn frames(&self, slices: &[usize]) -> io::Result<Vec<Frame>> {
        let mut files = HashMap::new();
        let mut frames = Vec::new();
        for slice in slices.iter().map(|&index| &self.slices[index]) {
            let file = &slice.file;
            if !files.contains_key(&file.path) {
                let locate = || {
                    Encoding::of(file).and_then(|encoding| Ok((encoding, encoding.locate(file, frame_count(file)?)?)))
                };
                files.insert(&file.path, about(&file.path, locate)?);
            }
            let (encoding, located) = &files[&file.path];
            let fragments = located[slice.frame].clone();
            let padding = slice.padding(encoding);
            frames.push(Frame { path: file.path.clone(), encoding: *encoding, fragments, line: slice.line(), padding });
        }
        Ok(frames)
    }
}

/// How the slices of a series make up an image.
struct Order {
    /// Their indices, in C order over `outer`.
    slices: Vec<usize>,
    outer: Vec<(NamedAxis, usize)>,
    /// With the first slice's position, and the step to the next.
    place: Option<(Orientation, [f64; 3], [f64; 3])>,
}

fn is_scout(file: &Header) -> bool {
    file.values.text(header::IMAGE_TYPE).contains("LOCALIZER")
}

/// Fails if the file is too small for the number that it claims.
fn frame_count(file: &Header) -> io::Result<usize> {
    let count = file.number(0, header::FRAMES).map_or(1, |count| (count as u64).max(1));
    let pixels: u64 =
        [header::ROWS, header::COLUMNS].map(|tag| file.values.short(tag).map_or(1, u64::from)).iter().product();
    let least_bytes =
        if matches!(file.pixels, Pixels::Plain { .. }) { (pixels / 8).max(FRAME_BYTES) } else { FRAME_BYTES };
    if count > 1 && count.saturating_mul(least_bytes) > file.path.metadata()?.len() {
        return Err(corrupt(format!("the file is truncated: it is too small for the {count} frames that it claims")));
    }
    Ok(count as usize)
}

/// `CT of 120 x 512 x 512`. It has nothing that a person typed.
impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = &self.slices[0].file.values;
        let is_code = |text: &&str| (2..=8).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_uppercase());
        let modality = Some(values.text(header::MODALITY)).filter(is_code).unwrap_or("images");
        let [rows, columns] = [header::ROWS, header::COLUMNS].map(|tag| values.short(tag).unwrap_or(0));
        write!(f, "{modality} of {} x {rows} x {columns}", self.slices.len())
    }
}
