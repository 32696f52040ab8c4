// The coordinates of vertices.

#define AC_GRID_FUNCS_H
#pragma needs "detail/geometry.h"

// `even` is what they are on a uniform grid.
ac_position(int3 index, real3 even) {
    if !ac_has_tables() { ac_refuse_without_tables(__is_stretched) }
    if ac_is_spherical() { return real3(AC_r[index.x], AC_theta[index.y], AC_phi[index.z]) }
    if ac_has_tables() && __is_shaped {
        return real3(ac_is_curved() ? AC_r[index.x] : AC_x[index.x], AC_y[index.y], AC_z[index.z])
    }
    return even
}

// Of this vertex.
grid_position() { return ac_position(vertexIdx, (globalVertexIdx - AC_nmin) * AC_ds + AC_first_gridpoint) }

// Of the vertex with this local index.
grid_position(int3 index) {
    return ac_position(index, (index + AC_multigpu_offset - AC_nmin) * AC_ds + AC_first_gridpoint)
}

grid_center() {
    __refuse_if(__is_stretched && !ac_is_loaded(AC_len) && !ac_is_loaded(AC_ds),
        "on a stretched grid, grid_center needs AC_first_gridpoint and AC_len to describe the box")
    return 0.5 * AC_len + AC_first_gridpoint
}
