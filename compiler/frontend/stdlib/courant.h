// The longest time step that the flow allows. A kernel measures, and the step then asks for the time step.
// Each rate is the reciprocal of its term's classical limit at second order, and rates add up.

#pragma needs "detail/geometry.h"

global output real AC_courant_rate // The greatest rate on the grid.

// One over the sides of this cell, but 0 along an axis of one vertex.
ac_cells_per_length() { return ac_scale() * AC_inv_ds * !AC_dimension_inactive }

advection_rate(real3 u) { return dot(abs(u), ac_cells_per_length()) }
wave_rate(real speed) { return fabs(speed) * sqrt(dot(ac_cells_per_length(), ac_cells_per_length())) }
diffusion_rate(real diffusivity) { return 2.0 * diffusivity * dot(ac_cells_per_length(), ac_cells_per_length()) }

// For the term `diffusivity * del6(f)`.
hyperdiffusion_rate(real diffusivity) {
    const real3 cubed = ac_cells_per_length() * ac_cells_per_length() * ac_cells_per_length()
    return 32.0 * diffusivity * dot(cubed, cubed)
}

limit_time_step(real rate) { reduce_max(rate, AC_courant_rate) }

limit_time_step(real3 u, real wave_speed, real diffusivity) {
    limit_time_step(advection_rate(u) + wave_rate(wave_speed) + diffusion_rate(diffusivity))
}

courant_time_step(real courant) {
    fatal_error_message(AC_courant_rate <= 0.0,
        "nothing limits the time step: call a kernel with limit_time_step first, or give courant_time_step a longest step")
    return courant / AC_courant_rate
}

// Not `min`, which would pass over the NaN of a flow that has blown up.
courant_time_step(real courant, real longest) {
    return AC_courant_rate * longest <= courant ? longest : courant / AC_courant_rate
}
