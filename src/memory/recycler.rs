//! Recycles storage for frames of one size.
//!
//! This happens below `GstBufferPool`, which discards a buffer whose memory was shared. Pinned
//! memory takes milliseconds to allocate, so it has to come back however its buffer ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::storage::Storage;
use crate::device::Queues;
use crate::report::Reporter;

/// Spare storage that stays unused this long is freed.
const SPARE_LIFETIME: Duration = Duration::from_secs(5);
/// Storage serves a batch that fills at least one part in this many.
const MOST_OVERSIZE: usize = 4;
/// Outputs are normally downloaded at once. That stops after this many in a row that nobody mapped.
const UNMAPPED_LIMIT: u32 = 2;

pub struct Recycler {
    frame_size: usize,
    reporter: Arc<Reporter>,
    spares: Mutex<VecDeque<(Box<Storage>, Instant)>>,
    unmapped_in_a_row: AtomicU32,
    /// Whether new storage is shared with CUDA. The first map for CUDA turns that on.
    shares_with_cuda: AtomicBool,
}

impl Recycler {
    pub fn new(frame_size: usize, reporter: &Arc<Reporter>) -> Arc<Self> {
        // The first frames are downloaded at once, because NVIDIA's driver spins a core in a stream whose first
        // download comes late.
        let unmapped_in_a_row = AtomicU32::new(0);
        Arc::new(Self {
            frame_size,
            reporter: reporter.clone(),
            spares: Mutex::default(),
            unmapped_in_a_row,
            shares_with_cuda: false.into(),
        })
    }

    /// Storage for this many frames, back to back. The queues must always be of one device.
    pub fn lease(self: &Arc<Self>, queues: &Arc<Queues>, frames: usize) -> Lease {
        let size = frames * self.frame_size;
        let cuda = self.shares_with_cuda.load(Relaxed).then(|| queues.device.cuda()).flatten();
        let mut spares = self.spares.lock();
        // A small batch that an app holds on to must not keep the storage of a large one from being reused.
        let fits = |storage: &Storage| {
            (size..=size.saturating_mul(MOST_OVERSIZE)).contains(&storage.capacity)
                && storage.is_shared_with_cuda() == cuda.is_some()
        };
        let newest = spares.iter().rposition(|(storage, _)| fits(storage)).and_then(|index| spares.remove(index));
        let _stale = spares.pop_front_if(|(_, since)| since.elapsed() > SPARE_LIFETIME);
        drop(spares);
        let mut storage = newest.map(|(storage, _)| storage).unwrap_or_else(|| {
            // With room to spare, a slowly growing number of frames does not allocate each time.
            let roomy = frames.next_power_of_two() * self.frame_size;
            Box::new(Storage::new(queues, roomy.min(queues.device.largest_buffer()).max(size), cuda))
        });
        storage.reuse(queues, size);
        Lease {
            storage: Some(storage),
            recycler: Arc::downgrade(self),
            reporter: self.reporter.clone(),
            was_mapped: AtomicBool::new(false),
        }
    }

    pub fn expect_no_maps(&self) {
        self.unmapped_in_a_row.store(UNMAPPED_LIMIT, Relaxed);
    }

    pub fn expect_cuda_maps(&self) {
        self.shares_with_cuda.store(true, Relaxed);
    }

    pub fn frames_get_mapped(&self) -> bool {
        self.unmapped_in_a_row.load(Relaxed) < UNMAPPED_LIMIT
    }
}

/// Storage on loan to a `GstMemory`, which may outlive the recycler.
pub struct Lease {
    /// `None` only while it is being dropped.
    storage: Option<Box<Storage>>,
    recycler: Weak<Recycler>,
    reporter: Arc<Reporter>,
    was_mapped: AtomicBool,
}

impl Lease {
    pub fn storage(&self) -> &Storage {
        self.storage.as_ref().expect("a lease has its storage until it ends")
    }

    pub fn map(&self, write: bool) -> Option<*mut u8> {
        let _scope = self.reporter.log_scope();
        if !self.was_mapped.swap(true, Relaxed)
            && let Some(recycler) = self.recycler.upgrade()
        {
            recycler.unmapped_in_a_row.store(0, Relaxed);
        }
        self.storage().map(write).inspect_err(|error| self.reporter.error(error)).ok()
    }

    /// On a device that is not NVIDIA's this fails quietly, so that an app can try it first.
    pub fn map_for_cuda(&self) -> Option<u64> {
        let (_scope, cuda) = (self.reporter.log_scope(), self.storage().queues.device.cuda()?);
        self.recycler.upgrade().iter().for_each(|recycler| recycler.expect_cuda_maps());
        self.storage().map_for_cuda(cuda).inspect_err(|error| self.reporter.error(error)).ok()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((recycler, storage)) = self.recycler.upgrade().zip(self.storage.take()) else { return };
        if !*self.was_mapped.get_mut() && recycler.frames_get_mapped() {
            recycler.unmapped_in_a_row.fetch_add(1, Relaxed);
        }
        recycler.spares.lock().push_back((storage, Instant::now()));
    }
}
