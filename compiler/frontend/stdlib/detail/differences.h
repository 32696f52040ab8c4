// The derivatives that derivs.h, general_derivs.h and stdderiv.h share.

#include "detail/weights.h"
#pragma needs "detail/geometry.h"

#define ALFVEN_AT_x(k) [0][0][k]
#define ALFVEN_AT_y(k) [0][k][0]
#define ALFVEN_AT_z(k) [k][0][0]
#define ALFVEN_AT_xy(i, j) [0][j][i]
#define ALFVEN_AT_xz(i, j) [j][0][i]
#define ALFVEN_AT_yz(i, j) [j][i][0]
#define ALFVEN_AT_yx(i, j) ALFVEN_AT_xy(j, i)
#define ALFVEN_AT_zx(i, j) ALFVEN_AT_xz(j, i)
#define ALFVEN_AT_zy(i, j) ALFVEN_AT_yz(j, i)

// Mirrored taps get one expression, so that the compiler multiplies once for all of them.
#define ALFVEN_ODD(a, k, c) ALFVEN_AT_##a(-k) = -(c), ALFVEN_AT_##a(k) = c,
#define ALFVEN_EVEN(a, k, c) ALFVEN_AT_##a(-k) = c, ALFVEN_AT_##a(k) = c,
#define ALFVEN_CROSS(ab, k, c) \
    ALFVEN_AT_##ab(-k, -k) = c, ALFVEN_AT_##ab(k, k) = c, ALFVEN_AT_##ab(-k, k) = -(c), ALFVEN_AT_##ab(k, -k) = -(c),

// Defines `name` as `result`, which is an expression of f, or as 0 where it would leave a flat grid.
#define ALFVEN_DERIVATIVE(name, is_flat, result)                    \
    elemental name(Field f) { return is_flat ? 0.0 : result }       \
    elemental name(Profile f) { return is_flat ? 0.0 : result }

#define ALFVEN_SAME_DERIVATIVE(name, other) \
    elemental name(Field f) { return other(f) } elemental name(Profile f) { return other(f) }

// The stencils have the spacing AC_ds. On another grid the nth derivative gains the nth power of `ac_scale`.
ac_scaled(real difference, real scale, int n) {
    real power = 1.0
    for _ in 0:n { power *= scale }
    return power * difference
}

#define ALFVEN_SCALED(name, a, n) ALFVEN_DERIVATIVE(name, AC_dimension_inactive.a, ac_scaled(ac_taps_##name(f), ac_scale().a, n))

#define ALFVEN_ODD_DERIVATIVE(name, a, n, EACH, W, scale)    \
    Stencil ac_taps_##name { EACH(ALFVEN_ODD, a, W, scale) } \
    ALFVEN_SCALED(name, a, n)

#define ALFVEN_EVEN_STENCIL(name, a, EACH, W, scale) \
    Stencil ac_taps_##name { [0][0][0] = W##_0 * scale, EACH(ALFVEN_EVEN, a, W, scale) }

#define ALFVEN_EVEN_DERIVATIVE(name, a, n, EACH, W, scale) \
    ALFVEN_EVEN_STENCIL(name, a, EACH, W, scale) ALFVEN_SCALED(name, a, n)

// Along a stretched axis a second derivative has a multiple of the difference `first` in it.
#define ALFVEN_BENT(a, first, second) \
    (ac_has_tables() && AC_nonequidistant_grid.a ? (second) + __bend.a * (first) : (second))

