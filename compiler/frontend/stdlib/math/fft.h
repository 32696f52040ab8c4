// Spectral methods: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "the spectral solver"
ALFVEN_REFUSE(get_wavevector(), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
ALFVEN_REFUSE(get_wavevector(index), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
ALFVEN_REFUSE(get_wavevector_x(), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(get_wavevector_y(), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(get_wavevector_z(), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE_ACTION(poisson_fft_solve(to, from), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(poisson_fft_solve(to_re, to_im, from_re, from_im), ALFVEN_FEATURE)
ALFVEN_REFUSE_ACTION(split_diffusion_update(to_re, to_im, from_re, from_im, dt, diffusivity), ALFVEN_FEATURE)
