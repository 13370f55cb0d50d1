//! The long cases, which `scripts/soak` runs one to a process. They print their figures.

use std::time::{Duration, Instant};

use gst::prelude::*;
use gstgpuvision::hooks::{Counter, Hooks};
use gstgpuvision::{DeviceKind, FrameView};

use crate::contract::SUBJECTS;
use crate::rig::{Rig, Running, init, seeded};
use crate::support::clock::cpu_seconds;
use crate::support::filters::up;
use crate::support::frame::{Frame, caps};

fn hooks() -> &'static Hooks {
    init();
    Hooks::of(&std::env::var("GST_GPUVISION_DEVICE").unwrap_or_default())
}

/// Host kB, device bytes, threads and descriptors.
pub fn footprint() -> [i64; 4] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| status.split(name).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    [
        field("VmRSS:"),
        hooks().read(Counter::LiveBytes),
        field("Threads:"),
        std::fs::read_dir("/proc/self/fd").unwrap().count() as i64,
    ]
}

fn assert_level(what: &str, early: [i64; 4], late: [i64; 4]) {
    println!("{what}: host kB, device bytes, threads and descriptors went from {early:?} to {late:?}");
    assert!((0..4).all(|index| late[index] - early[index] <= [8192, 1 << 20, 2, 0][index]));
}

const EVERYTHING: &str = "video/x-raw,format=NV12,width=160,height=120 ! gpublobdetect ! gpucolorconvert ! video/x-raw,format=BGRx \
    ! gpuconvertscale fit=contain ! video/x-raw,format=BGR,width=128,height=128 ! queue max-size-buffers=2 ! gpupyrup ! gpupyramid kind=laplacian ! gpupyrcollapse ! gpupyrdown ! gpuintegral \
    ! appsink name=sink sync=false max-buffers=2";

#[test]
#[ignore = "long"]
fn many_pipelines_start_at_once() {
    init();
    let run = || Running::start(&format!("videotestsrc num-buffers=20 pattern=ball ! {EVERYTHING}")).frames("sink");
    let results: Vec<Vec<Frame>> =
        std::thread::scope(|scope| [(); 32].map(|()| scope.spawn(run)).map(|thread| thread.join().unwrap()).into());
    let builds = hooks().read(Counter::Builds);
    let alone = run();
    assert!(
        alone.len() == 20
            && results.iter().all(|frames| frames.iter().map(|f| &f.bytes).eq(alone.iter().map(|f| &f.bytes)))
    );

    // Another context builds each program again, once.
    let selector = crate::rig::own_context("alone");
    let description = EVERYTHING
        .split(" ! ")
        .map(|part| if part.starts_with("gpu") { format!("{part} device={selector}") } else { part.into() });
    Running::start(&format!("videotestsrc num-buffers=1 ! {}", description.collect::<Vec<_>>().join(" ! ")))
        .frames("sink");
    println!("32 pipelines: {} context, {builds} builds", hooks().read(Counter::Contexts));
    assert_eq!((hooks().read(Counter::Contexts), builds), (1, Hooks::of(&selector).read(Counter::Builds)));
}

#[test]
#[ignore = "long"]
fn many_frames_leak_nothing() {
    let pipeline = Running::start(&format!("videotestsrc pattern=ball ! {EVERYTHING}"));
    let after = |frames: usize| {
        (0..frames).for_each(|_| drop(pipeline.pull("sink").unwrap().buffer().unwrap().map_readable().unwrap()));
        footprint()
    };
    assert_level("100,000 frames", after(10_000), after(90_000));
}

#[test]
#[ignore = "long"]
fn many_cycles_leak_nothing() {
    let after = |cycles: usize| {
        for _ in 0..cycles {
            let pipeline = Running::start(&format!("videotestsrc pattern=ball ! {EVERYTHING}"));
            pipeline.pull("sink").unwrap();
            pipeline.0.seek_simple(gst::SeekFlags::FLUSH, 5.seconds()).unwrap();
            assert!(pipeline.pull("sink").unwrap().buffer().unwrap().map_readable().is_ok());
        }
        footprint()
    };
    assert_level("500 cycles", after(100), after(400));
    assert_eq!(hooks().read(Counter::LiveBytes), 0);
}

