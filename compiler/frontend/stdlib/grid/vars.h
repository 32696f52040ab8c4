// Reference points, and coordinates that the host fills in.

#define AC_GRID_VARS_H

run_const real3 AC_origin = 0.5 * AC_len
run_const real3 AC_center

gmem real AC_x[AC_mlocal.x], AC_y[AC_mlocal.y], AC_z[AC_mlocal.z]
