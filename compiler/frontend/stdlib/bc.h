// Boundary conditions. The boundary lies on the outermost interior vertex b; with n the outward
// normal, the ghost b + k n mirrors the interior vertex b - k n.

#pragma needs "detail/geometry.h"

// The outward normal of the ghost region being filled.
get_normal(AcBoundary faces) { return AC_boundary_normal }

// +1 at a top face and -1 at a bottom one.
get_normal_direction(int3 n) { return n.x + n.y + n.z }

ac_wall_index(int n, int lowest, int end, int here) { return n < 0 ? lowest : n > 0 ? end - 1 : here }

// The boundary vertex in line with this one.
get_boundary(int3 n) {
    return int3(ac_wall_index(n.x, AC_nmin.x, AC_nlocal_max.x, vertexIdx.x),
                ac_wall_index(n.y, AC_nmin.y, AC_nlocal_max.y, vertexIdx.y),
                ac_wall_index(n.z, AC_nmin.z, AC_nlocal_max.z, vertexIdx.z))
}

// Conditions run only at the faces of the whole grid.
local_boundary_is_a_global_boundary(AcBoundary faces) { return true }

// The vertex `steps` outward of the boundary.
ac_outward(int steps) { return get_boundary(AC_boundary_normal) + steps * AC_boundary_normal }

ac_mirror(Field f, real factor) {
    for k in 1:NGHOST + 1 {
        f[ac_outward(k)] = factor * f[ac_outward(-k)]
    }
}

// Symmetric for a parity of 1; antisymmetric, and zero on the boundary, for -1.
elemental ac_bc_sym(AcBoundary faces, Field f, int parity) {
    ac_mirror(f, real(parity))
    if parity < 0 {
        f[ac_outward(0)] = 0.0
    }
}

elemental ac_bc_sym(AcBoundary faces, Field f) { ac_bc_sym(faces, f, 1) }

// Antisymmetric about the value on the boundary, which makes the second derivative vanish there.
elemental ac_bc_a2(AcBoundary faces, Field f) {
    for k in 1:NGHOST + 1 {
        f[ac_outward(k)] = 2.0 * f[ac_outward(0)] - f[ac_outward(-k)]
    }
}

// Every ghost is `constant`.
elemental ac_const_bc(AcBoundary faces, Field f, real constant) {
    for k in 1:NGHOST + 1 {
        f[ac_outward(k)] = constant
    }
}

// The derivative along the axis, not along the normal, is `slope`.
elemental ac_prescribed_derivative(AcBoundary faces, Field f, real slope) {
    const real spacing = dot(AC_boundary_normal, ac_widths(ac_outward(0)))
    for k in 1:NGHOST + 1 {
        f[ac_outward(k)] = f[ac_outward(-k)] + 2.0 * k * spacing * slope
    }
}

// For the normal velocity: symmetric where it has the allowed direction (1 out, -1 in), else antisymmetric.
ac_flow_bc(AcBoundary faces, Field f, int direction) {
    const bool leaves = f[ac_outward(0)] * get_normal_direction(AC_boundary_normal) >= 0.0
    ac_mirror(f, real(leaves ? direction : -direction))
}

// Extrapolates the polynomial through the seven outermost vertices, so that central differences
// become one-sided ones.
elemental ac_set_ghosts_for_onesided_derivs(AcBoundary faces, Field f) {
    fatal_error_message(dot(abs(AC_boundary_normal), AC_nlocal) + NGHOST < 7,
                        "ac_set_ghosts_for_onesided_derivs needs seven vertices inward of the wall, and the subdomain is too thin")
    for k in 1:NGHOST + 1 {
        f[ac_outward(k)] = 7.0 * (f[ac_outward(k - 1)] - f[ac_outward(k - 6)])
                        - 21.0 * (f[ac_outward(k - 2)] - f[ac_outward(k - 5)])
                        + 35.0 * (f[ac_outward(k - 3)] - f[ac_outward(k - 4)])
                        + f[ac_outward(k - 7)]
    }
}

// Leaves the ghosts as they are.
elemental ac_fixed_bc(AcBoundary faces, Field f) {
    const int3 ghost = ac_outward(1)
    ac_dummy_write(f, ghost.x, ghost.y, ghost.z)
}

// The same for every field.
ac_bc_sym(AcBoundary faces) { for i in 0:NUM_FIELDS ac_bc_sym(faces, Field(i)) }
ac_bc_a2(AcBoundary faces) { for i in 0:NUM_FIELDS ac_bc_a2(faces, Field(i)) }
ac_const_bc(AcBoundary faces, real constant) { for i in 0:NUM_FIELDS ac_const_bc(faces, Field(i), constant) }
ac_fixed_bc(AcBoundary faces) { for i in 0:NUM_FIELDS ac_fixed_bc(faces, Field(i)) }

// For the modes of planes that have been transformed along the wall: beyond it, each decays as the
// potential of a field without currents does.
#include "detail/wavenumbers.h"

ac_potential_decay(int layers) {
    ac_check_geometry()
    const real3 along = ac_wavevector(__global_vertex) * (1 - abs(AC_boundary_normal))
    return exp(-layers * dot(abs(AC_boundary_normal), AC_ds) * sqrt(dot(along, along)))
}

// From the wall vertex.
ac_potential_pot_bc(AcBoundary faces, Field re, Field im) {
    for k in 1:NGHOST + 1 {
        re[ac_outward(k)] = ac_potential_decay(k) * re[ac_outward(0)]
        im[ac_outward(k)] = ac_potential_decay(k) * im[ac_outward(0)]
    }
}

// From the mirror image.
ac_potential_pwd_bc(AcBoundary faces, Field re, Field im) {
    for k in 1:NGHOST + 1 {
        re[ac_outward(k)] = ac_potential_decay(2 * k) * re[ac_outward(-k)]
        im[ac_outward(k)] = ac_potential_decay(2 * k) * im[ac_outward(-k)]
    }
}
