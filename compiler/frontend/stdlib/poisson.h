// Relaxation for s * laplace(f) = b, where s is 1 unless given. A last argument h replaces AC_inv_ds_2.

#define AC_POISSON_H
#include "colors.h"
#include "detail/twin.h"
#include "compact_poisson_operators.h"
#pragma needs "general_operators.h"

#define SOR_RED AC_COLOR_RED
#define SOR_BLACK AC_COLOR_BLACK

input real AC_SOR_omega = 1.0 // The over-relaxation factor.

run_const bool AC_compact_poisson = false
run_const int AC_poisson_order = STENCIL_ORDER
run_const bool AC_poisson_radius_1 = STENCIL_ORDER == 2 || AC_compact_poisson
run_const int AC_laplacian_colors = STENCIL_ORDER == 2 ? 2 : 4

// The value at this vertex that solves the equation if the neighbours stay as they are.
poisson_jacobi_update(real b, Field f, real s, real3 h) {
    return (b - s * laplace_neighbours(f, h)) / (s * laplace_central_coeff(h))
}
poisson_jacobi_update(real b, Field f, real3 h) { return poisson_jacobi_update(b, f, 1.0, h) }
poisson_jacobi_update(real b, Field f, real s) { return poisson_jacobi_update(b, f, s, AC_inv_ds_2) }
poisson_jacobi_update(real b, Field f) { return poisson_jacobi_update(b, f, 1.0, AC_inv_ds_2) }

// Over-relaxes the vertices of one colour, and carries the others over.
poisson_sor_red_black(int color, real b, Field f, real omega, real s, real3 h) {
    const real relaxed = (1.0 - omega) * value(f) + omega * poisson_jacobi_update(b, f, s, h)
    write(f, red_black_is_of_color(color) ? relaxed : value(f))
}
poisson_sor_red_black(int color, real b, Field f, real omega, real3 h) { poisson_sor_red_black(color, b, f, omega, 1.0, h) }
poisson_sor_red_black(int color, real b, Field f, real omega, real s) { poisson_sor_red_black(color, b, f, omega, s, AC_inv_ds_2) }
poisson_sor_red_black(int color, real b, Field f, real omega) { poisson_sor_red_black(color, b, f, omega, 1.0, AC_inv_ds_2) }

ALFVEN_EXTENDED(poisson_jacobi_update, (b, f), (b, f))
ALFVEN_EXTENDED(poisson_jacobi_update, (b, f, s_or_h), (b, f, s_or_h))
ALFVEN_EXTENDED(poisson_jacobi_update, (b, f, s, h), (b, f, s, h))
ALFVEN_EXTENDED(poisson_sor_red_black, (color, b, f, omega), (color, b, f, omega))
ALFVEN_EXTENDED(poisson_sor_red_black, (color, b, f, omega, s_or_h), (color, b, f, omega, s_or_h))
ALFVEN_EXTENDED(poisson_sor_red_black, (color, b, f, omega, s, h), (color, b, f, omega, s, h))

// These are written for spherical grids.
ALFVEN_REFUSE(initial_sor_omega(), "Chebyshev acceleration of SOR", 1.0)
ALFVEN_REFUSE(update_sor_omega(omega), "Chebyshev acceleration of SOR", 1.0)
ALFVEN_EXTENDED(initial_sor_omega, (), ())
ALFVEN_EXTENDED(update_sor_omega, (omega), (omega))
