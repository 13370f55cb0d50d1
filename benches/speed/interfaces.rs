//! The part of the benchmark that times each feature from gst-launch and from Python.

use std::process::{Command, Stdio};

use crate::Session;
use crate::drive::{Supply, Timing};
use crate::jobs::{BAYER, HDR10, Job, Operation, UHD};
use crate::parts::{input_for, plugin, row};
use crate::support::frame::Frame;

/// One frame over and over. `imagefreeze` takes no mosaic.
fn from_gst_launch(job: &Job, frame: &Frame, expected: f64) -> Option<f64> {
    let path = std::env::temp_dir().join(format!("gpuvision-frame-{}", std::process::id()));
    std::fs::write(&path, &frame.bytes).ok()?;
    let frames = ((3e5 / expected) as usize).max(20);
    let rest = format!(
        "num-buffers=1 caps={} ! imagefreeze num-buffers={frames} ! {} ! queue ! filesink location=/dev/null sync=false",
        frame.caps.to_string().replace(' ', ""),
        job.elements().replace(", ", ",").replace('"', "")
    );
    let mut command = Command::new("gst-launch-1.0");
    let output = command.args(["multifilesrc", &format!("location={}", path.display())]).args(rest.split(' ')).output();
    std::fs::remove_file(path).ok()?;
    // It reports the time from the first frame's arrival to the last's.
    let printed = String::from_utf8(output.ok().filter(|output| output.status.success())?.stdout).ok()?;
    let seconds: f64 = printed.split("ended after 0:00:").nth(1)?.lines().next()?.parse().ok()?;
    Some(seconds * 1e6 / frames as f64)
}

fn from_python(job: &Job, frame: &Frame) -> Option<Timing> {
    let mut command = Command::new(std::env::var_os("GST_PYTHON").unwrap_or("python3".into()));
    command.args([
        "-c",
        include_str!("app.py"),
        &frame.caps.to_string(),
        &frame.bytes.len().to_string(),
        &job.elements(),
    ]);
    serde_json::from_slice(&command.stderr(Stdio::inherit()).output().ok()?.stdout).ok()
}

pub fn all(session: &mut Session) {
    let jobs = [(426, 240), (1366, 768), UHD].into_iter().flat_map(|size| {
        [
            Job::convert("I420", "RGB", size),
            Job { from: "I420".into(), ..Job::tensor(size, "bilinear2") },
            Job::convert(HDR10, "NV12", size),
            Job::convert(BAYER, "RGBx", size),
            Job::new(Operation::Down, "RGB", size),
            Job::new(Operation::Integral, "GRAY8", size),
            Job { operation: Operation::Chain, ..Job::convert("NV12", "RGB_F32LE", size) },
        ]
    });
    let rows = session.select(jobs).into_iter().map(|job| {
        let frame = input_for(&job);
        let in_rust = plugin(&job, &frame, Supply::Recycled, true).timing.wall;
        let (launched, python) = (from_gst_launch(&job, &frame, in_rust), from_python(&job, &frame));
        let others = [launched, python.map(|timing| timing.wall)];
        let slowest = others.into_iter().flatten().fold(in_rust, f64::max);
        row(&job, [Some(in_rust), others[0], others[1], python.map(|timing| timing.cpu)], Some(in_rust), slowest)
    });
    let (columns, rows) = (["Rust", "gst-launch", "Python", "Its CPU time", "The slower's share"], rows.collect());
    session.report.table("Each interface, from recycled memory", &columns, rows);
}
