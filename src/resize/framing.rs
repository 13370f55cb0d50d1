//! Which part of the input lands where in the output.

use gst_video::VideoOrientationMethod as Orientation;

use crate::error::{Result, require};
use crate::format::FrameInfo;
use crate::geometry::{Edges, Geometry, Rect, SourceMap};

/// What to do when the output's aspect ratio is not the picture's.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq, glib::Enum)]
#[enum_type(name = "GstGpuVisionFit")]
pub enum Fit {
    #[default]
    #[enum_value(name = "As videoconvertscale does, obeying add-borders", nick = "auto")]
    Auto,
    #[enum_value(name = "Fill the output, whatever that does to the picture's shape", nick = "stretch")]
    Stretch,
    #[enum_value(name = "Show all of the picture, with borders where it falls short (letterbox)", nick = "contain")]
    Contain,
    #[enum_value(name = "Fill the output, and cut off what stands out", nick = "cover")]
    Cover,
}

/// The pixels to cut from each side of a frame.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Crop {
    pub left: u32,
    pub right: u32,
    pub top: u32,
    pub bottom: u32,
}

impl Crop {
    /// The crop that leaves this rectangle of a frame, within which it must lie.
    pub(crate) fn around(Rect { x, y, width, height }: Rect, frame: (u32, u32)) -> Self {
        Self { left: x, right: frame.0 - x - width, top: y, bottom: frame.1 - y - height }
    }

    /// What is left of a frame of this size.
    pub(crate) fn of(&self, (width, height): (u32, u32)) -> Result<Rect> {
        let Self { left, right, top, bottom } = *self;
        require!(
            left.saturating_add(right) < width && top.saturating_add(bottom) < height,
            "Cropping {left} left, {right} right, {top} top and {bottom} bottom leaves nothing of a {width}x{height} frame"
        );
        Ok(Rect { x: left, y: top, width: width - left - right, height: height - top - bottom })
    }
}

/// The input is cropped, then rotated or flipped, and then fitted into the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Framing {
    pub crop: Crop,
    pub orientation: Orientation,
    pub fit: Fit,
    pub add_borders: bool,
}

impl Default for Framing {
    fn default() -> Self {
        Self { fit: Fit::Auto, add_borders: true, ..Self::UNCHANGED }
    }
}

/// A picture's size in pixels, and a pixel's width and height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub size: (u32, u32),
    pub pixel: (u32, u32),
}

impl Shape {
    pub fn of(info: &FrameInfo) -> Self {
        Self { size: info.picture_size(), pixel: info.pixel_aspect }
    }

    pub fn square(size: (u32, u32)) -> Self {
        Self { size, pixel: (1, 1) }
    }

    pub fn has_aspect_of(&self, other: &Self) -> bool {
        let cross = |a: &Self, b: &Self| u64::from(a.size.0) * u64::from(b.size.1);
        self.pixel == other.pixel && cross(self, other) == cross(other, self)
    }

    /// The width over the height, as displayed, of this part of the picture.
    fn aspect_of(&self, [[left, right], [top, bottom]]: Edges) -> f64 {
        (right - left) * f64::from(self.pixel.0) / ((bottom - top) * f64::from(self.pixel.1))
    }
}

impl Framing {
    /// Between frames of one size, this leaves every pixel in its place whatever their pixel aspect ratios.
    pub const UNCHANGED: Self = Self {
        crop: Crop { left: 0, right: 0, top: 0, bottom: 0 },
        orientation: Orientation::Identity,
        fit: Fit::Stretch,
        add_borders: false,
    };

    /// Whether the picture is cropped, flipped or rotated, which rules out passthrough even between equal caps.
    pub fn changes_picture(&self) -> bool {
        self.crop != Crop::default() || self.axes() != (false, [false; 2])
    }

    pub fn swaps_axes(&self) -> bool {
        self.axes().0
    }

    /// Whether the axes swap, and whether the input's x and y then run backwards.
    fn axes(&self) -> (bool, [bool; 2]) {
        match self.orientation {
            Orientation::_90r => (true, [false, true]),
            Orientation::_180 => (false, [true, true]),
            Orientation::_90l => (true, [true, false]),
            Orientation::Horiz => (false, [true, false]),
            Orientation::Vert => (false, [false, true]),
            Orientation::UlLr => (true, [false, false]),
            Orientation::UrLl => (true, [true, true]),
            _ => (false, [false, false]),
        }
    }

    /// The input after cropping and rotating.
    pub fn picture(&self, input: Shape) -> Result<Shape> {
        let rotated = |(across, down)| if self.swaps_axes() { (down, across) } else { (across, down) };
        Ok(Shape { size: rotated(self.crop.of(input.size)?.size()), pixel: rotated(input.pixel) })
    }

