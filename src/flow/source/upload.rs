//! Uploading a frame a few rows at a time, as the kernels come to need them.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Buffer, Fence, Queue, Queues};
use crate::error::Result;
use crate::flow::layout::PlaneBytes;
use crate::flow::row_transfer::RowTransfer;

pub(super) struct Upload {
    buffer: Arc<Buffer>,
    transfer: RowTransfer,
    /// Kernels that may still read what the upload overwrites.
    earlier_readers: Fence,
}

impl Upload {
    /// The planes lie within `bytes` of the device's buffer.
    pub fn new(buffer: &Arc<Buffer>, bytes: Range<usize>, planes: Vec<PlaneBytes>) -> Self {
        Self {
            buffer: buffer.clone(),
            transfer: RowTransfer::new(bytes, planes),
            earlier_readers: buffer.uses(&[Queue::Kernel]),
        }
    }

    /// Enqueues what is still missing of these rows, and adds that to `ready`. `locate` is given each range of the
    /// device's buffer, and returns where the host has those bytes.
    ///
    /// # Safety
    ///
    /// Those bytes must stay valid and unchanged until the buffer's uploads have ended.
    pub unsafe fn advance(
        &mut self,
        queues: &Queues,
        (rows, height): (Range<u32>, u32),
        ready: &mut Fence,
        mut locate: impl FnMut(Range<usize>) -> *const u8,
    ) -> Result<()> {
        for range in self.transfer.advance(rows, height) {
            // SAFETY: the caller vouches for the bytes.
            ready.push(unsafe { self.buffer.upload(queues, range.clone(), locate(range), &self.earlier_readers) }?);
        }
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.transfer.is_complete()
    }
}