#define ALFVEN_FIRST_AND_SECOND_AS(first, second, a, EACH, W1, W2)  \
    ALFVEN_ODD_DERIVATIVE(first, a, 1, EACH, W1, AC_inv_ds.a)       \
    ALFVEN_EVEN_STENCIL(second, a, EACH, W2, AC_inv_ds_2.a)         \
    ALFVEN_DERIVATIVE(second, AC_dimension_inactive.a, ALFVEN_BENT(a, ac_taps_##first(f), ac_scaled(ac_taps_##second(f), ac_scale().a, 2)))

#define ALFVEN_UNAVAILABLE(name, why) \
    elemental name(Field f) {         \
        ac_compile_error(#name why)   \
        return 0.0                    \
    }

#define ALFVEN_AXES(DEFINE) DEFINE(x) DEFINE(y) DEFINE(z)

// First and second derivatives.

#define ALFVEN_FIRST_AND_SECOND(a) ALFVEN_FIRST_AND_SECOND_AS(der##a, der##a##a, a, ALFVEN_EACH, DER1, DER2)
ALFVEN_AXES(ALFVEN_FIRST_AND_SECOND)

// Only general_derivs.h has the other form of these, the product of two first differences.
#define ALFVEN_MIXED(a, b)                                                                                 \
    Stencil ac_taps_der##a##b { ALFVEN_EACH(ALFVEN_CROSS, a##b, DERX, (AC_inv_ds.a * AC_inv_ds.b)) }       \
    ALFVEN_DERIVATIVE(der##a##b, AC_dimension_inactive.a || AC_dimension_inactive.b,                       \
        ac_scale().a * ac_scale().b * (__has_value(__has_products) && !AC_bidiagonal_derij                 \
                                           ? ac_product_##a##b(f) : ac_taps_der##a##b(f)))                 \
    ALFVEN_SAME_DERIVATIVE(der##b##a, der##a##b)
ALFVEN_MIXED(x, y)
ALFVEN_MIXED(x, z)
ALFVEN_MIXED(y, z)

// Third and fourth derivatives.

#if AC_DERIVATIVE_ORDER >= 4
#define ALFVEN_THIRD_AND_FOURTH(a)                                                 \
    ALFVEN_ODD_DERIVATIVE(der3##a, a, 3, ALFVEN_EACH_HIGHER, DER3, AC_inv_ds_3.a)  \
    ALFVEN_EVEN_DERIVATIVE(der4##a, a, 4, ALFVEN_EACH_HIGHER, DER4, AC_inv_ds_4.a)
#else
#define ALFVEN_THIRD_AND_FOURTH(a)                                   \
    ALFVEN_UNAVAILABLE(der3##a, " needs a STENCIL_ORDER of 4 or more") \
    ALFVEN_UNAVAILABLE(der4##a, " needs a STENCIL_ORDER of 4 or more")
#endif
ALFVEN_AXES(ALFVEN_THIRD_AND_FOURTH)

// Fifth and sixth derivatives.

#if AC_DERIVATIVE_ORDER >= 6
#define ALFVEN_FIFTH_AND_SIXTH(a)                                                         \
    ALFVEN_ODD_DERIVATIVE(der5##a, a, 5, ALFVEN_UP_TO_3, DER5, AC_inv_ds_5.a)             \
    ALFVEN_EVEN_DERIVATIVE(der6##a, a, 6, ALFVEN_UP_TO_3, DER6, AC_inv_ds_6.a)            \
    ALFVEN_EVEN_DERIVATIVE(der6##a##_ignore_spacing, a, 0, ALFVEN_UP_TO_3, DER6, 1.0)     \
    ALFVEN_EVEN_DERIVATIVE(der6##a##_upwd, a, 1, ALFVEN_UP_TO_3, DER6UPWD, AC_inv_ds.a)
#else
#define ALFVEN_FIFTH_AND_SIXTH(a)                                                         \
    ALFVEN_UNAVAILABLE(der5##a, " needs a STENCIL_ORDER of 6 or more")                    \
    ALFVEN_UNAVAILABLE(der6##a, " needs a STENCIL_ORDER of 6 or more")                    \
    ALFVEN_UNAVAILABLE(der6##a##_ignore_spacing, " needs a STENCIL_ORDER of 6 or more")   \
    ALFVEN_UNAVAILABLE(der6##a##_upwd, " needs a STENCIL_ORDER of 6 or more")
#endif
ALFVEN_AXES(ALFVEN_FIFTH_AND_SIXTH)

// The dissipation that, times the speed, turns a central first derivative into an upwind one.

#if AC_DERIVATIVE_ORDER == 2
#define ALFVEN_UPWIND(a)                                                                   \
    ALFVEN_EVEN_DERIVATIVE(der##a##_upwd, a, 1, ALFVEN_UP_TO_1, DER2UPWD, AC_inv_ds.a)     \
    ALFVEN_SAME_DERIVATIVE(der##a##a##_upwd, der##a##_upwd)
#elif AC_DERIVATIVE_ORDER == 4
#define ALFVEN_UPWIND(a) ALFVEN_UNAVAILABLE(der##a##_upwd, " needs a STENCIL_ORDER of 2, or of 6 or more")
#else
#define ALFVEN_UPWIND(a) ALFVEN_SAME_DERIVATIVE(der##a##_upwd, der6##a##_upwd)
#endif
ALFVEN_AXES(ALFVEN_UPWIND)
