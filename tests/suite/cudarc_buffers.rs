//! Buffers and a stream that another CUDA crate made.

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use slic_host::{DType, Device, Engine, Input, Options, Output};

use crate::support::patches;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn real_gpu() -> Result<(), Box<dyn std::error::Error>> {
    let shape = [120, 160];
    let image = patches(&mut fastrand::Rng::with_seed(1), &shape, 20);
    let options = Options::new().segment_size(16);
    let expected = Engine::new(Device::Cpu)?.job(&image, &options).run()?;

    let mut engine = Engine::new(Device::Cuda(0))?;
    let stream = CudaContext::new(0)?.new_stream()?;
    let samples = stream.clone_htod(&Vec::from_iter(image.iter().copied()))?;
    let mut labels = stream.alloc_zeros::<u32>(image.len())?;
    {
        let (samples, _reading) = samples.device_ptr(&stream);
        let (labels, _writing) = labels.device_ptr_mut(&stream);
        // SAFETY: both buffers have this shape and are borrowed. They and the stream are in GPU 0's primary context.
        unsafe {
            let input = Input::from_device_ptr(samples, DType::U8, &shape);
            let job = engine.job(input, &options).on_stream(stream.cu_stream().cast());
            job.run_into(Output::from_device_ptr(labels, &shape))?;
        }
    }
    assert!(expected.labels().iter().eq(&stream.clone_dtoh(&labels)?));
    Ok(())
}
