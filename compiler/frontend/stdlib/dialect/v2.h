// What a model in the 2.x dialect can use without an include, and what its host program derived.

#include "integrators.h"

#define M_PI AC_REAL_PI
#define AC_global_grid_n AC_ngrid
#define DCONST(name) (name)
#define DCONST_INT(name) (name)
#define DCONST_REAL(name) (name)
#define assert(...) suppress_unused_warning(0)

// The `out` value stands for the state before the last stage.
#define rk3(...) ac_rk3_of_v2(step_number, __VA_ARGS__)
ac_rk3_of_v2(int stage, before, f, rate, real dt) { return ac_rk3_stage(value(f), before, rate, stage, dt) }

mul(Matrix m, real3 v) { return m * v }
rsqrt(real x) { return 1.0 / sqrt(x) }
fmin(real a, real b) { return min(a, b) }
fmax(real a, real b) { return max(a, b) }
is_valid(real x) { return isfinite(x) }
is_valid(real3 v) { return isfinite(v.x) && isfinite(v.y) && isfinite(v.z) }

#define ALFVEN_V2_AXIS(a)                         \
    real AC_ds##a = 0.04908738521                 \
    real AC_inv_ds##a = 1.0 / AC_ds##a            \
    real AC_##a##len = AC_ds##a * AC_mgrid.a      \
    real AC_##a##orig = 0.5 * AC_##a##len         \
    int AC_bc_type_top_##a = 0, AC_bc_type_bot_##a = 0
ALFVEN_V2_AXIS(x)
ALFVEN_V2_AXIS(y)
ALFVEN_V2_AXIS(z)

real3 AC_ds = real3(AC_dsx, AC_dsy, AC_dsz)
real3 AC_inv_ds = real3(AC_inv_dsx, AC_inv_dsy, AC_inv_dsz)

real AC_dt // The time step.

real AC_cs_sound, AC_cp_sound, AC_gamma
real AC_cs2_sound = AC_cs_sound * AC_cs_sound
real AC_cv_sound = AC_cp_sound / AC_gamma

// Every kernel starts with this call.
ac_check_v2_bounds() {
    fatal_error_message(
        AC_bc_type_top_x != 0 || AC_bc_type_top_y != 0 || AC_bc_type_top_z != 0 ||
        AC_bc_type_bot_x != 0 || AC_bc_type_bot_y != 0 || AC_bc_type_bot_z != 0,
        "a 2.x model is periodic: every AC_bc_type_... must be 0")
}
