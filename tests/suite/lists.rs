//! `Converter`, which makes many pictures in one launch with no element.

use fastrand::Rng;
use gstgpuvision::hooks::{Counter, Hooks};
use gstgpuvision::{Converter, ConverterSettings, Crop, Fit, Method};

use crate::rig::{Rig, assert_mentions, own_context, seeded};
use crate::scaling::resizer;
use crate::support::frame::{Frame, caps};
use crate::support::picture::assert_close;
use crate::support::scale::{Scaling, assert_scaled};

/// A frame, how it is handed over, and what is wanted of it.
struct Input {
    frame: Frame,
    sample: gst::Sample,
    crops: Vec<Crop>,
}

impl Input {
    fn random(format: &str, (width, height): (usize, usize), crops: usize, rng: &mut Rng) -> Self {
        let frame = Frame::random(&caps(format, width, height), rng);
        let buffer = if rng.bool() { frame.buffer() } else { frame.restrided(rng.usize(..9), rng.usize(..40), false) };
        let mut cut = |side: usize| rng.u32(..side.div_ceil(2) as u32);
        let crops =
            (0..crops).map(|_| Crop { left: cut(width), right: cut(width), top: cut(height), bottom: cut(height) });
        Self { sample: sample_of(&frame, &buffer), crops: crops.collect(), frame }
    }
}

fn sample_of(frame: &Frame, buffer: &gst::Buffer) -> gst::Sample {
    gst::Sample::builder().buffer(buffer).caps(&frame.caps).build()
}

fn enqueue(converter: &mut Converter, inputs: &[Input]) -> Result<gst::Buffer, gstgpuvision::Error> {
    let frames = inputs.iter().map(|input| gstgpuvision::Frame { sample: &input.sample, crops: &input.crops });
    converter.convert(&frames.collect::<Vec<_>>())
}

/// Each output, with the frame and the crop that it should show.
fn split<'a>(batch: &gst::Buffer, output: &gst::Caps, inputs: &'a [Input]) -> Vec<(Frame, &'a Frame, [usize; 4])> {
    let (bytes, blank) = (batch.map_readable().unwrap(), Frame::blank(output));
    let sides = |crop: &Crop| [crop.left, crop.right, crop.top, crop.bottom].map(|side| side as usize);
    let wanted: Vec<_> =
        inputs.iter().flat_map(|input| input.crops.iter().map(|crop| (&input.frame, sides(crop)))).collect();
    assert_eq!(bytes.len(), wanted.len() * blank.bytes.len());
    let outputs = bytes.chunks(blank.bytes.len()).map(|bytes| Frame { bytes: bytes.into(), ..blank.clone() });
    outputs.zip(wanted).map(|(output, (frame, crop))| (output, frame, crop)).collect()
}

#[track_caller]
fn check(batch: &gst::Buffer, output: &gst::Caps, inputs: &[Input], scaling: &Scaling) {
    for (index, (made, frame, crop)) in split(batch, output, inputs).into_iter().enumerate() {
        let exact = Scaling { crop, ..scaling.clone() }.apply(frame, &made, 0..made.height);
        assert_scaled(&made.picture(), &exact, &made, &format!("output {index}, {crop:?} of {}", frame.caps));
        assert!(made.has_zero_padding(), "junk in the padding of output {index}");
    }
}

fn stretching_on(selector: &str) -> ConverterSettings {
    ConverterSettings { device: Some(selector.into()), fit: Fit::Stretch, ..ConverterSettings::default() }
}

#[test]
fn frames_of_different_sizes_with_their_own_crops_take_one_launch_and_match_the_element() {
    let (mut rng, selector) = (seeded(240), own_context("one-launch"));
    let jobs = [
        (
            "NV12,colorimetry=bt709,chroma-site=mpeg2",
            "RGBP_F32LE",
            (Method::Bilinear2, "bilinear2"),
            (Fit::Contain, "contain"),
        ),
        ("RGB", "BGRA", (Method::Lanczos, "lanczos"), (Fit::Cover, "cover")),
    ];
    for (from, to, (method, method_name), (fit, fit_name)) in jobs {
        let sizes = [(640, 360), (33, 71), (1, 1), (200, 199), (97, 40), (512, 8)];
        let inputs = sizes.map(|size| Input::random(from, size, 1 + size.0 % 3, &mut rng));
        let output = caps(to, 45, 38);
        let mut converter = Converter::new(
            &output,
            &ConverterSettings { device: Some(selector.clone()), method, fit, ..Default::default() },
        )
        .unwrap();
        let before = Hooks::of(&selector).read(Counter::Launches);
        let batch = enqueue(&mut converter, &inputs).unwrap();
        assert_eq!(Hooks::of(&selector).read(Counter::Launches) - before, 1);

        let scaling = Scaling { method: method_name, fit: fit_name, ..Scaling::default() };
        check(&batch, &output, &inputs, &scaling);
        let mut rig = resizer("", &format!("{to},width=45,height=38,pixel-aspect-ratio=1/1"));
        for (made, frame, crop) in split(&batch, &output, &inputs) {
            for (name, value) in (Scaling { crop, ..scaling.clone() }).properties() {
                gst::prelude::GObjectExtManualGst::set_property_from_str(&rig.element("resizer"), name, &value);
            }
            // A float sum may be split differently, which moves its last bits.
            let tolerance = if to == "BGRA" { 0.0 } else { 1e-6 };
            assert_close(&made.picture(), &rig.run(frame).picture(), &format!("{crop:?} of {}", frame.caps), |_, _| {
                tolerance
            });
        }
    }
}

