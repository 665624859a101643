//! A GPU's primary context, which is shared with any other CUDA user in the process, and the kernels loaded into it.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use cust::context::Context;
use cust::device::DeviceAttribute;
use cust::module::Module;
use cust::{CudaApiVersion, CudaFlags, sys};

use super::ptx;
use super::status::{Check, FORKED, Watch};
use crate::{Device, Error, ErrorKind, GpuInfo, Result};

const OLDEST_GPU: (u32, u32) = (7, 0);
/// The first driver that reads the kernels' PTX.
const OLDEST_DRIVER: (u32, u32) = (11, 0);

fn unavailable(message: String) -> Error {
    Error::new(ErrorKind::DeviceUnavailable, message)
}

/// Starts the driver. A forked child of a process that has done so is refused before it touches the driver or a lock:
/// it has copies of them all, but not the threads that were using them.
fn start() -> Result<()> {
    static STARTER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if STARTER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|starter| starter != process) {
        return Err(unavailable(format!("cannot start CUDA: {FORKED}")));
    }
    let _watch = Watch::start();
    cust::init(CudaFlags::empty()).check("start CUDA").map_err(|error| {
        STARTER.store(0, Relaxed);
        unavailable(error.to_string())
    })
}

pub(crate) fn gpus() -> Result<Vec<GpuInfo>> {
    start()?;
    let _watch = Watch::start();
    let version = CudaApiVersion::get().check("ask for the driver's version")?;
    let driver_version = (version.major() as u32, version.minor() as u32);
    if driver_version < OLDEST_DRIVER {
        let (major, minor) = driver_version;
        return Err(unavailable(format!(
            "the NVIDIA driver is too old: it has CUDA {major}.{minor}; install one with 11.0 or later"
        )));
    }
    let describe = |index: u32| -> cust::error::CudaResult<GpuInfo> {
        let device = cust::device::Device::get_device(index)?;
        let attribute = |attribute| device.get_attribute(attribute).map(|value| value as u32);
        let compute_capability =
            (attribute(DeviceAttribute::ComputeCapabilityMajor)?, attribute(DeviceAttribute::ComputeCapabilityMinor)?);
        let (name, memory) = (device.name()?, device.total_memory()? as u64);
        Ok(GpuInfo { device: Device::Cuda(index), name, memory, compute_capability, driver_version })
    };
    match cust::device::Device::num_devices().check("count the GPUs")? {
        0 => Err(unavailable("the driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES".to_owned())),
        count => (0..count).map(|index| describe(index).check("describe a GPU")).collect(),
    }
}

/// The cards of the first GPU. A forked child can read this, where it might wait for ever for a lock.
static FIRST_CARDS: AtomicU32 = AtomicU32::new(0);

/// Whether another engine has the first GPU open.
pub(crate) fn opens_at_once() -> bool {
    FIRST_CARDS.load(Relaxed) > 0
}

pub(super) struct Card {
    pub info: GpuInfo,
    /// One for each kernel that has run, so that a job waits only for its own to be compiled.
    modules: Mutex<HashMap<(&'static str, bool), Arc<Module>>>,
    context: Context,
}

/// Keeps a context current on this thread, and then puts back the one that was.
pub(super) struct Current {
    _watch: Watch,
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it pops the context that `Card::make_current` pushed on this thread, which `Watch` ties it to.
        unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) };
    }
}

impl Card {
    /// Engines on one GPU share its kernels.
    pub fn open(index: u32) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Weak<Card>>> = Mutex::new(Vec::new());
        start()?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|card| card.strong_count() > 0);
        if let Some(card) = open.iter().filter_map(Weak::upgrade).find(|card| card.info.device == Device::Cuda(index)) {
            return Ok(card);
        }
        let all = gpus()?;
        let absent =
            || unavailable(format!("there is no cuda:{index}; the GPUs are numbered from 0 to {}", all.len() - 1));
        let info = all.get(index as usize).ok_or_else(absent)?.clone();
        if info.compute_capability < OLDEST_GPU {
            let (name, (major, minor)) = (&info.name, info.compute_capability);
            return Err(unavailable(format!(
                "the {name} has compute capability {major}.{minor}, but 7.0 or later is needed; use the CPU"
            )));
        }
        let (_watch, mut previous) = (Watch::start(), ptr::null_mut());
        // SAFETY: `previous` is a valid place for the result.
        unsafe { sys::cuCtxGetCurrent(&mut previous) }.check("ask for the current context")?;
        let context = cust::device::Device::get_device(index).and_then(Context::new).check("open the GPU")?;
        // SAFETY: this context, or none, was current a moment ago, before cust replaced it.
        unsafe { sys::cuCtxSetCurrent(previous) }.check("restore the current context")?;
        let card = Arc::new(Self { info, modules: Mutex::default(), context });
        open.push(Arc::downgrade(&card));
        FIRST_CARDS.fetch_add(u32::from(index == 0), Relaxed);
        Ok(card)
    }

    pub fn make_current(&self) -> Result<Current> {
        let _watch = Watch::start();
        // SAFETY: `self` keeps the context alive.
        unsafe { sys::cuCtxPushCurrent_v2(self.context.as_raw()) }.check("use the GPU's context")?;
        Ok(Current { _watch })
    }

    /// The module of one kernel. The context must be current.
    pub fn module(&self, kernel: &'static str, oldest: bool) -> Result<Arc<Module>> {
        let oldest = oldest || self.info.compute_capability < (8, 0);
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.get(&(kernel, oldest)) {
            return Ok(module.clone());
        }
        let module =
            Module::from_ptx(ptx::of_kernel(kernel, oldest), &[]).check(format_args!("load the kernel {kernel}"))?;
        Ok(modules.entry((kernel, oldest)).or_insert(Arc::new(module)).clone())
    }

    pub fn own<T>(self: &Arc<Self>, value: T) -> InContext<T> {
        InContext { value: ManuallyDrop::new(value), card: self.clone() }
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        FIRST_CARDS.fetch_sub(u32::from(self.info.device == Device::Cuda(0)), Relaxed);
        let _current = self.make_current();
        self.modules.get_mut().unwrap_or_else(PoisonError::into_inner).clear();
    }
}

/// Something of a context's, which keeps it alive and is dropped with it current.
pub(super) struct InContext<T> {
    value: ManuallyDrop<T>,
    card: Arc<Card>,
}

impl<T> Deref for InContext<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for InContext<T> {
    fn drop(&mut self) {
        let _current = self.card.make_current();
        // SAFETY: the value is not used again.
        unsafe { ManuallyDrop::drop(&mut self.value) };
    }
}
