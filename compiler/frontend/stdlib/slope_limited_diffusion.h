// Slope-limited diffusion: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"
#include "general_grid/vars.h"

#define ALFVEN_FEATURE "slope-limited diffusion"
ALFVEN_REFUSE(get_slope_limited_divergence(f, speed, limit, h, exponent), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(get_slope_limited_divergence(f, speed, limit, h, exponent, is_logarithm), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(get_slope_limited_average_fluxes(f, speed, limit, h, exponent), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
ALFVEN_REFUSE(get_slope_limited_divergence_and_average_fluxes(f, speed, limit, h, exponent), ALFVEN_FEATURE, real4(0.0, 0.0, 0.0, 0.0))
ALFVEN_REFUSE(get_slope_limited_divergence_and_heat(f, speed, limit, h, exponent, lnrho), ALFVEN_FEATURE, real2(0.0, 0.0))
