//! The plugin's own memory: another element's output, or a buffer from the proposed pool.

use std::ops::Range;
use std::sync::Arc;

use super::upload::Upload;
use super::{Opened, Source, in_buffer};
use crate::device::{Device, Fence, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;
use crate::log::log;
use crate::memory::{Reading, Storage, storage_of};

/// The storage behind the buffer's first memory, if that is on this device.
pub fn own_storage<'a>(buffer: &'a gst::BufferRef, device: &Arc<Device>) -> Option<&'a Storage> {
    storage_of(buffer.iter_memories().next()?).filter(|storage| Arc::ptr_eq(&storage.queues.device, device))
}

struct Own<'a> {
    queues: &'a Arc<Queues>,
    reading: Reading<'a>,
    upload: Option<Upload>,
}

/// `None` if the frame is not in the plugin's memory, or cannot be used there now.
pub(super) fn open<'a>(
    queues: &Queues,
    buffer: &'a gst::BufferRef,
    planes: &[PlaneBytes],
) -> Result<Option<Opened<'a>>> {
    let Some(storage) = own_storage(buffer, &queues.device) else { return Ok(None) };
    let memory = buffer.peek_memory(0);
    let holds_frame = planes.iter().all(|plane| plane.extent.end <= memory.size());
    let Some(mut reading) = holds_frame.then(|| storage.read_on_device()).transpose()?.flatten() else {
        return Ok(None);
    };
    log!(Log, "input is {}", if reading.upload_from.is_some() { "in pinned memory" } else { "on the device" });

    let in_storage = || planes.iter().map(|plane| plane.moved(0, memory.offset()));
    let upload = reading.upload_from.map(|_| Upload::new(reading.buffer, 0..storage.size, in_storage().collect()));
    Ok(Some(Opened {
        planes: in_storage().map(|plane| in_buffer(&plane, reading.buffer)).collect(),
        ready: std::mem::take(&mut reading.ready),
        source: Box::new(Own { queues: &storage.queues, reading, upload }),
    }))
}

impl Source for Own<'_> {
    fn needs_upload(&self) -> bool {
        self.upload.is_some()
    }

    fn upload(&mut self, rows: Range<u32>, height: u32, ready: &mut Fence) -> Result<()> {
        let Some((upload, host_copy)) = self.upload.as_mut().zip(self.reading.upload_from) else { return Ok(()) };
        // SAFETY: each range lies within the host copy, which is not rewritten or freed before its uploads end.
        unsafe { upload.advance(self.queues, (rows, height), ready, |range| host_copy.add(range.start)) }
    }

    fn finish(&mut self, ready: &Fence) -> Result<Fence> {
        let is_whole = self.upload.as_ref().is_some_and(Upload::is_complete);
        self.reading.finish(is_whole.then(|| ready.clone()))
    }
}
