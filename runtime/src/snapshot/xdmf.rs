//! The XDMF files through which ParaView and VisIt read the `.npy` files in place.
//!
//! They hold numbers, identifiers and relative paths made of those, so nothing needs escaping, and the
//! folder can be moved.

use super::manifest::Manifest;
use super::points;
use crate::npy;
use alfven_ir::CoordinateSystem;

pub(super) const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
 <Domain>
  <Grid Name="run" GridType="Collection" CollectionType="Temporal">
"#;
pub(super) const CLOSING: &str = "  </Grid>\n </Domain>\n</Xdmf>\n";

/// ParaView reads the origin and the spacing with z first, and VisIt with x first.
#[derive(Clone, Copy)]
pub(super) enum Viewer {
    ParaView,
    VisIt,
}

/// The file that lies in a snapshot's own folder.
pub(super) fn document(manifest: &Manifest) -> String {
    [OPENING, &entry(manifest, "", Viewer::ParaView), CLOSING].concat()
}

/// ParaView's Xdmf3 readers count the bytes of a field in 32 bits, and show wrong data for a larger one.
/// Only they mind the case of this word, so capitals make them refuse the file.
fn format_of(field_bytes: u64) -> &'static str {
    if field_bytes >> 32 == 0 {
        "Binary"
    } else {
        "BINARY"
    }
}

/// Where the vertices lie: on a lattice, on uneven axes, or each at a point of its own.
fn mesh(manifest: &Manifest, prefix: &str, viewer: Viewer) -> String {
    let (grid, [nx, ny, nz]) = (&manifest.grid, manifest.grid.size);
    let listed = |numbers: &[f64]| {
        let (count, numbers) = (numbers.len(), numbers.iter().map(|it| format!("{it:?}")));
        format!(
            r#"<DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="{count}">{}</DataItem>"#,
            Vec::from_iter(numbers).join(" ")
        )
    };
    let (topology, geometry, items) = if grid.system != CoordinateSystem::Cartesian {
        let (count, bytes) = (
            nx as u64 * ny as u64 * nz as u64,
            manifest.precision.ty().bytes(),
        );
        let (format, seek) = (format_of(3 * count * bytes as u64), npy::HEADER_BYTES);
        let item = format!(
            r#"<DataItem Format="{format}" NumberType="Float" Precision="{bytes}" Endian="Little" Seek="{seek}" Dimensions="{count} 3">{prefix}{}</DataItem>"#,
            points::FILE
        );
        ("3DSMesh", "XYZ", vec![item])
    } else if grid.vertices.iter().any(Option::is_some) {
        let items = grid.coordinates().map(|positions| listed(&positions));
        ("3DRectMesh", "VXVYVZ", items.into())
    } else {
        let items = [grid.origin, grid.spacing].map(|[x, y, z]| match viewer {
            Viewer::ParaView => listed(&[z, y, x]),
            Viewer::VisIt => listed(&[x, y, z]),
        });
        ("3DCoRectMesh", "ORIGIN_DXDYDZ", items.into())
    };
    format!(
        r#"    <Topology TopologyType="{topology}" Dimensions="{nz} {ny} {nx}"/>
    <Geometry GeometryType="{geometry}">
     {}
    </Geometry>
"#,
        items.join("\n     ")
    )
}

/// One snapshot of a time series, the paths of whose files start with `prefix`.
pub(super) fn entry(manifest: &Manifest, prefix: &str, viewer: Viewer) -> String {
    let [nx, ny, nz] = manifest.grid.size;
    let mesh = mesh(manifest, prefix, viewer);
    let (time, seek) = (manifest.clock.time(), npy::HEADER_BYTES);
    let attributes = manifest.fields.iter().map(|field| {
let bytes = manifest.type_of(field).bytes();
let format = format_of(nx as u64 * ny as u64 * nz as u64 * bytes as u64);
        let (name, file) = (&field.name, field.file());
        format!(
            r#"    <Attribute Name="{name}" AttributeType="Scalar" Center="Node">
     <DataItem Format="{format}" NumberType="Float" Precision="{bytes}" Endian="Little" Seek="{seek}" Dimensions="{nz} {ny} {nx}">{prefix}{file}</DataItem>
    </Attribute>
"#
        )
    });
    let attributes: String = attributes.collect();
    format!(
        r#"   <Grid Name="fields" GridType="Uniform">
    <Time Value="{time:?}"/>
{mesh}{attributes}   </Grid>
"#
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_field_of_4_gib_is_kept_from_the_readers_that_would_misread_it() {
        let formats = [(1 << 32) - 8, 1 << 32].map(super::format_of);
        assert_eq!(formats, ["Binary", "BINARY"]);
    }
}
