// The stages of conjugate gradients for A x = b, each for a kernel of its own. r is the residual,
// z the preconditioned residual (r itself without a preconditioner), and p the search direction.

#include "detail/krylov.h"

run_const bool AC_cg_preconditioned = false

// With `_local`, each subdomain solves its own system.
#define ALFVEN_CONJUGATE_GRADIENTS(CG, variant)                                      \
    cg_compute_inner_products##variant(real Ap, real p, real r, real z) {            \
        reduce_sum(p * Ap, CG##_pTAp)                                                \
        reduce_sum(r * z, CG##_rTz)                                                  \
    }                                                                                \
    cg_compute_inner_products##variant(real Ap, real p, real r) {                    \
        cg_compute_inner_products##variant(Ap, p, r, r)                              \
    }                                                                                \
    cg_advance_solution##variant(Field x, real Ap, real p, Field r) {                \
        const real stride = ac_krylov_ratio(CG##_rTz, CG##_pTAp)                     \
        const real residual = value(r) - stride * Ap                                 \
        write(x, value(x) + stride * p)                                              \
        write(r, residual)                                                           \
        if !AC_cg_preconditioned reduce_sum(residual * residual, CG##_rp1Tzp1)       \
    }                                                                                \
    cg_compute_rp1Tzp1##variant(real r, real z) {                                    \
        if AC_cg_preconditioned reduce_sum(r * z, CG##_rp1Tzp1)                      \
    }                                                                                \
    cg_next_direction##variant(Field p, real z) {                                    \
        write(p, z + ac_krylov_ratio(CG##_rp1Tzp1, CG##_rTz) * value(p))             \
    }

global output real CG_rTz, CG_pTAp, CG_rp1Tzp1
ALFVEN_CONJUGATE_GRADIENTS(CG, )

output real CG_local_rTz, CG_local_pTAp, CG_local_rp1Tzp1
ALFVEN_CONJUGATE_GRADIENTS(CG_local, _local)
