// The derivatives and operators of the 2.x dialect.

#ifndef STENCIL_ORDER
#define STENCIL_ORDER (6)
#elif STENCIL_ORDER == 8
hostdefine STENCIL_ORDER (8)
#endif

#include "detail/any_order.h"
#include "operators.h"

laplace_vec(Field3 v) { return laplace(v) }
stress_tensor(Field3 v) { return traceless_rateof_strain(v) }
reciprocal_len(real3 v) { return 1.0 / sqrt(dot(v, v)) }
normalized(real3 v) { return reciprocal_len(v) * v }

// Of a pencil: the values along a line, with this vertex in the middle.

#define ALFVEN_PENCIL_ODD(p, k, c) + c * (p[ALFVEN_RADIUS + k] - p[ALFVEN_RADIUS - k])
#define ALFVEN_PENCIL_EVEN(p, k, c) + c * (p[ALFVEN_RADIUS + k] + p[ALFVEN_RADIUS - k])

first_derivative(pencil, real inv_ds) { return ALFVEN_EACH(ALFVEN_PENCIL_ODD, pencil, DER1, inv_ds) }

second_derivative(pencil, real inv_ds) {
    return (DER2_0 * pencil[ALFVEN_RADIUS] ALFVEN_EACH(ALFVEN_PENCIL_EVEN, pencil, DER2, 1.0)) * (inv_ds * inv_ds)
}

// The pencils lie along the rising and the falling diagonal.
cross_derivative(rising, falling, real inv_ds_a, real inv_ds_b) {
    return ((ALFVEN_EACH(ALFVEN_PENCIL_EVEN, rising, DERX, 1.0)) - (ALFVEN_EACH(ALFVEN_PENCIL_EVEN, falling, DERX, 1.0)))
         * (inv_ds_a * inv_ds_b)
}

// At an index near vertexIdx.

ac_pencil(Field f, int3 middle, int3 stride) {
    ac_check_geometry()
    real pencil[2 * ALFVEN_RADIUS + 1]
    for k in 0:2 * ALFVEN_RADIUS + 1 {
        pencil[k] = f[middle + (k - ALFVEN_RADIUS) * stride]
    }
    return pencil
}

#define ALFVEN_STEP_x int3(1, 0, 0)
#define ALFVEN_STEP_y int3(0, 1, 0)
#define ALFVEN_STEP_z int3(0, 0, 1)

#define ALFVEN_INDEXED(a)                                                                                     \
    der##a(int3 at, Field f) { return first_derivative(ac_pencil(f, at, ALFVEN_STEP_##a), AC_inv_ds.a) }      \
    der##a##a(int3 at, Field f) { return second_derivative(ac_pencil(f, at, ALFVEN_STEP_##a), AC_inv_ds.a) }
ALFVEN_AXES(ALFVEN_INDEXED)

#define ALFVEN_INDEXED_MIXED(a, b)                                                       \
    der##a##b(int3 at, Field f) {                                                        \
        return cross_derivative(ac_pencil(f, at, ALFVEN_STEP_##a + ALFVEN_STEP_##b),     \
                                ac_pencil(f, at, ALFVEN_STEP_##a - ALFVEN_STEP_##b),     \
                                AC_inv_ds.a, AC_inv_ds.b)                                \
    }
ALFVEN_INDEXED_MIXED(x, y)
ALFVEN_INDEXED_MIXED(x, z)
ALFVEN_INDEXED_MIXED(y, z)
