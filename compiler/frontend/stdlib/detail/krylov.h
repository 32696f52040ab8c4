// A ratio of two inner products in an iterative solver. Once the residual has vanished, they are zero
// or too small to have all their digits. The ratio is then 0, so that the solution stays as it is.

ac_krylov_ratio(real numerator, real denominator) {
    return fabs(denominator) < AC_REAL_MIN ? 0.0 : numerator / denominator
}
