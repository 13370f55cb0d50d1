//! Metas that are not GStreamer's basic ones, through crops, rotations and letterboxes.

use std::ffi::c_void;

use glib::translate::IntoGlib;

use crate::regions::{cropper, outputs_of, region_on, source_of};
use crate::rig::{Rig, Running, assert_mentions, function_in, init, warnings_on};
use crate::support::frame::{Frame, caps};

type Meta = *mut c_void;

/// `GstAnalyticsMtd`.
#[repr(C)]
struct Entry(u32, Meta);

/// Calls a function of the analytics library. Each argument is given with its type.
macro_rules! call {
    ($name:literal($($argument:expr => $type:ty),*) -> $result:ty) => {
        function_in::<extern "C" fn($($type),*) -> $result>(c"libgstanalytics-1.0.so.0", $name).map(|function| function($($argument),*))
    };
}

/// Adds a detection at 30, 20 of 40 × 10, which contains a classification.
fn add_detection(buffer: &mut gst::BufferRef) -> Meta {
    let meta = call!(c"gst_buffer_add_analytics_relation_meta"(buffer.as_mut_ptr() => *mut _) -> Meta).unwrap();
    let (label, entry) = (glib::Quark::from_str("cat").into_glib(), &raw mut *Box::leak(Box::new(Entry(0, meta))));
    call!(c"gst_analytics_relation_meta_add_od_mtd"(
        meta => Meta, label => u32, 30 => i32, 20 => i32, 40 => i32, 10 => i32, 0.75 => f32, entry => *mut Entry) -> i32);
    call!(c"gst_analytics_relation_meta_add_one_cls_mtd"(meta => Meta, 0.5 => f32, label => u32, entry => *mut Entry) -> i32);
    call!(c"gst_analytics_relation_meta_set_relation"(meta => Meta, CONTAINS => u32, 0 => u32, 1 => u32) -> i32);
    meta
}

const ONE_BLOB: &str = "videotestsrc num-buffers=3 pattern=ball ! video/x-raw,format=BGRx ! gpublobdetect max-blobs=1";
const CONTAINS: u32 = 1 << 2;

fn meta_on(buffer: &gst::BufferRef) -> Meta {
    call!(c"gst_buffer_get_analytics_relation_meta"(buffer.as_mut_ptr() => *mut _) -> Meta).unwrap()
}

#[test]
#[ignore = "needs GStreamer 1.24"]
fn detections_move_with_the_picture() {
    init();
    let frame = Frame::blank(&caps("GRAY8", 200, 100));
    let cases = [
        ("gpuwarp roll=-90", "", [120, -20, 10, 40]),
        ("gpuconvertscale fit=contain", ",width=400,height=400", [60, 140, 80, 20]),
        ("gpuconvertscale crop-left=20 crop-top=5", "", [10, 15, 40, 10]),
        ("gpuconvertscale video-direction=horiz", "", [130, 20, 40, 10]),
        ("gpuconvertscale video-direction=90r crop-left=20", "", [70, 10, 10, 40]),
        ("gpucolorconvert", ",format=RGB", [30, 20, 40, 10]),
        ("gpupyrdown", "", [15, 10, 20, 5]),
        ("gpupyrup", "", [60, 40, 80, 20]),
        ("gpuintegral", "", [30, 20, 40, 10]),
        ("gpupyramid", "", [30, 20, 40, 10]),
    ];
    for (element, fields, wanted) in cases {
        let (mut rig, mut input) =
            (Rig::new(&format!("{element} ! capsfilter caps=video/x-raw{fields}")), frame.buffer());
        add_detection(input.make_mut());
        let output = rig.pass(&frame.caps, input);
        let (meta, mut place, mut confidence) = (meta_on(&output), [0; 4], 0.0);
        let ([x, y, width, height], entry) = (place.each_mut(), Entry(0, meta));
        call!(c"gst_analytics_od_mtd_get_location"(&entry => &Entry, x => &mut i32, y => &mut i32, width => &mut i32,
            height => &mut i32, &mut confidence => &mut f32) -> i32);
        let label = call!(c"gst_analytics_od_mtd_get_obj_type"(&entry => &Entry) -> u32);
        let relation = call!(c"gst_analytics_relation_meta_get_relation"(meta => Meta, 0 => u32, 1 => u32) -> u32);
        let cat = glib::Quark::from_str("cat").into_glib();
        assert_eq!((place, confidence, label, relation), (wanted, 0.75, Some(cat), Some(CONTAINS)), "{element}");
        assert!(warnings_on(&rig.bus).is_empty());
    }
}

