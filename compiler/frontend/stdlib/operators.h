// Vector calculus on top of either header of derivatives. In a matrix of derivatives, [i][j] is
// that of component i along axis j. With general_derivs.h it follows the coordinate system.

#pragma needs "derivs.h"
#pragma needs "detail/geometry.h"
#pragma needs "detail/metric.h"
#pragma needs "math/funcs.h"

// Of scalar fields. The elemental ones map a Field3 to a real3 or to a Matrix.

gradient(Field f) { return real3(derx(f), dery(f), derz(f)) }
elemental gradient2(Field f) { return real3(derxx(f), deryy(f), derzz(f)) }
elemental gradient5(Field f) { return real3(der5x(f), der5y(f), der5z(f)) }
elemental gradient6(Field f) { return real3(der6x(f), der6y(f), der6z(f)) }
elemental gradient_upwd(Field f) { return real3(derx_upwd(f), dery_upwd(f), derz_upwd(f)) }
elemental gradient6_ignore_spacing(Field f) {
    return real3(der6x_ignore_spacing(f), der6y_ignore_spacing(f), der6z_ignore_spacing(f))
}

elemental laplace(Field f) {
    const real flat = derxx(f) + deryy(f) + derzz(f)
    return ac_is_curved() ? ac_curved_laplace(flat, derx(f), dery(f)) : flat
}

elemental del4(Field f) { return der4x(f) + der4y(f) + der4z(f) }
elemental del6(Field f) { return der6x(f) + der6y(f) + der6z(f) }
del6fj(Field f, real3 weights) { return dot(weights, gradient6(f)) }

// Leaves out axis 1 (x), 2 (y) or 3 (z).
del6_masked(Field f, int axis) {
    return (axis == 1 ? 0.0 : der6x(f)) + (axis == 2 ? 0.0 : der6y(f)) + (axis == 3 ? 0.0 : der6z(f))
}

hessian(Field f) {
    const real3 pure = gradient2(f)
    const real3 mixed = real3(deryz(f), derxz(f), derxy(f))
    return Matrix(real3(pure.x, mixed.z, mixed.y), real3(mixed.z, pure.y, mixed.x), real3(mixed.y, mixed.x, pure.z))
}

// Of vector fields.

divergence(Field3 v) { return ac_is_curved() ? ac_trace(ac_true_gradient(v)) : derx(v.x) + dery(v.y) + derz(v.z) }

curl(Field3 v) {
    if ac_is_curved() { return ac_twist(ac_true_gradient(v)) }
    return real3(dery(v.z) - derz(v.y), derz(v.x) - derx(v.z), derx(v.y) - dery(v.x))
}

elemental laplace(Field3 v) {
    const real3 each = real3(laplace(v.x), laplace(v.y), laplace(v.z))
    return ac_is_curved() ? ac_curved_laplace(each, gradient_tensor(v), value(v)) : each
}

gradient_tensor(Field3 v) { return Matrix(gradient(v.x), gradient(v.y), gradient(v.z)) }
d2fi_dxj(Field3 v) { return gradient2(v) }
gij5(Field3 v) { return gradient5(v) }
gij6(Field3 v) { return gradient6(v) }
gij6_ignore_spacing(Field3 v) { return gradient6_ignore_spacing(v) }
del2fi_dxjk(Field3 v) { return Tensor(hessian(v.x), hessian(v.y), hessian(v.z)) }

gradient_of_divergence(Field3 v) {
    const real3 flat = real3(derxx(v.x) + derxy(v.y) + derxz(v.z),
                             derxy(v.x) + deryy(v.y) + deryz(v.z),
                             derxz(v.x) + deryz(v.y) + derzz(v.z))
    return ac_is_curved() ? ac_curved_gradient_of_divergence(flat, gradient_tensor(v), value(v)) : flat
}

// The gradient tensor of the curl.
bij(Field3 v) {
    const Matrix of_x = hessian(v.x)
    const Matrix of_y = hessian(v.y)
    const Matrix of_z = hessian(v.z)
    if ac_is_curved() { return ac_curved_bij(of_x, of_y, of_z, gradient_tensor(v), value(v)) }
    return Matrix(of_z.row(1) - of_y.row(2), of_x.row(2) - of_z.row(0), of_y.row(0) - of_x.row(1))
}

traceless_rateof_strain(Field3 v) {
    const Matrix c = ac_true_gradient(v)
    return ac_strain(c, ac_trace(c))
}

// Of the true gradient of a vector, which is its `gradient_tensor` and the turning of the unit vectors.

ac_true_gradient(Matrix m, real3 v) {
    if !ac_has_tables() { ac_refuse_without_tables(AC_coordinate_system != AC_CARTESIAN_COORDINATES) }
    return ac_is_curved() ? ac_covariant(m, v) : m
}

ac_true_gradient(Field3 v) { return ac_true_gradient(gradient_tensor(v), value(v)) }
ac_trace(Matrix m) { return m[0][0] + m[1][1] + m[2][2] }
ac_twist(Matrix m) { return real3(m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1]) }

ac_strain(Matrix m, real trace) {
    const real mean = (1.0 / 3.0) * trace
    const real3 shear = 0.5 * real3(m[1][2] + m[2][1], m[0][2] + m[2][0], m[0][1] + m[1][0])
    return Matrix(real3(m[0][0] - mean, shear.z, shear.y),
                  real3(shear.z, m[1][1] - mean, shear.x),
                  real3(shear.y, shear.x, m[2][2] - mean))
}

// Of a gradient tensor alone.

divergence(Matrix m) {
    ac_check_cartesian("outside Cartesian coordinates, divergence(m) needs the vector too: write divergence(m, v)")
    return ac_trace(m)
}

curl(Matrix m) {
    ac_check_cartesian("outside Cartesian coordinates, curl(m) needs the vector too: write curl(m, v)")
    return ac_twist(m)
}

traceless_strain(Matrix m, real trace) {
    ac_check_cartesian("outside Cartesian coordinates, traceless_strain needs the vector too: write traceless_strain(m, divergence, v)")
    return ac_strain(m, trace)
}

u_dot_grad_vec(Matrix m, real3 u) {
    ac_check_cartesian("outside Cartesian coordinates, advection needs the vector too: write u_dot_grad(V, m, u)")
    ac_warn("u_dot_grad_vec(m, u) is u * m, the transpose of advection; with a gradient_tensor, write m * u")
    return u * m
}

// Upwinded advection.

del_upwd(real3 u, Field f) { return dot(abs(u), gradient_upwd(f)) }
del_upwd(real3 u, Field3 v) { return real3(del_upwd(u, v.x), del_upwd(u, v.y), del_upwd(u, v.z)) }
elemental ugrad_upw(Field f, real3 u) { return dot(u, gradient(f)) - del_upwd(u, f) }

ugrad_upw(Field3 v, real3 u) {
    if ac_is_curved() { return ac_true_gradient(v) * u - del_upwd(u, v) }
    return real3(ugrad_upw(v.x, u), ugrad_upw(v.y, u), ugrad_upw(v.z, u))
}

// Algebra.

contract(Matrix a, Matrix b) { return dot(a.row(0), b.row(0)) + dot(a.row(1), b.row(1)) + dot(a.row(2), b.row(2)) }
contract(Matrix m) { return contract(m, m) }
norm2(real3 u) { return dot(u, u) }
length(u) { return sqrt(dot(u, u)) }

elemental del6_strict(Field f) {
    ac_compile_error("del6_strict is not implemented; del6 sums the sixth derivatives along the axes")
    return 0.0
}
