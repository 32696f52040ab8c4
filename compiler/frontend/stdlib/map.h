// Astaroth's host reductions need this header. Alfven's are part of the runtime.

hostdefine AC_MAPPING_FUNCTIONS_INCLUDED (1)

run_const real AC_window_radius
