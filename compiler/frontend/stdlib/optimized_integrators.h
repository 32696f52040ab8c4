// The schemes of integrators.h, in the forms that the Pencil Code's models call.
//
// With AC_rk_cumulative_df, orders 2 and 3 keep a sum of rates, which the model forms itself:
//
//     w = rk_intermediate_split_first(f, s) + rate        f = f + dt * beta[s] * w
//
// So the time step need not be known until the first rate is.

#define ALFVEN_CUMULATIVE_RATES
#include "integrators.h"

run_const bool AC_rk_cumulative_df = false

rk_number_of_substeps() {
    fatal_error_message(AC_rk_order < 1 || AC_rk_order > 4, "AC_rk_order must be 1, 2, 3 or 4")
    return AC_rk_order == 4 ? 5 : AC_rk_order
}

// What a stage takes over from the stage before.
#define ALFVEN_CARRIED(rk) \
    elemental rk##_intermediate_split_first(Field f, int stage) { return stage == 0 ? 0.0 : rk##_alpha[stage] * previous(f) }
ALFVEN_CARRIED(rk1)
ALFVEN_CARRIED(rk2)
ALFVEN_CARRIED(rk3)

elemental rk_intermediate_split_first(Field f, int stage) {
    return stage == 0 || !ac_rk_is_cumulative(AC_rk_order) ? 0.0 : ac_rk_weight(rk2_alpha, rk3_alpha, 0.0, stage) * previous(f)
}

// What turns w into an increment.
ac_rk_time_factor(int order, real dt) { return ac_rk_is_cumulative(order) ? dt : 1.0 }

#define ALFVEN_FINAL_WITH_DT(order, FIELD, REAL)                                        \
    rk##order##_final(REAL f, REAL w, int stage, real dt) {                             \
        return f + ac_rk_time_factor(order, dt) * rk##order##_beta[stage] * w           \
    }                                                                                   \
    rk##order##_final(FIELD f, int stage, real dt) { return rk##order##_final(previous(f), value(f), stage, dt) }

#define ALFVEN_PENCIL_FORMS(FIELD, REAL)                                                                    \
    ALFVEN_FINAL_WITH_DT(1, FIELD, REAL)                                                                    \
    ALFVEN_FINAL_WITH_DT(2, FIELD, REAL)                                                                    \
    ALFVEN_FINAL_WITH_DT(3, FIELD, REAL)                                                                    \
    rk_final(REAL f, REAL w, int stage, real dt) {                                                          \
        return f + ac_rk_time_factor(AC_rk_order, dt) * ac_rk_weight(rk2_beta, rk3_beta, 1.0, stage) * w    \
    }                                                                                                       \
    rk_final(FIELD f, int stage, real dt) { return rk_final(previous(f), value(f), stage, dt) }             \
    rk_intermediate_update(FIELD f, REAL rate, int stage, real dt) { write(f, rk_intermediate(f, rate, stage, dt)) } \
    rk_final_update(FIELD f, int stage, real dt) { write(f, rk_final(f, stage, dt)) }
ALFVEN_PENCIL_FORMS(Field, real)
ALFVEN_PENCIL_FORMS(Field3, real3)

// A whole stage of rkf4. Between the stages, `f` is where the next rate is taken, and `total` and `error`
// hold the sums. The last stage gives the error relative to the size of f, or `worst` if that is greater.
// That size is at least the output `scale`, which the first stage measures.
rkf4_update(real rate, int stage, real dt, Field error, Field total, Field f, scale, real worst, real ratio, real least) {
    const real y = stage == 0 ? value(f) : value(total)
    const real next = rkf4_beta(y, rate, stage, dt)
    const real estimate = (stage == 0 ? 0.0 : value(error)) + rkf4_error(rate, stage, dt)
    if stage == 4 {
        write(f, next)
        return max(worst, fabs(estimate) / max(fabs(next), scale))
    }
    if stage == 0 reduce_max(max(ratio * fabs(y), least), scale)
    write(f, rkf4_alpha(y, rate, stage, dt))
    write(total, next)
    write(error, estimate)
    return 0.0
}

rkf4_update(real3 rate, int stage, real dt, Field3 error, Field3 total, Field3 f, scale_x, scale_y, scale_z,
            real worst, real ratio, real least) {
    return max(rkf4_update(rate.x, stage, dt, error.x, total.x, f.x, scale_x, worst, ratio, least),
               rkf4_update(rate.y, stage, dt, error.y, total.y, f.y, scale_y, worst, ratio, least),
               rkf4_update(rate.z, stage, dt, error.z, total.z, f.z, scale_z, worst, ratio, least))
}
