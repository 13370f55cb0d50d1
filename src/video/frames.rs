//! Decoded frames, and making batches of them.

use std::sync::Arc;

use gst_video::VideoOrientationMethod as Orientation;

use super::processor::{self, Processor};
use super::{Array, Batch, BatchOptions};
use crate::converter::{Input, InputKind};
use crate::error::{Result, require};
use crate::filter::metas;
use crate::flow::Imported;
use crate::geometry::{Geometry, SourceMap};
use crate::resize::{Framing, Shape};
use crate::warp::{Homography, Warp};

/// A box that is thinner than this, in pixels, has nothing in it.
const THINNEST_BOX: f64 = 1e-3;

/// One decoded frame. Its size and all its coordinates are those of the picture when upright and with square pixels.
#[derive(Clone)]
pub struct Frame {
    source: usize,
    timestamp: Option<gst::ClockTime>,
    buffer: gst::Buffer,
    kind: Arc<InputKind>,
    orientation: Orientation,
    size: (u32, u32),
    /// From upright positions to those in the buffer.
    to_stored: SourceMap,
}

/// A region that an element in the filter has marked.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    /// Its type or label, such as `blob`.
    pub label: String,
    /// The left, top, right and bottom edges.
    pub corners: [f64; 4],
    /// The id of its meta.
    pub id: i32,
    /// Its meta's parameters.
    pub parameters: Vec<gst::Structure>,
}

impl Frame {
    /// `known` keeps what was last read from the caps, since parsing them takes longer than a launch.
    pub(super) fn of_sample(
        source: usize,
        sample: &gst::SampleRef,
        orientation: Orientation,
        known: &mut Option<Arc<InputKind>>,
    ) -> Result<Self> {
        let (buffer, kind) = InputKind::of_sample(sample, known)?;
        let segment = sample.segment().and_then(|segment| segment.downcast_ref::<gst::ClockTime>());
        let timestamp = segment.and_then(|segment| segment.to_stream_time(buffer.pts())).or(buffer.pts());

        let (framing, stored) = (Framing { orientation, ..Framing::UNCHANGED }, Shape::of(&kind.info));
        // Players keep the height of anamorphic video, and stretch its width.
        let width = f64::from(stored.size.0) * f64::from(stored.pixel.0) / f64::from(stored.pixel.1);
        let size = framing.picture(Shape::square(((width.round() as u32).max(1), stored.size.1)))?.size;
        let to_stored = framing.geometry(stored, Shape::square(size))?.map;
        Ok(Self { source, timestamp, buffer, kind, orientation, size, to_stored })
    }

    /// The index of its source in the list.
    pub fn source(&self) -> usize {
        self.source
    }

    /// Its time in the stream, if it has one.
    pub fn timestamp(&self) -> Option<gst::ClockTime> {
        self.timestamp
    }

    /// The width and the height.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// The name of the format that it is stored in, such as `NV12`.
    pub fn format(&self) -> &'static str {
        self.kind.stored_format
    }

    /// Its region metas, or if it has none its analytics detections.
    pub fn regions(&self) -> Vec<Region> {
        let to_upright = self.to_stored.inverse();
        let described = |region: metas::Region| {
            let [[left, right], [top, bottom]] = to_upright.apply_to_edges(region.edges);
            let corners = [left, top, right, bottom];
            Region { label: region.label().into_owned(), corners, id: region.id(), parameters: region.parameters() }
        };
        metas::Region::all_on(&self.buffer).map(described).collect()
    }

    /// The frame as it left the decoder or the filter: in its own format, and not rotated.
    ///
    /// # Errors
    ///
    /// Fails if the device has failed to make the frame.
    pub fn array(&self) -> Result<Array> {
        Array::of(&self.buffer, &self.kind.caps)
    }

    /// How an output of this kind shows a box of the frame, after clipping it.
    fn geometry(&self, corners: [f64; 4], options: &BatchOptions) -> Geometry {
        let ([left, top, right, bottom], (width, height)) = (corners, self.size);
        let clipped = [([left, right], width), ([top, bottom], height)]
            .map(|(span, side)| span.map(|edge| edge.clamp(0.0, side.into())));
        // NaN fails this test too.
        if !clipped.iter().all(|[low, high]| high - low >= THINNEST_BOX) {
            return Geometry::all_border();
        }
        let framing = Framing { orientation: self.orientation, fit: options.fit, ..Framing::UNCHANGED };
        framing.of_window(
            self.to_stored.apply_to_edges(clipped),
            Shape::of(&self.kind.info),
            Shape::square(options.size),
        )
    }
}

/// The frames of one step. They may differ in size and format.
pub struct Frames {
    frames: Vec<Frame>,
    processor: Arc<Processor>,
    imported: Option<Imported>,
}

impl Frames {
    /// Starts copying the frames that are in CUDA's memory. `once_copied` has to follow.
    pub(super) fn new(processor: &Arc<Processor>, mut frames: Vec<Frame>) -> Result<Self> {
        let imported = processor.importer.start(frames.iter_mut().map(|frame| &mut frame.buffer))?;
        Ok(Self { frames, processor: processor.clone(), imported })
    }

    pub(super) fn once_copied(mut self) -> Result<Self> {
        self.imported.as_mut().map_or(Ok(()), Imported::wait).map(|()| self)
    }

