//! How frames move: how often they cross the link, and when memory is allocated or pinned.

use gst::prelude::*;
use gstgpuvision::hooks::{Counter, Hooks};

use crate::conversions::check;
use crate::pyramids::{check_down, check_up};
use crate::rig::{Rig, Running, own_context, seeded};
use crate::support::colour::Options;
use crate::support::frame::{Frame, caps};

fn counted(label: &str) -> (String, &'static Hooks) {
    let selector = own_context(&format!("discrete+{label}"));
    let hooks = Hooks::of(&selector);
    (selector, hooks)
}

#[test]
fn a_chain_makes_one_upload_and_one_download_and_stops_allocating() {
    let (selector, hooks) = counted("chain");
    let mut rig = Rig::new(&format!(
        "gpucolorconvert device={selector} ! video/x-raw,format=RGBA ! queue ! gpupyrup device={selector} ! tee ! queue ! gpuintegral device={selector}"
    ));
    let mut rng = seeded(90);
    let mut run = |frames: i64| {
        let read = || {
            [Counter::UploadedBytes, Counter::DownloadedBytes, Counter::Allocations].map(|counter| hooks.read(counter))
        };
        let before = read();
        for _ in 0..frames {
            let frame = Frame::random(&caps("NV12", 96, 64), &mut rng);
            let input = rig.pooled(&frame);
            rig.run_buffer(&frame.caps, input);
        }
        [0, 1, 2].map(|index| read()[index] - before[index])
    };
    // A tee hides the next element, so the first few doubled frames are fetched in vain.
    assert!(run(20)[1] <= 192 * 128 * (20 * 16 + 3 * 4));
    let [uploaded, downloaded, _] = run(100);
    assert_eq!((uploaded, downloaded), (100 * 96 * 64 * 3 / 2, 100 * 192 * 128 * 16));
    // Each queue needs one more frame the first time that its thread is slow to let go of one.
    assert!((0..5).any(|_| run(100)[2] == 0));
}

#[test]
fn frames_that_nobody_maps_are_not_downloaded_and_do_not_pile_up() {
    let (selector, hooks) = counted("unmapped");
    let pipeline = Running::start(&format!(
        "videotestsrc num-buffers=300 ! video/x-raw,format=GRAY8,width=64,height=64 ! gpupyrup device={selector} ! fakesink"
    ));
    pipeline.finish().unwrap();
    assert_eq!(hooks.read(Counter::DownloadedBytes), 3 * 128 * 128, "only the first frames are fetched");
    assert!(hooks.read(Counter::Allocations) <= 12);
    drop(pipeline);
    assert_eq!(hooks.read(Counter::LiveBytes), 0);
}

#[test]
fn recycled_foreign_memory_is_pinned_until_it_is_freed() {
    let (selector, hooks) = counted("pins");
    let (mut rig, mut rng) = (Rig::new(&format!("gpupyrdown device={selector}")), seeded(91));
    let caps = caps("GRAY8", 640, 480);
    for _ in 0..5 {
        rig.run(&Frame::blank(&caps));
    }
    assert_eq!(hooks.read(Counter::PinnedBytes), 0);
    let mut recycled = Frame::blank(&caps).buffer();
    for _ in 0..6 {
        let frame = Frame::random(&caps, &mut rng);
        recycled.get_mut().unwrap().copy_from_slice(0, &frame.bytes).unwrap();
        check_down(&frame, &rig.run_buffer(&caps, recycled.clone()));
    }
    drop(rig);
    assert_eq!(hooks.read(Counter::PinnedBytes), 640 * 480);
    drop(recycled);
    assert_eq!(hooks.read(Counter::PinnedBytes), 0);
}

/// The second frame reuses the first one's memory, so a stripe that is missed shows.
#[test]
fn large_frames_are_right_in_stripes() {
    let mut rng = seeded(92);
    let cases = [
        ("gpucolorconvert ! capsfilter caps=video/x-raw,format=BGR", "NV12"),
        (
            "gpucolorconvert ! capsfilter caps=video/x-raw,format=NV12,chroma-site=cosited",
            "BGRA,interlace-mode=interleaved",
        ),
        ("gpupyrup", "NV12"),
        ("gpupyrdown", "RGBA"),
    ];
    for (elements, format) in cases {
        let (mut rig, caps) = (Rig::new(elements), caps(format, 2047, 1203));
        rig.run(&Frame::random(&caps, &mut rng));
        let frame = Frame::random(&caps, &mut rng);
        let input = rig.pooled(&frame);
        let result = rig.run_buffer(&caps, input);
        match elements {
            "gpupyrup" => check_up(&frame, &result),
            "gpupyrdown" => check_down(&frame, &result),
            _ => check(&frame, &result, Options::default()),
        }
    }
}

#[test]
fn memory_from_another_context_and_parts_of_our_own_are_read() {
    let frame = Frame::random(&caps("GRAY8", 64, 48), &mut seeded(93));
    let there_and_back = |device: &str| Rig::new(&format!("gpupyrup ! gpupyrdown {device}")).run(&frame).bytes;
    assert_eq!(there_and_back(&format!("device={}", own_context("other"))), there_and_back(""));

    let mut up = Rig::new("gpupyrup");
    let lower_half =
        up.pass(&frame.caps, frame.buffer()).copy_region(gst::BufferCopyFlags::MEMORY, 128 * 48..).unwrap();
    let result = Rig::new("gpupyrdown").run_buffer(&caps("GRAY8", 128, 48), lower_half.clone());
    check_down(&Frame::from_buffer(&caps("GRAY8", 128, 48), &lower_half), &result);
}

#[test]
fn a_frame_changed_on_the_host_is_uploaded_again() {
    let mut rng = seeded(94);
    let (mut first, mut second) = (Rig::new("gpupyrup"), Rig::new("gpupyrdown"));
    for _ in 0..3 {
        let (source, drawn) =
            (Frame::random(&caps("GRAY8", 32, 32), &mut rng), Frame::random(&caps("GRAY8", 64, 64), &mut rng));
        let mut between = first.pass(&source.caps, source.buffer());
        second.pass(&drawn.caps, between.clone());
        between.get_mut().unwrap().copy_from_slice(0, &drawn.bytes).unwrap();
        check_down(&drawn, &second.run_buffer(&drawn.caps, between));
    }
}

#[test]
fn the_pool_supplies_its_own_size_and_memory() {
    let (mut rig, caps) = (Rig::new("gpupyrup"), caps("XYZ", 5, 3));
    rig.set_caps(&caps);
    let mut query = gst::query::Allocation::new(Some(&caps), true);
    assert!(rig.harness.srcpad().unwrap().peer_query(&mut query));
    let (pool, size, _, most) = query.allocation_pools().next().unwrap();
    let pool = pool.unwrap();
    assert_eq!((size, most, pool.has_option("GstBufferPoolOptionVideoAlignment")), (48, 0, false));
    let mut config = pool.config();
    config.set_params(Some(&caps), 0, 0, 0);
    config.add_option("GstBufferPoolOptionVideoMeta");
    pool.set_config(config).unwrap();
    pool.set_active(true).unwrap();
    assert_eq!(*pool.acquire_buffer(None).unwrap().map_readable().unwrap(), [0; 48]);
    pool.set_active(false).unwrap();
}
