// Low-storage Runge-Kutta schemes (Williamson's 2N form). Stage s, counted from 0, does
//
//     w = alpha[s] * w + rate * dt        f = f + beta[s] * w
//
// Stage 0 never reads w, so whatever the out buffer holds then does no harm and costs no load.

const real rk1_alpha = [0.0]
const real rk1_beta = [1.0]
const real rk2_alpha = [0.0, -1.0 / 2.0]
const real rk2_beta = [1.0 / 2.0, 1.0]
const real rk3_alpha = [0.0, -5.0 / 9.0, -153.0 / 128.0]
const real rk3_beta = [1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0]
// Entry s is beta[s - 1].
const real rk3_padded_beta = [1.0, 1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0]

// The scheme of rk_intermediate and rk_final: 1, 2 or 3.
run_const int AC_rk_order = 3

// One kernel per stage: w is recovered from the last change of f.
ac_rk3_stage(now, before, rate, int stage, real dt) {
    if stage == 0 {
        return now + rk3_beta[0] * (rate * dt)
    }
    return now + rk3_beta[stage] * (rk3_alpha[stage] / rk3_padded_beta[stage] * (now - before) + rate * dt)
}

// Two kernels per stage: the first writes w to f, and the second the new f.
#define ALFVEN_TWO_PASSES(rk, FIELD, REAL)                                      \
    rk##_intermediate(REAL w, REAL rate, int stage, real dt) {                  \
        if stage == 0 {                                                         \
            return rate * dt                                                    \
        }                                                                       \
        return rk##_alpha[stage] * w + rate * dt                                \
    }                                                                           \
    rk##_intermediate(FIELD f, REAL rate, int stage, real dt) {                 \
        if stage == 0 {                                                         \
            return rate * dt                                                    \
        }                                                                       \
        return rk##_intermediate(previous(f), rate, stage, dt)                  \
    }                                                                           \
    rk##_final(REAL f, REAL w, int stage) { return f + rk##_beta[stage] * w }   \
    rk##_final(FIELD f, int stage) { return rk##_final(previous(f), value(f), stage) }

#define ALFVEN_INTEGRATORS(FIELD, REAL)                                                      \
    rk3(FIELD f, REAL rate, int stage, real dt) {                                            \
        if stage == 0 {                                                                      \
            return ac_rk3_stage(value(f), value(f), rate, 0, dt)                             \
        }                                                                                    \
        return ac_rk3_stage(value(f), previous(f), rate, stage, dt)                          \
    }                                                                                        \
    ALFVEN_TWO_PASSES(rk1, FIELD, REAL)                                                      \
    ALFVEN_TWO_PASSES(rk2, FIELD, REAL)                                                      \
    ALFVEN_TWO_PASSES(rk3, FIELD, REAL)                                                      \
    rk_intermediate(FIELD f, REAL rate, int stage, real dt) {                                \
        if stage == 0 {                                                                      \
            return rate * dt                                                                 \
        }                                                                                    \
        return ac_rk_weight(rk2_alpha, rk3_alpha, 0.0, stage) * previous(f) + rate * dt      \
    }                                                                                        \
    rk_final(FIELD f, int stage) { return previous(f) + ac_rk_weight(rk2_beta, rk3_beta, 1.0, stage) * value(f) }

// The weight of the scheme that AC_rk_order chooses. The tables are indexed within their own
// length even for the scheme that is not chosen.
ac_rk_weight(of_second, of_third, real of_first, int stage) {
    fatal_error_message(AC_rk_order < 1 || AC_rk_order > 3, "AC_rk_order must be 1, 2 or 3")
    fatal_error_message(stage >= AC_rk_order, "the Runge-Kutta stage must be less than AC_rk_order")
    return AC_rk_order == 1 ? of_first : AC_rk_order == 2 ? of_second[min(stage, 1)] : of_third[stage]
}

ALFVEN_INTEGRATORS(Field, real)
ALFVEN_INTEGRATORS(Field3, real3)

#include "detail/refuse.h"
ALFVEN_REFUSE(rkf4_alpha(f, rate, stage, dt), "the embedded Runge-Kutta scheme rkf4", f)
ALFVEN_REFUSE(rkf4_beta(f, rate, stage, dt), "the embedded Runge-Kutta scheme rkf4", f)
ALFVEN_REFUSE(rkf4_error(rate, stage, dt), "the embedded Runge-Kutta scheme rkf4", rate)
