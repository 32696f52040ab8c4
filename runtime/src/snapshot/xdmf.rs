//! The XDMF files through which ParaView and VisIt read the `.npy` files in place.
//!
//! They hold numbers, identifiers and relative paths made of those, so nothing needs escaping, and the
//! folder can be moved.

use super::manifest::Manifest;
use crate::{Clock, npy};

/// A time series of snapshots like `manifest`, each given by the prefix of its files and its clock.
pub(super) fn document(
    manifest: &Manifest,
    snapshots: impl IntoIterator<Item = (String, Clock)>,
) -> String {
    let grids: String = snapshots
        .into_iter()
        .map(|(prefix, clock)| grid(manifest, &prefix, clock))
        .collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<Xdmf Version="2.0">
 <Domain>
  <Grid Name="run" GridType="Collection" CollectionType="Temporal">
{grids}  </Grid>
 </Domain>
</Xdmf>
"#
    )
}

fn grid(manifest: &Manifest, prefix: &str, clock: Clock) -> String {
    // XDMF puts z first, in the geometry too.
    let z_first = |[x, y, z]: [f64; 3]| format!("{z:?} {y:?} {x:?}");
    let [nx, ny, nz] = manifest.grid.size;
    let (origin, spacing) = (
        z_first(manifest.grid.origin),
        z_first(manifest.grid.spacing),
    );
    let (time, bytes, seek) = (
        clock.time(),
        manifest.precision.ty().bytes(),
        npy::HEADER_BYTES,
    );
    let attributes = manifest.fields.iter().map(|field| {
        let (name, file) = (&field.name, field.file());
        format!(
            r#"    <Attribute Name="{name}" AttributeType="Scalar" Center="Node">
     <DataItem Format="Binary" NumberType="Float" Precision="{bytes}" Endian="Little" Seek="{seek}" Dimensions="{nz} {ny} {nx}">{prefix}{file}</DataItem>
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
