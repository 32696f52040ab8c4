// Slope-limited diffusion (Rempel 2014), which acts only where a field is not resolved.
//
// Each vertex is continued to the faces of its cell by a limited slope. The two sides of a face then
// differ by a jump, which is small where the field is smooth, and that jump drives the flux.
// The argument `limit` is there for Astaroth's sake: it has no effect there either.

#include "general_grid/vars.h"
#include "detail/cells.h"
#pragma needs "math/funcs.h"

struct sld_flux { real left  real right } // At the lower and the upper face along one axis.
struct sld_fluxes { sld_flux x  sld_flux y  sld_flux z }
// Below and above the lower face, then below and above the upper one.
struct sld_interface_values { real left_left  real left  real right  real right_right }

// The quantity that diffuses, `at` vertices along the unit vector `axis`.
ac_sld_quantity(Field f, bool is_log, int3 axis, int at) {
    if NGHOST >= 2 {
        return is_log ? exp(neighbour(f, at * axis)) : neighbour(f, at * axis)
    }
    ac_compile_error("slope-limited diffusion needs a STENCIL_ORDER of 4 or more")
    return 0.0
}

// Across the face above that vertex.
ac_sld_difference(Field f, bool is_log, int3 axis, int at) {
    return ac_sld_quantity(f, is_log, axis, at + 1) - ac_sld_quantity(f, is_log, axis, at)
}

// From that vertex to its upper face.
ac_sld_rise(Field f, bool is_log, int3 axis, int at) {
    return minmod_alt(ac_sld_difference(f, is_log, axis, at - 1), ac_sld_difference(f, is_log, axis, at))
}

ac_sld_speed(Field speed, int3 axis, int at) { return 0.5 * (neighbour(speed, at * axis) + neighbour(speed, (at + 1) * axis)) }

// Through the face above that vertex. Both cells of a face compute the same bits, so what leaves one enters the other.
ac_sld_flux(Field f, Field speed, real h, real power, bool is_log, int3 axis, int at) {
    const real difference = ac_sld_difference(f, is_log, axis, at)
    const real jump = difference - (ac_sld_rise(f, is_log, axis, at) + ac_sld_rise(f, is_log, axis, at + 1))
    const real share = jump / difference
    return difference == 0.0 || share <= 0.0 ? 0.0 : 0.5 * ac_sld_speed(speed, axis, at) * jump * pow(min(1.0, h * share), power)
}

// The flux through the face above a vertex, times the change of the momentum exp(lnrho) * f across it.
ac_sld_work(real flux, Field f, Field lnrho, int3 axis, int at) {
    const int3 below = at * axis, above = below + axis
    return flux * (exp(neighbour(lnrho, above)) * neighbour(f, above) - exp(neighbour(lnrho, below)) * neighbour(f, below))
}

#define ALFVEN_SLD_AXIS(a, axis)                                                                              \
    get_##a##_fluxes(Field f, Field speed, real limit, real h, real power, bool is_log) {                     \
        if AC_dimension_inactive.a return sld_flux(0.0, 0.0)                                                  \
        return sld_flux(ac_sld_flux(f, speed, h, power, is_log, axis, -1),                                    \
                        ac_sld_flux(f, speed, h, power, is_log, axis, 0))                                     \
    }                                                                                                         \
    get_##a##_fluxes(Field f, Field speed, real limit, real h, real power) {                                  \
        return get_##a##_fluxes(f, speed, limit, h, power, false)                                             \
    }                                                                                                         \
    ac_sld_heat_##a(sld_flux flux, Field f, Field lnrho) {                                                    \
        if AC_dimension_inactive.a return 0.0                                                                 \
        return 0.5 * (ac_sld_work(flux.left, f, lnrho, axis, -1) * ac_inverse_step_##a(0)                     \
                    + ac_sld_work(flux.right, f, lnrho, axis, 0) * ac_inverse_step_##a(1))                    \
    }
ALFVEN_SLD_AXIS(x, int3(1, 0, 0))
ALFVEN_SLD_AXIS(y, int3(0, 1, 0))
ALFVEN_SLD_AXIS(z, int3(0, 0, 1))

get_fluxes(Field f, Field speed, real limit, real h, real power, bool is_log) {
    return sld_fluxes(get_x_fluxes(f, speed, limit, h, power, is_log),
                      get_y_fluxes(f, speed, limit, h, power, is_log),
                      get_z_fluxes(f, speed, limit, h, power, is_log))
}
get_fluxes(Field f, Field speed, real limit, real h, real power) { return get_fluxes(f, speed, limit, h, power, false) }

// What follows from the fluxes.

ac_sld_lower(sld_fluxes fluxes) { return real3(fluxes.x.left, fluxes.y.left, fluxes.z.left) }
ac_sld_upper(sld_fluxes fluxes) { return real3(fluxes.x.right, fluxes.y.right, fluxes.z.right) }
ac_sld_mean(sld_fluxes fluxes) { return 0.5 * (ac_sld_lower(fluxes) + ac_sld_upper(fluxes)) }

get_slope_limited_divergence(sld_fluxes fluxes) { return ac_cell_divergence(ac_sld_lower(fluxes), ac_sld_upper(fluxes)) }

get_slope_limited_heating(sld_fluxes fluxes, Field f, Field lnrho) {
    return ac_sld_heat_x(fluxes.x, f, lnrho) + ac_sld_heat_y(fluxes.y, f, lnrho) + ac_sld_heat_z(fluxes.z, f, lnrho)
}

// The same, from the field.

