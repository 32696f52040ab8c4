// The functions of grid/funcs.h, and measures of a cell. The grid must be uniform and Cartesian.

#define AC_GENERAL_GRID_FUNCS_H
#define ALFVEN_GENERAL_GEOMETRY
hostdefine AC_GENERAL_GRID_INCLUDED (1)

#include "general_grid/vars.h"
#include "grid/funcs.h"
#include "detail/twin.h"

grid_xyz() { return grid_position() }

grid_inv_spacing() {
    ac_check_geometry()
    return AC_inv_ds
}

// The volume of a cell.
get_integration_weight() {
    ac_check_geometry()
    return AC_ds.x * AC_ds.y * AC_ds.z
}

ALFVEN_EXTENDED(grid_position, (), ())
ALFVEN_EXTENDED(grid_position, (index), (index))
ALFVEN_EXTENDED(grid_inv_spacing, (), ())
ALFVEN_EXTENDED(get_integration_weight, (), ())