#[test]
#[ignore = "needs GStreamer 1.24"]
fn detections_are_cut_out_unless_the_frame_has_region_metas() {
    init();
    let (frame, mut rig) = (Frame::blank(&caps("GRAY8", 200, 100)), cropper("", "GRAY8,width=20"));
    let mut input = frame.buffer();
    let (meta, dog) = (add_detection(input.make_mut()), glib::Quark::from_str("dog").into_glib());
    call!(c"gst_analytics_relation_meta_add_od_mtd"(meta => Meta, dog => u32, -10 => i32, 90 => i32, 30 => i32, 40 => i32,
        0.5 => f32, &mut Entry(0, meta) => &mut Entry) -> i32);
    let outputs = outputs_of(&mut rig, &frame.caps, input.clone());
    let seen: Vec<_> = outputs.iter().map(|output| (region_on(output), source_of(output, (20.0, 20.0)))).collect();
    let whole = (0, 0, 20, 20);
    assert_eq!(seen, [(("cat".into(), 0, whole), (30, 20, 40, 10)), (("dog".into(), 2, whole), (0, 90, 20, 10))]);
    let region = outputs[0].meta::<gst_video::VideoRegionOfInterestMeta>().unwrap();
    assert_eq!(region.param("detection").unwrap().get("confidence"), Ok(0.75));
    assert!(meta_on(&outputs[0]).is_null() && warnings_on(&rig.bus).is_empty());

    gst::prelude::ObjectExt::set_property(&rig.element("it"), "types", "dog,face");
    assert_eq!(outputs_of(&mut rig, &frame.caps, input.clone()).len(), 1);
    crate::support::regions::mark(input.make_mut(), "face", &[(1, 2, 3, 4)]);
    let [only] = &outputs_of(&mut rig, &frame.caps, input)[..] else { panic!("there should be one output") };
    assert_eq!(region_on(only).0, "face");
}

#[test]
#[ignore = "needs GStreamer 1.24"]
fn detections_are_written_for_blobs() {
    let sample = Running::start(&format!("{ONE_BLOB} ! appsink name=sink")).pull("sink").unwrap();
    let (buffer, mut place) = (sample.buffer().unwrap(), [0; 4]);
    let ([x, y, width, height], entry) = (place.each_mut(), Entry(0, meta_on(buffer)));
    call!(c"gst_analytics_od_mtd_get_location"(&entry => &Entry, x => &mut u32, y => &mut u32, width => &mut u32,
        height => &mut u32, &mut 0.0 => &mut f32) -> i32);
    assert_eq!(buffer.meta::<gst_video::VideoRegionOfInterestMeta>().unwrap().rect(), place.into());
    let label = call!(c"gst_analytics_od_mtd_get_obj_type"(&entry => &Entry) -> u32);
    assert_eq!(label, Some(glib::Quark::from_str("blob").into_glib()));
}

