//! Frames from NVIDIA's decoders. `scripts/check-cuda` runs the tests that need one.

use std::hash::{DefaultHasher, Hash, Hasher};

use gst::prelude::*;
use gstgpuvision::CudaMap;
use gstgpuvision::hooks::{Counter, Hooks};

use crate::regions::outputs_of;
use crate::rig::{Rig, Running, assert_mentions, function_in, own_context};
use crate::soak::footprint;
use crate::support::frame::{Frame, caps};

const H264: &str = "I420 ! openh264enc gop-size=10 ! h264parse";
const DEEP_HEVC: &str = "I420_10LE ! x265enc speed-preset=ultrafast key-int-max=10 ! h265parse";
const TO_RGB: &str = "gpuconvertscale name=it device=DEVICE ! video/x-raw,format=RGB,width=200,height=120";
/// Three rounds of eight streams then make 100,800 frames.
const LAPS: usize = 210;

/// Twenty frames at each size, in a file.
fn clip(name: &str, encoder: &str, sizes: &[(u32, u32)], container: &str) -> String {
    let path = std::env::temp_dir().join(format!("gpuvision-{}-{name}", std::process::id())).display().to_string();
    for (width, height) in sizes {
        let pipeline = Running::prepare(&format!(
            "videotestsrc num-buffers=20 horizontal-speed=7 ! video/x-raw,width={width},height={height},format={encoder} \
             ! {container} ! filesink name=file append={}",
            sizes.len() > 1
        ));
        pipeline.element::<gst::Element>("file").set_property("location", &path);
        pipeline.play();
        pipeline.finish().unwrap();
    }
    path
}

fn play(source: &str, path: &str, elements: &str, device: &str) -> Running {
    let elements = elements.replace("DEVICE", device);
    let pipeline =
        Running::prepare(&format!("{source} ! {elements} ! queue ! appsink name=sink sync=false max-buffers=2"));
    pipeline.element::<gst::Element>("file").set_property("location", path);
    pipeline.play();
    pipeline
}

fn hash(sample: &gst::Sample) -> u64 {
    let mut hasher = DefaultHasher::new();
    let frame = Frame::from_sample(sample);
    // A decoder leaves anything between its rows.
    for (index, plane) in frame.planes.iter().enumerate() {
        (0..plane.rows).for_each(|y| frame.row(index, y).hash(&mut hasher));
    }
    hasher.finish()
}

fn hashes(pipeline: &Running) -> Vec<u64> {
    std::iter::from_fn(|| pipeline.pull("sink")).map(|sample| hash(&sample)).collect()
}

fn takes_cuda(pipeline: &Running) -> bool {
    let caps = pipeline.element::<gst::Element>("it").static_pad("sink").unwrap().current_caps().unwrap();
    caps.features(0).unwrap().contains("memory:CUDAMemory")
}

