//! Where foreign frames arrive on a GPU, and the pinned memory that they go through.

use std::sync::Arc;

use once_cell::sync::Lazy;
use parking_lot::Mutex;

use crate::device::{Buffer, Device, Mapping, Queue};
use crate::error::Result;

/// One core copies at about a tenth of the link's rate. More threads than this gain nothing.
const MOST_COPY_THREADS: usize = 8;
const BYTES_PER_COPY_THREAD: usize = 256 << 10;
const COPY_CHUNK: usize = 128 << 10;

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
    static HELPERS: Lazy<Option<rayon::ThreadPool>> = Lazy::new(|| {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_COPY_THREADS);
        rayon::ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "gpuvision-copy".into()).build().ok()
    });
    let chunks = Mutex::new(to.chunks_mut(COPY_CHUNK).zip(from.chunks(COPY_CHUNK)));
    let take_chunks = || std::iter::from_fn(|| chunks.lock().next()).for_each(|(to, from)| to.copy_from_slice(from));
    // This thread starts at once, since waking another takes as long as copying a chunk or two.
    match (from.len() >= 2 * BYTES_PER_COPY_THREAD).then(|| HELPERS.as_ref()).flatten() {
        Some(helpers) => helpers.in_place_scope(|scope| {
            for _ in 1..(from.len() / BYTES_PER_COPY_THREAD).min(helpers.current_num_threads()) {
                scope.spawn(|_| take_chunks());
            }
            take_chunks();
        }),
        None => take_chunks(),
    }
}
