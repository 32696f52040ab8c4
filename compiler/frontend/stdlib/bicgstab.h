// The stages of BiCGStab for A x = b, each for a kernel of its own.
// Start with R, R0 and P equal to the residual. A preconditioner writes Y from P, and Z from S.

#include "detail/krylov.h"

global output real BICGSTAB_r0Tv, BICGSTAB_rho_prev, BICGSTAB_rho_next, BICGSTAB_tTs, BICGSTAB_tTt

ac_bicgstab_alpha() { return ac_krylov_ratio(BICGSTAB_rho_prev, BICGSTAB_r0Tv) }
ac_bicgstab_omega() { return ac_krylov_ratio(BICGSTAB_tTs, BICGSTAB_tTt) }

#define ALFVEN_BICGSTAB_FIELDS(W) Field W##_S, W##_H, W##_R, W##_R0, W##_T, W##_P, W##_V, W##_Y, W##_Z

#define ALFVEN_BICGSTAB_HALF_STEPS(W, variant, first, second)                           \
    bicgstab_compute_h_and_s##variant(Field x) {                                        \
        write(W##_H, value(x) + ac_bicgstab_alpha() * value(W##first))                  \
        write(W##_S, value(W##_R) - ac_bicgstab_alpha() * value(W##_V))                 \
    }                                                                                   \
    bicgstab_compute_next_solution##variant(Field x) {                                  \
        write(x, value(W##_H) + ac_bicgstab_omega() * value(W##second))                 \
        write(W##_R, value(W##_S) - ac_bicgstab_omega() * value(W##_T))                 \
    }

#define ALFVEN_BICGSTAB(W, variant)                                                                        \
    bicgstab_compute_rho_prev##variant() { reduce_sum(value(W##_R0) * value(W##_R), BICGSTAB_rho_prev) }   \
    bicgstab_compute_v_and_r0Tv##variant(real Ap) {                                                        \
        write(W##_V, Ap)                                                                                   \
        reduce_sum(value(W##_R0) * Ap, BICGSTAB_r0Tv)                                                      \
    }                                                                                                      \
    bicgstab_compute_t##variant(real As) {                                                                 \
        write(W##_T, As)                                                                                   \
        reduce_sum(As * value(W##_S), BICGSTAB_tTs)                                                        \
        reduce_sum(As * As, BICGSTAB_tTt)                                                                  \
    }                                                                                                      \
    ALFVEN_BICGSTAB_HALF_STEPS(W, variant, _P, _S)                                                         \
    ALFVEN_BICGSTAB_HALF_STEPS(W, _preconditioned##variant, _Y, _Z)                                        \
    bicgstab_compute_rho_next##variant() { reduce_sum(value(W##_R0) * value(W##_R), BICGSTAB_rho_next) }   \
    bicgstab_update_p##variant() {                                                                         \
        const real beta = ac_krylov_ratio(BICGSTAB_rho_next, BICGSTAB_rho_prev)                            \
                        * ac_krylov_ratio(ac_bicgstab_alpha(), ac_bicgstab_omega())                        \
        write(W##_P, value(W##_R) + beta * (value(W##_P) - ac_bicgstab_omega() * value(W##_V)))            \
    }

ALFVEN_BICGSTAB_FIELDS(BICGSTAB)
ALFVEN_BICGSTAB(BICGSTAB, )

dims(AC_extended_mlocal) ALFVEN_BICGSTAB_FIELDS(EXTENDED_BICGSTAB)
ALFVEN_BICGSTAB(EXTENDED_BICGSTAB, _extended)
