// Low-storage Runge-Kutta schemes (Williamson's 2N form). Stage s, counted from 0, does
//
//     w = alpha[s] * w + rate * dt        f = f + beta[s] * w
//
// Stage 0 never reads w, so whatever the out buffer holds then does no harm and costs no load.

#pragma needs "detail/cumulative.h"

const real rk1_alpha = [0.0]
const real rk1_beta = [1.0]
const real rk2_alpha = [0.0, -1.0 / 2.0]
const real rk2_beta = [1.0 / 2.0, 1.0]
const real rk3_alpha = [0.0, -5.0 / 9.0, -153.0 / 128.0]
const real rk3_beta = [1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0]
// Entry s is beta[s - 1].
const real rk3_padded_beta = [1.0, 1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0]

// The scheme of rk_intermediate and rk_final: 1, 2 or 3. The rkf4 functions want 4.
run_const int AC_rk_order = 3

// One kernel per stage: w is recovered from the last change of f.
ac_rk3_stage(now, before, rate, int stage, real dt) {
    if stage == 0 {
        return now + rk3_beta[0] * (rate * dt)
    }
    return now + rk3_beta[stage] * (rk3_alpha[stage] / rk3_padded_beta[stage] * (now - before) + rate * dt)
}

// Two kernels per stage: the first writes w to f, and the second the new f.
#define ALFVEN_TWO_PASSES(order, FIELD, REAL)                                        \
    rk##order##_intermediate(REAL w, REAL rate, int stage, real dt) {                \
        if ac_rk_is_cumulative(order) {                                              \
            return rate                                                              \
        }                                                                            \
        if stage == 0 {                                                              \
            return rate * dt                                                         \
        }                                                                            \
        return rk##order##_alpha[stage] * w + rate * dt                              \
    }                                                                                \
    rk##order##_intermediate(FIELD f, REAL rate, int stage, real dt) {               \
        if stage == 0 {                                                              \
            return rk##order##_intermediate(rate, rate, 0, dt)                       \
        }                                                                            \
        return rk##order##_intermediate(previous(f), rate, stage, dt)                \
    }                                                                                \
    rk##order##_final(REAL f, REAL w, int stage) {                                   \
        ac_rk_check_needs_no_dt(order)                                               \
        return f + rk##order##_beta[stage] * w                                       \
    }                                                                                \
    rk##order##_final(FIELD f, int stage) { return rk##order##_final(previous(f), value(f), stage) }

#define ALFVEN_INTEGRATORS(FIELD, REAL)                                                      \
    rk3(FIELD f, REAL rate, int stage, real dt) {                                            \
        if stage == 0 {                                                                      \
            return ac_rk3_stage(value(f), value(f), rate, 0, dt)                             \
        }                                                                                    \
        return ac_rk3_stage(value(f), previous(f), rate, stage, dt)                          \
    }                                                                                        \
    ALFVEN_TWO_PASSES(1, FIELD, REAL)                                                        \
    ALFVEN_TWO_PASSES(2, FIELD, REAL)                                                        \
    ALFVEN_TWO_PASSES(3, FIELD, REAL)                                                        \
    rk_intermediate(FIELD f, REAL rate, int stage, real dt) {                                \
        if ac_rk_is_cumulative(AC_rk_order) {                                                \
            return rate                                                                      \
        }                                                                                    \
        if stage == 0 {                                                                      \
            return rate * dt                                                                 \
        }                                                                                    \
        return ac_rk_weight(rk2_alpha, rk3_alpha, 0.0, stage) * previous(f) + rate * dt      \
    }                                                                                        \
    rk_final(FIELD f, int stage) {                                                           \
        ac_rk_check_needs_no_dt(AC_rk_order)                                                 \
        return previous(f) + ac_rk_weight(rk2_beta, rk3_beta, 1.0, stage) * value(f)         \
    }

// The weight of the scheme that AC_rk_order chooses. The tables are indexed within their own
// length even for the scheme that is not chosen.
ac_rk_weight(of_second, of_third, real of_first, int stage) {
    fatal_error_message(AC_rk_order < 1 || AC_rk_order > 3, "AC_rk_order must be 1, 2 or 3 here; order 4 has the rkf4 functions")
    fatal_error_message(stage >= AC_rk_order, "the Runge-Kutta stage must be less than AC_rk_order")
    return AC_rk_order == 1 ? of_first : AC_rk_order == 2 ? of_second[min(stage, 1)] : of_third[stage]
}

ALFVEN_INTEGRATORS(Field, real)
ALFVEN_INTEGRATORS(Field3, real3)

// The scheme RK4(3)5[2R+]C of Kennedy, Carpenter and Lewis (2000): fourth order in five stages, with
// one of third order embedded. From the sum y so far, a stage forms the point at which the next rate
// is taken (alpha), the next sum (beta), and its share of the difference of the two orders.

const real rkf4_alpha_coeffs = [
    970286171893.0 / 4311952581923.0, 6584761158862.0 / 12103376702013.0, 2251764453980.0 / 15575788980749.0,
    26877169314380.0 / 34165994151039.0, 0.0]
const real rkf4_beta_coeffs = [
    1153189308089.0 / 22510343858157.0, 1772645290293.0 / 4653164025191.0, -1672844663538.0 / 4480602732383.0,
    2114624349019.0 / 3568978502595.0, 5198255086312.0 / 14908931495163.0]
const real rkf4_bhat_coeffs = [
    1016888040809.0 / 7410784769900.0, 11231460423587.0 / 58533540763752.0, -1563879915014.0 / 6823010717585.0,
    606302364029.0 / 971179775848.0, 1097981568119.0 / 3980877426909.0]

ac_rkf4_weight(weights, int stage) {
    fatal_error_message(AC_rk_order != 4, "the rkf4 functions need AC_rk_order = 4")
    fatal_error_message(stage < 0 || stage > 4, "the stages of rkf4 are 0 to 4")
    return weights[stage]
}

#define ALFVEN_EMBEDDED(REAL)                                                                                                \
    rkf4_alpha(REAL y, REAL rate, int stage, real dt) { return y + ac_rkf4_weight(rkf4_alpha_coeffs, stage) * dt * rate }    \
    rkf4_beta(REAL y, REAL rate, int stage, real dt) { return y + ac_rkf4_weight(rkf4_beta_coeffs, stage) * dt * rate }      \
    rkf4_error(REAL rate, int stage, real dt) { return ac_rkf4_weight(rkf4_beta_coeffs - rkf4_bhat_coeffs, stage) * dt * rate }
ALFVEN_EMBEDDED(real)
ALFVEN_EMBEDDED(real3)
