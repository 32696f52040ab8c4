// Compact Laplacians: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "the compact Laplacian"
ALFVEN_REFUSE(compact_poisson_lhs(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_lhs_2nd_order(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_lhs_4th_order(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_lhs_6th_order(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_lhs_neighbours(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_lhs_central_coeff(), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_rhs(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(compact_poisson_rhs_4th_order(f), ALFVEN_FEATURE, 0.0)
