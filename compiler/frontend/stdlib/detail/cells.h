// The cell around a vertex, whose faces lie halfway to the neighbours. This reads the tables of
// general_grid/vars.h, but only on a grid that is curved or stretched.

#pragma needs "detail/geometry.h"

#define ALFVEN_CELL(a)                                                                                          \
    ac_inverse_cell_width_##a() {                                                                               \
        if !AC_nonequidistant_grid.a || AC_dimension_inactive.a return AC_inv_ds.a                              \
        return 1.0 / (AC_##a##12[__vertex.a] - AC_##a##12[__vertex.a - 1])                                      \
    }                                                                                                           \
    /* One over the length of a step along the axis, `at` vertices from this one. */                            \
    ac_inverse_step_##a(int at) {                                                                               \
        return __metric.a * (AC_nonequidistant_grid.a ? AC_inv_mapping_func_derivative_##a[__vertex.a + at] : AC_inv_ds.a) \
    }
ALFVEN_CELL(x)
ALFVEN_CELL(y)
ALFVEN_CELL(z)

// The areas of the lower (-1) or upper (0) faces, as multiples of the cell's cross sections through the vertex.
ac_face_areas(int side) {
    real3 areas = real3(1.0, 1.0, 1.0)
    if ac_is_curved() && !AC_dimension_inactive.x {
        const real radius = AC_x12[__vertex.x + side] * __inv_r
        areas.x = ac_is_spherical() ? radius * radius : radius
    }
    if ac_is_spherical() && !AC_dimension_inactive.y {
        areas.y = AC_sinth12[__vertex.y + side] * AC_inv_sin_theta[__vertex.y]
    }
    return areas
}

// The divergence of a flux that is given on the lower and on the upper faces.
ac_cell_divergence(real3 lower, real3 upper) {
    const real3 inverse_widths = real3(ac_inverse_cell_width_x(), ac_inverse_cell_width_y(), ac_inverse_cell_width_z())
    return dot(ac_face_areas(0) * upper - ac_face_areas(-1) * lower, __metric * inverse_widths)
}
