//! The XDMF files through which ParaView and VisIt read the `.npy` files in place.
//!
//! They hold numbers, identifiers and relative paths made of those, so nothing needs escaping, and the
//! folder can be moved.

use super::manifest::Manifest;
use crate::npy;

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

/// One snapshot of a time series, the paths of whose files start with `prefix`.
pub(super) fn entry(manifest: &Manifest, prefix: &str, viewer: Viewer) -> String {
    let in_order = |[x, y, z]: [f64; 3]| match viewer {
        Viewer::ParaView => format!("{z:?} {y:?} {x:?}"),
        Viewer::VisIt => format!("{x:?} {y:?} {z:?}"),
    };
    let [nx, ny, nz] = manifest.grid.size;
    let (origin, spacing) = (
        in_order(manifest.grid.origin),
        in_order(manifest.grid.spacing),
    );
    let (time, bytes, seek) = (
        manifest.clock.time(),
        manifest.precision.ty().bytes(),
        npy::HEADER_BYTES,
    );
    let format = format_of(nx as u64 * ny as u64 * nz as u64 * bytes as u64);
    let attributes = manifest.fields.iter().map(|field| {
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
    <Topology TopologyType="3DCoRectMesh" Dimensions="{nz} {ny} {nx}"/>
    <Geometry GeometryType="ORIGIN_DXDYDZ">
     <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{origin}</DataItem>
     <DataItem Format="XML" NumberType="Float" Precision="8" Dimensions="3">{spacing}</DataItem>
    </Geometry>
{attributes}   </Grid>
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
