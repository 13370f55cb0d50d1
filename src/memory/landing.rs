//! Where foreign frames arrive on a GPU, and the pinned memory that they go through.

use std::sync::Arc;

use once_cell::sync::Lazy;
use rayon::prelude::*;

use crate::device::{Buffer, Device, Mapping, Queue};
use crate::error::Result;

/// One core copies at a fifth of the link's rate.
const MOST_COPY_THREADS: usize = 4;
const COPY_CHUNK: usize = 256 << 10;

/// Two places, used in turn, so that one frame is staged while the one before uploads.
pub struct Landing {
    device: &'static Device,
    places: [Option<Place>; 2],
}

struct Place {
    buffer: Arc<Buffer>,
    staging: Option<Mapping>,
}

impl Landing {
    pub fn new(device: &'static Device) -> Self {
        Self { device, places: [None, None] }
    }

    pub fn next_frame(&mut self) {
        self.places.swap(0, 1);
    }

    fn place(&mut self, size: usize) -> Result<&mut Place> {
        self.places[0].take_if(|place| place.buffer.size() < size);
        Ok(match &mut self.places[0] {
            Some(place) => place,
            empty => empty.insert(Place { buffer: Buffer::on_device(self.device, size)?, staging: None }),
        })
    }

    /// This frame's device buffer, of at least `size` bytes.
    pub fn buffer(&mut self, size: usize) -> Result<Arc<Buffer>> {
        Ok(self.place(size)?.buffer.clone())
    }

    /// Pinned memory as long as that buffer, which no upload reads any more.
    pub fn staging(&mut self, size: usize) -> Result<*mut u8> {
        let device = self.device;
        let place = self.place(size)?;
        place.buffer.uses(&[Queue::Upload]).settle();
        Ok(match &mut place.staging {
            Some(staging) => staging.address(),
            empty => empty.insert(Mapping::pinned(device, place.buffer.size())?).address(),
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.buffer.uses(&[Queue::Upload]).settle();
    }
}

pub fn copy(from: &[u8], to: &mut [u8]) {
    static THREADS: Lazy<Option<rayon::ThreadPool>> = Lazy::new(|| {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_COPY_THREADS);
        rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "gpuvision-copy".into()).build().ok()
    });
    match (from.len() > 2 * COPY_CHUNK).then(|| THREADS.as_ref()).flatten() {
        Some(threads) => threads.install(|| {
            to.par_chunks_mut(COPY_CHUNK)
                .zip(from.par_chunks(COPY_CHUNK))
                .for_each(|(to, from)| to.copy_from_slice(from));
        }),
        None => to.copy_from_slice(from),
    }
}
