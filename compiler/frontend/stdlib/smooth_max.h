// Smoothing and maximum filters, over the axes that have more than one vertex.

#define AC_SMOOTH_MAX_H
#include "detail/filters.h"

ac_dimensions() { return 3 - AC_dimension_inactive.x - AC_dimension_inactive.y - AC_dimension_inactive.z }

// Means.

const real ac_binomial_3_row = [2.0, 1.0]
#define ALFVEN_WEIGHTS ac_binomial_3_row
#define ALFVEN_TOTAL 4.0
ALFVEN_FILTER(ac_binomial_3, Sum, ALFVEN_CUBE_1, ALFVEN_PLANE_1, ALFVEN_MEAN)

const real ac_binomial_7_row = [20.0, 15.0, 6.0, 1.0]
#define ALFVEN_WEIGHTS ac_binomial_7_row
#define ALFVEN_TOTAL 64.0
ALFVEN_FILTER(ac_binomial_7, Sum, ALFVEN_CUBE_3, ALFVEN_PLANE_3, ALFVEN_MEAN)

// On a line, `smooth` has the weights exp(-d^2 / 4). Two axes are flat there, so a diagonal lies along the third.
const real ac_line_total = 1.0 + 2.0 * (exp(-1.0 / 4.0) + exp(-4.0 / 4.0) + exp(-9.0 / 4.0))
#define ALFVEN_ON_DIAGONAL(k, j, i) [i][i][i] = exp(i * i / -4.0) / ac_line_total,
Stencil ac_bell_on_line { ALFVEN_ROW_3(ALFVEN_ON_DIAGONAL, 0, 0) }

ac_wide_smooth(Field f) { return ac_dimensions() == 1 ? ac_bell_on_line(f) : ac_wide_bell(f) }
ALFVEN_NARROW_OR_WIDE(smooth, smooth, ac_narrow_bell, ac_wide_smooth)

elemental smooth_121(Field f) { return ac_binomial_3(f) }

elemental binomial_smooth(Field f) {
    if NGHOST >= 3 {
        return ac_binomial_7(f)
    }
    ac_compile_error("binomial_smooth needs a STENCIL_ORDER of 6 or more; smooth_121 is the binomial filter for less")
    return 0.0
}

// Maxima.

ALFVEN_FILTER(ac_max_in_cube_2, Max, ALFVEN_CUBE_2, ALFVEN_PLANE_2, ALFVEN_ONE)
Max Stencil max5_xyz_stencil_r3 { ALFVEN_CUBE_3(ALFVEN_ONE_xyz) }

const int ac_widest_maximum = min(STENCIL_ORDER / 2, NGHOST, 3)

// Over a cube. As in Astaroth, a radius of 3 gives a disc in a plane, and a line always has the widest radius.
elemental max5(Field f, int radius) {
    fatal_error_message(radius < 1 || radius > ac_widest_maximum, "the radius of max5 must be 1, 2 or 3, and at most NGHOST")
    const int reach = ac_dimensions() == 1 ? ac_widest_maximum : radius
    if ac_widest_maximum == 3 {
        if reach == 3 return ac_dimensions() == 3 ? max5_xyz_stencil_r3(f) : ac_max_in_ball(f)
    }
    if ac_widest_maximum >= 2 {
        if reach == 2 return ac_max_in_cube_2(f)
    }
    return ac_max_in_cube_1(f)
}

elemental max5(Field f) { return max5(f, ac_widest_maximum) }

// Astaroth's names for the filters of one shape.

#define ALFVEN_SHAPE(name, stencil) elemental name(Field f) { return stencil(f) }
ALFVEN_NARROW_OR_WIDE(smooth_xyz_stencil, smooth_xyz_stencil, ac_narrow_bell_xyz, ac_wide_bell_xyz)
ALFVEN_SHAPE(smooth_xy_stencil, ac_wide_bell_xy)
ALFVEN_SHAPE(smooth_121_xyz_stencil, ac_binomial_3_xyz)
ALFVEN_SHAPE(smooth_xyz_binomial_stencil, ac_binomial_7_xyz)
ALFVEN_SHAPE(smooth_xy_binomial_stencil, ac_binomial_7_xy)
ALFVEN_SHAPE(max5_xyz_stencil_r1, ac_max_in_cube_1_xyz)
ALFVEN_SHAPE(max5_xyz_stencil_r2, ac_max_in_cube_2_xyz)
ALFVEN_SHAPE(max5_xy_stencil_r1, ac_max_in_cube_1_xy)
ALFVEN_SHAPE(max5_xy_stencil_r2, ac_max_in_cube_2_xy)
ALFVEN_SHAPE(max5_xy_stencil_r3, ac_max_in_ball_xy)
Max Stencil max5_x_stencil_r3 { ALFVEN_ROW_3(ALFVEN_ONE_xyz, 0, 0) }
#define ALFVEN_ALONG_X(k, j, i) [0][0][i] = exp(i * i / -4.0) / ac_line_total,
Stencil smooth_x_stencil { ALFVEN_ROW_3(ALFVEN_ALONG_X, 0, 0) }
