//! Where an output's pixels come from. Stripes, uploads and metas all follow from this.

use std::ops::Range;

/// A rectangle of whole pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Rect {
    pub fn sized((width, height): (u32, u32)) -> Self {
        Self { x: 0, y: 0, width, height }
    }

    /// The pixels of a frame that an area within it touches. An edge that is whole but for rounding counts as whole.
    pub fn covering(area: Edges, (width, height): (u32, u32)) -> Self {
        let span = |[low, high]: [f64; 2], side: u32| {
            let first = ((low + 1e-6) as u32).min(side - 1);
            (first, ((high + (1.0 - 1e-6)) as u32).clamp(first + 1, side) - first)
        };
        let ((x, width), (y, height)) = (span(area[0], width), span(area[1], height));
        Self { x, y, width, height }
    }

    pub fn size(&self) -> (u32, u32) {
        (self.width, self.height)
    }

    pub fn rows(&self) -> Range<u32> {
        self.y..self.y + self.height
    }

    pub fn edges(&self) -> Edges {
        let [x, y, width, height] = [self.x, self.y, self.width, self.height].map(f64::from);
        [[x, x + width], [y, y + height]]
    }
}

/// A rectangle as `[[left, right], [top, bottom]]`.
pub type Edges = [[f64; 2]; 2];

/// Maps positions in a frame back to the frame that it was made from.
///
/// A position (x, y), measured from the top left corner, came from
/// (`xx` · x + `xy` · y + `x0`, `yx` · x + `yy` · y + `y0`).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct SourceMap {
    pub xx: f64,
    pub xy: f64,
    pub x0: f64,
    pub yx: f64,
    pub yy: f64,
    pub y0: f64,
}

impl Default for SourceMap {
    /// Every position is its own source.
    fn default() -> Self {
        Self::scaling(1.0, 1.0)
    }
}

impl SourceMap {
    pub(crate) fn scaling(xx: f64, yy: f64) -> Self {
        Self { xx, xy: 0.0, x0: 0.0, yx: 0.0, yy, y0: 0.0 }
    }

    /// Where this position came from.
    pub fn apply(&self, x: f64, y: f64) -> (f64, f64) {
        (self.xx * x + self.xy * y + self.x0, self.yx * x + self.yy * y + self.y0)
    }

    /// Composes two maps. If this one leads from C to B and `earlier` from B to A, the result leads from C to A.
    pub(crate) fn then(&self, earlier: &Self) -> Self {
        let linear = Self { x0: 0.0, y0: 0.0, ..*earlier };
        let ((xx, yx), (xy, yy)) = (linear.apply(self.xx, self.yx), linear.apply(self.xy, self.yy));
        let (x0, y0) = earlier.apply(self.x0, self.y0);
        Self { xx, xy, x0, yx, yy, y0 }
    }

    pub(crate) fn inverse(&self) -> Self {
        let area = self.xx * self.yy - self.xy * self.yx;
        let [xx, xy, yx, yy] = [self.yy, -self.xy, -self.yx, self.xx].map(|weight| weight / area);
        let (x0, y0) = Self { xx, xy, yx, yy, x0: 0.0, y0: 0.0 }.apply(-self.x0, -self.y0);
        Self { xx, xy, x0, yx, yy, y0 }
    }

    /// For a map that only resizes, flips and rotates by multiples of 90 degrees, so that a rectangle stays one.
    pub(crate) fn apply_to_edges(&self, [[left, right], [top, bottom]]: Edges) -> Edges {
        let (a, b) = (self.apply(left, top), self.apply(right, bottom));
        [[a.0.min(b.0), a.0.max(b.0)], [a.1.min(b.1), a.1.max(b.1)]]
    }

    pub(crate) fn swaps_axes(&self) -> bool {
        self.xx == 0.0
    }

    /// Whether clockwise becomes anticlockwise, as in a flip.
    pub(crate) fn mirrors(&self) -> bool {
        self.xx * self.yy < self.xy * self.yx
    }

    pub(crate) fn keeps_orientation(&self) -> bool {
        self.xx > 0.0 && self.yy > 0.0
    }
}

/// How one output lies over its input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    pub map: SourceMap,
    /// The crop. The resizing filter takes no sample from outside it.
    pub input: Rect,
    /// The part of the output that shows the crop. The rest is border.
    pub shown: Rect,
    /// How many input rows a filter needs above and below those that an output row maps to. `None` if any output row
    /// may need any input row, so that the output cannot be made in stripes.
    pub extra_rows: Option<f64>,
}

impl Geometry {
    /// Positions stay as they are, and any output row may need any input row.
    pub fn whole(input: (u32, u32)) -> Self {
        Self { map: SourceMap::default(), input: Rect::sized(input), shown: Rect::sized(input), extra_rows: None }
    }

    /// The output shows nothing of the input.
    pub fn all_border() -> Self {
        Self { shown: Rect::default(), ..Self::whole((1, 1)) }
    }

    /// The whole input fills the whole output.
    pub fn stretched(input: (u32, u32), output: (u32, u32), extra_rows: f64) -> Self {
        let map =
            SourceMap::scaling(f64::from(input.0) / f64::from(output.0), f64::from(input.1) / f64::from(output.1));
        Self { map, input: Rect::sized(input), shown: Rect::sized(output), extra_rows: Some(extra_rows) }
    }

