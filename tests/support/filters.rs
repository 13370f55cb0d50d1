//! Pyramid filters and summed-area tables, one sample at a time. Nothing is rounded here.

use super::picture::Grid;

type Taps = Vec<(usize, f64)>;

fn separable(grid: &Grid, (width, height): (usize, usize), taps: impl Fn(usize, usize, usize) -> Taps) -> Grid {
    let columns: Vec<Taps> = (0..width).map(|x| taps(x, grid.width, width)).collect();
    let rows: Vec<Taps> = (0..height).map(|y| taps(y, grid.height, height)).collect();
    let across =
        Grid::from_fn(width, grid.height, |x, y| columns[x].iter().map(|&(at, weight)| weight * grid.at(at, y)).sum());
    Grid::from_fn(width, height, |x, y| rows[y].iter().map(|&(at, weight)| weight * across.at(x, at)).sum())
}

pub fn up(grid: &Grid, size: (usize, usize)) -> Grid {
    separable(grid, size, |index, count, _| {
        let i = index / 2;
        let (before, after) = (if i > 0 { i - 1 } else { 1.min(count - 1) }, (i + 1).min(count - 1));
        if index % 2 == 0 { vec![(before, 0.125), (i, 0.75), (after, 0.125)] } else { vec![(i, 0.5), (after, 0.5)] }
    })
}

fn blur_taps(centre: usize, count: usize) -> Taps {
    let mirrored = |mut index: isize| {
        while count > 1 && !(0..count as isize).contains(&index) {
            index = if index < 0 { -index } else { 2 * (count as isize - 1) - index };
        }
        if count == 1 { 0 } else { index as usize }
    };
    (-2..=2)
        .zip([1.0, 4.0, 6.0, 4.0, 1.0])
        .map(|(by, weight)| (mirrored(centre as isize + by), weight / 16.0))
        .collect()
}

pub fn down(grid: &Grid) -> Grid {
    separable(grid, (grid.width.div_ceil(2), grid.height.div_ceil(2)), |index, count, _| blur_taps(2 * index, count))
}

/// The blur, sampled bilinearly. Weights stay whole until the end, so that ties are exact.
pub fn shrink(grid: &Grid, size: (usize, usize)) -> Grid {
    let blurred = separable(grid, (grid.width, grid.height), |index, count, _| blur_taps(index, count));
    let sums = separable(&blurred, size, |index, before, count| {
        let position = (2 * index + 1) * before - count;
        let (near, past) = (position / (2 * count), position % (2 * count));
        vec![(near, (2 * count - past) as f64), ((near + 1).min(before - 1), past as f64)]
    });
    sums.map(|sum| sum / (4 * size.0 * size.1) as f64)
}

pub fn integral(grid: &Grid, squared: bool, pad: bool) -> Grid {
    let mut table = Grid::from_fn(grid.width + 1, grid.height + 1, |_, _| 0.0);
    for y in 0..grid.height {
        let mut row = 0.0;
        for x in 0..grid.width {
            row += grid.at(x, y).powi(1 + i32::from(squared));
            table.values[(y + 1) * table.width + x + 1] = table.at(x + 1, y) + row;
        }
    }
    let first = usize::from(!pad);
    table.part(first..table.width, first..table.height)
}
