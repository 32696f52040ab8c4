// Shock viscosity: a bulk viscosity that acts only where the flow converges. Three kernels in a row
// make its coefficient, by calling shock_divu, shock_max and shock_smooth.

#include "detail/filters.h"
#pragma needs "operators.h"

ALFVEN_NARROW_OR_WIDE(shock_max_stencil, shock_max, ac_max_in_cube_1, ac_max_in_ball)
ALFVEN_NARROW_OR_WIDE(shock_smooth_kernel, shock_smooth, ac_narrow_bell, ac_wide_bell)

shock_divu(Field shock, Field3 u) { write(shock, max(-divergence(u), 0.0)) }
shock_max(Field shock) { write(shock, shock_max_stencil(shock)) }
shock_smooth(Field shock) { write(shock, AC_dsmin_2 * shock_smooth_kernel(shock)) }

// The acceleration grad(rho * shock * div u) / rho.
shock_momentum_update(Field shock, Field3 u, Field lnrho) {
    return divergence(u) * (gradient(shock) + value(shock) * gradient(lnrho)) + value(shock) * gradient_of_divergence(u)
}
