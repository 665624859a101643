//! Where labels go: the output, and between sweeps by slabs the scratch space.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use slic_kernels::Buf;

use crate::backend::{Queue, host};
use crate::engine::Resources;
use crate::geometry::Geometry;
use crate::input::Target;
use crate::plan::BOUNCE_LABELS;
use crate::{Error, LabelSink, Result};

/// How many labels pass through the host's memory at a time, in whole planes.
pub(super) fn bounce_labels(geometry: &Geometry) -> usize {
    let unit = geometry.plane();
    (unit * (BOUNCE_LABELS.min(geometry.voxels() / 64) / unit).max(1)) as usize
}

enum Place<'a> {
    /// Where kernels can write it.
    Near(Buf<u32>),
    Host(&'a Mutex<Pages<'a>>),
    Sink {
        sink: &'a mut dyn LabelSink,
        written: &'a mut bool,
        scratch: Option<Scratch>,
    },
}

/// An array serves as its own scratch space. A sink needs a file.
pub(super) struct Store<'a> {
    place: Place<'a>,
    start_touching: Option<mpsc::Sender<()>>,
    scratch_dir: PathBuf,
    bounce: Vec<u32>,
    bounce_labels: usize,
}

/// A host array that a GPU writes to. It is locked while its pages are faulted in.
struct Pages<'a> {
    labels: &'a mut [u32],
    /// Whether nothing has been written yet.
    fresh: bool,
}

fn lock<'a, 'b>(labels: &'a Mutex<Pages<'b>>) -> MutexGuard<'a, Pages<'b>> {
    labels.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store<'_> {
    /// Gives `work` a store for an output. If its pages are `fresh`, other threads fault them in, from
    /// [`Store::warm_up`] on.
    pub fn open<R>(
        queue: &Queue,
        geometry: &Geometry,
        resources: &Resources,
        (target, fresh): (&mut Target<'_>, bool),
        work: impl FnOnce(&mut Store<'_>) -> Result<R>,
    ) -> Result<R> {
        let scratch_dir = resources.scratch_dir.clone().unwrap_or_else(std::env::temp_dir);
        let bounce_labels = bounce_labels(geometry);
        let run = |place: Place<'_>, start_touching| {
            work(&mut Store { place, start_touching, scratch_dir, bounce: Vec::new(), bounce_labels })
        };
        match target {
            Target::Host(None) => Err(Error::input("the output array must be contiguous and in C order")),
            Target::Device(span) => run(Place::Near(queue.adopt(*span, geometry.voxels() as usize)?), None),
            Target::Sink { sink, written } => run(Place::Sink { sink: &mut **sink, written, scratch: None }, None),
            Target::Host(Some(labels)) => match queue.borrow_mut(labels) {
                Some(near) => run(Place::Near(near), None),
                None => {
                    let labels = Mutex::new(Pages { labels, fresh });
                    if !fresh {
                        return run(Place::Host(&labels), None);
                    }
                    let (start, started) = mpsc::channel();
                    std::thread::scope(|scope| {
                        let pages = &labels;
                        scope.spawn(move || {
                            if started.recv().is_ok()
                                && let Pages { labels, fresh: true } = &mut *lock(pages)
                            {
                                host::touch(labels, queue.cpu().threads());
                            }
                        });
                        run(Place::Host(&labels), Some(start))
                    })
                }
            },
        }
    }

    /// Says that the host has nothing better to do, now that the input is on its way, than to get the output ready.
    pub fn warm_up(&mut self) {
        if let Some(start) = self.start_touching.take() {
            let _ = start.send(());
        }
    }

    /// The output, if kernels can write to it.
    pub fn near(&self) -> Option<Buf<u32>> {
        if let Place::Near(labels) = self.place { Some(labels) } else { None }
    }

    /// Writes final labels, from voxel `offset` on. Calls come in order.
    pub fn deliver(&mut self, queue: &Queue, offset: usize, labels: Buf<u32>) -> Result<()> {
        match &mut self.place {
            Place::Near(all) if all.as_ptr() == labels.as_ptr() => Ok(()),
            Place::Near(all) => queue.copy(labels, all.part(offset, labels.len())),
            Place::Host(pages) => {
                let pages = &mut *lock(pages);
                pages.fresh = false;
                queue.download(labels.cast(), bytemuck::cast_slice_mut(&mut pages.labels[offset..][..labels.len()]))
            }
            Place::Sink { sink, written, .. } => parts(labels, self.bounce_labels).try_for_each(|part| {
                **written = true;
                queue
                    .view(part, &mut self.bounce, |part| sink.write(part))?
                    .map_err(|error| Error::io("write the labels", error))
            }),
        }
    }

    /// Makes sure that labels can be stashed.
    pub fn reserve_scratch(&mut self) -> Result<()> {
        if let Place::Sink { scratch: none @ None, .. } = &mut self.place {
            *none = Some(Scratch::create(&self.scratch_dir)?);
        }
        Ok(())
    }

    /// Keeps provisional labels for a later sweep.
    pub fn stash(&mut self, queue: &Queue, offset: usize, labels: Buf<u32>) -> Result<()> {
        let Place::Sink { scratch: Some(scratch), .. } = &mut self.place else {
            return self.deliver(queue, offset, labels);
        };
        scratch.with(|file| file.seek(SeekFrom::Start(4 * offset as u64)).map(drop))?;
        parts(labels, self.bounce_labels).try_for_each(|part| {
            queue
                .view(part, &mut self.bounce, |part| scratch.with(|file| file.write_all(bytemuck::cast_slice(part))))?
        })
    }

    /// Brings back what was stashed.
    pub fn fetch(&mut self, queue: &Queue, offset: usize, labels: Buf<u32>) -> Result<()> {
        match &mut self.place {
            Place::Near(all) => queue.copy(all.part(offset, labels.len()), labels),
            Place::Host(pages) => queue.write(&lock(pages).labels[offset..][..labels.len()], labels),
            Place::Sink { scratch, .. } => {
                let scratch = scratch.as_mut().expect("scratch space is reserved before it is used");
                scratch.with(|file| file.seek(SeekFrom::Start(4 * offset as u64)).map(drop))?;
                parts(labels, self.bounce_labels).try_for_each(|part| {
                    self.bounce.resize(part.len(), 0);
                    scratch.with(|file| file.read_exact(bytemuck::cast_slice_mut(&mut self.bounce)))?;
                    queue.write(&self.bounce, part)
                })
            }
        }
    }
}

fn parts(labels: Buf<u32>, most: usize) -> impl Iterator<Item = Buf<u32>> {
    (0..labels.len()).step_by(most).map(move |first| labels.part(first, most.min(labels.len() - first)))
}

/// A file that has no name, so that not even a killed process leaves it behind.
struct Scratch {
    file: File,
    folder: PathBuf,
}

impl Scratch {
    fn create(folder: &Path) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let path =
            folder.join(format!(".slic-scratch-{}-{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed)));
        let file = OpenOptions::new().read(true).write(true).create_new(true).open(&path);
        let file = file.and_then(|file| std::fs::remove_file(&path).map(|()| file));
        let failed = |error| Error::io(format_args!("create a scratch file in {}", folder.display()), error);
        Ok(Self { file: file.map_err(failed)?, folder: folder.to_owned() })
    }

    fn with(&mut self, action: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        action(&mut self.file)
            .map_err(|error| Error::io(format_args!("use the scratch file in {}", self.folder.display()), error))
    }
}
