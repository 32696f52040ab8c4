// The terms that the operators gain in spherical and cylindrical coordinates, because the unit vectors turn.
// Each function takes the Cartesian formula's result, and m is the `gradient_tensor` of the vector v. They are
// called only where `ac_is_curved()`, and are written for few operations.

// The true gradient of a vector.
ac_covariant(Matrix m, real3 v) {
    Matrix c = m
    c[0][1] -= __inv_r * v.y
    c[1][1] += __inv_r * v.x
    if ac_is_spherical() {
        c[0][2] -= __inv_r * v.z
        c[1][2] -= __cot_over_r * v.z
        c[2][2] = c[2][2] + __inv_r * v.x + __cot_over_r * v.y
    }
    return c
}

ac_curved_laplace(real flat, real along_x, real along_y) {
    return ac_is_spherical() ? flat + (2.0 * __inv_r) * along_x + __cot_over_r * along_y : flat + __inv_r * along_x
}

// Here `each` holds the Laplacians of the members as scalars.
ac_curved_laplace(real3 each, Matrix m, real3 v) {
    const Matrix c = ac_covariant(m, v)
    if ac_is_spherical() {
        const real twice_a = 2.0 * __inv_r, twice_k = 2.0 * __cot_over_r, squared = __metric.z * __metric.z
        return real3(each.x - twice_a * (m[1][1] + c[2][2]),
                     each.y + twice_a * m[0][1] - twice_k * m[2][2] - squared * v.y,
                     each.z + twice_a * m[0][2] + twice_k * m[1][2] - squared * v.z)
    }
    return real3(each.x - __inv_r * (m[1][1] + c[1][1]), each.y + __inv_r * (m[0][1] + c[0][1]), each.z)
}

ac_curved_gradient_of_divergence(real3 flat, Matrix m, real3 v) {
    const Matrix c = ac_covariant(m, v)
    if ac_is_spherical() {
        const real twice_a = 2.0 * __inv_r, squared = __metric.z * __metric.z
        return real3(flat.x + __inv_r * (2.0 * m[0][0] - c[1][1] - c[2][2]) + __cot_over_r * m[1][0],
                     flat.y + twice_a * m[0][1] + __cot_over_r * (m[1][1] - m[2][2]) - squared * v.y,
                     flat.z + twice_a * m[0][2] + __cot_over_r * m[1][2])
    }
    return flat + __inv_r * real3(m[0][0] - c[1][1], m[0][1], m[0][2])
}

// From the `hessian` and the gradient of a scalar, [i][j] is the derivative along j of that along i.
ac_curved_hessian(Matrix flat, real3 slope) {
    Matrix h = flat
    h[1][0] -= __inv_r * slope.y
    if ac_is_spherical() {
        h[2][0] -= __inv_r * slope.z
        h[2][1] -= __cot_over_r * slope.z
    }
    return h
}

// The gradient of each member of the curl. `of_x` and the like are the `hessian`s of the members of v.
ac_curved_bij(Matrix of_x, Matrix of_y, Matrix of_z, Matrix m, real3 v) {
    const Matrix x = ac_curved_hessian(of_x, m.row(0))
    const Matrix y = ac_curved_hessian(of_y, m.row(1))
    const Matrix z = ac_curved_hessian(of_z, m.row(2))
    Matrix b = Matrix(z.row(1) - y.row(2), x.row(2) - z.row(0), y.row(0) - x.row(1) + __inv_r * m.row(1))
    b[2][0] -= __inv_r * __inv_r * v.y
    if ac_is_spherical() {
        b[0] = b.row(0) + __cot_over_r * m.row(2)
        b[0][0] -= __inv_r * __cot_over_r * v.z
        b[0][1] -= __metric.z * __metric.z * v.z
        b[1] = b.row(1) - __inv_r * m.row(2)
        b[1][0] += __inv_r * __inv_r * v.z
    }
    return b
}
