// Whether a two-pass Runge-Kutta scheme keeps a sum of rates between its stages, in place of an
// increment. Only optimized_integrators.h offers that, so this is read after the model.

ac_rk_is_cumulative(int order) {
#ifdef ALFVEN_CUMULATIVE_RATES
    return AC_rk_cumulative_df && (order == 2 || order == 3)
#else
    return false
#endif
}

ac_rk_check_needs_no_dt(int order) {
    fatal_error_message(ac_rk_is_cumulative(order),
        "with AC_rk_cumulative_df, the final pass of a Runge-Kutta stage needs the time step as a last argument")
}
