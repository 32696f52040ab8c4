// Fourier transforms, and what kernels do with the modes. A model that calls a transform gets this
// header without asking.

#define AC_MATH_FFT_H
hostdefine AC_MATH_FFT_INCLUDED (1)
#include "detail/wavenumbers.h"

// For a `ComputeSteps`. The forms with `_xy` transform each plane of constant z by itself.
#define ALFVEN_TRANSFORMS(forward, backward, along_z)                                           \
    forward(Field re, Field im, Field f) { __fourier(f, re, im, true, along_z) }                \
    backward(Field f, Field re, Field im) { __fourier(f, re, im, false, along_z) }              \
    forward(ComplexField modes, Field f) { __fourier(f, modes.re, modes.im, true, along_z) }    \
    backward(Field f, ComplexField modes) { __fourier(f, modes.re, modes.im, false, along_z) }
ALFVEN_TRANSFORMS(fft_forward, fft_backward, true)
ALFVEN_TRANSFORMS(fft_forward_xy, fft_backward_xy, false)
#undef ALFVEN_TRANSFORMS

// That of the vertex's mode, or of the one at a global index that counts ghosts.
get_wavevector() { return ac_wavevector(__global_vertex) }
get_wavevector(int3 index) { return ac_wavevector(index) }

#define ALFVEN_COMPONENT(a)                                                              \
    get_wavevector_##a() { return ac_wavevector(__global_vertex).a }                     \
    get_wavevector_##a(int3 index) { return ac_wavevector(index).a }                     \
    get_wavevector_##a(int index) { return ac_wavevector(int3(index, index, index)).a }
ALFVEN_COMPONENT(x)
ALFVEN_COMPONENT(y)
ALFVEN_COMPONENT(z)
#undef ALFVEN_COMPONENT

ac_wavenumber_squared() {
    ac_check_geometry()
    const real3 k = ac_wavevector(__global_vertex)
    return dot(k, k)
}

// The modes of the field whose exact Laplacian has the modes `from`, and whose mean is zero.
poisson_fft_solve(Field to_re, Field to_im, Field from_re, Field from_im) {
    const real k2 = ac_wavenumber_squared()
    write(to_re, k2 == 0.0 ? 0.0 : -from_re / k2)
    write(to_im, k2 == 0.0 ? 0.0 : -from_im / k2)
}

// The modes after they have diffused for a time `dt`.
split_diffusion_update(Field to_re, Field to_im, Field from_re, Field from_im, real dt, real diffusivity) {
    const real decay = exp(-diffusivity * ac_wavenumber_squared() * dt)
    write(to_re, decay * from_re)
    write(to_im, decay * from_im)
}

poisson_fft_solve(ComplexField to, ComplexField from) { poisson_fft_solve(to.re, to.im, from.re, from.im) }
split_diffusion_update(ComplexField to, ComplexField from, real dt, real diffusivity) {
    split_diffusion_update(to.re, to.im, from.re, from.im, dt, diffusivity)
}
