//! Converts ranges of group numbers to positions in a grid.

use std::ops::Range;

/// Calls `run` with the position of each group in `ranges`. The first axis varies fastest.
#[inline(always)]
pub fn each_group(
    [width, height, _]: [u64; 3],
    ranges: impl Iterator<Item = Range<u64>>,
    mut run: impl FnMut([u64; 3]),
) {
    for range in ranges.filter(|range| !range.is_empty()) {
        // Both tests skip a division in the common case, a grid with one axis.
        let (x, row) = if range.start < width {
            (range.start, 0)
        } else {
            (range.start % width, range.start / width)
        };
        let mut group = if row < height { [x, row, 0] } else { [x, row % height, row / height] };
        for _ in range {
            run(group);
            group[0] += 1;
            if group[0] == width {
                group = if group[1] + 1 == height {
                    [0, 0, group[2] + 1]
                } else {
                    [0, group[1] + 1, group[2]]
                };
            }
        }
    }
}
