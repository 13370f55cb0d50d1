//! Pushes frames through a pipeline as fast as it takes them, and times their arrival.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gst::prelude::*;

use crate::support::clock::cpu_seconds;
use crate::support::frame::Frame;

const CHUNKS: usize = 5;
/// Inputs, and outputs that stay on the device, rotate over more than any cache holds.
const ROTATED_BYTES: usize = 160 << 20;

/// How many frames of this size to take in turn.
pub fn rotation(frame_bytes: usize) -> usize {
    (ROTATED_BYTES / frame_bytes).clamp(4, 32)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    /// From the pool that the pipeline proposes, with each frame changed on the host.
    Pool,
    /// The app's own buffers, over and over.
    Recycled,
    /// The app's own memory, in a new `GstMemory` each time.
    Fresh,
    /// Already on the device, with outputs left there.
    Resident,
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
pub struct Timing {
    pub wall: f64,
    pub cpu: f64,
}

pub struct Outcome {
    pub timing: Timing,
    /// The growth of the process's resident memory, in MB.
    pub memory: f64,
    /// What the pipeline made of the unchanged input.
    pub sample: gst::Sample,
}

pub fn resident_megabytes() -> f64 {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap_or_default();
    pages.split(' ').nth(1).and_then(|pages| pages.parse::<f64>().ok()).unwrap_or(0.0) * 4096e-6
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Maps a buffer and reads bytes from all over it.
pub fn sample_bytes(buffer: &gst::BufferRef) {
    let bytes = buffer.map_readable().expect("the output should map");
    std::hint::black_box(bytes.iter().step_by(bytes.len() / 64 + 1).fold(0u8, |sum, &byte| sum.wrapping_add(byte)));
}

#[derive(Default)]
struct Arrivals {
    times: Vec<Instant>,
    held: VecDeque<gst::Sample>,
}

/// Adds metas to the input frame with this number.
type Marker = dyn Fn(&mut gst::BufferRef, usize) + Send;

/// A sample's buffer, or the first of its list.
fn first_buffer(sample: &gst::Sample) -> Option<&gst::BufferRef> {
    sample.buffer().or_else(|| sample.buffer_list()?.get(0))
}

pub struct Stream {
    pipeline: gst::Pipeline,
    source: gst::Pad,
    arrivals: Arc<Mutex<Arrivals>>,
    supply: Supply,
    frame: Frame,
    pool: Option<gst::BufferPool>,
    /// The pool's buffers that hold pixels already.
    filled: HashSet<usize>,
    own: Vec<gst::Buffer>,
    rotation: usize,
    pushed: usize,
    before_each_frame: Box<dyn Fn(usize) + Send>,
    mark: Box<Marker>,
}

impl Stream {
    /// `None` if this machine lacks one of the elements, or they refuse the job.
    pub fn open(elements: &str, frame: &Frame, supply: Supply, streams: usize) -> Option<Self> {
        Self::marked([elements, ""], frame, supply, streams, |_, _| {})
    }

    /// As `open`, with further properties for the sink, and with metas on each input.
    pub fn marked(
        [elements, sink]: [&str; 2],
        frame: &Frame,
        supply: Supply,
        streams: usize,
        mark: impl Fn(&mut gst::BufferRef, usize) + Send + 'static,
    ) -> Option<Self> {
        let description =
            format!("{elements} ! appsink name=sink sync=false async=false enable-last-sample=false {sink}");
        let bin =
            gst::parse::bin_from_description_full(&description, true, None, gst::ParseFlags::FATAL_ERRORS).ok()?;
        let (pipeline, source) = (gst::Pipeline::new(), gst::Pad::new(gst::PadDirection::Src));
        pipeline.add(&bin).ok()?;
        let arrivals = Arc::<Mutex<Arrivals>>::default();
        let shared = arrivals.clone();
        let on_sample = move |sink: &gst_app::AppSink| {
            let sample = sink.pull_sample().map_err(|_| gst::FlowError::Eos)?;
            let buffer = first_buffer(&sample).ok_or(gst::FlowError::Error)?;
            let bytes = buffer.size() * sample.buffer_list().map_or(1, |list| list.len());
            let kept = if supply == Supply::Resident { (ROTATED_BYTES / bytes).clamp(1, 32) } else { 1 };
            if supply != Supply::Resident {
                sample_bytes(buffer);
            }
            let mut arrivals = shared.lock().unwrap();
            arrivals.times.push(Instant::now());
            arrivals.held.push_front(sample);
            arrivals.held.truncate(kept);
            Ok(gst::FlowSuccess::Ok)
        };
        let sink = pipeline.by_name("sink")?.downcast::<gst_app::AppSink>().ok()?;
        sink.set_callbacks(gst_app::AppSinkCallbacks::builder().new_sample(on_sample).build());
        let rotation = rotation(streams * frame.bytes.len());
        let (frame, filled) = (frame.clone(), HashSet::new());
        let mut stream = Self {
            pipeline,
            source,
            arrivals,
            supply,
            frame,
            pool: None,
            filled,
            own: Vec::new(),
            rotation,
            pushed: 0,
            before_each_frame: Box::new(drop),
            mark: Box::new(mark),
        };
        stream.source.set_active(true).ok()?;
        stream.source.link_full(&bin.static_pad("sink")?, gst::PadLinkCheck::empty()).ok()?;
        stream.pipeline.set_state(gst::State::Playing).ok()?;
        stream.source.push_event(gst::event::StreamStart::new("bench"));
        stream.source.push_event(gst::event::Caps::new(&stream.frame.caps));
        stream.source.push_event(gst::event::Segment::new(&gst::FormattedSegment::<gst::ClockTime>::new()));
        match supply {
            Supply::Pool => stream.pool = Some(stream.negotiate_pool()?),
            Supply::Recycled | Supply::Fresh => stream.own = (0..rotation).map(|_| stream.frame.buffer()).collect(),
            Supply::Resident => {
                stream.pool = Some(stream.negotiate_pool()?);
                stream.own = (0..rotation).map(|_| stream.pooled(true)).collect::<Option<_>>()?;
            }
        }
        stream.own.iter_mut().enumerate().for_each(|(number, buffer)| (stream.mark)(buffer.make_mut(), number));
        // Foreign memory is pinned on its third visit.
        let rounds = if supply == Supply::Recycled && elements.starts_with("gpu") { 4 } else { 1 };
        (0..rounds * rotation + 8).try_for_each(|_| stream.push(false))?;
        Some(stream)
    }

    /// `change` gets the first element and the frame's number.
    pub fn before_each_frame(&mut self, change: impl Fn(&gst::Element, usize) + Send + 'static) {
        let ghost = self.source.peer().and_downcast::<gst::GhostPad>();
        let element = ghost.and_then(|ghost| ghost.target()?.parent_element()).expect("the stream should be linked");
        self.before_each_frame = Box::new(move |frame| change(&element, frame));
    }

    fn negotiate_pool(&self) -> Option<gst::BufferPool> {
        let mut query = gst::query::Allocation::new(Some(&self.frame.caps), true);
        self.source.peer_query(&mut query);
        let proposed = query.allocation_pools().next().and_then(|(pool, ..)| pool);
        let pool = proposed.unwrap_or_default();
        let mut config = pool.config();
        config.set_params(Some(&self.frame.caps), self.frame.bytes.len() as u32, self.rotation as u32, 0);
        let _ = pool.set_config(config);
        pool.set_active(true).ok().map(|()| pool)
    }

    fn pooled(&mut self, exact: bool) -> Option<gst::Buffer> {
        let mut buffer = self.pool.as_ref()?.acquire_buffer(None).ok()?;
        let is_new = self.filled.insert(buffer.as_ptr() as usize);
        let (offsets, strides) = match buffer.meta::<gst_video::VideoMeta>() {
            Some(meta) => (meta.offset().to_vec(), meta.stride().iter().map(|&stride| stride as usize).collect()),
            None => self.frame.planes.iter().map(|plane| (plane.offset, plane.stride)).unzip::<_, _, Vec<_>, Vec<_>>(),
        };
        // Mapping one memory at a time keeps a peer's planes from being merged by a copy.
        let mut start = 0;
        for memory in buffer.get_mut()?.iter_memories_mut().ok()? {
            let mut bytes = memory.map_writable().ok()?;
            for (index, plane) in self.frame.planes.iter().enumerate() {
                let Some(offset) = offsets[index].checked_sub(start).filter(|&offset| offset < bytes.len()) else {
                    continue;
                };
                for y in 0..if is_new || exact { plane.rows } else { 0 } {
                    bytes[offset + y * strides[index]..][..plane.row_bytes].copy_from_slice(self.frame.row(index, y));
                }
            }
            if self.frame.spec.is_packed() && (is_new || exact) {
                let rest = self.frame.bytes.get(start..).unwrap_or_default();
                let length = rest.len().min(bytes.len());
                bytes[..length].copy_from_slice(&rest[..length]);
            }
            if !exact {
                bytes[0] = self.pushed as u8;
            }
            start += bytes.len();
        }
        Some(buffer)
    }

    fn push(&mut self, exact: bool) -> Option<()> {
        let buffer = match self.supply {
            Supply::Pool => {
                let mut buffer = self.pooled(exact)?;
                (self.mark)(buffer.get_mut()?, self.pushed);
                buffer
            }
            Supply::Recycled | Supply::Resident => self.own[self.pushed % self.rotation].clone(),
            Supply::Fresh => gst::Buffer::from_slice(
                self.own[self.pushed % self.rotation].clone().into_mapped_buffer_readable().ok()?,
            ),
        };
        (self.before_each_frame)(self.pushed);
        self.pushed += 1;
        self.source.push(buffer).ok().map(drop)
    }

    fn wait_for_all(&self) -> Option<()> {
        let start = Instant::now();
        while self.arrivals.lock().unwrap().times.len() < self.pushed {
            std::thread::sleep(Duration::from_micros(200));
            (start.elapsed() < Duration::from_secs(20)).then_some(())?;
        }
        Some(())
    }

    /// Pushes for this long, and returns the number of frames and the median time between them.
    pub fn run(&mut self, duration: Duration) -> Option<(usize, f64)> {
        let (start, first) = (Instant::now(), self.pushed);
        // A resident frame arrives before it is made, so only frames beyond those in flight keep the device's pace.
        let fewest = if self.supply == Supply::Resident { 8 * CHUNKS } else { 3 * CHUNKS };
        while start.elapsed() < duration || self.pushed - first <= fewest {
            self.push(false)?;
        }
        self.wait_for_all()?;
        let times = &self.arrivals.lock().unwrap().times[first..];
        let chunk = (times.len() - 1) / CHUNKS;
        let gaps = (0..CHUNKS).map(|i| (times[(i + 1) * chunk] - times[i * chunk]).as_secs_f64() * 1e6 / chunk as f64);
        Some((times.len(), median(gaps.collect())))
    }

    /// Runs for a while to warm up, and then for this long.
    pub fn time(&mut self, duration: Duration) -> Option<Timing> {
        self.run(duration / 5)?;
        let cpu_before = cpu_seconds();
        let (frames, wall) = self.run(duration)?;
        Some(Timing { wall, cpu: (cpu_seconds() - cpu_before) * 1e6 / frames as f64 })
    }

    pub fn result(&mut self) -> Option<gst::Sample> {
        self.push(true)?;
        self.wait_for_all()?;
        let sample = self.arrivals.lock().unwrap().held.front()?.clone();
        // A peer's memory may not outlive its pipeline.
        Some(
            gst::Sample::builder()
                .caps(&sample.caps_owned()?)
                .buffer(&first_buffer(&sample)?.copy_deep().ok()?)
                .build(),
        )
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.arrivals.lock().unwrap().held.clear();
        self.own.clear();
        self.pool.take().map(|pool| pool.set_active(false));
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

pub fn measure(elements: &str, frame: &Frame, supply: Supply) -> Option<Outcome> {
    let memory_before = resident_megabytes();
    let mut stream = Stream::open(elements, frame, supply, 1)?;
    let timing = stream.time(Duration::from_millis(if supply == Supply::Resident { 80 } else { 160 }))?;
    Some(Outcome { timing, memory: resident_megabytes() - memory_before, sample: stream.result()? })
}
