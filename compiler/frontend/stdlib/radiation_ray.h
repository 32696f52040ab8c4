// Radiative transfer along the 26 rays that join a vertex to its neighbours.

hostdefine AC_RADIATION_RAY_INCLUDED (1)
#pragma needs "grid/funcs.h"

// The letters say whether x, y and z go up (plus), stay (zero) or go down (minus).
Raytrace ( 1,  1,  1) ppp_ray  Raytrace ( 0,  1,  1) zpp_ray  Raytrace (-1,  1,  1) mpp_ray
Raytrace ( 1,  0,  1) pzp_ray  Raytrace ( 0,  0,  1) zzp_ray  Raytrace (-1,  0,  1) mzp_ray
Raytrace ( 1, -1,  1) pmp_ray  Raytrace ( 0, -1,  1) zmp_ray  Raytrace (-1, -1,  1) mmp_ray
Raytrace ( 1,  1,  0) ppz_ray  Raytrace ( 0,  1,  0) zpz_ray  Raytrace (-1,  1,  0) mpz_ray
Raytrace ( 1,  0,  0) pzz_ray  Raytrace (-1,  0,  0) mzz_ray
Raytrace ( 1, -1,  0) pmz_ray  Raytrace ( 0, -1,  0) zmz_ray  Raytrace (-1, -1,  0) mmz_ray
Raytrace ( 1,  1, -1) ppm_ray  Raytrace ( 0,  1, -1) zpm_ray  Raytrace (-1,  1, -1) mpm_ray
Raytrace ( 1,  0, -1) pzm_ray  Raytrace ( 0,  0, -1) zzm_ray  Raytrace (-1,  0, -1) mzm_ray
Raytrace ( 1, -1, -1) pmm_ray  Raytrace ( 0, -1, -1) zmm_ray  Raytrace (-1, -1, -1) mmm_ray

Raytrace (1, 0, 0) right_ray     Raytrace (-1, 0, 0) left_ray
Raytrace (0, 1, 0) up_ray        Raytrace (0, -1, 0) down_ray
Raytrace (0, 0, 1) forwards_ray  Raytrace (0, 0, -1) backwards_ray

// A field at the vertex before this one on a ray, and at the one after it.
elemental incoming_ray(Field f, int3 direction) { return __incoming(f, direction.x, direction.y, direction.z) }
elemental outgoing_ray(Field f, int3 direction) { return __outgoing(f, direction.x, direction.y, direction.z) }

// The distances to those two.
outgoing_ray_length(int3 direction) {
    if direction.y != 0 || (direction.z != 0 && AC_coordinate_system == AC_SPHERICAL_COORDINATES) {
        ac_check_cartesian("outside Cartesian coordinates, a ray along an angle is not straight, and has no length")
    }
    const real3 span = ac_position(vertexIdx + direction, direction * AC_ds) - ac_position(vertexIdx, real3(0.0, 0.0, 0.0))
    return sqrt(AC_dot(span, span))
}
incoming_ray_length(int3 direction) { return outgoing_ray_length(-direction) }

// Below the first optical depth, 1 - exp(-depth) loses more digits than its series does. Above the second, exp(-depth) underflows.
run_const real dtau_thresh_min = 1.6 * sqrt(sqrt(AC_REAL_EPSILON))
run_const real dtau_thresh_max = -log(AC_REAL_MIN)

__ray_transmitted(real depth) { return depth > dtau_thresh_max ? 0.0 : exp(-depth) }

// 1 - exp(-depth): the share of a ray that a layer absorbs.
get_one_m_negexp(real depth) {
    const real series = depth * (1.0 + depth * (depth / 6.0 - 0.5))
    return depth < dtau_thresh_min ? series : 1.0 - __ray_transmitted(depth)
}

// The optical depth between two vertices. It is never 0, so that it can divide.
__ray_depth(real opacity, real other_opacity, real length) {
    return max(sqrt(opacity * other_opacity) * length, 5.0 * AC_REAL_EPSILON)
}

// Integrates dQ/dtau = -Q - dS/dtau from the vertex before, where Q is the intensity less the source function S.
// That is exact if S is a parabola in tau. `depth` gets the optical depth from where the ray has entered.
ac_ray_func(int3 direction, Field opacity, Field source, Field excess, Field depth, real length_in, real length_out) {
    const real before = __ray_depth(opacity, incoming_ray(opacity, direction), length_in)
    const real after = __ray_depth(opacity, outgoing_ray(opacity, direction), length_out)
    const real slope_before = (source - incoming_ray(source, direction)) / before
    const real slope_after = (outgoing_ray(source, direction) - source) / after
    const real slope = (slope_after * before + slope_before * after) / (before + after)
    const real curvature = 2.0 * (slope_after - slope_before) / (before + after)

    const bool is_thin = before < dtau_thresh_min
    const real absorbed = get_one_m_negexp(before)
    const real transmitted = is_thin ? 1.0 - absorbed : __ray_transmitted(before)
    const real moment = is_thin ? before * before * (before / 3.0 - 0.5) : transmitted * (1.0 + before) - 1.0
    write(excess, incoming_ray(excess, direction) * transmitted - slope * absorbed - curvature * moment)
    write(depth, incoming_ray(depth, direction) + before)
}
ac_ray_func(int3 direction, Field opacity, Field source, Field excess, Field depth) {
    ac_ray_func(direction, opacity, source, excess, depth, incoming_ray_length(direction), outgoing_ray_length(direction))
}

__ray_steps_back(int step, int index, int low, int high) {
    return step > 0 ? index - low + 1 : (step < 0 ? high - index : INT_MAX)
}

// The first ghost of this rank's subdomain that lies upstream. Like `vertexIdx`, it is a local index.
get_incoming_boundary_ray_point(int3 direction) {
    const int steps = min(__ray_steps_back(direction.x, vertexIdx.x, AC_nmin.x, AC_nlocal_max.x),
                          __ray_steps_back(direction.y, vertexIdx.y, AC_nmin.y, AC_nlocal_max.y),
                          __ray_steps_back(direction.z, vertexIdx.z, AC_nmin.z, AC_nlocal_max.z))
    return vertexIdx - steps * direction
}

// A field at the ghost from which the ray enters the whole grid, whichever rank holds that.
elemental get_incoming_boundary_ray(Field f, int3 direction) { return __inflow(f, direction.x, direction.y, direction.z) }

// Adds what is left of the inflow to a solution that was found without any.
extrinsic_ray_update(int3 direction, Field excess, Field depth) {
    return excess + get_incoming_boundary_ray(excess, direction) * exp(-depth)
}
