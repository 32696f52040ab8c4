// `solve_poisson` and `solve_helmholtz`. A model that calls one gets this header without asking.
//
// The method is conjugate gradients. The preconditioner, `__invert`, is one cycle of multigrid. On a uniform
// periodic box it is the exact inverse by Fourier transforms, so that one iteration is enough.
//
// The operator is only ever applied to the solution itself, under the step's own conditions: what a
// direction P does is the difference of the residuals at U and at U + P. So any linear condition serves
// as it is written, and the residual that ends a solve is the true one.

#include "derivs.h"
#include "detail/geometry.h"
#include "detail/metric.h"

// The model may have a `derxx` of its own, which is not the one that is meant. But if it includes
// Astaroth's derivs.h from the disk, that is its library.
#ifdef ALFVEN_RADIUS
#define ALFVEN_FIRST(a, f) ac_scale().a * ac_taps_der##a(f)
#define ALFVEN_SECOND(a, f) ALFVEN_BENT(a, ac_taps_der##a(f), ac_scaled(ac_taps_der##a##a(f), ac_scale().a, 2))
#define ALFVEN_SOLVER_ORDER (2 * ALFVEN_RADIUS)
#else
#define ALFVEN_FIRST(a, f) der##a(f)
#define ALFVEN_SECOND(a, f) der##a##a(f)
#define ALFVEN_SOLVER_ORDER (2 * NGHOST)
#endif

global output int AC_solver_iterations // The iterations that the latest solve took.
global output real AC_solver_residual // The relative residual at which it ended.

// These serve every solve of the model. Nothing in them outlasts a solve, so no snapshot holds them.
auxiliary Field __RESIDUAL, __CORRECTION, __DIRECTION, __RESPONSE

global output double __solver_squares, __solver_sum, __solver_volume, __solver_mean
global output double __solver_curvature, __solver_slope, __solver_overlap

// What `__describe_walls` finds. For the low and the high face of each axis: how many layers of
// vertices the condition fixes, and the share of a cell that the first free vertex stands for.
// Last comes whether the conditions let a constant be added to the field.
global output double __solver_walls[13]

// The vertices that have an equation, in global indices.
struct __Unknowns {
    int3 __first
    int3 __last
    real3 __first_share
    real3 __last_share
}

__wall_facts(int at) { return real3(__solver_walls[at], __solver_walls[at + 4], __solver_walls[at + 8]) }
__fixed_layers(int at) { return int3(int(__wall_facts(at).x), int(__wall_facts(at).y), int(__wall_facts(at).z)) }

__is_among(__Unknowns unknowns) {
    const int3 here = __global_vertex
    return here.x >= unknowns.__first.x && here.x <= unknowns.__last.x
        && here.y >= unknowns.__first.y && here.y <= unknowns.__last.y
        && here.z >= unknowns.__first.z && here.z <= unknowns.__last.z
}

#define ALFVEN_SHARE(a)                                                         \
    ((__global_vertex.a == unknowns.__first.a ? unknowns.__first_share.a : 1.0) \
   * (__global_vertex.a == unknowns.__last.a ? unknowns.__last_share.a : 1.0))

// That of this vertex's cell, up to a constant. A cell on the axis has some too.
__volume() {
    if !(ac_has_tables() && __is_shaped) { return double(1) }
    const real3 widths = 1.0 / __inv_widths
    double volume = double(widths.x) * widths.y * widths.z
    if ac_is_curved() {
        const real r = max(fabs(AC_r[__vertex.x]), 0.25 * widths.x)
        volume *= ac_is_spherical() ? r * r * max(fabs(AC_sin_theta[__vertex.y]), 0.25 * widths.y) : r
    }
    return volume
}

// The operator is symmetric in the inner product with these weights, or on a curved or stretched grid nearly so.
__weight(__Unknowns unknowns) {
    return __is_among(unknowns) ? __volume() * (ALFVEN_SHARE(x) * ALFVEN_SHARE(y) * ALFVEN_SHARE(z)) : double(0)
}

#undef ALFVEN_SHARE

struct __Equation {
    Field __solution
    Field __source
    real __shift
    real __offset // What is taken from the source, so that the equation has a solution.
    __Unknowns __unknowns
}