#[test]
fn the_number_and_sizes_of_pictures_change_freely_and_build_nothing() {
    let (mut rng, selector) = (seeded(241), own_context("any-number"));
    // At an odd height, I420 has spare rows between its planes, which every output must have zeroed.
    let output = caps("I420,colorimetry=bt601,chroma-site=jpeg", 22, 15);
    let mut converter = Converter::new(&output, &stretching_on(&selector)).unwrap();
    let mut builds = None;
    for (frames, crops) in [(1, 1), (3, 20), (40, 1), (2, 0), (1, 300), (5, 2), (1, 1)] {
        let mut input = || {
            let size = (16 * rng.usize(1..9), rng.usize(2..90));
            let mut input = Input::random("GRAY8", size, crops, &mut rng);
            // On a GPU, rows that are aligned differently get a program of their own.
            input.sample = sample_of(&input.frame, &input.frame.buffer());
            input
        };
        let inputs: Vec<_> = (0..frames).map(|_| input()).collect();
        check(&enqueue(&mut converter, &inputs).unwrap(), &output, &inputs, &Scaling::default());
        let built = Hooks::of(&selector).read(Counter::Builds);
        assert_eq!(built, *builds.get_or_insert(built));
    }
}

#[test]
fn frames_may_differ_in_format_and_come_from_other_streams_on_the_device() {
    let mut rng = seeded(242);
    let formats = ["NV12,colorimetry=bt709", "RGB", "NV12,colorimetry=bt601", "RGB", "NV12,colorimetry=bt709"];
    let mut inputs = formats.map(|format| Input::random(format, (rng.usize(50..300), rng.usize(50..200)), 2, &mut rng));
    let output = caps("RGBP_F32LE", 31, 29);
    let mut converter = Converter::new(&output, &stretching_on("")).unwrap();
    let mut streams = [1, 3].map(|index| (index, Rig::new("gpucolorconvert ! capsfilter caps=video/x-raw,format=RGB")));
    for _ in 0..5 {
        let made_on_device = streams.each_mut().map(|(index, rig)| {
            let Input { frame, sample, .. } = &mut inputs[*index];
            let source = Frame::random(&caps("BGRx", frame.width, frame.height), &mut rng);
            let buffer = rig.pass(&source.caps, source.buffer());
            *sample = sample_of(frame, &buffer);
            (*index, buffer)
        });
        let batch = enqueue(&mut converter, &inputs).unwrap();
        for (index, buffer) in made_on_device {
            inputs[index].frame = Frame::from_buffer(&inputs[index].frame.caps, &buffer);
        }
        check(&batch, &output, &inputs, &Scaling::default());
    }
}

#[test]
fn extreme_and_ordinary_ratios_share_a_list() {
    let mut rng = seeded(243);
    let mut inputs = [(4000, 1500), (40, 30), (3000, 2000)].map(|size| Input::random("GRAY8", size, 1, &mut rng));
    for Input { frame, sample, crops } in &mut inputs {
        // Noise alone averages out to grey.
        let (width, size) = (frame.width, frame.bytes.len());
        frame
            .bytes
            .iter_mut()
            .enumerate()
            .for_each(|(at, byte)| *byte = *byte / 4 + (at % width * 90 / width + at * 90 / size) as u8);
        *sample = sample_of(frame, &frame.buffer());
        crops.push(Crop::default());
    }
    let output = caps("GRAY_F32LE", 3, 2);
    let batch = enqueue(&mut Converter::new(&output, &stretching_on("")).unwrap(), &inputs).unwrap();
    check(&batch, &output, &inputs, &Scaling::default());
}

#[test]
fn a_bad_list_gets_an_error_and_the_next_one_works() {
    let mut rng = seeded(244);
    let output = caps("GRAY8", 8, 8);
    let mut converter = Converter::new(&output, &stretching_on("")).unwrap();
    let mut inputs = [(20, 10), (30, 30)].map(|size| Input::random("GRAY8", size, 1, &mut rng));
    let mut refusal = |spoil: fn(&mut Input)| {
        inputs[1] = Input::random("GRAY8", (30, 30), 1, &mut rng);
        check(&enqueue(&mut converter, &inputs).unwrap(), &output, &inputs, &Scaling::default());
        spoil(&mut inputs[1]);
        enqueue(&mut converter, &inputs).unwrap_err().to_string()
    };
    assert_mentions(&refusal(|input| input.crops[0].left = 30), &["30 left", "30x30"]);
    assert_mentions(
        &refusal(|input| input.sample = sample_of(&input.frame, &gst::Buffer::from_slice([0; 99]))),
        &["99 bytes"],
    );
    assert_mentions(&refusal(|input| input.sample = gst::Sample::builder().build()), &["needs a buffer and caps"]);
    assert_mentions(
        &refusal(|input| input.crops = vec![Crop { top: u32::MAX, bottom: 2, ..Crop::default() }]),
        &["leaves nothing"],
    );
}
