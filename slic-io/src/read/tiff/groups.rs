//! Sorts the pages of a TIFF into images and their pyramids.
//!
//! Pages of one outline make a group, unless tifffile's descriptions part them. A group that is a smaller copy of the
//! image before it is that image's next level, as in slides and cloud-optimised GeoTIFF. Any other group is a series of
//! its own: another volume, or a slide's thumbnail or label.

use std::collections::HashMap;
use std::io;

use slic_host::{Remedy, message};

use super::dialects::Extras;
use super::directory::Tiff;
use super::outline::Outline;
use super::shaped;
use crate::error::corrupt;
use crate::tiff_tag as tag;

pub(super) struct Group {
    /// The offset of each page's directory.
    pub pages: Vec<u64>,
    pub outline: Outline,
    /// The index of the first page in the file.
    first: usize,
    /// The longer side of a tile, or 0 for strips.
    tile: usize,
    /// Whether a description says that these pages, and no others, are one array.
    is_declared: bool,
    /// Whether this is a slide's thumbnail, label or overview.
    is_extra: bool,
}

/// The groups of one image, from the finest to the coarsest.
pub(super) type Pyramid = Vec<Group>;

pub(super) struct Groups {
    /// The main image comes first.
    pub series: Vec<Pyramid>,
    pub masks: Vec<Group>,
}

impl Groups {
    pub(super) fn find(tiff: &Tiff) -> io::Result<Self> {
        let (mut masks, mut groups): (Vec<_>, Vec<_>) =
            groups(tiff)?.into_iter().partition(|group| group.outline.is_mask);
        if groups.is_empty() {
            groups = std::mem::take(&mut masks);
        }
        let (mut series, mut current) = (Vec::<Pyramid>::new(), 0);
        for group in groups {
            match series.get_mut(current) {
                Some(pyramid) if group.continues(pyramid) => pyramid.push(group),
                earlier => {
                    // A thumbnail may come between two levels, and does not end their pyramid.
                    let is_main = |pyramid: &mut Pyramid| !group.is_lesser(&pyramid[0]) || group.is_declared;
                    if earlier.is_none_or(is_main) {
                        current = series.len();
                    }
                    series.push(vec![group]);
                }
            }
        }
        // Some scanners put a slide's label before the slide.
        let slide = series.iter().position(|pyramid| pyramid.len() > 1);
        if let Some(slide) =
            slide.filter(|&slide| series[0][0].is_lesser(&series[slide][0]) && !series[0][0].is_declared)
        {
            series[..=slide].rotate_right(1);
        }
        series.sort_by_key(|pyramid| pyramid[0].outline.is_reduced || (pyramid[0].is_extra && pyramid[0].first == 0));
        if series.is_empty() { Err(corrupt("the TIFF has no pages")) } else { Ok(Self { series, masks }) }
    }

    /// Fails if the file may as well be one stack with an odd page as several images.
    pub(super) fn require_a_main_image(&self) -> io::Result<()> {
        let main = &self.series[0][0];
        let is_rival = |group: &&Group| !(group.is_declared || group.outline.is_reduced || group.is_lesser(main));
        let rival = self.series[1..].iter().map(|pyramid| &pyramid[0]).find(is_rival);
        let Some(rival) = rival.filter(|_| !main.is_declared && self.series[0].len() == 1) else { return Ok(()) };
        let show = |group: &Group| format!("page {} is {:?}", group.first + 1, group.outline.size);
        let cause = format!("pages differ in size or type: {}, {}", show(rival), show(main));
        let cure = format!("to read those of one kind, choose a series from 1 to {}", self.series.len());
        Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            message!(cause, "; ", cure, " (", Remedy::option("series"), ")"),
        ))
    }
}

impl Group {
    /// Whether this is the next level of `pyramid`.
    fn continues(&self, pyramid: &Pyramid) -> bool {
        let last = &pyramid[pyramid.len() - 1];
        // Among tiled levels, an unmarked page in strips is a thumbnail.
        let may_be_level = self.outline.is_reduced || (!self.is_declared && (self.tile > 0 || last.tile == 0));
        let slack = if pyramid[0].outline.size[0] > 16 * self.tile { self.tile.max(1) } else { 1 };
        let may_be_level = may_be_level && !self.is_extra && !last.is_extra;
        may_be_level && self.pages.len() == last.pages.len() && self.outline.is_reduction_of(&last.outline, slack)
    }

    fn is_lesser(&self, other: &Self) -> bool {
        self.is_extra || (self.outline.area() <= other.outline.area() / 2 && self.pages.len() <= other.pages.len())
    }
}

fn groups(tiff: &Tiff) -> io::Result<Vec<Group>> {
    let (mut groups, mut by_outline) = (Vec::<Group>::new(), HashMap::new());
    // The group that a description has declared, and how many pages it still lacks.
    let (mut declared, mut lacking) = (0, 0);
    let (mut first, mut is_shaped) = (0, None);
    let extras = Extras::new(&tiff.first_directory()?)?;
    tiff.walk(|page| {
        let outline = Outline::read(&page)?;
        let text = if is_shaped == Some(false) { String::new() } else { page.text(tag::DESCRIPTION)? };
        let planes = shaped::planes(&text, &outline);
        is_shaped.get_or_insert(planes.is_some());
        let tile = page.number(tag::TILE_WIDTH, 0)?.max(page.number(tag::TILE_HEIGHT, 0)?).min(1 << 16);
        let is_extra = extras.has(&page, first)?;
        let new = |is_declared| Group { pages: Vec::new(), outline, first, tile, is_declared, is_extra };
        let index = match planes {
            _ if is_extra => {
                groups.push(new(false));
                groups.len() - 1
            }
            Some(planes @ 2..) => {
                (declared, lacking) = (groups.len(), planes - 1);
                groups.push(new(true));
                declared
            }
            None if lacking > 0 && groups[declared].outline == outline => {
                lacking -= 1;
                declared
            }
            _ => *by_outline.entry(outline).or_insert_with(|| {
                groups.push(new(false));
                groups.len() - 1
            }),
        };
        groups[index].pages.push(page.offset);
        first += 1;
        Ok(())
    })?;
    Ok(groups)
}
