//! A part's body that stays on its GPU.
//!
//! Most bodies are read only by later tasks on the same GPU, and a download to new pages takes longer than all of a task's
//! kernels. So a body comes to the host only when it travels, when the CPU reads it, or when its room is needed.

use std::sync::{Mutex, OnceLock};

use super::keep::{Content, lock};
use super::processor::Processor;
use crate::Result;
use crate::runtime::host::zeroed_vec;

pub(super) struct Deferred {
    /// The number of the ticket that it is kept under.
    ticket: u64,
    pub words: usize,
    /// The GPU keeps the body at least until this is set.
    on_host: OnceLock<Vec<u64>>,
    /// Whoever downloads holds this.
    download: Mutex<()>,
}

impl Deferred {
    pub fn new(ticket: u64, words: usize) -> Self {
        Self { ticket, words, on_host: OnceLock::new(), download: Mutex::default() }
    }

    fn download(&self, keeper: &Processor) -> Result<Vec<u64>> {
        // It is gone only if its ticket is, and then nothing will read it.
        let Some(buffer) = keeper.keep.get(self.ticket, Content::Body) else { return Ok(Vec::new()) };
        let mut body = zeroed_vec(self.words)?;
        keeper.bus().download(buffer.words, &mut body)?;
        Ok(body)
    }

    pub fn copy(&self, keeper: &Processor) -> Result<Vec<u64>> {
        let _turn = lock(&self.download);
        self.on_host.get().map_or_else(|| self.download(keeper), |body| Ok(body.clone()))
    }

    /// After this the GPU may give it up.
    pub fn move_to_host(&self, keeper: &Processor) -> Result<&[u64]> {
        let _turn = lock(&self.download);
        if let Some(body) = self.on_host.get() {
            return Ok(body);
        }
        let body = self.download(keeper)?;
        Ok(self.on_host.get_or_init(|| body))
    }
}
