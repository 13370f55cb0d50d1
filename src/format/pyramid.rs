//! The sizes of a pyramid's levels and their places in one frame.

use super::{Format, MAX_SIDE};
use crate::error::{Error, Result, require};

/// Levels start at multiples of this column, so that kernels can move whole vectors.
const COLUMN_ALIGNMENT: u32 = 16;

/// One level's size, and the position of its top left pixel in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// The first column.
    pub x: u32,
    /// The first row.
    pub y: u32,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
}

impl Level {
    pub(crate) fn rect(self) -> crate::geometry::Rect {
        crate::geometry::Rect { x: self.x, y: self.y, width: self.width, height: self.height }
    }
}

/// Describes the frames that `gpupyramid` makes.
///
/// ```
/// use gstgpuvision::{Level, PyramidInfo};
///
/// gst::init()?;
/// let info = PyramidInfo::new(3, 0.5, 640, 480, "GRAY8")?;
/// assert_eq!(info.frame_size(), (960, 480));
/// assert_eq!(info.levels()[2], Level { x: 640, y: 240, width: 160, height: 120 });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct PyramidInfo {
    scale: f64,
    format: Format,
    levels: Vec<Level>,
}

impl PyramidInfo {
    /// The scale of ORB's pyramid, 2<sup>−1/4</sup>: four levels halve the size.
    pub const ORB_SCALE: f64 = 0.840_896_415_253_714_5;
    /// The most levels that a pyramid may have.
    pub const MAX_LEVELS: u32 = 256;

    /// A pyramid over a picture of the given size and format. GStreamer must be initialised.
    ///
    /// # Errors
    ///
    /// Refuses zero levels, a scale outside (0, 1), a zero size, an unknown or subsampled format,
    /// and a level after the first that is 1 × 1.
    pub fn new(levels: u32, scale: f64, width: u32, height: u32, format: &str) -> Result<Self> {
        let most = Self::MAX_LEVELS;
        require!((1..=most).contains(&levels), "A pyramid needs 1 to {most} levels, not {levels}");
        require!(scale > 0.0 && scale < 1.0, "A pyramid's scale must be above 0 and below 1, not {scale}");
        require!(
            width.min(height) > 0 && width.max(height) <= MAX_SIDE,
            "A pyramid's size must be 1 to {MAX_SIDE} on each side, not {width}x{height}"
        );
        let format = Format::by_name(format)
            .ok_or_else(|| Error::input(format!("A pyramid cannot have the unknown format {format}")))?;
        require!(!format.is_subsampled(), "A pyramid cannot have the subsampled format {}", format.name);
        let sizes: Vec<_> = sides(width, levels, scale).into_iter().zip(sides(height, levels, scale)).collect();
        if let Some(fitting) = (1..sizes.len()).find(|&level| sizes[level] == (1, 1)) {
            return Err(Error::input(format!(
                "Level {fitting} of a {width}x{height} pyramid at scale {scale} would be 1x1: \
                 use at most {fitting} levels, not {levels}"
            )));
        }
        Ok(Self { scale, format, levels: pack(&sizes) })
    }

    /// The pyramid that these caps from `gpupyramid` describe.
    ///
    /// # Errors
    ///
    /// Fails when the caps lack the `pyramid-` fields, or [`new`](Self::new) refuses their values.
    pub fn from_caps(caps: &gst::CapsRef) -> Result<Self> {
        Self::from_structure(caps.structure(0).ok_or_else(|| Error::input("The caps are empty"))?)
    }

    pub(crate) fn from_structure(structure: &gst::StructureRef) -> Result<Self> {
        let missing = |_| Error::input(format!("These caps do not describe a pyramid: {structure}"));
        let number = |name| structure.get::<i32>(name).map(|n| n.max(0).cast_unsigned()).map_err(missing);
        Self::new(
            number("pyramid-levels")?,
            structure.get("pyramid-scale").map_err(|_| Error::input("The caps have no pyramid-scale"))?,
            number("pyramid-width")?,
            number("pyramid-height")?,
            structure.get("pyramid-format").map_err(|_| Error::input("The caps have no pyramid-format"))?,
        )
    }

    /// Every level, largest first.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The size of a level relative to the one before.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Level 0's width.
    pub fn width(&self) -> u32 {
        self.levels[0].width
    }

    /// Level 0's height.
    pub fn height(&self) -> u32 {
        self.levels[0].height
    }

    /// The format of the picture that the pyramid was made from. A Laplacian pyramid's frame holds floats.
    pub fn format(&self) -> &'static str {
        self.format.name
    }

    /// The width and height of the frame that holds all levels.
    pub fn frame_size(&self) -> (u32, u32) {
        let right = self.levels.iter().map(|level| level.x + level.width).max().unwrap_or(0);
        match self.levels.len() {
            1 => (right, self.height()),
            _ => (right.next_multiple_of(COLUMN_ALIGNMENT), self.height()),
        }
    }
}

fn sides(first: u32, levels: u32, scale: f64) -> Vec<u32> {
    let scaled = |side: u32, by: f64| ((f64::from(side) * by - 1e-6).ceil() as u32).max(1);
    let is_orb = (scale - PyramidInfo::ORB_SCALE).abs() <= 1e-4;
    let mut sides = vec![first];
    for level in 1..levels as usize {
        let steps = (level - 1) % 4 + 1;
        sides.push(match is_orb {
            true => scaled(sides[level - steps], 0.5f64.powf(steps as f64 / 4.0)),
            false => scaled(sides[level - 1], scale),
        });
    }
    sides
}

/// Each level takes the leftmost free space that holds it, or else starts a column.
fn pack(sizes: &[(u32, u32)]) -> Vec<Level> {
    let mut free = vec![Level { x: 0, y: 0, width: u32::MAX, height: sizes[0].1 }];
    let mut levels = Vec::new();
    for &(width, height) in sizes {
        let slot = width.next_multiple_of(COLUMN_ALIGNMENT);
        free.sort_by_key(|space| (space.x, space.y));
        // The open space on the right sorts last and holds anything.
        let index = free.iter().position(|space| space.width >= slot && space.height >= height);
        let space = free.remove(index.unwrap_or(free.len() - 1));
        levels.push(Level { width, height, ..space });
        free.push(Level { y: space.y + height, width: slot, height: space.height - height, ..space });
        free.push(Level { x: space.x + slot, width: space.width - slot, ..space });
    }
    levels
}
