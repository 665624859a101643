//! Pages as one store.

use std::io;

use crate::read::gather::{gather, view};
use crate::read::store::{Region, Store, flat_index, lengths};

/// What a page's store takes besides what it reports itself.
const PAGE_BYTES: u64 = 256;

pub(super) struct Stack {
    pages: Vec<Box<dyn Store>>,
    /// The lengths of the axes that run over pages.
    outer: Vec<usize>,
    block: Vec<usize>,
    size: usize,
    /// Whether all pages are cut into the same blocks. If not, a block is a whole page.
    uniform: bool,
    scratch: u64,
}

impl Stack {
    /// `pages` are in C order over `outer`, and each has `shape` and samples of `size` bytes.
    pub(super) fn new(pages: Vec<Box<dyn Store>>, outer: &[usize], shape: &[usize], size: usize) -> Self {
        let uniform = pages.iter().all(|page| page.block() == pages[0].block());
        let block = [&vec![1; outer.len()][..], if uniform { pages[0].block() } else { shape }].concat();
        let inner_bytes = |page: &dyn Store| if uniform { 0 } else { page.block().iter().product::<usize>() * size };
        let scratch = pages.iter().map(|page| page.scratch() + inner_bytes(&**page) as u64).max().unwrap_or(0);
        Self { pages, outer: outer.to_vec(), block, size, uniform, scratch }
    }

    /// The page that `region` lies in, and the region within it.
    fn locate(&self, region: &Region) -> (&dyn Store, Region) {
        (&*self.pages[flat_index(region, &self.outer)], region[self.outer.len()..].to_vec())
    }
}

impl Store for Stack {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn cover(&self, wanted: &Region) -> Region {
        let (page, within) = self.locate(wanted);
        [&wanted[..self.outer.len()], &if self.uniform { page.cover(&within) } else { within }].concat()
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let (page, within) = self.locate(region);
        if self.uniform {
            return page.decode(&within, out);
        }
        let out = view(out, &lengths(&within), self.size);
        gather(page, within, out, 1)
    }

    fn grain(&self, axis: usize) -> usize {
        axis.checked_sub(self.outer.len()).map_or(1, |axis| self.pages[0].grain(axis))
    }

    fn scratch(&self) -> u64 {
        self.scratch
    }

    fn resident(&self) -> u64 {
        self.pages.iter().map(|page| page.resident() + PAGE_BYTES).sum()
    }
}