#[test]
#[ignore = "long"]
fn waiting_leaves_the_cpu_free() {
    let share_of_a_core = |pause: &dyn Fn()| {
        let (start, cpu) = (Instant::now(), cpu_seconds());
        pause();
        (cpu_seconds() - cpu) / start.elapsed().as_secs_f64()
    };
    init();
    // A CPU device's kernels count too, so it gets little to do.
    let has_gpu = gstgpuvision::list_devices().unwrap().iter().any(|device| device.kind != DeviceKind::Cpu);
    let size = if has_gpu { "width=1920,height=1080" } else { "width=320,height=180" };
    // One still frame, so that the source itself costs nothing.
    let pipeline = Running::start(&format!(
        "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,{size} ! imagefreeze is-live=true \
         ! video/x-raw,framerate=30/1 ! gpucolorconvert ! video/x-raw,format=BGR ! appsink name=sink"
    ));
    let frames =
        |count| (0..count).for_each(|_| drop(pipeline.pull("sink").unwrap().buffer().unwrap().map_readable().unwrap()));
    frames(90);
    let live = share_of_a_core(&|| frames(90));
    pipeline.0.set_state(gst::State::Paused).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    let paused = share_of_a_core(&|| std::thread::sleep(Duration::from_secs(2)));
    println!("live at 30 frames a second: {:.2}% of a core; paused: {:.2}%", 100.0 * live, 100.0 * paused);
    assert!(live < 0.05 && paused < 0.003);
}

#[test]
#[ignore = "long"]
fn a_frame_over_2_gib_is_right() {
    let frame = Frame::random(&caps("RGBA_F32LE", 8192, 4320), &mut seeded(120));
    let mut rig = Rig::new("gpupyrup");
    let doubled = rig.pass(&frame.caps, frame.buffer());
    let (doubled_caps, size) = (rig.output_caps(), doubled.size());
    let view = FrameView::<f32>::new(&doubled, &doubled_caps).unwrap();
    let exact: Vec<_> = frame.band(4316..4320).iter().map(|grid| up(grid, (16384, 8))).collect();
    let last_rows = || (4..8).flat_map(|y| (0..16384).map(move |x| (x, y)));
    for (x, y) in last_rows() {
        assert!(
            view.pixel(x, 8632 + y)
                .iter()
                .zip(&exact)
                .all(|(&got, exact)| (f64::from(got) - exact.at(x as usize, y as usize)).abs() < 1e-6)
        );
    }
    let mut rig = crate::conversions::converter("", "BGRA_F32LE");
    let swapped = rig.pass(&doubled_caps, doubled.clone());
    let swapped = FrameView::<f32>::new(&swapped, &rig.output_caps()).unwrap();
    assert!(last_rows().all(|(x, y)| swapped.pixel(x, 8632 + y)[0] == view.pixel(x, 8632 + y)[2]));
    println!("a frame of {size} bytes was written and read");
}

#[test]
#[ignore = "long"]
fn memory_grows_in_step_with_the_pixels() {
    init();
    for subject in SUBJECTS {
        let per_pixel = [(1024, 1024), (4096, 4096), (32_768, 128), (128, 32_768)].map(|(width, height)| {
            let (mut rig, frame) = (subject.rig(), Frame::blank(&caps("GRAY8", width, height)));
            let output = rig.pass(&frame.caps, frame.buffer());
            assert!(output.map_readable().is_ok());
            hooks().read(Counter::LiveBytes) as f64 / (width * height) as f64
        });
        println!("{}: {per_pixel:.1?} bytes a pixel", subject.elements);
        assert!(per_pixel.iter().all(|&bytes| bytes < 1.5 * per_pixel[0]));
    }
}
