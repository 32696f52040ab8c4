// Radiative transfer: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "radiative transfer"
ALFVEN_REFUSE(incoming_ray(f, direction), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(outgoing_ray(f, direction), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(incoming_ray_length(direction), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(outgoing_ray_length(direction), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(get_incoming_boundary_ray(f, direction), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(get_incoming_boundary_ray_point(direction), ALFVEN_FEATURE, direction)
ALFVEN_REFUSE_ACTION(ac_ray_func(direction, opacity, source, Q, tau), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(ac_ray_func(direction, opacity, source, Q, tau, length_in, length_out), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(extrinsic_ray_update(direction, Q, tau), ALFVEN_FEATURE)
