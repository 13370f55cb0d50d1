//! The parts of the benchmark that time whole uses: a file, many streams, and starting up.

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use gst::prelude::*;

use crate::check::{assert_right, resembles};
use crate::drive::{Stream, Supply, Timing, median, resident_megabytes, sample_bytes};
use crate::jobs::{HD, Job};
use crate::parts::{input_for, row};
use crate::report::Row;
use crate::support::clock::cpu_seconds;
use crate::{Session, peers};

pub const FIRST_FRAME: &str = "--first-frame";
const STREAMS: usize = 16;

/// The plugin's pipeline for the job, then each peer's.
fn contenders(session: &Session, job: &Job) -> Vec<(&'static str, String)> {
    let competing =
        peers::ELEMENTS.into_iter().take(if session.is_cpu() { 1 } else { 3 }).filter(|_| session.with_peers);
    let theirs = competing.filter_map(|peer| Some((peer, peers::stages(peer, job)?.join(" ! "))));
    [("gpuvision", job.elements())].into_iter().chain(theirs).collect()
}

fn compare(session: &mut Session, title: &str, job: &Job, time: impl Fn(&str, &str) -> Option<Timing>) {
    let timings: Vec<_> =
        contenders(session, job).into_iter().map(|(name, elements)| (name, time(name, &elements))).collect();
    let ours = timings[0].1.expect("the plugin should run").wall;
    let rows = timings.iter().map(|(name, timing)| Row {
        job: (*name).into(),
        cells: vec![timing.map(|timing| timing.wall), timing.map(|timing| timing.cpu)],
        ratio: timing.map(|timing| timing.wall / ours),
    });
    session.report.table(title, &["Wall time", "CPU time", "Relative time"], rows.collect());
}

/// Plays a pipeline that ends in `sink`, and calls back with each sample. `None` if it fails.
fn play(description: &str, location: Option<&str>, mut on_sample: impl FnMut(&gst::Sample)) -> Option<()> {
    let pipeline = gst::parse::launch_full(description, None, gst::ParseFlags::FATAL_ERRORS)
        .ok()?
        .downcast::<gst::Pipeline>()
        .ok()?;
    if let Some(location) = location {
        pipeline.by_name("file")?.set_property("location", location);
    }
    let sink = pipeline.by_name("sink")?.downcast::<gst_app::AppSink>().ok()?;
    let started = pipeline.set_state(gst::State::Playing).is_ok();
    while let Some(sample) = sink.try_pull_sample(gst::ClockTime::from_seconds(10 * u64::from(started))) {
        on_sample(&sample);
    }
    let ends = [gst::MessageType::Eos, gst::MessageType::Error];
    let end = pipeline.bus()?.timed_pop_filtered(gst::ClockTime::from_seconds(10), &ends);
    pipeline.set_state(gst::State::Null).ok()?;
    match end?.view() {
        gst::MessageView::Error(error) => {
            eprintln!("{description}: {}", error.error());
            None
        }
        _ => Some(()),
    }
}

/// Writes 1080p H.264 through these elements to a temporary file, and returns its path.
pub fn encode_clip(container: &str) -> String {
    let path = std::env::temp_dir().join(format!("gpuvision-bench-{}", std::process::id())).display().to_string();
    let encode = format!(
        "videotestsrc num-buffers=240 horizontal-speed=5 ! video/x-raw,format=I420,width=1920,height=1080 \
         ! openh264enc bitrate=6000000 ! tee name=t ! queue ! {container} ! filesink name=file t. ! queue ! appsink name=sink sync=false"
    );
    play(&encode, Some(&path), |_| ()).expect("openh264enc should make a clip");
    path
}

