// Reference points, and the coordinates as tables.

#define AC_GRID_VARS_H

run_const real3 AC_origin = 0.5 * AC_len
run_const real3 AC_center

gmem real AC_x[AC_mlocal.x] // The vertices along x.
gmem real AC_y[AC_mlocal.y] // The vertices along y, which a stretched axis must be given.
gmem real AC_z[AC_mlocal.z] // The vertices along z, which a stretched axis must be given.