    /// Frames from an app's own buffers and caps, for the device that `device` names as the elements' property does.
    ///
    /// # Errors
    ///
    /// Fails if a sample's caps describe no frame, or if there is no usable device.
    pub fn from_samples(samples: &[gst::Sample], device: Option<&str>) -> Result<Self> {
        let (processor, mut known) = (Processor::shared(device)?, None);
        let frame =
            |(index, sample): (usize, &gst::Sample)| Frame::of_sample(index, sample, Orientation::Identity, &mut known);
        Self::new(&processor, samples.iter().enumerate().map(frame).collect::<Result<_>>()?)?.once_copied()
    }

    /// A sample with a copy of these rows of pixels, which have no padding, in a format with one plane such as `RGB`.
    ///
    /// # Errors
    ///
    /// Fails if the format is unknown, or the bytes are not those of such a picture.
    pub fn sample_of(bytes: &[u8], format: &str, (width, height): (usize, usize)) -> Result<gst::Sample> {
        processor::initialise()?;
        require!(width > 0 && height > 0, "A picture of {width}x{height} has no pixels");
        let [width, height] = [width, height].map(|side| i32::try_from(side).unwrap_or(i32::MAX));
        let caps = gst::Caps::builder("video/x-raw")
            .field("format", format)
            .field("width", width)
            .field("height", height)
            .build();
        let info = InputKind::new(&caps)?.info;
        let (row_bytes, stride) = (info.format.row_bytes(0, info.width), info.planes[0].stride as usize);
        require!(
            info.planes.len() == 1 && bytes.len() == row_bytes * info.height as usize,
            "{} bytes are not a {info} picture",
            bytes.len()
        );
        let mut padded = Vec::with_capacity(info.size);
        for row in bytes.chunks(row_bytes) {
            padded.extend_from_slice(row);
            padded.resize(padded.len() + stride - row_bytes, 0);
        }
        Ok(gst::Sample::builder().buffer(&gst::Buffer::from_mut_slice(padded)).caps(&caps).build())
    }

    /// One picture for each frame. It does not wait for the device.
    ///
    /// # Errors
    ///
    /// Fails if an option is wrong, or if the driver refuses the work.
    pub fn resize(&self, options: &BatchOptions) -> Result<Batch> {
        let whole = |frame: &Frame| [[0.0, 0.0, frame.size.0.into(), frame.size.1.into()]];
        self.crop(&self.frames.iter().map(whole).collect::<Vec<_>>(), options)
    }

    /// One picture for each box of each frame, in order. A box has its left, top, right and bottom edges, which need
    /// not be whole. It is clipped to the frame, and gives the border's colour if nothing is left.
    ///
    /// # Errors
    ///
    /// As `resize`, and unless there is one list of boxes for each frame.
    pub fn crop(&self, boxes: &[impl AsRef<[[f64; 4]]>], options: &BatchOptions) -> Result<Batch> {
        let counts = (boxes.len(), self.frames.len());
        require!(counts.0 == counts.1, "There are {} lists of boxes for {} frames", counts.0, counts.1);
        let (mut inputs, mut to_upright) = (Vec::new(), Vec::new());
        for (frame, boxes) in self.frames.iter().zip(boxes) {
            let geometries: Vec<_> = boxes.as_ref().iter().map(|&corners| frame.geometry(corners, options)).collect();
            let upright = frame.to_stored.inverse();
            to_upright.extend(geometries.iter().map(|geometry| Homography::from(geometry.map.then(&upright))));
            inputs.push(Input { buffer: &frame.buffer, kind: &frame.kind, geometries, warps: Vec::new() });
        }
        Ok(Batch::new(&self.processor, self.processor.make(inputs, options)?, options, to_upright))
    }

    /// One picture for each matrix of each frame, in order. A matrix leads from the frame to the picture, as
    /// `cv2.warpPerspective` takes it, so a pixel's centre has whole coordinates. `fit` plays no part.
    ///
    /// # Errors
    ///
    /// As `crop`, and if a matrix is singular or the method is not nearest-neighbour, bilinear, bilinear2 or catrom.
    pub fn warp(&self, matrices: &[impl AsRef<[[[f64; 3]; 3]]>], options: &BatchOptions) -> Result<Batch> {
        let counts = (matrices.len(), self.frames.len());
        require!(counts.0 == counts.1, "There are {} lists of matrices for {} frames", counts.0, counts.1);
        let (mut inputs, mut to_upright) = (Vec::new(), Vec::new());
        for (frame, matrices) in self.frames.iter().zip(matrices) {
            let (input_size, output_size, mut warps) = (frame.kind.info.sides(), options.size, Vec::new());
            for matrix in matrices.as_ref() {
                let back = Homography::invertible(matrix.as_flattened(), "A matrix")?.inverse();
                warps.push(Warp::new(back.then(&frame.to_stored.into()), None, input_size, output_size));
                to_upright.push(back);
            }
            let geometries = vec![Geometry::whole(input_size); warps.len()];
            inputs.push(Input { buffer: &frame.buffer, kind: &frame.kind, geometries, warps });
        }
        Ok(Batch::new(&self.processor, self.processor.make(inputs, options)?, options, to_upright))
    }
}

impl std::ops::Deref for Frames {
    type Target = [Frame];

    fn deref(&self) -> &[Frame] {
        &self.frames
    }
}
