//! A frame in its own format, as an array with no padding.

use crate::error::{Error, Result};
use crate::flow::BufferLayout;
use crate::format::{FrameInfo, SampleType};

/// A copy of a frame's samples.
///
/// | Format | Shape |
/// |---|---|
/// | Grey, Bayer, or bit fields such as `RGB16` | H × W |
/// | Interleaved, such as `BGR` or `YUY2` | H × W × C |
/// | Planes of one size, such as `RGBP` | C × H × W |
/// | Other planes, such as `NV12` | One plane below the other in rows of W, as in OpenCV, or flat if they do not fill those |
/// | Tiles, or samples that straddle bytes | The buffer's bytes, flat |
pub struct Array {
    /// The samples, with the last axis changing fastest.
    pub bytes: Vec<u8>,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The type of a sample as NumPy writes it, such as `<u2`.
    pub type_code: String,
}

impl Array {
    pub(super) fn of(buffer: &gst::BufferRef, caps: &gst::CapsRef) -> Result<Self> {
        let info = FrameInfo::from_caps(caps)?;
        let mapped = buffer.map_readable().map_err(|_| Error::of_source("The frame cannot be read from its device"))?;
        let format = &info.format;
        if !format.is_plain() && !format.is_bayer() {
            return Ok(Self { bytes: mapped.to_vec(), shape: vec![mapped.len()], type_code: "|u1".into() });
        }
        // The sink does not take crop metas, so the layout has no window.
        let (layout, mut bytes) = (BufferLayout::of(buffer, &info)?, Vec::with_capacity(info.size));
        for (index, plane) in layout.planes.iter().enumerate() {
            for y in 0..format.rows(index, info.height, false) as isize {
                let start = plane.origin.wrapping_add_signed(y * plane.stride as isize);
                bytes.extend_from_slice(&mapped[start..][..format.row_bytes(index, info.width)]);
            }
        }

        let sample_bytes = format.unit_bytes.max(format.bits() / 8) as usize;
        let (samples, width, height) = (bytes.len() / sample_bytes, info.width as usize, info.height as usize);
        let shape = match (format.plane_count(), samples / (width * height)) {
            (1, 1) if samples == width * height => vec![height, width],
            (1, channels) if samples == channels * width * height => vec![height, width, channels],
            (planes, channels) if !format.is_subsampled() && planes == channels => vec![planes, height, width],
            (2.., _) if samples.is_multiple_of(width) => vec![samples / width, width],
            _ => vec![samples],
        };
        let (order, kind) =
            (if format.big_endian { '>' } else { '<' }, if format.sample == SampleType::Int { 'u' } else { 'f' });
        Ok(Self { bytes, shape, type_code: format!("{order}{kind}{sample_bytes}") })
    }
}
