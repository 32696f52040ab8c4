// The general_* headers stand for curvilinear and stretched grids too, but only the uniform
// Cartesian grid is built. This is read after the model, when it is known which headers it chose.

ac_check_geometry() {
#ifdef ALFVEN_GENERAL_GEOMETRY
    fatal_error_message(AC_coordinate_system != AC_CARTESIAN_COORDINATES,
        "spherical and cylindrical coordinates (AC_coordinate_system) are not supported")
    fatal_error_message(any(AC_nonequidistant_grid), "stretched grids (AC_nonequidistant_grid) are not supported")
    fatal_error_message(!AC_bidiagonal_derij, "mixed derivatives with AC_bidiagonal_derij false are not supported")
#endif
}

// An `_extended` function is its plain twin as long as no field is enlarged.
ac_check_not_extended() {
    fatal_error_message(!(AC_left_extended_halo + AC_right_extended_halo == int3(0, 0, 0)),
        "extended grids (AC_left_extended_halo, AC_right_extended_halo) are not supported")
}
