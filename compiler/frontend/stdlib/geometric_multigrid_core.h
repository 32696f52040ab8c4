// Multigrid: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "the multigrid of Astaroth, whose job `solve_poisson` does,"
ALFVEN_REFUSE(get_gmg_nlocal(level), ALFVEN_FEATURE, AC_nlocal)
ALFVEN_REFUSE(get_global_gmg_level_dims(level), ALFVEN_FEATURE, AC_ngrid)
