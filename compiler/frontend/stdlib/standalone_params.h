// What a model shares with the time loop of a standalone solver.

input real AC_dt           // The time step.
input real AC_current_time // The time at the start of the step.

global output real AC_dt_min // The largest stable time step.
global output real UU_MAX_ADVEC, ALFVEN_SPEED_MAX, AC_MAX_SHOCK, AD_ONE_FLUID_MAX_ADVEC, AD_MAX_AD

int AC_start_step = 0
int AC_max_steps, AC_save_steps, AC_bin_steps, AC_slice_steps, AC_num_snapshots, AC_forcing_period_steps
real AC_max_time, AC_bin_save_t, AC_slice_save_t, AC_forcing_period_t

// Courant numbers.
real AC_cdt, AC_cdtv, AC_cdts, AC_cdtv3 = 0.01

run_const bool AC_additive_timestep = true
run_const bool AC_timestep_calc_with_rhs = true
run_const bool AC_lforcing = false
