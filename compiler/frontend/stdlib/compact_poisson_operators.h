// Compact forms of laplace(u) = f, for equal spacings h. The left side reaches only the 26 nearest
// vertices, and the right side makes up for its error, to the order AC_poisson_order.

#define AC_COMPACT_POISSON_H
#include "detail/cube.h"
#pragma needs "general_operators.h"

run_const int AC_poisson_order = STENCIL_ORDER

// The weights, times h^2, of the centre and of the neighbours across a face, an edge and a corner.
const real4 ac_compact_2nd = real4(-6.0, 1.0, 0.0, 0.0)
const real4 ac_compact_4th = real4(-24.0, 2.0, 1.0, 0.0) / 6.0
const real4 ac_compact_6th = real4(-128.0, 14.0, 3.0, 1.0) / 30.0

ac_compact_weight(real4 weights, int axes) { return axes == 0 ? weights.x : axes == 1 ? weights.y : axes == 2 ? weights.z : weights.w }

ac_check_compact_grid() {
    fatal_error_message(AC_coordinate_system != AC_CARTESIAN_COORDINATES || any(AC_nonequidistant_grid),
        "the compact Laplacians need a uniform Cartesian grid")
    fatal_error_message(max(AC_ds * !AC_dimension_inactive) > (1.0 + 1e-6) * AC_dsmin,
        "the compact Laplacians need the same spacing (AC_ds) along every axis that has more than one vertex")
}

// The choice that AC_poisson_order makes.
#define ALFVEN_BY_ORDER(second, fourth, sixth)                                                     \
    fatal_error_message(AC_poisson_order != 2 && AC_poisson_order != 4 && AC_poisson_order != 6,   \
        "the compact Laplacians need an AC_poisson_order of 2, 4 or 6")                            \
    return AC_poisson_order == 2 ? second : AC_poisson_order == 4 ? fourth : sixth

// The left side. A tap along a flat axis reads the vertex's own plane, which gives the compact forms
// of one and two dimensions.

#define ALFVEN_COMPACT_TAP(weights, k, j, i) [k][j][i] = ac_compact_weight(weights, k * k + j * j + i * i),
#define ALFVEN_COMPACT_2nd(k, j, i) ALFVEN_COMPACT_TAP(ac_compact_2nd, k, j, i)
#define ALFVEN_COMPACT_4th(k, j, i) ALFVEN_COMPACT_TAP(ac_compact_4th, k, j, i)
#define ALFVEN_COMPACT_6th(k, j, i) ALFVEN_COMPACT_TAP(ac_compact_6th, k, j, i)

#define ALFVEN_COMPACT(nth)                                               \
    Stencil ac_compact_taps_##nth { ALFVEN_CUBE_1(ALFVEN_COMPACT_##nth) } \
    elemental compact_poisson_lhs_##nth##_order(Field u) {                \
        ac_check_compact_grid()                                           \
        return (1.0 / AC_dsmin_2) * ac_compact_taps_##nth(u)              \
    }
ALFVEN_COMPACT(2nd)
ALFVEN_COMPACT(4th)
ALFVEN_COMPACT(6th)

elemental compact_poisson_lhs(Field u) {
    ALFVEN_BY_ORDER(compact_poisson_lhs_2nd_order(u), compact_poisson_lhs_4th_order(u), compact_poisson_lhs_6th_order(u))
}

ac_compact_weights() { ALFVEN_BY_ORDER(ac_compact_2nd, ac_compact_4th, ac_compact_6th) }

// The weight of the vertex itself, with the taps that fall on it along flat axes.
compact_poisson_lhs_central_coeff() {
    ac_check_compact_grid()
    const real3 n = 2.0 * AC_dimension_inactive
    const real4 count = real4(1.0, n.x + n.y + n.z, n.x * n.y + n.x * n.z + n.y * n.z, n.x * n.y * n.z)
    return sum(count * ac_compact_weights()) / AC_dsmin_2
}

elemental compact_poisson_lhs_neighbours(Field u) { return compact_poisson_lhs(u) - compact_poisson_lhs_central_coeff() * value(u) }

// The right side.

elemental compact_poisson_rhs_2nd_order(Field f) { return value(f) }

elemental compact_poisson_rhs_4th_order(Field f) {
    ac_check_compact_grid()
    return value(f) + (AC_dsmin_2 / 12.0) * laplace(f)
}

// The biharmonic operator holds the mixed terms twice, so they weigh 2 / 360 + 1 / 180 in all.
elemental compact_poisson_rhs_6th_order(Field f) {
    return compact_poisson_rhs_4th_order(f) + AC_dsmin_4 * (del4(f) / 360.0 + (der2x2y(f) + der2x2z(f) + der2y2z(f)) / 90.0)
}

elemental compact_poisson_rhs(Field f) {
    ALFVEN_BY_ORDER(compact_poisson_rhs_2nd_order(f), compact_poisson_rhs_4th_order(f), compact_poisson_rhs_6th_order(f))
}
