//! Takes one frame through upload, kernels and download, without waiting for them.

use std::collections::VecDeque;
use std::sync::Arc;

use super::allocator;
use super::input::Input;
use super::landing::Landing;
use super::placement::PlacedPlane;
use super::store::{Reporter, Store};
use super::stripes::Stripes;
use crate::device::{Device, Fence, Queue};
use crate::error::{Error, Result};
use crate::format::FrameInfo;
use crate::ops::{Clear, DeviceFrame, Job, Launches};

/// A stripe's height is a multiple of this, which suits every subsampling, field and work-item.
const STRIPE_STEP: u32 = 32;
/// No filter reaches further than this many input rows beyond its stripe.
const STRIPE_OVERLAP: u32 = 16;
/// Below this, a transfer's overhead outweighs what overlapping it gains.
const SMALLEST_STRIPE_BYTES: usize = 1 << 20;
const MOST_STRIPES: usize = 4;

pub struct Processor {
    device: &'static Device,
    pub input: FrameInfo,
    pub output: FrameInfo,
    outputs: Arc<Store>,
    landing: Landing,
    clear: Clear,
    in_flight: VecDeque<Fence>,
}

impl Processor {
    pub fn new(device: &'static Device, input: FrameInfo, output: FrameInfo, reporter: Reporter) -> Result<Self> {
        for info in [&input, &output] {
            device.check_allocation(info.size, format_args!("A {info} frame"))?;
        }
        let outputs = Store::new(device, output.size, reporter);
        Ok(Self {
            device,
            input,
            output,
            outputs,
            landing: Landing::new(device),
            clear: Clear::new(device),
            in_flight: VecDeque::new(),
        })
    }

    /// Memory for `transform` to fill.
    pub fn output_memory(&self) -> gst::Memory {
        allocator::wrap(self.outputs.lease())
    }

    /// Outputs stay on the device until one is mapped.
    pub fn expect_no_maps(&self) {
        self.outputs.expect_no_maps();
    }

    /// Waits for every frame, and returns the first failure among them.
    pub fn drain(&mut self) -> Result<()> {
        self.in_flight.drain(..).map(|fence| fence.wait()).fold(Ok(()), Result::and)
    }

    /// A sink that never maps would let frames pile up.
    fn make_room(&mut self) -> Result<()> {
        // A GPU needs enough work queued to last through one sleep.
        let most = if self.device.is_cpu() { 4 } else { 16 };
        let is_full = self.in_flight.len() >= most;
        self.in_flight.pop_front_if(|_| is_full).map_or(Ok(()), |oldest| oldest.wait())
    }

    /// Forgets the frames that have ended, and returns whether all have.
    fn is_idle(&mut self) -> Result<bool> {
        while let Some(oldest) = self.in_flight.pop_front() {
            if !oldest.is_done()? {
                self.in_flight.push_front(oldest);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs kernels that only read the frame, and waits for them.
    pub fn inspect(&mut self, buffer: &gst::BufferRef, enqueue: impl FnOnce(Job) -> Result<()>) -> Result<()> {
        let mut input = Input::open(self.device, buffer, &self.input, &mut self.landing)?;
        input.upload(None)?;
        let mut launches = Launches { after: input.ready.clone(), ..Launches::default() };
        let frame = &input.frame;
        let enqueued = enqueue(Job { launches: &mut launches, input: frame, output: frame, rows: 0..frame.height });
        let mut work = input.ready.clone();
        work.join(&launches.enqueued);
        let finished = enqueued.and_then(|()| input.finish()).map(|finishing| work.join(&finishing));
        drop(input);
        finished.and(work.wait())
    }

    pub fn transform(
        &mut self,
        buffer: &gst::BufferRef,
        memory: &gst::MemoryRef,
        may_stripe: bool,
        mut enqueue: impl FnMut(Job) -> Result<()>,
    ) -> Result<()> {
        self.make_room()?;
        let fetch = self.outputs.frames_get_mapped();
        // Each poll is a call into the driver, and only a frame that is fetched needs the answer.
        let is_idle = fetch && self.is_idle()?;
        let storage =
            allocator::storage_of(memory).ok_or_else(|| Error::input("The output is not the plugin's memory"))?;
        let mut writing = storage.write_on_device(fetch)?;
        let mut input = Input::open(self.device, buffer, &self.input, &mut self.landing)?;
        let mut output = DeviceFrame::in_buffer(&self.output, &writing.buffer);
        output.interlaced = input.frame.interlaced;

        // With frames in flight, their transfers overlap one another. A frame alone needs stripes for that.
        let is_alone = is_idle && input.needs_upload() && writing.download_to.is_some();
        let stripe_rows =
            if may_stripe && is_alone && self.device.info.allows_stripes { self.stripe_rows() } else { output.height };
        let mut to_download = Stripes::new(0..self.output.size, placed_planes(&self.output));
        let mut launches =
            Launches { after: writing.buffer.uses(&[Queue::Upload, Queue::Download]), ..Launches::default() };
        let mut downloads = Fence::default();

        let enqueued = (0..output.height).step_by(stripe_rows as usize).try_for_each(|top| {
            let bottom = (top + stripe_rows < output.height).then_some(top + stripe_rows);
            let in_rows =
                |rows: u32| (u64::from(rows) * u64::from(self.input.height)).div_ceil(output.height.into()) as u32;
            if top == 0 {
                self.clear.after_planes(&mut launches, &output)?;
            }
            input.upload(bottom.map(|rows| in_rows(rows) + STRIPE_OVERLAP))?;
            launches.after.join(&input.ready);
            let rows = top..bottom.unwrap_or(output.height);
            enqueue(Job { launches: &mut launches, input: &input.frame, output: &output, rows })?;
            let Some(host) = writing.download_to else { return Ok(()) };
            let made = writing.buffer.uses(&[Queue::Kernel]);
            for range in to_download.advance(bottom) {
                // SAFETY: the host copy is as long as the buffer, and the storage keeps it until its downloads end.
                downloads.push(unsafe { writing.buffer.download(range.clone(), host.add(range.start), &made) }?);
            }
            Ok(())
        });

        let mut contents = std::mem::take(&mut writing.ready);
        contents.join(&input.ready);
        contents.join(&launches.enqueued);
        if let Err(error) = enqueued {
            contents.settle();
            return Err(error);
        }
        let mut work = writing.finish(contents, &downloads)?;
        work.join(&input.finish()?);
        self.in_flight.push_back(work);
        Ok(())
    }

    fn stripe_rows(&self) -> u32 {
        let stripes = (self.input.size.min(self.output.size) / SMALLEST_STRIPE_BYTES).clamp(1, MOST_STRIPES);
        self.output.height.div_ceil(stripes as u32).next_multiple_of(STRIPE_STEP)
    }
}

impl Drop for Processor {
    fn drop(&mut self) {
        // A process that exits with work in flight can crash in the driver.
        let _ = self.drain();
    }
}

fn placed_planes(info: &FrameInfo) -> Vec<PlacedPlane> {
    let placed = info.planes.iter().enumerate().map(|(index, plane)| PlacedPlane {
        origin: plane.offset,
        stride: plane.stride,
        rows_per_row: info.format.plane_subsampling(index).1,
        extent: plane.offset..plane.offset + info.rows(index) as usize * plane.stride as usize,
    });
    placed.collect()
}
