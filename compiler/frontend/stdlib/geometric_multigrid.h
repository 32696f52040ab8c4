// Multigrid: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"
#include "geometric_multigrid_core.h"
#include "grid_transfer_functions.h"
#include "poisson.h"
#include "cg.h"

#define ALFVEN_FEATURE "the multigrid of Astaroth, whose job `solve_poisson` does,"
ALFVEN_REFUSE(gmg_laplace(f, level), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(gmg_laplace_neighbours(f, level), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(gmg_laplace_central_coeff(level), ALFVEN_FEATURE, 0.0)
