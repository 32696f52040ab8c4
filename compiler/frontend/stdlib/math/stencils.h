// Gaussian smoothing over a whole cube: weights exp(-d^2 / 2v), with d in vertices, that sum to 1.

#include "detail/cube.h"

// Radius 3 and v = 2.
const real ac_gaussian_line_r3 = 1.0 + 2.0 * (exp(-1.0 / 4.0) + exp(-4.0 / 4.0) + exp(-9.0 / 4.0))
const real ac_gaussian_peak_r3 = 1.0 / (ac_gaussian_line_r3 * ac_gaussian_line_r3 * ac_gaussian_line_r3)
#define ALFVEN_GAUSSIAN_3(k, j, i) [k][j][i] = ac_gaussian_peak_r3 * exp((k * k + j * j + i * i) / -4.0),
Stencil gaussian_smooth_stencil_r3 { ALFVEN_CUBE_3(ALFVEN_GAUSSIAN_3) }
elemental gaussian_smooth_inplace_r3(Field f) { return gaussian_smooth_stencil_r3(f) }

#if STENCIL_ORDER >= 10
// Radius 5 and v = 4.
const real ac_gaussian_line_r5 =
    1.0 + 2.0 * (exp(-1.0 / 8.0) + exp(-4.0 / 8.0) + exp(-9.0 / 8.0) + exp(-16.0 / 8.0) + exp(-25.0 / 8.0))
const real ac_gaussian_peak_r5 = 1.0 / (ac_gaussian_line_r5 * ac_gaussian_line_r5 * ac_gaussian_line_r5)
#define ALFVEN_GAUSSIAN_5(k, j, i) [k][j][i] = ac_gaussian_peak_r5 * exp((k * k + j * j + i * i) / -8.0),
Stencil gaussian_smooth_stencil_r5 { ALFVEN_CUBE_5(ALFVEN_GAUSSIAN_5) }
elemental gaussian_smooth_inplace_r5(Field f) { return gaussian_smooth_stencil_r5(f) }
elemental gaussian_smooth(Field f) { return gaussian_smooth_stencil_r5(f) }
#else
elemental gaussian_smooth(Field f) { return gaussian_smooth_stencil_r3(f) }
#endif

elemental gaussian_smooth_inplace(Field f) { return gaussian_smooth(f) }
