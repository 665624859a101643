//! Reads TIFF and BigTIFF, with the stacks of ImageJ, OME and tifffile.

mod directory;
mod ome;
mod page;
mod samples;
mod series;
mod stack;

use std::io;

use directory::Tiff;
use page::{Form, Page};
use series::{Description, Series};
use stack::Stack;

use super::file::SharedFile;
use super::raw::Raw;
use super::{Opened, Store, checked_bytes};
use crate::error::{corrupt, unsupported};
use crate::{Format, VoxelSize, tiff_tag as tag};

/// The bits of the subfile type that mark a thumbnail or a transparency mask.
const AUXILIARY: usize = 0b101;

pub(crate) fn open(file: SharedFile) -> io::Result<Opened> {
    let tiff = Tiff::new(file)?;
    let (description, mut pages) = parse(&tiff)?;
    let mut series = description.series(&pages[0].form, pages.len())?;
    if let Some(order) = series.pages.take() {
        let mut all: Vec<_> = pages.into_iter().map(Some).collect();
        let chosen = order.into_iter().map(|index| all[index].take().ok_or_else(|| corrupt("two planes share a page")));
        pages = chosen.collect::<io::Result<_>>()?;
    }
    let form = pages[0].form;
    if let Some(index) = pages.iter().position(|page| page.form != form) {
        let show = |form: Form| format!("{:?} with {} channels of {}", &form.shape[1..3], form.colours, form.dtype);
        let (this, first) = (show(pages[index].form), show(form));
        return Err(corrupt(format!("pages differ in size or type: page {} is {this}, page 1 is {first}", index + 1)));
    }
    let outer: Vec<_> = series.outer.iter().map(|&(_, len)| len).collect();
    let store = store(&tiff, pages, &outer)?;
    Ok(Opened { attributes: description.attributes(), ..present(&series, form, store)? })
}

/// Reads the first page's description, and every page that is not a thumbnail.
fn parse(tiff: &Tiff) -> io::Result<(Description, Vec<Page>)> {
    let (mut description, mut pages, mut blocks_left) = (None, Vec::new(), tiff.file.len());
    let mut first_kind = None;
    tiff.walk(|directory| {
        let kind = directory.number(tag::SUBFILE_TYPE, 0)? & AUXILIARY;
        // Some writers mark every page as reduced, so such pages count until a full one turns up.
        if *first_kind.get_or_insert(kind) != kind {
            if kind != 0 {
                return Ok(());
            }
            (first_kind, description, pages) = (Some(0), None, Vec::new());
        }
        let description = match &description {
            Some(description) => description,
            None => description.insert(Description::read(&directory)?),
        };
        pages.push(Page::parse(&directory, !Description::is_scientific(description), &mut blocks_left)?);
        Ok(())
    })?;
    Ok((description.ok_or_else(|| corrupt("the TIFF has no pages"))?, pages))
}

/// One store with the axes `outer`, then those of a [`Form`].
fn store(tiff: &Tiff, pages: Vec<Page>, outer: &[usize]) -> io::Result<Box<dyn Store>> {
    let (form, size) = (pages[0].form, pages[0].form.dtype.size());
    let shape = [outer, &form.shape].concat();
    let count = checked_bytes(&shape, size)? / form.shape.iter().product::<usize>() / size;
    let page_bytes = (form.shape.iter().product::<usize>() * size) as u64;
    let follows =
        |start| pages.iter().zip(0..).all(|(page, index)| page.contiguous == Some(start + index * page_bytes));
    match pages[0].contiguous {
        Some(start) if follows(start) && (count == pages.len() || !form.has_alpha) => {
            Ok(Box::new(Raw::new(tiff.file.clone(), start, &shape, size, tiff.big_endian)?))
        }
        _ if count != pages.len() => Err(series::missing_pages(count, pages.len())),
        _ => {
            let pages = pages.into_iter().map(Page::into_store).collect::<io::Result<_>>()?;
            Ok(Box::new(Stack::new(pages, outer, &form.shape, size)))
        }
    }
}

/// Names the store's axes, and hides those for samples that a page does not have.
fn present(series: &Series, form: Form, store: Box<dyn Store>) -> io::Result<Opened> {
    let [planes, height, width, _] = form.shape;
    let in_page = [('C', planes), ('Y', height), ('X', width), ('C', form.colours / planes)];
    let (mut shape, mut axes, mut order) = (Vec::new(), String::new(), Vec::new());
    for &(letter, len) in series.outer.iter().chain(&in_page) {
        let shown = len > 1 || !matches!(letter, 'C' | 'T');
        order.push(shown.then_some(shape.len()));
        if shown {
            shape.push(len);
            axes.push(letter);
        }
    }
    if axes.matches('C').count() > 1 {
        return Err(unsupported("a TIFF with several channels that are each in colour"));
    }
    let steps = axes.chars().filter(|&letter| letter != 'C').map(|letter| series.steps["ZYX".find(letter)?].clone());
    let image = Opened { order, alpha_dropped: form.has_alpha, ..Opened::new(Format::Tiff, shape, form.dtype, store) };
    Ok(image.with_axes(&axes, VoxelSize::from_steps(steps)))
}
