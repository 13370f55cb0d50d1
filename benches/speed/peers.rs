//! The peers: GStreamer's own elements here, and the libraries through `peers.py`.

use std::process::{Command, Stdio};

use crate::check::resembles;
use crate::drive::{Supply, Timing, measure};
use crate::jobs::{BAYER, Job, Operation, Scaled};
use crate::support::frame::Frame;

pub const ELEMENTS: [&str; 3] = ["videoconvertscale", "cudaconvertscale", "glcolorconvert"];

/// A peer's pipeline for the job, as its stages. Their resizers stand in for the pyramid filters.
pub fn stages(peer: &str, job: &Job) -> Option<Vec<String>> {
    let (width, height) = job.size;
    let wanted = match job.operation {
        Operation::Convert | Operation::Scale => job.wanted(),
        Operation::Up => format!("format={},width={},height={}", job.from, 2 * width, 2 * height),
        Operation::Down => format!("format={},width={},height={}", job.from, width / 2, height / 2),
        _ => return None,
    };
    // GStreamer's own elements know none of the added formats.
    if !job.to.is_empty()
        && gst_video::VideoFormat::from_string(job.to.split(',').next()?) == gst_video::VideoFormat::Unknown
    {
        return None;
    }
    if job.from == BAYER {
        return (peer == "videoconvertscale")
            .then(|| vec![format!("bayer2rgb ! capsfilter caps=video/x-raw,{wanted}")]);
    }
    let filter = |memory: &str| format!("capsfilter caps=\"video/x-raw{memory},{wanted}\"");
    let gl = match job.operation {
        Operation::Convert => "glcolorconvert",
        Operation::Scale => "glcolorconvert ! glcolorscale ! glcolorconvert",
        _ => "glcolorscale",
    };
    // Each scales with its default two taps, but for videoconvertscale, which can be asked for ours.
    let (mut before, mut gl, mut method) = (String::new(), gl.to_owned(), String::new());
    if let Some(Scaled { method: ours, rotation, crop: crop @ [left, right, top, bottom], .. }) = &job.scaled {
        method = format!("method={ours} add-borders=false");
        if *crop != [0; 4] {
            before = format!("videocrop left={left} right={right} top={top} bottom={bottom} ! ");
        }
        if *rotation != "identity" && peer == "glcolorconvert" {
            gl = format!("glcolorconvert ! glvideoflip video-direction={rotation} ! glcolorconvert");
        } else if *rotation != "identity" {
            before += &format!("videoflip video-direction={rotation} ! ");
        }
    }
    Some(match peer {
        "videoconvertscale" => vec![format!("{before}videoconvertscale n-threads=0 {method} ! {}", filter(""))],
        "cudaconvertscale" => {
            vec![
                format!("{before}cudaupload"),
                format!("cudaconvertscale ! {}", filter("(memory:CUDAMemory)")),
                format!("cudadownload ! {}", filter("")),
            ]
        }
        _ => vec![
            format!("{before}glupload"),
            format!("{gl} ! {}", filter("(memory:GLMemory)")),
            format!("gldownload ! {}", filter("")),
        ],
    })
}

/// The lower wall time and the lower CPU time of the peer's runs with and without queues.
pub fn element(peer: &str, job: &Job, frame: &Frame, supply: Supply) -> Option<Timing> {
    let stages = stages(peer, job)?;
    let short_queue = " ! queue max-size-buffers=3 max-size-bytes=0 max-size-time=0";
    let pipelines = [stages.join(" ! "), stages.join(&format!("{short_queue} ! ")) + short_queue];
    let outcomes = pipelines.iter().filter_map(|pipeline| measure(pipeline, frame, supply));
    let right = outcomes.filter(|outcome| {
        let is_right = resembles(job, frame, &outcome.sample);
        if !is_right {
            eprintln!("{peer} gave the wrong picture for {job}");
        }
        is_right
    });
    right.map(|outcome| outcome.timing).reduce(|a, b| Timing { wall: a.wall.min(b.wall), cpu: a.cpu.min(b.cpu) })
}

/// One timing for each job from a peer in `peers.py`, where the machine has it and it has the operation.
pub fn library(session: &crate::Session, peer: &str, jobs: &[Job]) -> Vec<Option<Timing>> {
    let run = || {
        let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(python);
        command.args(["-c", include_str!("peers.py"), peer, &serde_json::to_string(jobs).ok()?]);
        let output = command
            .env("OPENCV_OPENCL_DEVICE", if session.is_cpu() { ":CPU:" } else { ":GPU:" })
            .stderr(Stdio::inherit())
            .output();
        serde_json::from_slice(&output.ok()?.stdout).ok()
    };
    session.with_peers.then(run).flatten().unwrap_or_else(|| vec![None; jobs.len()])
}
