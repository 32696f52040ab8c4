// Sink particles: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

global output real AC_central_sink_particle_rhs
real AC_central_sink_particle_mass = 0.0

#define ALFVEN_FEATURE "the sink particle"
ALFVEN_REFUSE_ACTION(calculate_sink_particle_rhs(radial_velocity, density), ALFVEN_FEATURE)
ALFVEN_REFUSE(force_from_sink_particle(G), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
