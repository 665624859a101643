//! The first image of an OME-TIFF, by its XML description.

use std::collections::HashSet;
use std::io;

use roxmltree::{Document, Node};

use super::page::Form;
use super::series::{Series, missing_pages, planes};
use crate::error::corrupt;

pub(super) fn is_ome(text: &str) -> bool {
    text.trim_start().starts_with('<') && (text.contains("<OME") || text.contains(":OME "))
}

/// Returns `None` for one file of a set that spans several, whose pages are then taken as they come.
pub(super) fn series(text: &str, form: &Form, count: usize) -> io::Result<Option<Series>> {
    let document = Document::parse(text.trim()).map_err(|error| corrupt(format!("damaged OME-XML: {error}")))?;
    let Some(pixels) = named(document.root(), "Pixels").next() else { return Ok(None) };
    if named(pixels, "UUID").map(|uuid| uuid.text()).collect::<HashSet<_>>().len() > 1 {
        return Ok(None);
    }
    let order = pixels.attribute("DimensionOrder").and_then(|order| order.strip_prefix("XY"));
    let order = order.filter(|order| order.len() == 3 && "ZCT".chars().all(|letter| order.contains(letter)));
    let order = order.ok_or_else(|| corrupt("the OME-XML has no valid DimensionOrder"))?;
    // SizeC counts the samples within a page too.
    let samples = form.colours + usize::from(form.has_alpha);
    let len = |letter| number(pixels, &format!("Size{letter}")).unwrap_or(1) / if letter == 'C' { samples } else { 1 };
    let mut outer: Vec<_> = order.chars().rev().map(|letter| (letter, len(letter).max(1))).collect();
    let total = planes(&outer);
    if total > count {
        return Err(missing_pages(total, count));
    }

    let mut pages: Vec<_> = (0..total).collect();
    let mut left = 2 * total;
    for data in named(pixels, "TiffData") {
        let first = |letter| number(data, &format!("First{letter}")).unwrap_or(0);
        let plane =
            outer.iter().try_fold(0, |at, &(letter, len)| (first(letter) < len).then(|| at * len + first(letter)));
        let page = number(data, "IFD");
        let run = number(data, "PlaneCount").unwrap_or(if page.is_some() { 1 } else { total });
        let bad = || corrupt("the OME-XML places planes outside the image or the file");
        let (plane, page) = (plane.ok_or_else(bad)?, page.unwrap_or(0));
        let run = run.min(total - plane);
        left = left.checked_sub(run).filter(|_| page.saturating_add(run) <= count).ok_or_else(bad)?;
        pages[plane..plane + run].iter_mut().zip(page..).for_each(|(slot, page)| *slot = page);
    }
    outer.retain(|&(_, len)| len > 1);
    let steps = ["Z", "Y", "X"].map(|letter| {
        let step = pixels.attribute(&*format!("PhysicalSize{letter}"))?.parse().ok()?;
        Some((step, Some(pixels.attribute(&*format!("PhysicalSize{letter}Unit")).unwrap_or("µm").to_owned())))
    });
    Ok(Some(Series { outer, pages: Some(pages), steps }))
}

fn named<'a, 'input>(node: Node<'a, 'input>, name: &'static str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name() == name)
}

fn number(node: Node<'_, '_>, attribute: &str) -> Option<usize> {
    node.attribute(attribute)?.parse().ok()
}
