// Astaroth's host reductions need this header. Alfven's are part of the runtime.

hostdefine AC_MAPPING_FUNCTIONS_INCLUDED (1)

#pragma needs "detail/geometry.h"

run_const real AC_window_radius

// Windows around the middle of the grid, which Astaroth's windowed reductions weigh with.

ac_window_distance_squared() {
    ac_check_geometry()
    const real3 offset = (globalVertexIdx - AC_nmin - 0.5 * (AC_ngrid - 1)) * AC_ds
    return dot(offset, offset)
}

radial_window() { return sqrt(ac_window_distance_squared()) < AC_window_radius ? 1.0 : 0.0 }
gaussian_window() { return exp(-ac_window_distance_squared() / (AC_window_radius * AC_window_radius)) }

ac_map_get_value(fields) { return value(fields) }
ac_map_exp(real3 v) { return exp(v) }
ac_map_inner_product(real3 v) { return dot(v, v) }
ac_map_norm(real3 v) { return sqrt(dot(v, v)) }
