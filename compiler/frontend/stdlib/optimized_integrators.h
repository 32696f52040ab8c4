// The integrators of the Pencil Code: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

run_const int AC_rk_order = 3
run_const bool AC_rk_cumulative_df = false

#define ALFVEN_FEATURE "the time stepping of the Pencil Code"
ALFVEN_REFUSE(rk3(f, rate, stage, dt), ALFVEN_FEATURE, rate)
ALFVEN_REFUSE(rk3_intermediate(f, rate, stage, dt), ALFVEN_FEATURE, rate)
ALFVEN_REFUSE(rk3_final(f, stage), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(rk3_final(f, stage, dt), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(rk_intermediate(f, rate, stage, dt), ALFVEN_FEATURE, rate)
ALFVEN_REFUSE(rk_intermediate_split_first(f, stage), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE_ACTION(rk_intermediate_update(f, rate, stage, dt), ALFVEN_FEATURE)
ALFVEN_REFUSE(rk_final(f, stage, dt), ALFVEN_FEATURE, value(f))
ALFVEN_REFUSE(rk_final(f, w, stage, dt), ALFVEN_FEATURE, w)
ALFVEN_REFUSE_ACTION(rk_final_update(f, stage, dt), ALFVEN_FEATURE)
ALFVEN_REFUSE(rk_number_of_substeps(), ALFVEN_FEATURE, 3)
