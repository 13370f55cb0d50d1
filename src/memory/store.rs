//! Recycles storage of one size.
//!
//! This happens below `GstBufferPool`, which discards a buffer whose memory was shared. Pinned
//! memory takes milliseconds to allocate, so it has to come back however its buffer ends.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::storage::Storage;
use crate::device::Device;
use crate::error::Error;

/// Spare storage that stays unused this long is freed.
const SPARE_LIFETIME: Duration = Duration::from_secs(5);
/// After this many frames in a row that nobody mapped, frames are no longer fetched ahead.
const UNMAPPED_LIMIT: u32 = 2;

/// Tells the owning element of a failure that came to light in a map.
pub type Reporter = Arc<dyn Fn(&Error) + Send + Sync>;

pub struct Store {
    device: &'static Device,
    size: usize,
    reporter: Reporter,
    spares: Mutex<VecDeque<(Storage, Instant)>>,
    unmapped_in_a_row: AtomicU32,
}

impl Store {
    pub fn new(device: &'static Device, size: usize, reporter: Reporter) -> Arc<Self> {
        // Fetching starts at once: a stream that starts with a late fetch leaves NVIDIA's driver spinning a core.
        let unmapped_in_a_row = AtomicU32::new(0);
        Arc::new(Self { device, size, reporter, spares: Mutex::default(), unmapped_in_a_row })
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        let mut spares = self.spares.lock();
        let (newest, _stale) = (spares.pop_back(), spares.pop_front_if(|(_, since)| since.elapsed() > SPARE_LIFETIME));
        drop(spares);
        Lease {
            storage: newest.map_or_else(|| Storage::new(self.device, self.size), |(storage, _)| storage),
            store: Arc::downgrade(self),
            reporter: self.reporter.clone(),
            was_mapped: AtomicBool::new(false),
        }
    }

    pub fn expect_no_maps(&self) {
        self.unmapped_in_a_row.store(UNMAPPED_LIMIT, Relaxed);
    }

    pub fn frames_get_mapped(&self) -> bool {
        self.unmapped_in_a_row.load(Relaxed) < UNMAPPED_LIMIT
    }
}

/// Storage on loan to a `GstMemory`, which may outlive the store.
pub struct Lease {
    pub storage: Storage,
    store: Weak<Store>,
    reporter: Reporter,
    was_mapped: AtomicBool,
}

impl Lease {
    pub fn map(&self, write: bool) -> Option<*mut u8> {
        if !self.was_mapped.swap(true, Relaxed)
            && let Some(store) = self.store.upgrade()
        {
            store.unmapped_in_a_row.store(0, Relaxed);
        }
        self.storage.map(write).inspect_err(|error| (self.reporter)(error)).ok()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(store) = self.store.upgrade() else { return };
        if !*self.was_mapped.get_mut() && store.frames_get_mapped() {
            store.unmapped_in_a_row.fetch_add(1, Relaxed);
        }
        let mut storage = std::mem::replace(&mut self.storage, Storage::new(store.device, 0));
        storage.forget_contents();
        store.spares.lock().push_back((storage, Instant::now()));
    }
}
