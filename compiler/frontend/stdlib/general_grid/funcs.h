// The functions of grid/funcs.h, and measures of a cell.

#define AC_GENERAL_GRID_FUNCS_H
hostdefine AC_GENERAL_GRID_INCLUDED (1)

#include "general_grid/vars.h"
#include "grid/funcs.h"
#include "detail/twin.h"

// The Cartesian position of this vertex.
grid_xyz() {
    const real3 q = grid_position()
    if ac_is_spherical() {
        const real from_axis = q.x * AC_sin_theta[vertexIdx.y]
        return real3(from_axis * AC_cos_phi[vertexIdx.z], from_axis * AC_sin_phi[vertexIdx.z], q.x * AC_cos_theta[vertexIdx.y])
    }
    // The tables of theta are those of the second coordinate, which here is the azimuth.
    if ac_is_curved() { return real3(q.x * AC_cos_theta[vertexIdx.y], q.x * AC_sin_theta[vertexIdx.y], q.z) }
    return q
}

// The vertices in a unit of each coordinate.
grid_inv_spacing() {
    if ac_has_tables() { return __inv_widths }
    ac_refuse_without_tables(__is_stretched)
    return AC_inv_ds
}

// The volume of a cell.
get_integration_weight() {
    const real3 widths = ac_widths(__has_vertex() ? vertexIdx : AC_nmin)
    return ac_jacobian() * (widths.x * widths.y * widths.z)
}

ALFVEN_EXTENDED(grid_position, (), ())
ALFVEN_EXTENDED(grid_position, (index), (index))
ALFVEN_EXTENDED(grid_inv_spacing, (), ())
ALFVEN_EXTENDED(get_integration_weight, (), ())
