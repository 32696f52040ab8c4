// The cell around a vertex, whose faces lie halfway to the neighbours.

ac_check_cells() {
    fatal_error_message(AC_coordinate_system != AC_CARTESIAN_COORDINATES || any(AC_nonequidistant_grid),
        "slope-limited diffusion is not supported on spherical, cylindrical and stretched grids")
}

// The divergence of a flux that is given on the lower and on the upper faces.
ac_cell_divergence(real3 lower, real3 upper) {
    ac_check_cells()
    return dot(upper - lower, AC_inv_ds)
}

// One over the length of a step along the axis, `at` vertices from this one.
#define ALFVEN_INVERSE_STEP(a)      \
    ac_inverse_step_##a(int at) {   \
        ac_check_cells()            \
        return AC_inv_ds.a          \
    }
ALFVEN_INVERSE_STEP(x)
ALFVEN_INVERSE_STEP(y)
ALFVEN_INVERSE_STEP(z)