    /// Its `extra_rows` are left to the caller, who knows the filter. Where buffers hold single fields, this is the geometry of
    /// the whole frames.
    pub fn between(&self, input: &FrameInfo, output: &FrameInfo) -> Result<Geometry> {
        self.geometry(Shape::of(input), Shape::of(output))
    }

    pub fn geometry(&self, input: Shape, output: Shape) -> Result<Geometry> {
        Ok(self.of_window(self.crop.of(input.size)?.edges(), input, output))
    }

    /// The geometry with this part of the input in place of the crop. Its edges need not be whole.
    pub fn of_window(&self, window: Edges, input: Shape, output: Shape) -> Geometry {
        let aspect = if self.swaps_axes() { input.aspect_of(window).recip() } else { input.aspect_of(window) };
        let wider_by = aspect / output.aspect_of(Rect::sized(output.size).edges());
        // The picture's sides as shares of the output's, when all of it just fits.
        let contained = [wider_by.min(1.0), wider_by.recip().min(1.0)];
        let (filled, shown) = match (self.fit, self.add_borders) {
            (Fit::Contain, _) | (Fit::Auto, true) => (contained, [1.0; 2]),
            (Fit::Cover, _) => ([1.0; 2], [contained[1], contained[0]]),
            (Fit::Stretch, _) | (Fit::Auto, false) => ([1.0; 2], [1.0; 2]),
        };
        let whole = [output.size.0, output.size.1];
        let sides =
            [0, 1].map(|axis| ((filled[axis] * f64::from(whole[axis]) + 1e-9).round() as u32).clamp(1, whole[axis]));
        let picture =
            Rect { x: (whole[0] - sides[0]) / 2, y: (whole[1] - sides[1]) / 2, width: sides[0], height: sides[1] };

        // Each of the input's axes follows one of the output's, and their middles meet.
        let (swaps, backwards) = self.axes();
        let [(xs, x0), (ys, y0)] = [0, 1].map(|axis| {
            let along = axis ^ usize::from(swaps);
            let ([low, high], [first, last]) = (window[axis], picture.edges()[along]);
            let step = shown[along] * (high - low) / (last - first) * if backwards[axis] { -1.0 } else { 1.0 };
            (step, (low + high) / 2.0 - step * (first + last) / 2.0)
        });
        let map = match swaps {
            false => SourceMap { xx: xs, xy: 0.0, x0, yx: 0.0, yy: ys, y0 },
            true => SourceMap { xx: 0.0, xy: xs, x0, yx: ys, yy: 0.0, y0 },
        };
        Geometry { map, input: Rect::covering(window, input.size), shown: picture, extra_rows: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(width: u32, height: u32) -> Shape {
        Shape::square((width, height))
    }

    #[test]
    fn contain_rounds_and_puts_the_odd_pixel_of_border_last() {
        let framing = Framing { fit: Fit::Contain, ..Framing::default() };
        let picture = |input, output| framing.geometry(input, output).unwrap().shown;
        assert_eq!(picture(square(1000, 333), square(640, 640)), Rect { x: 0, y: 213, width: 640, height: 213 });
        assert_eq!(picture(square(1, 8000), square(4, 4)), Rect { x: 1, y: 0, width: 1, height: 4 });
        assert_eq!(picture(Shape { size: (720, 576), pixel: (64, 45) }, square(640, 640)).height, 360);
    }

    #[test]
    fn cover_takes_the_middle_unrounded() {
        let geometry =
            Framing { fit: Fit::Cover, ..Framing::default() }.geometry(square(101, 50), square(10, 10)).unwrap();
        let [[left, right], down] = geometry.map.apply_to_edges(geometry.shown.edges());
        assert!((left - 25.5).abs() < 1e-9 && (right - 75.5).abs() < 1e-9 && down == [0.0, 50.0]);
    }

    #[test]
    fn the_crop_comes_before_the_rotation() {
        let corner = |orientation, output| {
            let framing =
                Framing { crop: Crop { left: 1, right: 3, top: 2, bottom: 6 }, orientation, ..Framing::default() };
            framing.geometry(square(10, 12), output).unwrap().map.apply(0.0, 0.0)
        };
        let upright = [Orientation::Identity, Orientation::Horiz, Orientation::Vert, Orientation::_180]
            .map(|rotation| corner(rotation, square(6, 4)));
        let rotated = [Orientation::UlLr, Orientation::_90l, Orientation::_90r, Orientation::UrLl]
            .map(|rotation| corner(rotation, square(4, 6)));
        assert_eq!([upright, rotated], [[(1.0, 2.0), (7.0, 2.0), (1.0, 6.0), (7.0, 6.0)]; 2]);
    }
}
