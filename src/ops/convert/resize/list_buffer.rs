//! Getting a list of pictures' parameters to the device.

use std::sync::Arc;

use super::tiling::Dispatch;
use crate::device::{Buffer, Extent, TableUploads};
use crate::error::{Result, get_or_try};
use crate::ops::Launches;

/// One buffer serves launch after launch, because its uploads go in the kernels' own queue.
#[derive(Default)]
pub struct ListBuffer {
    buffer: Option<Arc<Buffer>>,
    uploads: TableUploads,
}

impl ListBuffer {
    /// The byte at which the pictures start. Before them, the buffer has the picture's number for each work-group.
    pub fn first_picture(dispatch: &Dispatch) -> u32 {
        (4 * dispatch.groups).next_multiple_of(16)
    }

    pub fn upload(&mut self, launches: &mut Launches, dispatch: &Dispatch) -> Result<Extent<'_>> {
        let (pictures, first_picture) = (&dispatch.pictures, Self::first_picture(dispatch) as usize / 4);
        let mut words = Vec::with_capacity(first_picture + size_of_val(&pictures[..]) / 4);
        let ends = pictures.iter().skip(1).map(|next| next.tiling.first_group as usize).chain([first_picture]);
        (0..).zip(ends).for_each(|(number, end)| words.resize(end, number));
        words.extend_from_slice(bytemuck::cast_slice(pictures));

        let bytes = 4 * words.len();
        self.buffer.take_if(|buffer| buffer.size() < bytes);
        let buffer =
            get_or_try(&mut self.buffer, || Buffer::on_device(&launches.queues.device, bytes.next_power_of_two()))?;
        launches.enqueued.join(&self.uploads.upload(buffer, launches.queues, words)?);
        Ok(Extent::first_bytes(buffer, bytes))
    }
}
