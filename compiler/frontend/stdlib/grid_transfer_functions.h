// Restriction and prolongation: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"
#include "general_grid"

#define ALFVEN_FEATURE "the multigrid of Astaroth, whose job `solve_poisson` does,"
ALFVEN_REFUSE(restrict_full_weighting(f, size), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(restrict_full_weighting_1d(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(restrict_full_weighting_3d_even(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(restrict_full_weighting_3d_odd(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(linear_prolongation(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(trilinear_prolongation(f, size), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(trilinear_prolongation_even(f), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(trilinear_prolongation_odd(f), ALFVEN_FEATURE, 0.0)
