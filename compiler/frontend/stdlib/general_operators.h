// The operators of operators.h, their forms for curvilinear grids (which add nothing on the
// Cartesian grid that is built), and the parts of the Laplacian that iterative solvers need.

#define AC_GENERAL_OPERATORS_H
#define ALFVEN_GENERAL_GEOMETRY
#pragma needs "general_derivs.h"
#include "operators.h"
#include "detail/twin.h"

// A last argument h replaces AC_inv_ds_2.
#define ALFVEN_LAPLACIAN(order)                                                                                   \
    laplace##order(Field f, real3 h) { return derxx##order(f, h.x) + deryy##order(f, h.y) + derzz##order(f, h.z) } \
    laplace##order##_neighbours(Field f, real3 h) {                                                               \
        return derxx##order##_neighbours(f, h.x) + deryy##order##_neighbours(f, h.y)                              \
             + derzz##order##_neighbours(f, h.z)                                                                  \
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

elemental laplace_2nd(Field f) { return derxx_2nd(f) + deryy_2nd(f) + derzz_2nd(f) }
divergence_2nd(Field3 v) { return derx_2nd(v.x) + dery_2nd(v.y) + derz_2nd(v.z) }
anisotropic_laplace(Field f, real3 weights) { return dot(weights, gradient2(f)) }
anisotropic_laplace_central_coeff(real3 weights) { return laplace_central_coeff(weights * AC_inv_ds_2) }
biharmonic(Field f) { return del4(f) + 2.0 * (der2x2y(f) + der2x2z(f) + der2y2z(f)) }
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

u_dot_grad(Field3 v, Matrix m, real3 u) { return m * u }

u_dot_grad(Matrix m, real3 u) {
    ac_warn("u_dot_grad(m, u) is u * m, the transpose of advection; with a gradient_tensor, write m * u")
    return u * m
}

u_dot_grad_alt(Field f, real3 slope, real3 u, int scheme) {
    fatal_error_message(scheme != 0, "u_dot_grad_alt has only scheme 0, central differences")
    return dot(u, slope)
}

u_dot_grad_mat(matrix, Tensor slopes, real3 u) {
    Matrix rate
    for i in 0:3 {
        for j in 0:3 {
            rate[i][j] = dot(real3(slopes[i][j][0], slopes[i][j][1], slopes[i][j][2]), u)
        }
    }
    return rate
}

// The extra arguments here would feed the metric terms.

divergence(Matrix m, real3 v) { return divergence(m) }
curl(Matrix m, real3 v) { return curl(m) }
covariant_curl(Matrix m, real3 v) { return curl(m) }
gradient_of_divergence(Field3 v, Matrix m) { return gradient_of_divergence(v) }
get_d2A(Field3 v) { return del2fi_dxjk(v) }
get_d2A(Field3 v, Matrix m) { return del2fi_dxjk(v) }
traceless_strain(Matrix m) { return traceless_strain(m, divergence(m)) }
traceless_strain(Matrix m, real trace, v) { return traceless_strain(m, trace) }