#define ALFVEN_SLD_PARAMETERS Field speed, real limit, real h, real power
#define ALFVEN_SLD_ARGUMENTS speed, limit, h, power

elemental get_slope_limited_divergence(Field f, ALFVEN_SLD_PARAMETERS, bool is_log) {
    return get_slope_limited_divergence(get_fluxes(f, ALFVEN_SLD_ARGUMENTS, is_log))
}
elemental get_slope_limited_divergence(Field f, ALFVEN_SLD_PARAMETERS) { return get_slope_limited_divergence(f, ALFVEN_SLD_ARGUMENTS, false) }
elemental get_slope_limited_average_fluxes(Field f, ALFVEN_SLD_PARAMETERS) { return ac_sld_mean(get_fluxes(f, ALFVEN_SLD_ARGUMENTS)) }

get_slope_limited_divergence_and_average_fluxes(Field f, ALFVEN_SLD_PARAMETERS) {
    const sld_fluxes fluxes = get_fluxes(f, ALFVEN_SLD_ARGUMENTS)
    const real3 mean = ac_sld_mean(fluxes)
    return real4(get_slope_limited_divergence(fluxes), mean.x, mean.y, mean.z)
}

get_slope_limited_all(Field f, ALFVEN_SLD_PARAMETERS, Field lnrho) {
    const sld_fluxes fluxes = get_fluxes(f, ALFVEN_SLD_ARGUMENTS)
    const real3 mean = ac_sld_mean(fluxes)
    return real5(get_slope_limited_divergence(fluxes), mean.x, mean.y, mean.z, get_slope_limited_heating(fluxes, f, lnrho))
}

get_slope_limited_divergence_and_heat(Field f, ALFVEN_SLD_PARAMETERS, Field lnrho) {
    const real5 results = get_slope_limited_all(f, ALFVEN_SLD_ARGUMENTS, lnrho)
    return real2(results.x, results.v)
}

// A weighted sum of the speeds of the flow, of sound and of Alfven waves, for the field `speed`.

calculate_characteristic_speed(real of_flow, real3 u, real of_sound, real sound_speed) {
    return of_flow * sqrt(dot(u, u)) + of_sound * sound_speed
}

calculate_characteristic_speed(real of_flow, real3 u, real of_sound, real sound_speed, real of_alfven, real3 b, real lnrho, real mu0) {
    return calculate_characteristic_speed(of_flow, u, of_sound, sound_speed) + of_alfven * sqrt(dot(b, b) / (mu0 * exp(lnrho)))
}

// Astaroth's names for the stages above, by the direction in which they look.

#define ALFVEN_SLD_TAPS(suffix, is_log, lower, upper, axis)                                                                    \
    elemental sld_get_##lower##suffix(Field f) { return ac_sld_quantity(f, is_log, axis, -1) }                                 \
    elemental sld_get_##upper##suffix(Field f) { return ac_sld_quantity(f, is_log, axis, 1) }                                  \
    elemental sld_get_##lower##_##lower##suffix(Field f) { return ac_sld_quantity(f, is_log, axis, -2) }                       \
    elemental sld_add_##lower##suffix(Field f) { return sld_get_##lower##suffix(f) + ac_sld_quantity(f, is_log, axis, 0) }     \
    elemental sld_add_##upper##suffix(Field f) { return sld_get_##upper##suffix(f) + ac_sld_quantity(f, is_log, axis, 0) }     \
    elemental sld_diff_##lower##_##lower##suffix(Field f) { return ac_sld_difference(f, is_log, axis, -2) }                    \
    elemental sld_diff_##lower##suffix(Field f) { return ac_sld_difference(f, is_log, axis, -1) }                              \
    elemental sld_diff_##upper##suffix(Field f) { return ac_sld_difference(f, is_log, axis, 0) }                               \
    elemental sld_diff_##upper##_##upper##suffix(Field f) { return ac_sld_difference(f, is_log, axis, 1) }

ac_sld_at_face(Field f, bool is_log, int3 axis, int at, real side) {
    return ac_sld_quantity(f, is_log, axis, at) + side * ac_sld_rise(f, is_log, axis, at)
}

#define ALFVEN_SLD_STAGES(a, lower, upper, axis)                                                                          \
    ALFVEN_SLD_TAPS(, false, lower, upper, axis)                                                                          \
    ALFVEN_SLD_TAPS(_exp, true, lower, upper, axis)                                                                       \
    get_##lower##_slope(Field f, bool is_log) { return ac_sld_rise(f, is_log, axis, -1) }                                 \
    get_##a##_slope(Field f, bool is_log) { return ac_sld_rise(f, is_log, axis, 0) }                                      \
    get_##upper##_slope(Field f, bool is_log) { return ac_sld_rise(f, is_log, axis, 1) }                                  \
    get_##a##_interface_values(Field f, bool is_log) {                                                                    \
        return sld_interface_values(ac_sld_at_face(f, is_log, axis, -1, 1.0), ac_sld_at_face(f, is_log, axis, 0, -1.0),   \
                                    ac_sld_at_face(f, is_log, axis, 0, 1.0), ac_sld_at_face(f, is_log, axis, 1, -1.0))    \
    }                                                                                                                     \
    get_##a##_interpolated_characteristic_speeds(Field speed) {                                                           \
        return sld_flux(ac_sld_speed(speed, axis, -1), ac_sld_speed(speed, axis, 0))                                      \
    }
ALFVEN_SLD_STAGES(x, left, right, int3(1, 0, 0))
ALFVEN_SLD_STAGES(y, down, up, int3(0, 1, 0))
ALFVEN_SLD_STAGES(z, back, front, int3(0, 0, 1))
