// Positions on a uniform grid.

#define AC_GRID_FUNCS_H
#pragma needs "detail/geometry.h"

// Of this vertex.
grid_position() {
    ac_check_geometry()
    return (globalVertexIdx - AC_nmin) * AC_ds + AC_first_gridpoint
}

// Of the vertex with this local index.
grid_position(int3 index) {
    ac_check_geometry()
    return (index + AC_multigpu_offset - AC_nmin) * AC_ds + AC_first_gridpoint
}

grid_center() {
    ac_check_geometry()
    return 0.5 * AC_len + AC_first_gridpoint
}