__residual_of(__Equation equation) {
    if !ac_has_tables() { ac_refuse_without_tables(__is_shaped) }
    const Field u = equation.__solution
    const real flat = (AC_dimension_inactive.x ? 0.0 : ALFVEN_SECOND(x, u))
                    + (AC_dimension_inactive.y ? 0.0 : ALFVEN_SECOND(y, u))
                    + (AC_dimension_inactive.z ? 0.0 : ALFVEN_SECOND(z, u))
    const real curvature = !ac_is_curved() ? flat : ac_curved_laplace(flat, AC_dimension_inactive.x ? 0.0 : ALFVEN_FIRST(x, u),
                                                                      AC_dimension_inactive.y ? 0.0 : ALFVEN_FIRST(y, u))
    const real residual = curvature - equation.__shift * __value(u) - (__value(equation.__source) - equation.__offset)
    return __is_among(equation.__unknowns) ? residual : 0.0
}

// In place, so that the field keeps its `previous` and any ghosts that its condition leaves alone.
// Unlike `write` this does not call for new ghosts, so `__make_stale` follows.
__set(Field u, real to) { u[__vertex.x][__vertex.y][__vertex.z] = to }

fixed_boundary Kernel __solver_weigh(Field source, __Unknowns unknowns) {
    reduce_sum(__is_among(unknowns) ? __weight(unknowns) * __value(source) : 0.0, __solver_sum)
    reduce_sum(__weight(unknowns), __solver_volume)
}

fixed_boundary Kernel __solver_size(__Equation equation) {
    const double source = __is_among(equation.__unknowns) ? __value(equation.__source) - equation.__offset : 0.0
    reduce_sum(source * source, __solver_squares)
}

fixed_boundary Kernel __solver_residual(__Equation equation, bool is_singular) {
    const real residual = __residual_of(equation)
    __write(__RESIDUAL, residual)
    if is_singular {
        reduce_sum(__weight(equation.__unknowns) * residual, __solver_sum)
    } else {
        reduce_sum(double(residual) * residual, __solver_squares)
    }
}

// No choice of the solution removes a constant from the residual of a singular problem.
fixed_boundary Kernel __solver_project(__Unknowns unknowns, real excess) {
    const real residual = __is_among(unknowns) ? __value(__RESIDUAL) - excess : 0.0
    __write(__RESIDUAL, residual)
    reduce_sum(double(residual) * residual, __solver_squares)
}

fixed_boundary Kernel __solver_overlap_with_last(__Unknowns unknowns) {
    const double overlap = __weight(unknowns) * __value(__CORRECTION) * __value(__RESPONSE)
    reduce_sum(__is_among(unknowns) ? overlap : 0.0, __solver_overlap)
}

fixed_boundary Kernel __solver_try(Field u, __Unknowns unknowns, bool is_first, real memory) {
    const real turned = is_first ? __value(__CORRECTION) : __value(__CORRECTION) + memory * __value(__DIRECTION)
    const real direction = __is_among(unknowns) ? turned : 0.0
    __write(__DIRECTION, direction)
    __set(u, __value(u) + direction)
}

fixed_boundary Kernel __solver_respond(__Equation equation, bool is_singular, real excess) {
    const real after = __residual_of(equation) - excess
    const real response = __is_among(equation.__unknowns) ? __value(__RESIDUAL) - after : 0.0
    const double direction = __weight(equation.__unknowns) * __value(__DIRECTION)
    __write(__RESPONSE, response)
    reduce_sum(direction * response, __solver_curvature)
    reduce_sum(direction * __value(__RESIDUAL), __solver_slope)
    if is_singular reduce_average(double(__value(equation.__solution)), __solver_mean)
}

fixed_boundary Kernel __solver_settle(Field u, real further, real mean) {
    __set(u, (__value(u) - mean) + further * __value(__DIRECTION))
}

fixed_boundary Kernel __solver_average(Field u) { reduce_average(double(__value(u)), __solver_mean) }
fixed_boundary Kernel __solver_lower(Field u, real mean) { __set(u, __value(u) - mean) }

fixed_boundary Kernel __solver_put_aside(Field u) {
    __write(__CORRECTION, __value(u))
    __set(u, 0.0)
}

fixed_boundary Kernel __solver_put_back(Field u) { __set(u, __value(__CORRECTION)) }

