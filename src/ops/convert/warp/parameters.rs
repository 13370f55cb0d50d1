//! What the warp kernel is told about one picture.

use bytemuck::Zeroable;

use crate::error::{Error, Result, require};
use crate::geometry::Rect;
use crate::ops::DeviceFrame;
use crate::ops::convert::conversion::{ChromaFilters, Conversion};
use crate::ops::frame_layout::FrameLayout;
use crate::resize::Method;
use crate::warp::{Distortion, Homography, Model, Optics, Projection, Warp};

/// The projections and lenses of `cl/warp_map.cl`. With no lens, both are 0.
const PREMULTIPLIED: u32 = 0;
const PERSPECTIVE: u32 = 1;
const EQUIRECTANGULAR: u32 = 2;
const PINHOLE: u32 = 1;
const FISHEYE: u32 = 2;

/// The filters of `cl/warp_sample.cl`, with the numbers that they have there.
#[derive(Clone, Copy)]
enum Taps {
    One,
    Triangle,
    CatmullRom,
}

/// `picture` in `cl/warp.cl`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct WarpParameters {
    input: FrameLayout,
    output: FrameLayout,
    map: MapParameters,
    columns: [u32; 2],
    rows: [u32; 2],
    filter: u32,
    chroma_filter: u32,
    antialiases: u32,
    padding: u32,
}

/// `warp_map` in `cl/warp_map.cl`, which describes the fields.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct MapParameters {
    projection: u32,
    lens: u32,
    to_plane: [[f32; 3]; 3],
    to_ray: [[f32; 3]; 3],
    to_pixels: [[f32; 3]; 3],
    has_rare_terms: u32,
    numerator: [f32; 4],
    denominator: [f32; 3],
    tangential: [f32; 2],
    prism: [f32; 4],
    limit_squared: f32,
}

impl WarpParameters {
    pub fn new(
        conversion: &Conversion,
        source: &DeviceFrame,
        warp: &Warp,
        [input, output]: [FrameLayout; 2],
    ) -> Result<Self> {
        let method = conversion.settings.filter.map_or(Method::Bilinear, |filter| filter.method);
        let filter = match method {
            Method::Nearest => Taps::One,
            Method::Bilinear | Method::Bilinear2 => Taps::Triangle,
            Method::Catrom => Taps::CatmullRom,
            _ => return Err(Error::input("A warp's method is nearest-neighbour, bilinear, bilinear2 or catrom")),
        };
        let (from, to) = (&conversion.input.format, &conversion.output.format);
        let subsamples = to.subsampling.0 > from.subsampling.0 || to.subsampling.1 > from.subsampling.1;
        let chroma_filter =
            match if subsamples { conversion.settings.chroma.down } else { conversion.settings.chroma.up } {
                ChromaFilters::LINEAR => filter,
                Method::Nearest => Taps::One,
                _ => Taps::CatmullRom,
            };
        let Rect { x, y, width, height } = source.window.unwrap_or(Rect::sized((source.width, source.height)));
        // The kernel trusts this, as it does the frames' layouts.
        require!(x + width <= source.width && y + height <= source.height, "A launch would read outside its frame");
        Ok(Self {
            input,
            output,
            map: MapParameters::new(warp, &Homography::translation([x.into(), y.into()])),
            columns: [x, x + width],
            rows: [y, y + height],
            filter: filter as u32,
            chroma_filter: chroma_filter as u32,
            // Finding the footprints takes two more positions for each pixel, which most lenses can do without.
            antialiases: (method == Method::Bilinear2 && warp.may_shrink).into(),
            padding: 0,
        })
    }
}

impl MapParameters {
    fn new(warp: &Warp, into_frame: &Homography) -> Self {
        let floats = |matrix: Homography| matrix.0.map(|row| row.map(|weight| weight as f32));
        let Some(Optics { projection, rotation, lens }) = warp.optics else {
            return Self { to_ray: floats(warp.to_plane.then(into_frame)), ..Self::zeroed() };
        };
        let (projection, to_ray) = match projection {
            Projection::Perspective if warp.to_plane.is_affine() => (PREMULTIPLIED, warp.to_plane.then(&rotation)),
            Projection::Perspective => (PERSPECTIVE, rotation),
            Projection::Equirectangular => (EQUIRECTANGULAR, rotation),
        };
        let Distortion { numerator, denominator, tangential, prism } = lens.distortion;
        Self {
            projection,
            lens: if lens.model == Model::Pinhole { PINHOLE } else { FISHEYE },
            to_plane: floats(warp.to_plane),
            to_ray: floats(to_ray),
            to_pixels: floats(lens.to_pixels.then(into_frame)),
            has_rare_terms: (denominator != [0.0; 3] || prism != [0.0; 4] || !lens.to_pixels.is_affine()).into(),
            numerator: numerator.map(|term| term as f32),
            denominator: denominator.map(|term| term as f32),
            tangential: tangential.map(|term| term as f32),
            prism: prism.map(|term| term as f32),
            limit_squared: lens.limit.powi(2) as f32,
        }
    }
}
