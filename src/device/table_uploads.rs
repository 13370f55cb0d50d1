//! Uploading small tables of parameters for the next kernel, without waiting.

use std::collections::VecDeque;

use super::{Buffer, Event, Fence, Queues};
use crate::error::Result;

/// Asking the driver which uploads have ended costs time, so that is only done once this many have piled up.
const UPLOADS_BETWEEN_POLLS: usize = 32;

/// Keeps each table alive until the driver has read it.
#[derive(Default)]
pub struct TableUploads {
    /// Oldest first.
    pending: VecDeque<(Event, Vec<u32>)>,
    /// The serial number of the buffer that got the newest table.
    latest_buffer: Option<u64>,
}

impl TableUploads {
    /// Writes the words to the start of the buffer, in order with the kernels before and after. Nothing is uploaded if
    /// the buffer has them already.
    pub fn upload(&mut self, buffer: &Buffer, queues: &Queues, words: Vec<u32>) -> Result<Fence> {
        let is_there = |(event, latest): &(Event, Vec<u32>)| *latest == words && !event.has_failed();
        if self.latest_buffer == Some(buffer.serial) && self.pending.back().is_some_and(is_there) {
            return Ok(Fence::default());
        }
        if self.pending.len() >= UPLOADS_BETWEEN_POLLS {
            let ended = self.pending.iter().take_while(|(event, _)| matches!(event.outcome(), Some(Ok(())))).count();
            self.pending.drain(..ended);
        }
        // SAFETY: the words stay in `pending`, unchanged, until the upload has ended.
        let event = unsafe { buffer.upload_parameters(queues, bytemuck::cast_slice(&words)) }?;
        self.pending.push_back((event.clone(), words));
        self.latest_buffer = Some(buffer.serial);
        Ok(event.into())
    }
}

impl Drop for TableUploads {
    fn drop(&mut self) {
        let (uploads, tables): (Vec<_>, Vec<_>) = self.pending.drain(..).unzip();
        Fence::from_iter(uploads).settle_and_drop(tables);
    }
}
