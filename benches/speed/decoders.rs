//! The part of the benchmark that times many streams from NVIDIA's decoder.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gst::prelude::*;

use crate::Session;
use crate::drive::{resident_megabytes, sample_bytes};
use crate::jobs::{HD, Job};
use crate::report::Row;
use crate::support::clock::cpu_seconds;
use crate::uses::encode_clip;

/// One stream's frames: when those on their way left the decoder, and how long the others took.
#[derive(Default)]
struct Log {
    decoded: VecDeque<Instant>,
    delays: Vec<Duration>,
}

fn watch(pipeline: &gst::Pipeline, index: usize, maps: bool) -> Option<Arc<Mutex<Log>>> {
    let log = Arc::new(Mutex::new(Log::default()));
    let pad = |element, pad| pipeline.by_name(&format!("{element}{index}"))?.static_pad(pad);
    let (at_decoder, at_sink) = (log.clone(), log.clone());
    pad("decoder", "src")?.add_probe(gst::PadProbeType::BUFFER, move |_, _| {
        at_decoder.lock().unwrap().decoded.push_back(Instant::now());
        gst::PadProbeReturn::Ok
    });
    pad("sink", "sink")?.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
        if maps {
            sample_bytes(info.buffer().unwrap());
        }
        let mut log = at_sink.lock().unwrap();
        let delay = log.decoded.pop_front().unwrap().elapsed();
        log.delays.push(delay);
        gst::PadProbeReturn::Ok
    });
    Some(log)
}

/// Wall and CPU time for a frame, the slowest stream's 99th-percentile delay in ms, the process's MB, and the
/// share of streams that got frames.
fn measure(clip: &str, elements: &str, streams: usize) -> Option<[f64; 5]> {
    let branch = |index| {
        format!(
            "multifilesrc name=file{index} loop=true ! h264parse ! nvh264dec name=decoder{index} ! {elements} \
             ! fakesink name=sink{index} enable-last-sample=false "
        )
    };
    let pipeline = gst::parse::launch(&(0..streams).map(branch).collect::<String>()).ok()?;
    let pipeline = pipeline.downcast::<gst::Pipeline>().ok()?;
    (0..streams).for_each(|index| pipeline.by_name(&format!("file{index}")).unwrap().set_property("location", clip));
    let logs = (0..streams).map(|index| watch(&pipeline, index, elements != ON_THE_GPU)).collect::<Option<Vec<_>>>()?;
    let stretch = |seconds| {
        let (start, cpu) = (Instant::now(), cpu_seconds());
        std::thread::sleep(Duration::from_secs_f64(seconds));
        let delays: Vec<_> = logs.iter().map(|log| std::mem::take(&mut log.lock().unwrap().delays)).collect();
        let frames = delays.iter().map(Vec::len).sum::<usize>() as f64;
        let late = |mut delays: Vec<Duration>| {
            delays.sort_unstable();
            Some(delays.get(delays.len() * 99 / 100)?.as_secs_f64() * 1e3)
        };
        let served: Vec<f64> = delays.into_iter().filter_map(late).collect();
        let slowest = served.iter().copied().reduce(f64::max)?;
        let [wall, cpu] = [start.elapsed().as_secs_f64(), cpu_seconds() - cpu].map(|time| time * 1e6 / frames);
        Some([wall, cpu, slowest, resident_megabytes(), served.len() as f64 / streams as f64])
    };
    let plays = pipeline.set_state(gst::State::Playing).is_ok() && pipeline.state(60.seconds()).0.is_ok();
    let figures = plays.then(|| [0.5, 1.5].map(stretch)[1]).flatten();
    pipeline.set_state(gst::State::Null).ok()?;
    figures
}

const ON_THE_GPU: &str = "video/x-raw(memory:CUDAMemory)";

pub fn many(session: &mut Session) {
    let clip = encode_clip("h264parse ! video/x-h264,stream-format=byte-stream");
    let small = Job::scale("NV12", HD, "RGB", (640, 360));
    let queue = "queue max-size-buffers=2";
    let contenders = [
        ("the decoder alone, on the GPU", ON_THE_GPU.into()),
        ("the decoder alone, to the host", "video/x-raw".into()),
        (
            "cudaconvertscale to small RGB",
            format!("cudaconvertscale ! {ON_THE_GPU},{} ! cudadownload ! video/x-raw ! {queue}", small.wanted()),
        ),
        ("gpuvision to small RGB", format!("{} ! {queue}", small.elements())),
        ("gpuvision to small RGB, by the host", format!("video/x-raw ! {} ! {queue}", small.elements())),
        ("gpuvision to the tensor", format!("{} ! {queue}", Job::tensor(HD, "bilinear2").elements())),
    ];
    let mut rows = Vec::new();
    for streams in [1, 4, 14, 64] {
        for (name, elements) in &contenders {
            let job = format!("{streams:02} × {name}");
            if session.wants(&job) {
                let figures = measure(&clip, elements, streams);
                rows.push(Row {
                    job,
                    cells: (0..4).map(|index| Some(figures?[index])).collect(),
                    ratio: figures.map(|all| all[4]),
                });
            }
        }
    }
    let columns = ["Wall time", "CPU time", "Slowest 99th percentile, ms", "MB", "Streams served"];
    session.report.table("Streams of 1080p H.264 from nvh264dec", &columns, rows);
    let _ = std::fs::remove_file(clip);
}