    /// The input rows that these output rows need.
    pub fn input_rows(&self, rows: Range<u32>) -> Range<u32> {
        let (Some(extra_rows), all) = (self.extra_rows, self.input.rows()) else { return self.input.rows() };
        let [across, [top, bottom]] = self.shown.edges();
        let shown = [rows.start, rows.end].map(|y| f64::from(y).clamp(top, bottom));
        let [first, end] = self.map.apply_to_edges([across, shown])[1];
        let [first, end] =
            [(first - extra_rows).floor(), (end + extra_rows).ceil()].map(|y| (y as u32).clamp(all.start, all.end));
        first..end
    }

    /// Whether each output field is made from the input's other field. That happens when rows are copied without
    /// resizing and move by an odd number, as with `crop-top=1`.
    pub fn swaps_fields(&self) -> bool {
        self.map.yy.abs() == 1.0 && self.map.apply(0.0, 0.5).1.floor() as i64 % 2 != 0
    }

    /// Whether every pixel of a frame of this size stays in its place.
    pub fn is_identity(&self, input: (u32, u32)) -> bool {
        self.map == SourceMap::default() && self.input.size() == input
    }

    /// The geometry between two buffers that each hold one field, where this one is between the whole frames.
    /// `source_field` is 0 for the top field and 1 for the bottom one.
    pub fn of_field(&self, source_field: u32) -> Self {
        let field = source_field ^ u32::from(self.swaps_fields());
        // Position q in field f is position 2 q + f - ½ in the frame.
        let y0 = (self.map.apply(0.0, f64::from(field) - 0.5).1 - f64::from(source_field) + 0.5) / 2.0;
        let rows_in = |rect: Rect, field: u32| {
            let [top, bottom] = [rect.y, rect.y + rect.height].map(|rows| (rows + 1 - field) / 2);
            // A rectangle of one row has none in the other field, which then takes the row beside it.
            let y = top.min(bottom.saturating_sub(1));
            Rect { y, height: bottom.max(1) - y, ..rect }
        };
        let (input, shown) = (rows_in(self.input, source_field), rows_in(self.shown, field));
        Self { map: SourceMap { y0, ..self.map }, input, shown, extra_rows: self.extra_rows }
    }

    /// Where an area of the input lies in the output, or `None` if all of it is cut away.
    pub fn place(&self, area: Edges) -> Option<Edges> {
        let (moved, bounds) = (self.map.inverse().apply_to_edges(area), self.shown.edges());
        let cut = |axis: usize| {
            let ([low, high], [first, last]) = (moved[axis], bounds[axis]);
            let is_shown =
                if low < high { low < last - 1e-9 && high > first + 1e-9 } else { (first..=last).contains(&low) };
            is_shown.then(|| [low.max(first), high.min(last)])
        };
        Some([cut(0)?, cut(1)?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows 100 to 300 of the input, upside down, in rows 10 to 110 of the output.
    const FLIPPED: Geometry = Geometry {
        map: SourceMap { xx: 2.0, xy: 0.0, x0: 0.0, yx: 0.0, yy: -2.0, y0: 320.0 },
        input: Rect { x: 0, y: 100, width: 200, height: 200 },
        shown: Rect { x: 0, y: 10, width: 100, height: 100 },
        extra_rows: Some(2.5),
    };

    #[test]
    fn rows_follow_the_map_and_stay_within_the_crop() {
        assert_eq!([0..120, 0..20, 60..70].map(|rows| FLIPPED.input_rows(rows)), [100..300, 277..300, 177..203]);
        assert_eq!(Geometry::whole((8, 50)).input_rows(3..4), 0..50);
        assert_eq!(Geometry::stretched((8, 50), (16, 100), 2.0).input_rows(32..64), 14..34);
        let rotated =
            Geometry { map: SourceMap { xx: 0.0, xy: 2.0, x0: -20.0, yx: 2.0, yy: 0.0, y0: 100.0 }, ..FLIPPED };
        assert_eq!(rotated.input_rows(60..70), 100..300);
    }

    #[test]
    fn areas_are_moved_cut_or_dropped() {
        assert_eq!(FLIPPED.place([[20.0, 40.0], [80.0, 120.0]]), Some([[10.0, 20.0], [100.0, 110.0]]));
        assert_eq!(FLIPPED.place([[20.0, 40.0], [0.0, 100.0]]), None);
        assert_eq!(FLIPPED.place([[20.0, 20.0], [200.0, 200.0]]), Some([[10.0, 10.0], [60.0, 60.0]]));
    }

    #[test]
    fn maps_compose_and_invert() {
        let rotation = SourceMap { xx: 0.0, xy: 4.0, x0: 3.0, yx: -0.5, yy: 0.0, y0: 7.0 };
        let (x, y) = rotation.apply(5.0, 6.0);
        assert_eq!(rotation.then(&FLIPPED.map).apply(5.0, 6.0), FLIPPED.map.apply(x, y));
        assert_eq!(rotation.inverse().apply(x, y), (5.0, 6.0));
    }
}
