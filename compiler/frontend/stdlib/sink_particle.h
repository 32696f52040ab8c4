// A point mass at the centre of a spherical grid, which swallows what flows out through the inner wall.

#include "general_grid/vars.h"
#pragma needs "detail/geometry.h"

global output real AC_central_sink_particle_rhs // The rate at which the mass grows.
real AC_central_sink_particle_mass = 0.0

ac_check_sink() {
    fatal_error_message(AC_coordinate_system != AC_SPHERICAL_COORDINATES, "the sink particle needs AC_coordinate_system = AC_SPHERICAL_COORDINATES")
}

calculate_sink_particle_rhs(real radial_velocity, real density) {
    ac_check_sink()
    const real3 widths = ac_widths(__vertex)
    const real inflow = density * max(-radial_velocity, 0.0) * ac_jacobian() * widths.y * widths.z
    reduce_sum(__global_vertex.x == AC_nmin.x ? inflow : 0.0, AC_central_sink_particle_rhs)
}

// The acceleration toward the mass, for the gravitational constant G.
force_from_sink_particle(real G) {
    ac_check_sink()
    return real3(-G * AC_central_sink_particle_mass * __inv_r * __inv_r, 0.0, 0.0)
}
