//! Typed access to frames in any format, the added ones included.

use std::marker::PhantomData;

use gst::buffer::{BufferMap, Readable};

use super::{FrameInfo, PerPlane, PlaneLayout, SampleType};
use crate::error::{Error, Result, require};

/// A type that formats store their samples in: `u8`, `u16`, `u32`, `u64`, `f32` or `f64`. Half floats come as their bits, in `u16`.
pub trait Sample: bytemuck::Pod {
    /// Whether the type is a floating-point one.
    const IS_FLOAT: bool = false;
}

impl Sample for u8 {}
impl Sample for u16 {}
impl Sample for u32 {}
impl Sample for u64 {}
impl Sample for f32 {
    const IS_FLOAT: bool = true;
}
impl Sample for f64 {
    const IS_FLOAT: bool = true;
}

/// A mapped frame as rows of `T`. It reads the formats that `gst_video::VideoFrame` cannot map.
///
/// ```
/// gst::init()?;
/// let caps: gst::Caps = "video/x-raw, format=HSV, width=1, height=2".parse()?;
/// let buffer = gst::Buffer::from_slice([10, 20, 30, 0, 40, 50, 60, 0]);
/// let frame = gstgpuvision::FrameView::<u8>::new(&buffer, &caps)?;
/// assert_eq!(frame.row(1), [40, 50, 60]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FrameView<'a, T> {
    bytes: BufferMap<'a, Readable>,
    info: FrameInfo,
    planes: PerPlane<PlaneLayout>,
    sample: PhantomData<T>,
}

impl<'a, T: Sample> FrameView<'a, T> {
    /// Maps the buffer, which waits until the device has made it.
    ///
    /// # Errors
    ///
    /// Fails when the format's samples are not of type `T`, or the buffer does not hold the frame.
    pub fn new(buffer: &'a gst::BufferRef, caps: &gst::CapsRef) -> Result<Self> {
        let info = FrameInfo::from_caps(caps)?;
        let format = info.format;
        require!(
            format.is_plain() || format.is_bayer(),
            "The samples of {} do not lie at even steps in rows",
            format.name
        );
        let bytes_per_sample = format.unit_bytes.max(format.bits() / 8) as usize;
        require!(
            (bytes_per_sample, format.sample == SampleType::Float, format.big_endian)
                == (size_of::<T>(), T::IS_FLOAT, false),
            "The samples of {} are not {}",
            format.name,
            std::any::type_name::<T>()
        );
        let planes = info.layout_of(buffer)?;
        let bytes = buffer.map_readable().map_err(|_| Error::input("The buffer cannot be mapped"))?;
        let view = Self { bytes, info, planes, sample: PhantomData };
        for plane in 0..view.planes.len() {
            let rows = format.rows(plane, view.height(), false);
            require!(
                [0, 1.min(rows - 1), rows - 1].iter().all(|&y| view.try_row(plane, y).is_some()),
                "The buffer's {} bytes do not hold a {} frame with aligned samples",
                view.bytes.len(),
                view.info
            );
        }
        Ok(view)
    }

    /// In pixels.
    pub fn width(&self) -> u32 {
        self.info.width
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.info.height
    }

    /// The samples of row `y` of the first plane, without padding.
    ///
    /// # Panics
    ///
    /// If there is no such row.
    pub fn row(&self, y: u32) -> &[T] {
        self.plane_row(0, y)
    }

    /// The samples of row `y` of a plane, without padding.
    ///
    /// # Panics
    ///
    /// If there is no such plane or row.
    pub fn plane_row(&self, plane: usize, y: u32) -> &[T] {
        self.try_row(plane, y).expect("the plane and row should be within the frame")
    }

    /// The samples of one pixel of an interleaved format, in the order of its name.
    ///
    /// # Panics
    ///
    /// If there is no such pixel.
    pub fn pixel(&self, x: u32, y: u32) -> &[T] {
        let samples = self.info.format.row_bytes(0, 1) / size_of::<T>();
        &self.row(y)[x as usize * samples..][..samples]
    }

    fn try_row(&self, plane: usize, y: u32) -> Option<&[T]> {
        let layout = self.planes.get(plane).filter(|_| y < self.info.rows(plane))?;
        let start = layout.offset.checked_add_signed(y as isize * layout.stride as isize)?;
        let row = self.bytes.get(start..)?.get(..self.info.format.row_bytes(plane, self.width()))?;
        bytemuck::try_cast_slice(row).ok()
    }
}
