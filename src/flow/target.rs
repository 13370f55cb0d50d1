//! Where a frame goes: into the plugin's own memory, and from there to the host if someone will map it.

use std::ops::Range;

use super::layout::PlaneBytes;
use super::stripes::Stripes;
use crate::device::{Fence, Queue};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::memory::{Storage, Writing};
use crate::ops::DeviceFrame;

pub struct Target<'a> {
    pub frame: DeviceFrame,
    storage: &'a Storage,
    writing: Writing<'a>,
    /// The host's address, and what is still to go there.
    download: Option<(*mut u8, Stripes)>,
    downloads: Fence,
}

impl<'a> Target<'a> {
    /// With `fetch`, the host gets the frame without asking.
    pub fn open(storage: &'a Storage, info: &FrameInfo, has_fields: bool, fetch: bool) -> Result<Self> {
        let writing = storage.write_on_device(fetch)?;
        let interlaced = has_fields && info.may_be_interlaced();
        Ok(Self {
            frame: DeviceFrame { interlaced, ..DeviceFrame::in_buffer(info, writing.buffer) },
            download: writing.download_to.map(|host| (host, Stripes::new(0..info.size, PlaneBytes::all_of(info)))),
            storage,
            writing,
            downloads: Fence::default(),
        })
    }

    pub fn downloads(&self) -> bool {
        self.download.is_some()
    }

    /// What may still use the memory for the frame that it held before.
    pub fn earlier_uses(&self) -> Fence {
        self.writing.buffer.uses(&Queue::ALL)
    }

    /// Call once the kernels for these rows are enqueued.
    pub fn deliver(&mut self, rows: Range<u32>) -> Result<()> {
        let Some((host, stripes)) = &mut self.download else { return Ok(()) };
        let (buffer, queues) = (self.writing.buffer, &self.storage.queues);
        let made = buffer.uses(&[Queue::Kernel]);
        for range in stripes.advance(rows, self.frame.height) {
            // SAFETY: the host copy is as long as the buffer, and the storage keeps it until its downloads end.
            self.downloads.push(unsafe { buffer.download(queues, range.clone(), host.add(range.start), &made) }?);
        }
        Ok(())
    }

    /// Returns everything that the frame still waits for.
    pub fn finish(mut self, contents: &Fence) -> Result<Fence> {
        let mut all = std::mem::take(&mut self.writing.ready);
        all.join(contents);
        self.writing.finish(all, &self.downloads)
    }
}
