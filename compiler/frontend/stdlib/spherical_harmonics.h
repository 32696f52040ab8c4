// Multipole expansions: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"
#include "general_grid"

#define ALFVEN_FEATURE "the multipole expansion"
ALFVEN_REFUSE(positive_real_spherical_harmonic(m, l), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(negative_real_spherical_harmonic(m, l), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE_ACTION(calculate_mlm(source), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(calculate_mlm_extended(source), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(calculate_expansion_with_mlm(lower, upper), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(calculate_expansion_with_mlm_extended(lower, upper), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(multipole_expansion_bc_inner(faces, f, G), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(multipole_expansion_bc_inner_extended(faces, f, G), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(multipole_expansion_bc_outer(faces, f, G), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(multipole_expansion_bc_outer_extended(faces, f, G), ALFVEN_FEATURE)
