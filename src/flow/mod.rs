//! Takes one frame through upload, kernels and download, without waiting for them.
//!
//! A frame comes from a `source`, which is one file for each kind of memory, and goes to a `target`.

mod layout;
mod source;
mod stripes;
mod target;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

pub use layout::applied_crop;

use crate::device::{Device, Fence, Queues};
use crate::error::Result;
use crate::format::FrameInfo;
use crate::geometry::Geometry;
use crate::memory::{self, Recycler};
use crate::ops::{Clear, Job, Launches};
use crate::report::Reporter;
use source::{Inbox, Input};
use target::Target;

/// A stripe's height is a multiple of this, which suits every subsampling, field and work-item.
const STRIPE_STEP: u32 = 32;
/// A stripe moves this much in all, and this much each way. With less, its overhead outweighs what overlapping gains.
const STRIPE_BYTES: usize = 3_000_000;
const STRIPE_BYTES_EACH_WAY: usize = 256 << 10;
const MOST_STRIPES: usize = 4;

/// One element's frames, for as long as its caps last.
pub struct Flow {
    pub input: FrameInfo,
    pub output: FrameInfo,
    queues: Arc<Queues>,
    outputs: Arc<Recycler>,
    inbox: Inbox,
    clear: Clear,
    in_flight: VecDeque<Fence>,
}

impl Flow {
    pub fn new(queues: &Arc<Queues>, input: FrameInfo, output: FrameInfo, reporter: &Arc<Reporter>) -> Result<Self> {
        for info in [&input, &output] {
            queues.device.check_allocation(info.size, format_args!("A {info} frame"))?;
        }
        Ok(Self {
            outputs: Recycler::new(output.size, reporter),
            input,
            output,
            queues: queues.clone(),
            inbox: Inbox::default(),
            clear: Clear::default(),
            in_flight: VecDeque::new(),
        })
    }

    pub fn device(&self) -> &Arc<Device> {
        &self.queues.device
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
        // A GPU needs enough work queued to last through one sleep, and asking it about every frame costs time.
        let (most, batch) = if self.queues.device.is_cpu() { (4, 1) } else { (24, 8) };
        if self.in_flight.len() < most {
            return Ok(());
        }
        self.in_flight.drain(..batch).next_back().map_or(Ok(()), |newest| newest.wait())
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

    /// A frame from another element stays on that one's queues, where its kernels follow without an event.
    fn join_stream_of(&mut self, buffer: &gst::BufferRef) -> Result<()> {
        let queues = source::own_storage(buffer, &self.queues.device).map(|storage| &storage.queues);
        if let Some(queues) = queues.filter(|queues| !Arc::ptr_eq(queues, &self.queues)) {
            // Working memory is only safe within one queue.
            self.drain()?;
            self.queues = queues.clone();
        }
        Ok(())
    }

    /// Runs kernels that only read the frame, and waits for them.
    pub fn inspect(&mut self, buffer: &gst::BufferRef, enqueue: impl FnOnce(Job) -> Result<()>) -> Result<()> {
        self.join_stream_of(buffer)?;
        let mut input = Input::open(&self.queues, buffer, &self.input, &mut self.inbox)?;
        let rows = 0..self.input.height;
        input.bring(rows.clone())?;
        let mut launches = Launches::new(&self.queues, input.ready.clone());
        let enqueued = enqueue(Job { launches: &mut launches, input: &input.frame, output: &input.frame, rows });
        let mut work = input.ready.clone();
        work.join(&launches.enqueued);
        let finished = enqueued.and_then(|()| input.finish()).map(|finishing| work.join(&finishing));
        finished.and(work.wait())
    }

    /// Enqueues the making of a new frame, and returns its memory.
    pub fn transform(
        &mut self,
        buffer: &gst::BufferRef,
        geometry: &Geometry,
        mut enqueue: impl FnMut(Job) -> Result<()>,
    ) -> Result<gst::Memory> {
        self.join_stream_of(buffer)?;
        self.make_room()?;
        let fetch = self.outputs.frames_get_mapped();
        // Each poll is a call into the driver, and only a frame that may be cut into stripes needs the answer.
        let is_idle = fetch && self.most_stripes() > 1 && self.is_idle()?;
        let lease = self.outputs.lease(&self.queues);
        let mut input = Input::open(&self.queues, buffer, &self.input, &mut self.inbox)?;
        let mut target = Target::open(lease.storage(), &self.output, input.frame.interlaced, fetch)?;

        // With frames in flight, their transfers overlap one another. A frame alone needs stripes for that.
        let is_alone = is_idle && input.needs_upload() && target.downloads();
        let may_stripe = is_alone && geometry.reach.is_some() && self.queues.device.info.allows_stripes;
        let mut launches = Launches::new(&self.queues, target.earlier_uses());
        let enqueued = self.stripes(may_stripe).try_for_each(|rows| {
            if rows.start == 0 {
                self.clear.after_planes(&mut launches, &target.frame)?;
            }
            input.bring(geometry.input_rows(rows.clone()))?;
            launches.after.join(&input.ready);
            enqueue(Job { launches: &mut launches, input: &input.frame, output: &target.frame, rows: rows.clone() })?;
            target.deliver(rows)
        });

        let mut contents = input.ready.clone();
        contents.join(&launches.enqueued);
        if let Err(error) = enqueued {
            contents.settle();
            return Err(error);
        }
        let mut work = target.finish(&contents)?;
        work.join(&input.finish()?);
        self.in_flight.push_back(work);
        Ok(memory::wrap(lease))
    }

    fn most_stripes(&self) -> usize {
        let (input, output) = (self.input.size, self.output.size);
        ((input + output) / STRIPE_BYTES).min(input.min(output) / STRIPE_BYTES_EACH_WAY).clamp(1, MOST_STRIPES)
    }

    fn stripes(&self, several: bool) -> impl Iterator<Item = Range<u32>> + use<> {
        let (height, count) = (self.output.height, if several { self.most_stripes() } else { 1 });
        let rows = height.div_ceil(count as u32).next_multiple_of(STRIPE_STEP);
        (0..height).step_by(rows as usize).map(move |top| top..height.min(top + rows))
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        // A process that exits with work in flight can crash in the driver.
        let _ = self.drain();
    }
}
