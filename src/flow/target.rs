//! Where the outputs go: into the plugin's own memory, and from there to the host if someone will map it.

use std::ops::Range;

use super::layout::PlaneBytes;
use super::row_transfer::RowTransfer;
use crate::device::{Fence, Queue};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::memory::{Storage, Writing};
use crate::ops::{Clear, DeviceFrame, Launches, Plane};

pub struct Target<'a> {
    info: &'a FrameInfo,
    storage: &'a Storage,
    writing: Writing<'a>,
    /// The host's address, and what is still to go there.
    download: Option<(*mut u8, RowTransfer)>,
    downloads: Fence,
}

impl<'a> Target<'a> {
    /// The storage holds one or more frames of this kind. With `prefetch`, the host gets them without asking.
    pub fn open(storage: &'a Storage, info: &'a FrameInfo, prefetch: bool) -> Result<Self> {
        let writing = storage.write_on_device(prefetch)?;
        let transfer = || match storage.size == info.size {
            true => RowTransfer::new(0..info.size, PlaneBytes::all_of(info)),
            false => RowTransfer::whole(0..storage.size),
        };
        let download = writing.download_to.map(|host| (host, transfer()));
        Ok(Self { info, storage, writing, download, downloads: Fence::default() })
    }

    /// The first output, for a source that has two fields or not.
    pub fn frame(&self, has_fields: bool) -> DeviceFrame {
        let mut frame = DeviceFrame::in_buffer(self.info, self.writing.buffer);
        frame.interlaced = has_fields && self.info.may_be_interlaced();
        frame
    }

    /// GStreamer's layouts leave spare rows after some planes, such as at odd heights. This zeroes them in every output.
    pub fn clear_spare_rows(&self, clear: &mut Clear, launches: &mut Launches, are_interlaced: bool) -> Result<()> {
        let FrameInfo { format, height, planes, size, .. } = self.info;
        for (index, plane) in planes.iter().enumerate() {
            let offset = plane.offset + format.rows(index, *height, are_interlaced) as usize * plane.stride as usize;
            let end = planes.get(index + 1).map_or(*size, |next| next.offset);
            if offset < end {
                // Each output counts as one row of a rectangle, so one launch serves them all.
                let rectangle = Plane { buffer: self.writing.buffer.clone(), offset, stride: *size as i32 };
                clear.rectangle(launches, &rectangle, end - offset, (self.storage.size / size) as u32)?;
            }
        }
        Ok(())
    }

    pub fn downloads(&self) -> bool {
        self.download.is_some()
    }

    /// What may still use the memory for the frame that it held before.
    pub fn earlier_uses(&self) -> Fence {
        self.writing.buffer.uses(&Queue::ALL)
    }

    /// What was enqueued to take the memory back from the host.
    pub fn take_preparations(&mut self) -> Fence {
        std::mem::take(&mut self.writing.ready)
    }

    /// Call once the kernels for these rows are enqueued.
    pub fn deliver(&mut self, rows: Range<u32>) -> Result<()> {
        let Some((host, transfer)) = &mut self.download else { return Ok(()) };
        let (buffer, queues) = (self.writing.buffer, &self.storage.queues);
        let made = buffer.uses(&[Queue::Kernel]);
        for range in transfer.advance(rows, self.info.height) {
            // SAFETY: the host copy is as long as the buffer, and the storage keeps it until its downloads end.
            self.downloads.push(unsafe { buffer.download(queues, range.clone(), host.add(range.start), &made) }?);
        }
        Ok(())
    }

    /// `contents` are the commands that make the outputs. Returns those and the downloads.
    pub fn finish(self, contents: Fence) -> Result<Fence> {
        self.writing.finish(contents, &self.downloads)
    }
}
