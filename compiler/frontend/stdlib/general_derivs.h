// The derivatives of derivs.h on curved and stretched grids, at every order from 2 to 10, and the
// parts of a second derivative that iterative solvers need.

#define AC_GENERAL_DERIVS_H
hostdefine AC_GENERAL_DERIVS_ENABLED (1)

#include "general_grid/vars.h"
#include "detail/any_order.h"
#include "detail/products.h"
#include "detail/twin.h"

#define DER1_2nd_1 (1.0 / 2.0)
#define DER2_2nd_0 (-2.0)
#define DER2_2nd_1 (1.0)

// name_neighbours(f) + name_central_coeff() * f is name(f). A last argument replaces AC_inv_ds_2, unless
// the axis is stretched.
#define ALFVEN_SPLIT(name, first, a, EACH, W)                                                           \
    Stencil ac_bare_##name { EACH(ALFVEN_EVEN, a, W, 1.0) }                                             \
    name##_neighbours(Field f, real inv_spacing_2) {                                                    \
        const real weight = ac_inv_sides_2(real3(inv_spacing_2, inv_spacing_2, inv_spacing_2)).a        \
        return AC_dimension_inactive.a ? 0.0                                                            \
                                       : ALFVEN_BENT(a, ac_taps_##first(f), weight * ac_bare_##name(f)) \
    }                                                                                                   \
    name##_central_coeff(real inv_spacing_2) {                                                          \
        const real weight = ac_inv_sides_2(real3(inv_spacing_2, inv_spacing_2, inv_spacing_2)).a        \
        return AC_dimension_inactive.a ? 0.0 : W##_0 * weight                                           \
    }                                                                                                   \
    name##_central_coeff() { return name##_central_coeff(AC_inv_ds_2.a) }                               \
    elemental name##_neighbours(Field f) { return name##_neighbours(f, AC_inv_ds_2.a) }                 \
    name(Field f, real inv_spacing_2) {                                                                 \
        return name##_neighbours(f, inv_spacing_2) + name##_central_coeff(inv_spacing_2) * value(f)     \
    }                                                                                                   \
    ALFVEN_EXTENDED(name, (f), (f))                                                                     \
    ALFVEN_EXTENDED(name, (f, h), (f, h))                                                               \
    ALFVEN_EXTENDED(name##_neighbours, (f), (f))                                                        \
    ALFVEN_EXTENDED(name##_neighbours, (f, h), (f, h))                                                  \
    ALFVEN_EXTENDED(name##_central_coeff, (), ())                                                       \
    ALFVEN_EXTENDED(name##_central_coeff, (h), (h))

// The `_2nd` variants are of second order whatever the order of the rest.
#define ALFVEN_GENERAL(a)                                                                               \
    ALFVEN_FIRST_AND_SECOND_AS(der##a##_2nd, der##a##a##_2nd, a, ALFVEN_UP_TO_1, DER1_2nd, DER2_2nd)    \
    ALFVEN_SPLIT(der##a##a, der##a, a, ALFVEN_EACH, DER2)                                               \
    ALFVEN_SPLIT(der##a##a##_2nd, der##a##_2nd, a, ALFVEN_UP_TO_1, DER2_2nd)                            \
    ALFVEN_EXTENDED(der##a, (f), (f))                                                                   \
    ALFVEN_EXTENDED(der##a##_2nd, (f), (f))
ALFVEN_AXES(ALFVEN_GENERAL)

// The differences for a spacing of 1.
#define ALFVEN_UNSCALED(a)                                                              \
    Stencil der##a##_stencil { ALFVEN_EACH(ALFVEN_ODD, a, DER1, 1.0) }                  \
    Stencil der##a##a##_stencil { [0][0][0] = DER2_0, ALFVEN_EACH(ALFVEN_EVEN, a, DER2, 1.0) }
ALFVEN_AXES(ALFVEN_UNSCALED)

// der6x_exp(f) is der6x of exp(f); derx_upwind(f, u) leans derx against the velocity u.
#if AC_DERIVATIVE_ORDER >= 6
#define ALFVEN_OF_EXP(a)                                                                                              \
    ExpSum Stencil ac_taps_der6##a##_exp { [0][0][0] = DER6_0 * AC_inv_ds_6.a, ALFVEN_UP_TO_3(ALFVEN_EVEN, a, DER6, AC_inv_ds_6.a) } \
    ALFVEN_SCALED(der6##a##_exp, a, 6)
#else
#define ALFVEN_OF_EXP(a) ALFVEN_UNAVAILABLE(der6##a##_exp, " needs a STENCIL_ORDER of 6 or more")
#endif
ALFVEN_AXES(ALFVEN_OF_EXP)

#define ALFVEN_LEANING(a) der##a##_upwind(Field f, real u) { return der##a(f) - (u > 0.0 ? 1.0 : -1.0) * der##a##_upwd(f) }
ALFVEN_AXES(ALFVEN_LEANING)
