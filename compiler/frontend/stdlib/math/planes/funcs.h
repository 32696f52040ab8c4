// Gradients on a moving mesh, from the planes through a vertex and its neighbours. A point is a
// position followed by a value, both counted from those of the vertex: a real4, or a real3 in two dimensions.

// Six times the signed volume of the tetrahedron with these edges.
TetrahedronVolume(real3 a, real3 b, real3 c) { return dot(cross(a, b), c) }

ac_place_of(real4 point) { return real3(point.x, point.y, point.z) }

// A vector at right angles to all three.
GetNormal(real4 a, real4 b, real4 c) {
    const real3 p = ac_place_of(a), q = ac_place_of(b), r = ac_place_of(c)
    const real3 n = a.w * cross(q, r) + b.w * cross(r, p) + c.w * cross(p, q)
    return real4(n.x, n.y, n.z, -TetrahedronVolume(p, q, r))
}

// The gradient of the linear function through the vertex and the three points.
PlaneCoefficients(real4 a, real4 b, real4 c) {
    const real4 normal = GetNormal(a, b, c)
    return ac_place_of(normal) / -normal.w
}

// That gradient times TetrahedronVolume(c, b, a). `known` is the cross product of the places of c and b.
PlaneCoefficients_without_inv(real4 a, real4 b, real4 c, real3 known) {
    return a.w * known + cross(ac_place_of(a), b.w * ac_place_of(c) - c.w * ac_place_of(b))
}
Plane_x_coefficient(real4 a, real4 b, real4 c, real3 known) { return PlaneCoefficients_without_inv(a, b, c, known).x }
Plane_y_coefficient(real4 a, real4 b, real4 c, real3 known) { return PlaneCoefficients_without_inv(a, b, c, known).y }
Plane_z_coefficient(real4 a, real4 b, real4 c, real3 known) { return PlaneCoefficients_without_inv(a, b, c, known).z }

// In two dimensions: the gradient times twice the signed area of the triangle. The spelling is Astaroth's.
PlaneCoeffients_without_inv(real3 a, real3 b) { return real2(cross(b, a).x, cross(b, a).y) }
Plane_x_coefficient(real3 a, real3 b) { return cross(b, a).x }
Plane_y_coefficient(real3 a, real3 b) { return cross(b, a).y }

// The neighbour less the vertex.
Stencil diff_left { [0][0][-1] = 1.0, [0][0][0] = -1.0 }
Stencil diff_right { [0][0][1] = 1.0, [0][0][0] = -1.0 }
Stencil diff_down { [0][-1][0] = 1.0, [0][0][0] = -1.0 }
Stencil diff_up { [0][1][0] = 1.0, [0][0][0] = -1.0 }

// The mean gradient over the four triangles around the vertex, weighted by their areas. Their normals
// add up to the cross product of the two diagonals.
get_first_order_derivatives(Field x, Field y, Field f) {
    const Field3 point = Field3(x, y, f)
    const real3 normal = cross(neighbour(point, 1, 0, 0) - neighbour(point, -1, 0, 0),
                               neighbour(point, 0, 1, 0) - neighbour(point, 0, -1, 0))
    return real2(normal.x, normal.y) / -normal.z
}
