// The operators of operators.h on curved and stretched grids, their forms that take a gradient tensor
// with its vector, and the parts of the Laplacian that iterative solvers need.

#define AC_GENERAL_OPERATORS_H
#pragma needs "general_derivs.h"
#include "operators.h"
#include "detail/twin.h"

// A last argument h replaces AC_inv_ds_2. The first derivatives have no centre tap, and so count as neighbours.
#define ALFVEN_LAPLACIAN(order)                                                                                   \
    ac_with_slopes##order(Field f, real flat) {                                                                   \
        return ac_is_curved() ? ac_curved_laplace(flat, derx##order(f), dery##order(f)) : flat                    \
    }                                                                                                             \
    laplace##order(Field f, real3 h) {                                                                            \
        return ac_with_slopes##order(f, derxx##order(f, h.x) + deryy##order(f, h.y) + derzz##order(f, h.z))       \
    }                                                                                                             \
    laplace##order##_neighbours(Field f, real3 h) {                                                               \
        return ac_with_slopes##order(f, derxx##order##_neighbours(f, h.x) + deryy##order##_neighbours(f, h.y)     \
                                      + derzz##order##_neighbours(f, h.z))                                        \
    }                                                                                                             \
    laplace##order##_central_coeff(real3 h) {                                                                     \
        return derxx##order##_central_coeff(h.x) + deryy##order##_central_coeff(h.y)                              \
             + derzz##order##_central_coeff(h.z)                                                                  \
    }                                                                                                             \
    laplace##order##_neighbours(Field f) { return laplace##order##_neighbours(f, AC_inv_ds_2) }                   \
    laplace##order##_central_coeff() { return laplace##order##_central_coeff(AC_inv_ds_2) }
ALFVEN_LAPLACIAN()
ALFVEN_LAPLACIAN(_2nd)

ALFVEN_EXTENDED(laplace, (f), (f))
ALFVEN_EXTENDED(laplace_neighbours, (f), (f))
ALFVEN_EXTENDED(laplace_neighbours, (f, h), (f, h))
ALFVEN_EXTENDED(laplace_central_coeff, (), ())
ALFVEN_EXTENDED(laplace_central_coeff, (h), (h))

ac_gradient_2nd(Field f) { return real3(derx_2nd(f), dery_2nd(f), derz_2nd(f)) }
ac_gradient_2nd(Field3 v) { return Matrix(ac_gradient_2nd(v.x), ac_gradient_2nd(v.y), ac_gradient_2nd(v.z)) }
divergence_2nd(Field3 v) { return ac_trace(ac_true_gradient(ac_gradient_2nd(v), value(v))) }
elemental laplace_2nd(Field f) { return ac_with_slopes_2nd(f, derxx_2nd(f) + deryy_2nd(f) + derzz_2nd(f)) }

elemental laplace_2nd(Field3 v) {
    const real3 each = real3(laplace_2nd(v.x), laplace_2nd(v.y), laplace_2nd(v.z))
    return ac_is_curved() ? ac_curved_laplace(each, ac_gradient_2nd(v), value(v)) : each
}

anisotropic_laplace(Field f, real3 weights) {
    ac_check_cartesian("anisotropic_laplace needs Cartesian coordinates")
    return dot(weights, gradient2(f))
}

anisotropic_laplace_central_coeff(real3 weights) {
    ac_check_cartesian("anisotropic_laplace_central_coeff needs Cartesian coordinates")
    return dot(weights, real3(derxx_central_coeff(), deryy_central_coeff(), derzz_central_coeff()))
}

biharmonic(Field f) {
    ac_check_geometry()
    return del4(f) + 2.0 * (der2x2y(f) + der2x2z(f) + der2y2z(f))
}

curlcurl(Field3 v) { return gradient_of_divergence(v) - laplace(v) }
elemental del6_exp(Field f) { return der6x_exp(f) + der6y_exp(f) + der6z_exp(f) }
elemental gradient6_upwd(Field f) { return gradient_upwd(f) }

// Leaves out axis 1 (x), 2 (y) or 3 (z).
del_upwd_masked(real3 u, Field f, int axis) {
    return del_upwd(real3(axis == 1 ? 0.0 : u.x, axis == 2 ? 0.0 : u.y, axis == 3 ? 0.0 : u.z), f)
}

// The gradient tensor of the product of v and f.
gradient_tensor(Field3 v, Field f) {
    const real3 slope = gradient(f)
    return value(f) * gradient_tensor(v) + Matrix(value(v.x) * slope, value(v.y) * slope, value(v.z) * slope)
}

// Advection by u, given the derivatives of what is advected.

u_dot_grad(Field3 v, Matrix m, real3 u) { return ac_true_gradient(m, value(v)) * u }

u_dot_grad(Matrix m, real3 u) {
    ac_check_cartesian("outside Cartesian coordinates, advection needs the vector too: write u_dot_grad(V, m, u)")
    ac_warn("u_dot_grad(m, u) is u * m, the transpose of advection; with a gradient_tensor, write m * u")
    return u * m
}

u_dot_grad_alt(Field f, real3 slope, real3 u, int scheme) {
    fatal_error_message(scheme != 0, "u_dot_grad_alt has only scheme 0, central differences")
    return dot(u, slope)
}

u_dot_grad_mat(matrix, Tensor slopes, real3 u) {
    ac_check_cartesian("u_dot_grad_mat needs Cartesian coordinates")
    Matrix rate
    for i in 0:3 {
        for j in 0:3 {
            rate[i][j] = dot(real3(slopes[i][j][0], slopes[i][j][1], slopes[i][j][2]), u)
        }
    }
    return rate
}

// Of a vector v whose `gradient_tensor` m is at hand.

divergence(Matrix m, real3 v) { return ac_trace(ac_true_gradient(m, v)) }
curl(Matrix m, real3 v) { return ac_twist(ac_true_gradient(m, v)) }
gradient_of_divergence(Field3 v, Matrix m) { return gradient_of_divergence(v) }
traceless_strain(Matrix m) { return traceless_strain(m, ac_trace(m)) }
traceless_strain(Matrix m, real trace, v) { return ac_strain(ac_true_gradient(m, v), trace) }

// Here m is the true gradient already.
covariant_curl(Matrix m, real3 v) { return ac_twist(m) }

// [i][j][n] is the derivative along j of that of member n along i.
get_d2A(Field3 v, Matrix m) {
    if !ac_is_curved() { return del2fi_dxjk(v) }
    return Tensor(ac_curved_hessian(hessian(v.x), m.row(0)), ac_curved_hessian(hessian(v.y), m.row(1)),
                  ac_curved_hessian(hessian(v.z), m.row(2)))
}

get_d2A(Field3 v) { return get_d2A(v, gradient_tensor(v)) }
