// Small functions of numbers. `abs` is built in.

norm(real3 u) { return sqrt(dot(u, u)) }

// The magnitude of a with the sign of b.
sign(real a, real b) { return b < 0.0 ? -fabs(a) : fabs(a) }

// The remainder that has the sign of the period.
modulo(real a, real period) { return a - period * floor(a / period) }

nint(real x) { return round(x) }
epsilon(real x) { return AC_REAL_EPSILON }
set_min_val(real x, real lowest) { return max(x, lowest) }
set_max_val(real x, real highest) { return min(x, highest) }
set_zero_below_threshold(real x, real threshold) { return x > threshold ? x : 0.0 }
matmul_transpose(Matrix m, real3 u) { return u * m }

// Half of whichever is nearer to zero, or zero if their signs differ.
minmod_alt(real a, real b) { return 0.5 * (max(min(a, b), 0.0) + min(max(a, b), 0.0)) }

// The norm, without overflow or underflow in the squares.
precise_sqrt_dot2(real3 u) {
    const real largest = max(fabs(u.x), fabs(u.y), fabs(u.z))
    return largest == 0.0 ? 0.0 : largest * norm(u / largest)
}

// Goes from `left` to `right` around `centre`.
tanh_step_function(real x, real centre, real steepness, left, right) {
    return left + (right - left) * (0.5 * (1.0 + tanh(steepness * (x - centre))))
}

// Goes from 0 to 1 within `width` of the centre, with two continuous derivatives.
quintic_step(real x, real centre, real width, real shift) {
    const real q = min(max((x - centre) / (width + AC_REAL_MIN) - shift, -1.0), 1.0)
    const real q2 = q * q
    return 0.5 + q * (15.0 / 16.0 + q2 * (q2 * (3.0 / 16.0) - 5.0 / 8.0))
}

quintic_step(real x, real centre, real width) { return quintic_step(x, centre, width, 0.0) }

// A normal deviate of mean 0 and variance 1.
box_muller_transform() {
    const real radius = sqrt(-2.0 * log(rand_uniform()))
    return radius * cos(2.0 * AC_REAL_PI * rand_uniform())
}

#include "detail/refuse.h"
ALFVEN_REFUSE(spline_integral(places, values), "spline_integral, which Astaroth does not compute either,", places)