#[test]
#[ignore = "needs NVIDIA's decoder"]
fn both_paths_give_the_same_bytes_through_size_changes() {
    let (device, sizes) = (own_context("paths"), [(640, 360), (1282, 722), (320, 180)]);
    let jobs = [
        TO_RGB,
        "gpucolorconvert name=it device=DEVICE ! video/x-raw,format={NV12,P010_10LE}",
        "gpuregioncrop name=it device=DEVICE regions=tiles tile-width=400 ! video/x-raw,format=RGB,width=200",
        "gpupyrdown name=it device=DEVICE",
        "gpuintegral name=it device=DEVICE",
        "gpublobdetect name=it device=DEVICE ! gpupyrup device=DEVICE",
    ];
    for (encoder, codec) in [(H264, "h264"), (DEEP_HEVC, "h265")] {
        let path = clip(codec, encoder, &sizes, &format!("video/x-{codec},stream-format=byte-stream"));
        let decoder = format!("filesrc name=file ! {codec}parse ! nv{codec}dec");
        for elements in jobs {
            let by_host = hashes(&play(&format!("{decoder} ! video/x-raw"), &path, elements, &device));
            let uploaded = Hooks::of(&device).read(Counter::UploadedBytes);
            let pipeline = play(&decoder, &path, elements, &device);
            let direct = hashes(&pipeline);
            let differing: Vec<_> =
                (0..by_host.len()).filter(|&index| direct.get(index) != by_host.get(index)).collect();
            assert_eq!((direct.len(), differing), (by_host.len(), vec![]), "{codec}: {elements}");
            // NVIDIA's HEVC decoder drops a few frames at each change of size.
            assert!(direct.len() > 40, "{codec}: {} frames", direct.len());
            assert!(takes_cuda(&pipeline) && Hooks::of(&device).read(Counter::UploadedBytes) == uploaded, "{elements}");
        }
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_device_that_cannot_share_is_not_offered_cuda_frames() {
    let device = own_context("other-driver");
    if gst::ElementFactory::make("nvh264dec").build().is_err() && glib::Type::from_name("GstCudaContext").is_none() {
        // The sign that NVIDIA's elements are loaded.
        #[derive(Clone, glib::Boxed)]
        #[boxed_type(name = "GstCudaContext")]
        struct Posed;
        Posed::static_type();
    }
    for element in ["gpuconvertscale", "gpupyrdown", "gpuintegral", "gpublobdetect"] {
        let pipeline = Running::prepare(&format!(
            "{element} name=it device={device} ! gpupyrup device={device} ! video/x-raw ! fakesink"
        ));
        let pad = pipeline.element::<gst::Element>("it").static_pad("sink").unwrap();
        let offers_cuda = || pad.query_caps(None).to_string().contains("memory:CUDAMemory");
        assert!(offers_cuda(), "{element} could not be linked to a decoder");
        pipeline.play();
        assert!(!offers_cuda(), "{element}");
    }
}

/// gst-launch-1.0 links in a fresh process, before any element has made a CUDA context.
#[test]
#[ignore = "needs NVIDIA's decoder"]
fn a_cuda_caps_filter_links_before_the_decoder_has_started() {
    let path = clip("filter", H264, &[(320, 180)], "mp4mux");
    let elements = "! qtdemux ! h264parse ! nvh264dec ! video/x-raw(memory:CUDAMemory) ! gpuconvertscale \
        ! video/x-raw,format=RGB ! fakesink";
    let mut launch = std::process::Command::new("gst-launch-1.0");
    let output =
        launch.args(["filesrc", &format!("location={path}")]).args(elements.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    std::fs::remove_file(path).unwrap();
}

/// The other branch downloads each frame, which clears the flag that says it is still being written.
#[test]
#[ignore = "needs NVIDIA's decoder"]
fn frames_behind_a_tee_are_whole() {
    let (device, path) = (own_context("tee"), clip("tee", H264, &[(1920, 1080)], "mp4mux"));
    let decoder = "filesrc name=file ! qtdemux ! h264parse ! nvh264dec";
    let wanted = hashes(&play(&format!("{decoder} ! video/x-raw"), &path, TO_RGB, &device));
    let split = format!(
        "{decoder} ! video/x-raw(memory:CUDAMemory) ! tee name=t ! queue ! cudadownload ! video/x-raw ! fakesink t. ! queue"
    );
    for _ in 0..20 {
        assert_eq!(hashes(&play(&split, &path, TO_RGB, &device)), wanted);
    }
    std::fs::remove_file(path).unwrap();
}

#[test]
#[ignore = "needs NVIDIA's decoder"]
fn frames_from_another_gpu_go_through_the_host() {
    let path = clip("elsewhere", H264, &[(320, 180)], "mp4mux");
    let elements = TO_RGB.replace("DEVICE", &own_context("elsewhere"));
    let pipeline = Running::prepare(&format!(
        "filesrc name=file ! qtdemux ! h264parse ! nvh264dec ! {elements} ! appsink name=sink"
    ));
    pipeline.element::<gst::Element>("file").set_property("location", &path);
    let (pad, when) = (pipeline.element::<gst::Element>("it").static_pad("sink").unwrap(), gst::PadProbeType::PULL);
    pad.add_probe(gst::PadProbeType::QUERY_UPSTREAM | when, |_, info| {
        if let Some(gst::QueryViewMut::Context(query)) = info.query_mut().map(|query| query.view_mut())
            && query.context().is_some_and(|context| context.structure().has_field("cuda-device-id"))
        {
            let mut context = gst::Context::new("gst.cuda.context", true);
            context.get_mut().unwrap().structure_mut().set("cuda-device-id", 99u32);
            query.set_context(&context);
        }
        gst::PadProbeReturn::Ok
    });
    pipeline.play();
    assert!(hashes(&pipeline).len() == 20 && !takes_cuda(&pipeline));
    std::fs::remove_file(path).unwrap();
}

#[test]
#[ignore = "needs NVIDIA's decoder"]
fn streams_seek_come_and_go() {
    let device = own_context("seeks");
    let clips = [(H264, "h264"), (DEEP_HEVC, "h265")].map(|(encoder, codec)| {
        let path = clip(&format!("seeks-{codec}"), encoder, &[(320, 180)], "mp4mux");
        let by_host = format!("filesrc name=file ! qtdemux ! {codec}parse ! nv{codec}dec ! video/x-raw");
        (hashes(&play(&by_host, &path, TO_RGB, &device)), path)
    });
    let one_stream = |(wanted, path): &(Vec<u64>, String), elements: &str| {
        let pipeline = play("filesrc name=file ! decodebin", path, elements, &device);
        for _ in 0..LAPS {
            if elements == TO_RGB {
                assert!(hashes(&pipeline) == *wanted && wanted.len() == 20 && takes_cuda(&pipeline));
            }
            while pipeline.pull("sink").is_some() {}
            pipeline.0.seek_simple(gst::SeekFlags::FLUSH, gst::ClockTime::ZERO).unwrap();
        }
    };
    let round = |elements| {
        let streams = clips.iter().cycle().take(8);
        std::thread::scope(|scope| streams.for_each(|clip| drop(scope.spawn(|| one_stream(clip, elements)))));
        // SAFETY: this takes no pointers. It keeps what the decoders' threads have freed from counting.
        unsafe { libc::malloc_trim(0) };
        let [host_kb, device_bytes, _, descriptors] = footprint();
        [host_kb, device_bytes, descriptors, gpu_megabytes()]
    };
    // The decoders grow too, so a round without the element sets the bar.
    let figures @ [warm, control, _, last] = [TO_RGB, "identity", TO_RGB, TO_RGB].map(round);
    println!("host kB, device bytes, descriptors and GPU MB after each round: {figures:?}");
    clips.iter().for_each(|(_, path)| std::fs::remove_file(path).unwrap());
    for (index, slack) in [8192, 0, 0, 8].into_iter().enumerate() {
        assert!(last[index] - control[index] <= 2 * (control[index] - warm[index]).max(0) + slack);
    }
    assert_eq!(Hooks::of(&device).read(Counter::LiveBytes), 0);
}

/// The first byte of a frame that is mapped for CUDA, and its last, as CUDA reads them.
fn ends_of(map: &CudaMap) -> [u8; 2] {
    type Retain = extern "C" fn(&mut usize, i32) -> i32;
    type SetCurrent = extern "C" fn(usize) -> i32;
    type CopyToHost = extern "C" fn(&mut u8, u64, usize) -> i32;
    let (mut context, mut ends) = (0, [0; 2]);
    assert_eq!(function_in::<Retain>(c"libcuda.so.1", c"cuDevicePrimaryCtxRetain").unwrap()(&mut context, 0), 0);
    assert_eq!(function_in::<SetCurrent>(c"libcuda.so.1", c"cuCtxSetCurrent").unwrap()(context), 0);
    for (end, offset) in ends.iter_mut().zip([0, map.size() as u64 - 1]) {
        let copy = function_in::<CopyToHost>(c"libcuda.so.1", c"cuMemcpyDtoH_v2").unwrap();
        assert_eq!(copy(end, map.pointer() + offset, 1), 0);
    }
    ends
}

#[test]
#[ignore = "needs NVIDIA's driver"]
fn frames_and_regions_that_are_mapped_for_cuda_stop_going_through_the_host() {
    for (index, element) in ["gpuconvertscale", "gpuregioncrop regions=tiles"].into_iter().enumerate() {
        let device = own_context(&format!("cuda-map-{index}"));
        let mut rig = Rig::new(&format!("{element} device={device} ! capsfilter caps=video/x-raw,width=64,height=64"));
        let mut steady = None;
        for level in 0..40 {
            let frame = Frame::from_rows(&caps("GRAY8", 100, 100), |_, _| vec![level]);
            for output in outputs_of(&mut rig, &frame.caps, frame.buffer()) {
                assert_eq!(ends_of(&CudaMap::new(&output).unwrap()), [level; 2]);
            }
            let counts =
                [Counter::DownloadedBytes, Counter::Allocations].map(|counter| Hooks::of(&device).read(counter));
            assert!(level < 10 || counts == *steady.get_or_insert(counts), "{element}, frame {level}");
        }
        let pooled = rig.pooled(&Frame::from_rows(&caps("GRAY8", 100, 100), |_, _| vec![77]));
        assert_eq!(ends_of(&CudaMap::new(&pooled).unwrap()), [77; 2]);
    }
}

#[test]
fn a_map_for_cuda_fails_on_other_devices_and_the_stream_goes_on() {
    let mut rig = Rig::new(&format!("gpupyrdown device={}", own_context("other-driver")));
    let frame = Frame::from_rows(&caps("GRAY8", 8, 8), |_, _| vec![9]);
    let (output, mut map) = (rig.pass(&frame.caps, frame.buffer()), std::mem::MaybeUninit::uninit());
    assert_mentions(&CudaMap::new(&output).err().unwrap().to_string(), &["cannot share its memory with CUDA"]);
    assert_mentions(&CudaMap::new(&frame.buffer()).err().unwrap().to_string(), &["not made by gpuvision"]);
    let flags = gst::ffi::GST_MAP_READ | gst::ffi::GST_MAP_FLAG_LAST << 1;
    // SAFETY: the memory is alive.
    assert_eq!(unsafe { gst::ffi::gst_memory_map(output.peek_memory(0).as_mut_ptr(), map.as_mut_ptr(), flags) }, 0);
    assert!(*output.map_readable().unwrap() == [9; 16] && rig.errors().is_empty());
}

fn gpu_megabytes() -> i64 {
    let query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits"];
    let printed = std::process::Command::new("nvidia-smi").args(query).output().unwrap().stdout;
    String::from_utf8(printed).unwrap().lines().map(|line| line.parse::<i64>().unwrap()).sum()
}
