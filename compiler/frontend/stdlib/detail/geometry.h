// What the library knows of the shape of the grid. It follows the tables of general_grid/vars.h if the
// model has them, and otherwise refuses a grid that is curved or stretched.
//
// Every choice here is one that the host takes, so on a uniform Cartesian grid no table is read and the
// factors of 1 fold away. A `const` is computed once in a kernel, however often it is used.

// A default, a step and the coefficient of a stencil have no vertex at which to read a table.
ac_has_tables() { return __has_value(AC_inv_cyl_r) && __has_vertex() }

ac_is_curved() { return ac_has_tables() && AC_coordinate_system != AC_CARTESIAN_COORDINATES }
ac_is_spherical() { return ac_has_tables() && AC_coordinate_system == AC_SPHERICAL_COORDINATES }

const bool __is_stretched = AC_nonequidistant_grid.x || AC_nonequidistant_grid.y || AC_nonequidistant_grid.z
const bool __is_shaped = AC_coordinate_system != AC_CARTESIAN_COORDINATES || __is_stretched

// Refusals

// For a function that is right only on a uniform Cartesian grid.
ac_check_geometry() {
    __refuse_if(__is_shaped, "this function of the library needs a uniform Cartesian grid, and AC_coordinate_system or AC_nonequidistant_grid asks for another")
}

// For one that works in any coordinates, but not on stretched axes.
ac_check_spacing() {
    __refuse_if(__is_stretched, "this function of the library needs evenly spaced vertices, and AC_nonequidistant_grid asks for a stretched grid")
}

// For one that lacks the metric terms.
ac_check_cartesian(why) { __refuse_if(AC_coordinate_system != AC_CARTESIAN_COORDINATES, why) }

ac_refuse_without_tables(bool needs_them) {
    if __has_value(AC_inv_cyl_r) {
        __refuse_if(needs_them, "on a curved or stretched grid this differs from vertex to vertex, so only a kernel can compute it")
    } else {
        __refuse_if(needs_them, "the plain headers are for a uniform Cartesian grid, and AC_coordinate_system or AC_nonequidistant_grid asks for another; include general_operators.h and general_grid")
    }
}

// An `_extended` function is its plain twin as long as no field is enlarged.
ac_check_not_extended() {
    fatal_error_message(!(AC_left_extended_halo + AC_right_extended_halo == int3(0, 0, 0)),
        "extended grids (AC_left_extended_halo, AC_right_extended_halo) are not supported")
}

// The entries of a table at a local index, and `otherwise` along the axes that are not stretched.
#define ALFVEN_IF_STRETCHED(table, index, factor, otherwise)                   \
    real3(AC_nonequidistant_grid.x ? table##_x[index.x] * factor.x : otherwise.x, \
          AC_nonequidistant_grid.y ? table##_y[index.y] * factor.y : otherwise.y, \
          AC_nonequidistant_grid.z ? table##_z[index.z] * factor.z : otherwise.z)

// Only a kernel with tables may use these.

const real3 __ones = real3(1.0, 1.0, 1.0)
const real3 __zeros = real3(0.0, 0.0, 0.0)

// 1 / r, and cot(theta) / r. The unit vectors turn at these rates.
const real __inv_r = ac_is_spherical() ? AC_inv_r[__vertex.x - AC_nmin.x] : AC_inv_cyl_r[__vertex.x - AC_nmin.x]
const real __cot_over_r = __inv_r * AC_cot_theta[__vertex.y]

// The units of each coordinate in a unit of length.
const real3 __metric = real3(1.0, ac_is_curved() ? __inv_r : 1.0, ac_is_spherical() ? __inv_r * AC_inv_sin_theta[__vertex.y] : 1.0)

const real3 __inv_widths = ALFVEN_IF_STRETCHED(AC_inv_mapping_func_derivative, __vertex, __ones, AC_inv_ds)
const real3 __scale = __metric * ALFVEN_IF_STRETCHED(AC_inv_mapping_func_derivative, __vertex, AC_ds, __ones)

// The multiple of the first difference that a second derivative has along a stretched axis.
const real3 __bend = __metric * __scale * ALFVEN_IF_STRETCHED(AC_mapping_func_tilde, __vertex, __ones, __zeros)

// Any function may use these.

// What turns a first difference at the spacing AC_ds into the derivative by length.
ac_scale() {
    if ac_has_tables() { return __scale }
    ac_refuse_without_tables(__is_shaped)
    return __ones
}

// One over the squares of a cell's sides. Along the axes that are not stretched, `even` stands for AC_inv_ds_2.
ac_inv_sides_2(real3 even) {
    if ac_has_tables() {
        return __metric * __metric * ALFVEN_IF_STRETCHED(AC_inv_mapping_func_derivative, __vertex, __inv_widths, even)
    }
    ac_refuse_without_tables(__is_shaped)
    return even
}

// What each coordinate gains from one vertex to the next, at a local index.
ac_widths(int3 index) {
    if ac_has_tables() { return ALFVEN_IF_STRETCHED(AC_mapping_func_derivative, index, __ones, AC_ds) }
    ac_refuse_without_tables(__is_stretched)
    return AC_ds
}

// The volume of the cell of this vertex, over the product of its `ac_widths`.
ac_jacobian() {
    if ac_is_curved() {
        const real r = AC_r[__vertex.x]
        return ac_is_spherical() ? r * r * AC_sin_theta[__vertex.y] : r
    }
    if !ac_has_tables() { ac_refuse_without_tables(__is_shaped) }
    return 1.0
}

#undef ALFVEN_IF_STRETCHED
