//! Cropping, resizing and converting frames without an element.

use std::sync::Arc;

use crate::choice;
use crate::device::Queues;
use crate::error::{Error, Result, require};
use crate::flow::{Flow, HostConversion, InputFrame};
use crate::format::FrameInfo;
use crate::ops::{Convert, ConvertSettings};
use crate::resize::{Crop, Fit, Framing, Method};

/// With more kinds of input than this, the programs of those that are not in use are released.
const MOST_KINDS: usize = 32;

/// The choices that last for a [`Converter`]'s life. Each is the `gpuconvertscale` property of the same name.
#[derive(Clone, Debug, Default)]
pub struct ConverterSettings {
    /// The OpenCL device. `None` takes the default one.
    pub device: Option<String>,
    /// The resizing filter.
    pub method: Method,
    /// What to do when a crop's aspect ratio is not the output's.
    pub fit: Fit,
}

/// One input of [`Converter::convert`].
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// A buffer and its caps, as `appsink` gives them.
    pub sample: &'a gst::SampleRef,
    /// One output is made for each. `Crop::default()` is the whole frame.
    pub crops: &'a [Crop],
}

/// Makes outputs of one size and format from frames of any size and format, as `gpuconvertscale` does.
///
/// Up to 32 frames of the same format and colorimetry take one kernel launch, with any number of crops. Only extreme
/// ratios, such as 8K to 1 × 1, and outputs whose samples share bytes, such as `v210`, take more.
///
/// ```
/// use gstgpuvision::{Converter, ConverterSettings, Crop, Frame};
///
/// gst::init()?;
/// let grey = |width: i32, height: i32| {
///     let caps = gst::Caps::builder("video/x-raw").field("format", "GRAY8");
///     caps.field("width", width).field("height", height).build()
/// };
/// let white = gst::Buffer::from_slice(vec![255; 640 * 480]);
/// let sample = gst::Sample::builder().buffer(&white).caps(&grey(640, 480)).build();
/// let halves = [Crop { right: 320, ..Crop::default() }, Crop { left: 320, ..Crop::default() }];
///
/// let mut converter = Converter::new(&grey(32, 48), &ConverterSettings::default())?;
/// let outputs = converter.convert(&[Frame { sample: &sample, crops: &halves }])?;
/// assert_eq!(*outputs.map_readable()?, [255; 2 * 32 * 48]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Converter {
    flow: Flow,
    settings: ConvertSettings,
    fit: Fit,
    /// The last caps at each place in the list of frames. Parsing caps takes longer than a launch.
    inputs: Vec<KnownInput>,
    /// One conversion for each kind of input.
    conversions: Vec<Convert>,
}

struct KnownInput {
    caps: gst::Caps,
    info: FrameInfo,
    /// For a format that no kernel reads.
    on_host: Option<HostConversion>,
}

impl KnownInput {
    fn new(caps: &gst::CapsRef) -> Result<Self> {
        FrameInfo::check_sides(caps)?;
        let caps = caps.to_owned();
        let (info, on_host) = HostConversion::if_needed(&caps, gst::PadDirection::Sink)?;
        require!(info.field_of.is_none(), "A buffer that holds a single field has to be deinterlaced first: {caps}");
        Ok(Self { caps, info, on_host })
    }
}

impl Converter {
    /// Opens the device. `output` has the format, width and height of each output. Its colorimetry is the format's
    /// usual one unless it names another, so HDR is tone mapped.
    ///
    /// # Errors
    ///
    /// Fails if the caps do not describe a frame that kernels can write, or if there is no usable device.
    pub fn new(output: &gst::CapsRef, settings: &ConverterSettings) -> Result<Self> {
        FrameInfo::check_sides(output)?;
        let output = FrameInfo::from_caps(output)?;
        require!(
            output.format.can_be_written() && output.field_of.is_none(),
            "A converter cannot make {output} frames"
        );
        let (device, _) = choice::open_device(&choice::selector_or_default(settings.device.as_deref()))?;
        Ok(Self {
            flow: Flow::new(&Queues::new(&device), output, &Arc::default())?,
            settings: ConvertSettings { filter: Some(settings.method.into()), ..ConvertSettings::default() },
            fit: settings.fit,
            inputs: Vec::new(),
            conversions: Vec::new(),
        })
    }

    /// Returns a buffer with one output for each crop of each frame, in order and back to back.
    ///
    /// It does not wait for the device. Mapping the buffer does, and fails if the device has failed.
    ///
    /// # Errors
    ///
    /// Fails if a frame does not match its caps, if a crop leaves nothing of it, or if the driver refuses the work.
    pub fn convert(&mut self, frames: &[Frame]) -> Result<gst::Buffer> {
        let frames: Vec<_> = frames.iter().filter(|frame| !frame.crops.is_empty()).collect();
        if frames.is_empty() {
            return Ok(gst::Buffer::new());
        }
        let buffers: Vec<_> =
            frames.iter().enumerate().map(|(place, frame)| self.accept(place, frame.sample)).collect::<Result<_>>()?;
        let Self { flow, inputs, conversions, .. } = self;
        if conversions.len() > MOST_KINDS {
            conversions.retain(|conversion| inputs.iter().any(|input| conversion.takes(&input.info)));
        }

        let (mut geometries, mut conversion_of_picture) = (Vec::new(), Vec::new());
        for (frame, KnownInput { info, .. }) in frames.iter().zip(&*inputs) {
            let index = conversions.iter().position(|conversion| conversion.takes(info)).unwrap_or(conversions.len());
            if index == conversions.len() {
                conversions.push(Convert::new(&flow.queues().device, info, &flow.output, self.settings)?);
            }
            let geometry =
                |&crop| conversions[index].geometry(info, &Framing { crop, fit: self.fit, ..Framing::default() });
            let mut of_frame = Vec::with_capacity(frame.crops.len());
            frame.crops.iter().try_for_each(|crop| geometry(crop).map(|geometry| of_frame.push(geometry)))?;
            geometries.push(of_frame);
            conversion_of_picture.extend(frame.crops.iter().map(|_| index));
        }

        let described = buffers.iter().zip(&*inputs).zip(&geometries);
        let job: Vec<_> = described
            .map(|((buffer, input), geometries)| InputFrame { buffer, info: &input.info, geometries })
            .collect();
        let memory = flow.transform(&job, |launches, pictures| {
            conversions.iter_mut().enumerate().try_for_each(|(index, conversion)| {
                let its_own =
                    pictures.iter().zip(&conversion_of_picture).filter(|(_, conversion)| **conversion == index);
                conversion.enqueue_list(launches, &its_own.map(|(picture, _)| picture).collect::<Vec<_>>())
            })
        })?;
        let mut outputs = gst::Buffer::new();
        outputs.make_mut().append_memory(memory);
        Ok(outputs)
    }

    /// Notes the sample's caps for this place in the list, and returns its buffer in a format that kernels read.
    fn accept(&mut self, place: usize, sample: &gst::SampleRef) -> Result<gst::Buffer> {
        let (buffer, caps) =
            sample.buffer_owned().zip(sample.caps()).ok_or_else(|| Error::input("A sample needs a buffer and caps"))?;
        match self.inputs.get_mut(place) {
            Some(known) if known.caps.is_strictly_equal(caps) => {}
            Some(outdated) => *outdated = KnownInput::new(caps)?,
            None => self.inputs.push(KnownInput::new(caps)?),
        }
        let KnownInput { info, on_host, .. } = &mut self.inputs[place];
        match on_host {
            Some(on_host) => on_host.convert(&buffer, info),
            None => Ok(buffer),
        }
    }
}
