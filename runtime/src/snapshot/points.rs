//! The Cartesian place of every vertex of a curved grid. XDMF cannot compute those from the coordinates.

use super::files::replace_file;
use super::manifest::Manifest;
use crate::{elements, npy};
use alfven_ir::{CoordinateSystem, Scalar};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// No array of a model can have this name.
pub(super) const FILE: &str = "state/grid-points.npy";

/// Gives a draft its points, if its grid is curved. They are as large as three fields, so it shares the file
/// of the snapshot `before` if it can.
pub(super) fn provide(
    draft: &Path,
    manifest: &Manifest,
    before: impl FnOnce() -> Option<(std::path::PathBuf, Manifest)>,
) -> io::Result<()> {
    let (grid, ty, path) = (&manifest.grid, manifest.precision.ty(), draft.join(FILE));
    let is_linked = |(folder, other): (std::path::PathBuf, Manifest)| {
        (&other.grid, other.precision) == (grid, manifest.precision)
            && std::fs::hard_link(folder.join(FILE), &path).is_ok()
    };
    if grid.system == CoordinateSystem::Cartesian || before().is_some_and(is_linked) {
        return Ok(());
    }
    let [radii, ys, zs] = grid.coordinates();
    replace_file(&path, |file| {
        let mut file = BufWriter::new(file);
        file.write_all(&npy::header(ty, &[zs.len(), ys.len(), radii.len(), 3]))?;
        for (&z, &y) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
            let ([x, y, upward], height) = match grid.system {
                CoordinateSystem::Spherical => {
                    ([y.sin() * z.cos(), y.sin() * z.sin(), y.cos()], 0.0)
                }
                _ => ([y.cos(), y.sin(), 0.0], z),
            };
            let row = radii
                .iter()
                .flat_map(|r| [r * x, r * y, r * upward + height]);
            file.write_all(&elements::encode(row.map(Scalar::from), ty))?;
        }
        file.flush()
    })
}
