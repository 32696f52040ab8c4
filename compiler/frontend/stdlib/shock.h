// Shock viscosity: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "shock viscosity"
ALFVEN_REFUSE_ACTION(shock_divu(shock, u), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(shock_max(shock), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(shock_smooth(shock), ALFVEN_FEATURE)
ALFVEN_REFUSE(shock_momentum_update(shock, u, lnrho), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
