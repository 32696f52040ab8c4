// The physical size of one code unit.

run_const real AC_unit_density, AC_unit_velocity, AC_unit_length, AC_unit_magnetic
run_const real AC_unit_mass = AC_unit_length * AC_unit_length * AC_unit_length * AC_unit_density
