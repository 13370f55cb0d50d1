//! Cuts one transfer into the bytes that successive stripes of rows need.

use std::ops::Range;

use super::placement::PlacedPlane;

pub struct Stripes(Vec<Segment>);

struct Segment {
    unsent: Range<usize>,
    /// The plane that the segment holds, or `None` if it must go whole.
    plane: Option<PlacedPlane>,
}

impl Stripes {
    /// `bytes` holds all of `planes`.
    pub fn new(bytes: Range<usize>, mut planes: Vec<PlacedPlane>) -> Self {
        planes.sort_by_key(|plane| plane.origin);
        let are_in_order = planes.iter().all(|plane| plane.stride > 0)
            && planes.windows(2).all(|pair| pair[0].extent.end <= pair[1].origin);
        if !are_in_order {
            return Self(vec![Segment { unsent: bytes, plane: None }]);
        }
        let segments = planes.iter().enumerate().map(|(index, plane)| {
            let start = if index == 0 { bytes.start } else { plane.origin };
            let end = planes.get(index + 1).map_or(bytes.end, |next| next.origin);
            Segment { unsent: start..end, plane: Some(plane.clone()) }
        });
        Self(segments.collect())
    }

    /// What is still unsent of the frame's first `rows` rows, or with `None` of everything.
    pub fn advance(&mut self, rows: Option<u32>) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for Segment { unsent, plane } in &mut self.0 {
            let wanted = rows.zip(plane.as_ref()).map_or(unsent.end, |(rows, plane)| {
                plane.origin + rows.div_ceil(plane.rows_per_row) as usize * plane.stride as usize
            });
            let range = unsent.start..wanted.clamp(unsent.start, unsent.end);
            unsent.start = range.end;
            match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.extend((!range.is_empty()).then_some(range)),
            }
        }
        ranges
    }
}
