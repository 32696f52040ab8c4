//! Cuts a box into the blocks of a march.

use crate::ptx::{Dimensions, March};
use alfven_ir::{Box3, Layout};

/// How a march covers boxes.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub march: March,
    pub written_tile: [i32; 2],
    pub(super) sector: i32,
    pub(super) end_multiple: i32,
    /// What starting a block costs, in trips.
    pub(super) start_up: f64,
}

impl Tiling {
    /// The launch for a box, if a march can cover it. `places` blocks can run at once.
    pub fn dimensions(&self, layout: &Layout, region: Box3, places: u32) -> Option<Dimensions> {
        let [start, end] = [region.start[0], region.end[0]].map(|x| x - layout.ghosts[0]);
        let lanes = self.march.points[0] as i32;
        if region.intersect(&layout.interior_box()) != region
            || start % lanes != 0
            || end % self.end_multiple != 0
        {
            return None;
        }
        let [width, height, depth] = region.size();
        self.cover([width + start % self.sector, height, depth], places)
    }

    /// Whether it covers the whole of a grid.
    pub fn covers_rows(&self, grid: &crate::ptx::GridClass) -> bool {
        grid.size[0] % self.end_multiple == 0 && self.cover(grid.size, 1).is_some()
    }

    /// The launch for a box of this size that starts on a sector.
    pub fn cover(&self, size: [i32; 3], places: u32) -> Option<Dimensions> {
        let size = self.march.turn(size).map(|size| size as u32);
        let [across, along] =
            [0, 1].map(|axis| size[axis].div_ceil(self.written_tile[axis] as u32));
        let cost = |planes: u32| {
            let blocks = u64::from(across) * u64::from(along) * u64::from(size[2].div_ceil(planes));
            blocks.div_ceil(places.into()) as f64 * (f64::from(planes) + self.start_up)
        };
        let planes = match self.march.planes {
            0 => (1..=size[2].min(places))
                .map(|layers| size[2].div_ceil(layers))
                .min_by(|&a, &b| cost(a).total_cmp(&cost(b)))?,
            planes => planes,
        };
        let blocks = [across, along, size[2].div_ceil(planes)];
        (blocks[1].max(blocks[2]) <= 65_535).then_some(Dimensions {
            blocks,
            threads: [self.march.thread_count(), 1, 1],
            planes_per_block: planes as i32,
        })
    }
}