#[test]
#[ignore = "needs GStreamer 1.28"]
fn tracking_follows_a_blob() {
    let pipeline = Running::start(&format!("{ONE_BLOB} ! ioutracker ! appsink name=sink sync=false"));
    let track = |sample: gst::Sample| {
        let (entry, mut id) = (Entry(1, meta_on(sample.buffer().unwrap())), u64::MAX);
        assert_eq!(call!(c"gst_analytics_relation_get_length"(entry.1 => Meta) -> usize), Some(2));
        call!(c"gst_analytics_tracking_mtd_get_info"(&entry => &Entry, &mut id => &mut u64, &mut 0 => &mut u64,
            &mut 0 => &mut u64, &mut 0 => &mut i32) -> i32);
        id
    };
    let ids: Vec<_> = std::iter::from_fn(|| pipeline.pull("sink")).map(track).collect();
    assert!(ids[0] != u64::MAX && ids == [ids[0]; 3], "{ids:?}");
}

#[test]
#[ignore = "needs GStreamer 1.26"]
fn oriented_boxes_and_masks_follow_a_flip_or_are_reported() {
    init();
    let (frame, mut rig) = (Frame::blank(&caps("GRAY8", 200, 100)), Rig::new("gpuconvertscale video-direction=horiz"));
    let mut input = frame.buffer();
    let meta = add_detection(input.make_mut());
    call!(c"gst_analytics_relation_meta_add_oriented_od_mtd"(meta => Meta, 1 => u32, 10 => i32, 20 => i32, 30 => i32,
        40 => i32, 0.25 => f32, 1.0 => f32, &mut Entry(0, meta) => &mut Entry) -> i32);
    let output = rig.pass(&frame.caps, input);
    let (mut place, mut angle) = ([0; 4], 0.0);
    let [x, y, width, height] = place.each_mut();
    call!(c"gst_analytics_od_mtd_get_oriented_location"(&Entry(2, meta_on(&output)) => &Entry, x => &mut i32, y => &mut i32,
        width => &mut i32, height => &mut i32, &mut angle => &mut f32, &mut 0.0 => &mut f32) -> i32);
    assert_eq!((place, angle), ([160, 20, 30, 40], -0.25));
    let cut_out = outputs_of(&mut cropper("", "GRAY8,width=20"), &frame.caps, output);
    assert_eq!(source_of(&cut_out[1], (20.0, 20.0)), (6, 17, 38, 46), "the rectangle around the box, before the flip");

    let (mut input, mask) = (frame.buffer(), Frame::blank(&caps("GRAY8", 4, 4)).restrided(0, 0, false));
    let (meta, mask) = (add_detection(input.make_mut()), glib::translate::IntoGlibPtr::into_glib_ptr(mask));
    call!(c"gst_analytics_relation_meta_add_segmentation_mtd"(meta => Meta, mask => *mut gst::ffi::GstBuffer, 0 => u32,
        1 => usize, &mut 0 => &mut u32, 30 => i32, 20 => i32, 40 => u32, 10 => u32, &mut Entry(0, meta) => &mut Entry) -> i32);
    let is_kept = !meta_on(&rig.pass(&frame.caps, input)).is_null();
    assert_eq!((is_kept, warnings_on(&rig.bus).len()), if gst::version().1 >= 28 { (true, 0) } else { (false, 1) });
}

#[test]
fn a_meta_that_cannot_follow_is_dropped_with_one_warning() {
    init();
    gst::meta::CustomMeta::register_with_transform("TestOutlineMeta", &["video", "size"], |_, _, _, _| false);
    let (frame, mut rig) = (Frame::blank(&caps("GRAY8", 20, 10)), Rig::new("gpuconvertscale crop-left=4"));
    for _ in 0..3 {
        let mut input = frame.restrided(0, 0, false);
        gst::meta::CustomMeta::add(input.make_mut(), "TestOutlineMeta").unwrap();
        assert!(gst::meta::CustomMeta::from_buffer(&rig.pass(&frame.caps, input), "TestOutlineMeta").is_err());
    }
    let [warning] = &warnings_on(&rig.bus)[..] else { panic!("there should be one warning") };
    assert_mentions(warning, &["TestOutlineMeta", "dropped"]);
}