pub fn decode(session: &mut Session) {
    let own_clip = session.clip.is_none().then(|| encode_clip("h264parse ! mp4mux"));
    let clip = session.clip.clone().or(own_clip.clone()).unwrap();
    compare(
        session,
        "An H.264 file through decodebin, to BGR in an appsink",
        &Job::convert("NV12", "BGR", HD),
        |_, elements| {
            let description =
                format!("filesrc name=file ! decodebin ! {elements} ! appsink name=sink sync=false max-buffers=3");
            let mut arrivals = Vec::new();
            play(&description, Some(&clip), |sample| {
                sample_bytes(sample.buffer().unwrap());
                arrivals.push((Instant::now(), cpu_seconds()));
            })?;
            // The first frames pay for starting up.
            let (first, last, frames) = (arrivals.get(20)?, arrivals.last()?, (arrivals.len() - 21) as f64);
            Some(Timing {
                wall: (last.0 - first.0).as_secs_f64() * 1e6 / frames,
                cpu: (last.1 - first.1) * 1e6 / frames,
            })
        },
    );
    let _ = own_clip.map(std::fs::remove_file);
}

pub fn streams(session: &mut Session) {
    let job = Job::convert("NV12", "BGR", HD);
    let frame = input_for(&job);
    compare(session, "16 streams of 1080p NV12 → BGR at once", &job, |name, elements| {
        let open = |_| Stream::open(&format!("{elements} ! queue"), &frame, Supply::Pool, STREAMS);
        let mut streams = (0..STREAMS).map(open).collect::<Option<Vec<_>>>()?;
        let mut run_all = |duration| {
            let (start, cpu) = (Instant::now(), cpu_seconds());
            let frames: Option<usize> = std::thread::scope(|scope| {
                let threads: Vec<_> =
                    streams.iter_mut().map(|stream| scope.spawn(move || stream.run(duration))).collect();
                threads.into_iter().map(|thread| Some(thread.join().ok()??.0)).sum()
            });
            frames.map(|frames| Timing {
                wall: start.elapsed().as_secs_f64() * 1e6 / frames as f64,
                cpu: (cpu_seconds() - cpu) * 1e6 / frames as f64,
            })
        };
        let timing = run_all(Duration::from_millis(500)).and_then(|_| run_all(Duration::from_millis(1500)));
        let sample = streams[0].result()?;
        if name == "gpuvision" {
            assert_right(&job, &frame, &sample);
        }
        timing.filter(|_| resembles(&job, &frame, &sample))
    });
}

/// In a process of its own: prints the seconds to the first frame, and the memory after 100 and 1,000 frames.
pub fn first_frame(elements: &str) -> ExitCode {
    let (start, mut figures, mut frames) = (Instant::now(), Vec::new(), 0);
    let source = "videotestsrc num-buffers=1000 pattern=black ! video/x-raw,format=NV12,width=1920,height=1080";
    let description = format!("{source} ! {elements} ! queue ! appsink name=sink sync=false max-buffers=1");
    let played = play(&description, None, |sample| {
        sample_bytes(sample.buffer().unwrap());
        frames += 1;
        match frames {
            1 => figures.push(start.elapsed().as_secs_f64()),
            100 | 1000 => figures.push(resident_megabytes()),
            _ => {}
        }
    });
    println!("{figures:?}");
    if played.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub fn start(session: &mut Session) {
    let cache = std::env::temp_dir().join(format!("gpuvision-cache-{}", std::process::id()));
    let jobs = session.select([Job::convert("NV12", "BGR", HD), Job::tensor(HD, "bilinear2")]);
    let rows = jobs.iter().map(|job| {
        let run = || -> [f64; 3] {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.envs(["CUDA_CACHE_PATH", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR"].map(|name| (name, &cache)));
            let output = command.args([FIRST_FRAME, &job.elements()]).output().unwrap();
            serde_json::from_slice(&output.stdout).expect("the pipeline should run")
        };
        let (cold, runs) = (run()[0], [run(), run(), run()]);
        let _ = std::fs::remove_dir_all(&cache);
        let [warm, early, late] = [0, 1, 2].map(|figure| median(runs.iter().map(|run| run[figure]).collect()));
        row(job, [cold, warm, early, late].map(Some), Some(late), early)
    });
    let columns = ["Seconds to the first frame, cold", "Warm", "MB at frame 100", "MB at frame 1,000", "Growth"];
    let rows = rows.collect();
    session.report.table("Starting up", &columns, rows);
}
