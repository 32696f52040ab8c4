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

// Chebyshev acceleration: omega is 1 for the first half sweep, initial_sor_omega() for the second,
// and update_sor_omega of the one before for each later one.

// What a Jacobi iteration leaves of the slowest mode between walls, if the whole grid were like this
// vertex's surroundings. The sign is negative, as in Astaroth; only the square is used.
local_jacobi_spectral_radius_estimate() {
    const real3 centre = real3(derxx_2nd_central_coeff(), deryy_2nd_central_coeff(), derzz_2nd_central_coeff())
    return -dot(cos(AC_REAL_PI * AC_ngrid_inv), centre) / laplace_central_coeff()
}

ac_jacobi_radius_squared() { return local_jacobi_spectral_radius_estimate() * local_jacobi_spectral_radius_estimate() }
initial_sor_omega() { return 1.0 / (1.0 - 0.5 * ac_jacobi_radius_squared()) }
update_sor_omega(real omega) { return 1.0 / (1.0 - 0.25 * ac_jacobi_radius_squared() * omega) }

ALFVEN_EXTENDED(local_jacobi_spectral_radius_estimate, (), ())
ALFVEN_EXTENDED(initial_sor_omega, (), ())
ALFVEN_EXTENDED(update_sor_omega, (omega), (omega))
