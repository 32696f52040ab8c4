// The filters that smooth_max.h and shock.h share. Their names are private, since many models have a
// `smooth` of their own.

#include "detail/cube.h"

// A tap along a flat axis reads the vertex's own plane, so the stencil for three dimensions would do on
// any grid. Those for a plane only save arithmetic.
#define ALFVEN_FILTER(name, Kind, SOLID, FLAT, TAP)         \
    Kind Stencil name##_xyz { SOLID(TAP##_xyz) }            \
    Kind Stencil name##_xy { FLAT(TAP##_xy, 0) }            \
    Kind Stencil name##_xz { FLAT(TAP##_xz, 0) }            \
    Kind Stencil name##_yz { FLAT(TAP##_yz, 0) }            \
    name(Field f) {                                         \
        return AC_dimension_inactive.z ? name##_xy(f)       \
             : AC_dimension_inactive.y ? name##_xz(f)       \
             : AC_dimension_inactive.x ? name##_yz(f)       \
             : name##_xyz(f)                                \
    }

// Maxima.

#define ALFVEN_ONE_xyz(k, j, i) [k][j][i] = 1.0,
#define ALFVEN_ONE_xy(k, j, i) [0][j][i] = 1.0,
#define ALFVEN_ONE_xz(k, j, i) [j][0][i] = 1.0,
#define ALFVEN_ONE_yz(k, j, i) [j][i][0] = 1.0,

ALFVEN_FILTER(ac_max_in_cube_1, Max, ALFVEN_CUBE_1, ALFVEN_PLANE_1, ALFVEN_ONE)
ALFVEN_FILTER(ac_max_in_ball, Max, ALFVEN_BALL, ALFVEN_DISC, ALFVEN_ONE)

// Means. Each weight is a product of one entry of a row for each axis. While a mean is being defined,
// ALFVEN_WEIGHTS is that row from the centre outward, and ALFVEN_TOTAL its sum over both sides. The
// entries are whole numbers, so that equal products are equal to the bit and share a multiplication.

#define ALFVEN_IN_PLANE(j, i) ALFVEN_WEIGHTS[abs(j)] * ALFVEN_WEIGHTS[abs(i)] / (ALFVEN_TOTAL * ALFVEN_TOTAL)
#define ALFVEN_MEAN_xyz(k, j, i) [k][j][i] = ALFVEN_WEIGHTS[abs(k)] * ALFVEN_IN_PLANE(j, i) / ALFVEN_TOTAL,
#define ALFVEN_MEAN_xy(k, j, i) [0][j][i] = ALFVEN_IN_PLANE(j, i),
#define ALFVEN_MEAN_xz(k, j, i) [j][0][i] = ALFVEN_IN_PLANE(j, i),
#define ALFVEN_MEAN_yz(k, j, i) [j][i][0] = ALFVEN_IN_PLANE(j, i),

const real ac_narrow_bell_row = [14.0, 9.0]
#define ALFVEN_WEIGHTS ac_narrow_bell_row
#define ALFVEN_TOTAL 32.0
ALFVEN_FILTER(ac_narrow_bell, Sum, ALFVEN_CUBE_1, ALFVEN_PLANE_1, ALFVEN_MEAN)

const real ac_wide_bell_row = [70.0, 45.0, 9.0, 1.0]
#define ALFVEN_WEIGHTS ac_wide_bell_row
#define ALFVEN_TOTAL 180.0
ALFVEN_FILTER(ac_wide_bell, Sum, ALFVEN_CUBE_3, ALFVEN_PLANE_3, ALFVEN_MEAN)

// Defines `name` as one filter for a single layer of ghosts, and another that reaches three vertices.
#define ALFVEN_NARROW_OR_WIDE(name, shown, narrow, wide)                               \
    elemental name(Field f) {                                                          \
        if STENCIL_ORDER == 2 {                                                        \
            return narrow(f)                                                           \
        } else if NGHOST >= 3 {                                                        \
            return wide(f)                                                             \
        }                                                                              \
        ac_compile_error(#shown " needs a STENCIL_ORDER of 2, or of 6 or more")        \
        return 0.0                                                                     \
    }
