// Differences on a staggered grid. Along an axis on which a field is staggered, its value at index i
// belongs half a cell up, at i + 1/2. `_up` leads from the vertices to those places, and `_down` back.
// The order is STENCIL_ORDER, unless a last argument gives a lower one.

#pragma needs "bc.h"
#pragma needs "detail/geometry.h"

// The weight of the two values k - 1/2 cells away, in the polynomial through the nearest `order`.
ac_midpoint_weight(int k, int order) {
    fatal_error_message(order < 2 || order > 2 * NGHOST || order % 2 != 0,
        "the order of a staggered difference must be even, and from 2 to STENCIL_ORDER")
    double above = 1
    double below = 2
    for j in 1:order / 2 + 1 {
        if j != k {
            above *= (2 * j - 1) * (2 * j - 1)
            below *= 4 * (j - k) * (j + k - 1)
        }
    }
    return above / below
}

// The next two work on the place half a cell up from the neighbour `from` along `axis`.

ac_staggered_difference(Field f, int3 axis, int from, int order) {
    ac_check_geometry()
    total = 0.0
    for k in 1:min(max(order / 2, 1), NGHOST) + 1 {
        const real weight = ac_midpoint_weight(k, order) * 2 / (2 * k - 1)
        total += weight * (neighbour(f, (from + k) * axis) - neighbour(f, (from + 1 - k) * axis))
    }
    return total
}

ac_staggered_mean(Field f, int3 axis, int from, int order) {
    total = 0.0
    for k in 1:min(max(order / 2, 1), NGHOST) + 1 {
        const real weight = ac_midpoint_weight(k, order)
        total += weight * (neighbour(f, (from + k) * axis) + neighbour(f, (from + 1 - k) * axis))
    }
    return total
}

#define ALFVEN_STAGGERED(a, axis, way, from)                                                                  \
    elemental der##a##_##way(Field f, int order) {                                                            \
        return AC_dimension_inactive.a ? 0.0 : AC_inv_ds.a * ac_staggered_difference(f, axis, from, order)    \
    }                                                                                                         \
    elemental mid##a##_##way(Field f, int order) {                                                            \
        return AC_dimension_inactive.a ? value(f) : ac_staggered_mean(f, axis, from, order)                   \
    }                                                                                                         \
    elemental der##a##_##way(Field f) { return der##a##_##way(f, 2 * NGHOST) }                                \
    elemental mid##a##_##way(Field f) { return mid##a##_##way(f, 2 * NGHOST) }

#define ALFVEN_STAGGERED_CALCULUS(way, from)                                                                  \
    ALFVEN_STAGGERED(x, int3(1, 0, 0), way, from)                                                             \
    ALFVEN_STAGGERED(y, int3(0, 1, 0), way, from)                                                             \
    ALFVEN_STAGGERED(z, int3(0, 0, 1), way, from)                                                             \
    gradient_##way(Field f) { return real3(derx_##way(f), dery_##way(f), derz_##way(f)) }                     \
    divergence_##way(Field3 v) { return derx_##way(v.x) + dery_##way(v.y) + derz_##way(v.z) }                 \
    curl_##way(Field3 v) {                                                                                    \
        return real3(dery_##way(v.z) - derz_##way(v.y),                                                       \
                     derz_##way(v.x) - derx_##way(v.z),                                                       \
                     derx_##way(v.y) - dery_##way(v.x))                                                       \
    }

ALFVEN_STAGGERED_CALCULUS(up, 0)
ALFVEN_STAGGERED_CALCULUS(down, -1)

// Conditions for a field that is staggered across the wall. The wall lies on the outermost vertex, so at
// a top face that vertex's own value is the first one beyond the wall, and is set like a ghost.

// Sets each value beyond the wall to `factor` times its mirror image, plus `constant`, plus `slope` times
// the way from the image to it.
ac_staggered_mirror(Field f, real factor, real constant, real slope) {
    const int first = get_normal_direction(AC_boundary_normal) > 0 ? 0 : 1
    const real spacing = dot(AC_boundary_normal, ac_widths(ac_outward(0)))
    for k in 0:NGHOST + 1 {
        if k >= first {
            const int cells = 2 * (k - first) + 1
            f[ac_outward(k)] = factor * f[ac_outward(k - cells)] + (constant + cells * spacing * slope)
        }
    }
}

// Symmetric about the wall for a parity of 1, and antisymmetric for -1.
elemental ac_staggered_bc_sym(AcBoundary faces, Field f, int parity) { ac_staggered_mirror(f, real(parity), 0.0, 0.0) }
elemental ac_staggered_bc_sym(AcBoundary faces, Field f) { ac_staggered_bc_sym(faces, f, 1) }

// The value on the wall is `constant`.
elemental ac_staggered_bc_value(AcBoundary faces, Field f, real constant) { ac_staggered_mirror(f, -1.0, 2.0 * constant, 0.0) }

// The derivative on the wall, along the axis and not along the normal, is `slope`.
elemental ac_staggered_bc_derivative(AcBoundary faces, Field f, real slope) { ac_staggered_mirror(f, 1.0, 0.0, slope) }