__norm_of_residual(__Equation equation, bool is_singular, double volume) {
    __solver_residual(equation, is_singular)
    if is_singular { __solver_project(equation.__unknowns, __solver_sum / volume) }
    return sqrt(__solver_squares)
}

// The residual of a field of zeros, which includes what the walls put in. If there is none, zero is
// the solution, and the field is left at that.
__size_with_walls(__Equation equation) {
    __solver_put_aside(equation.__solution)
    __make_stale(equation.__solution)
    const double size = __norm_of_residual(equation, false, 1.0)
    if size != 0.0 {
        __solver_put_back(equation.__solution)
        __make_stale(equation.__solution)
    }
    return size
}

// At the limit of rounding both sums may vanish.
__ratio(double above, double below) { return isfinite(above / below) ? above / below : double(0) }

__solve(Field u, Field source, real shift, real tolerance) {
    const int most_iterations = 200
    const int patience = 10

    fatal_error_message(u == source, "the solution and the right-hand side must be two fields")
    fatal_error_message(!(tolerance > 0.0), "the tolerance of a solve must be positive")
    __make_stale(u)
    __describe_walls(u)
    const __Unknowns unknowns = __Unknowns(AC_nmin + __fixed_layers(0), AC_ngrid_max - 1 - __fixed_layers(2),
                                           __wall_facts(1), __wall_facts(3))
    const bool is_singular = __solver_walls[12] != 0.0 && shift == 0.0

    double volume = 1.0
    real offset = 0.0
    if is_singular {
        __solver_weigh(source, unknowns)
        volume = __solver_volume
        offset = __solver_sum / volume
    }
    const __Equation equation = __Equation(u, source, shift, offset, unknowns)
    __solver_size(equation)
    double size = sqrt(__solver_squares)
    if size == 0.0 { size = __size_with_walls(equation) }

    int iterations = 0
    int idle = 0
    double norm = __norm_of_residual(equation, is_singular, volume)
    double least = norm
    while norm > tolerance * size && isfinite(norm) && idle < patience && iterations < most_iterations {
        __invert(__RESIDUAL, __CORRECTION, shift, ALFVEN_SOLVER_ORDER, AC_inv_ds_2.x, AC_inv_ds_2.y, AC_inv_ds_2.z, __is_shaped)
        if iterations > 0 { __solver_overlap_with_last(unknowns) }
        __solver_try(u, unknowns, iterations == 0, -__ratio(__solver_overlap, __solver_curvature))
        __make_stale(u)
        __solver_respond(equation, is_singular, is_singular ? __solver_sum / volume : 0.0)
        __solver_settle(u, __ratio(__solver_slope, __solver_curvature) - 1.0, is_singular ? __solver_mean : 0.0)
        __make_stale(u)

        norm = __norm_of_residual(equation, is_singular, volume)
        const bool has_gained = iterations == 0 || norm < 0.9 * least
        least = has_gained ? norm : least
        idle = has_gained ? 0 : idle + 1
        iterations += 1
    }

    // Beside what the walls put in, or beside its own mean, the source may be lost in rounding.
    if norm > tolerance * size && isfinite(norm) {
        size = max(size, __size_with_walls(__Equation(u, source, shift, 0.0, unknowns)))
    }
    if is_singular {
        __solver_average(u)
        __solver_lower(u, __solver_mean)
        __make_stale(u)
    }
    AC_solver_iterations = iterations
    AC_solver_residual = norm == 0.0 ? 0.0 : norm / size
    if !(norm <= tolerance * size && isfinite(norm)) __give_up(u, iterations, norm / size, tolerance)
}

solve_helmholtz(Field u, Field source, real shift, real tolerance) { __solve(u, source, shift, tolerance) }
solve_poisson(Field u, Field source, real tolerance) { __solve(u, source, 0.0, tolerance) }

solve_helmholtz(Field3 u, Field3 source, real shift, real tolerance) {
    ac_check_cartesian("outside Cartesian coordinates the Laplacian of a vector couples its members, and a solve takes only one field")
    __solve(u.x, source.x, shift, tolerance)
    __solve(u.y, source.y, shift, tolerance)
    __solve(u.z, source.z, shift, tolerance)
}

solve_poisson(Field3 u, Field3 source, real tolerance) { solve_helmholtz(u, source, 0.0, tolerance) }
