// A random force without divergence: one plane wave, drawn anew for each step from a shell of wave numbers.

#pragma needs "grid/funcs.h"

// The force at r is `along_cos * cos(dot(k, r) + phase) + along_sin * sin(dot(k, r) + phase)`.
struct HelicalWave { real3 k  real3 along_cos  real3 along_sin  real phase }

// Each whole number from -most to most is as likely.
ac_draw_mode(int most) { return ceil((2 * most + 1) * rand_shared()) - (most + 1) }

// Each wave vector that fits the box and lies in the shell is as likely.
ac_draw_wave_vector(real k_low, real k_high) {
    fatal_error_message(!(0.0 <= k_low && k_low <= k_high), "a forcing needs wave numbers with 0 <= k_low <= k_high")
    // Rounding must not decide about a wave that lies on the edge of the shell.
    const real low = k_low * (1.0 - 1e-5)
    const real high = k_high * (1.0 + 1e-5)
    const real3 modes = high / AC_frequency_spacing * !AC_dimension_inactive
    const int3 most = int3(int(modes.x), int(modes.y), int(modes.z))
    fatal_error_message(max(2.0 * most - AC_nintervals * !AC_dimension_inactive - AC_dimension_inactive) >= 0.0,
        "a forced wave needs more than two cells for each wavelength; lower k_high")

    // With so many tries, a single pair of waves is missed once in e^100 draws.
    tries = 50 * long(2 * most.x + 1) * (2 * most.y + 1) * (2 * most.z + 1)
    k = real3(0.0, 0.0, 0.0)
    while tries > 0 {
        k = AC_frequency_spacing * real3(ac_draw_mode(most.x), ac_draw_mode(most.y), ac_draw_mode(most.z))
        const real square = dot(k, k)
        if square > 0.0 && square >= low * low && square <= high * high break
        tries -= 1
    }
    fatal_error_message(tries == 0, "no wave that fits the box has a wave number from k_low to k_high")
    return k
}

ac_unit_vector(real3 v) { return v / sqrt(dot(v, v)) }

// A direction across k. On a flat grid it lies in the plane, and otherwise each is as likely.
ac_draw_across(real3 k) {
    const real3 flat = 1.0 * AC_dimension_inactive
    const bool is_plane = sum(flat) == 1.0
    const real3 aside = fabs(k.x) > fabs(k.z) ? real3(0.0, 0.0, 1.0) : real3(1.0, 0.0, 0.0)
    const real3 first = ac_unit_vector(cross(k, is_plane ? flat : aside))
    const real angle = is_plane ? 0.0 : 2.0 * AC_REAL_PI * rand_shared()
    return cos(angle) * first + sin(angle) * cross(ac_unit_vector(k), first)
}

// A wave whose force f has a mean square of 1, and a mean `dot(f, curl(f))` of `helicity` times |k|.
draw_helical_wave(real k_low, real k_high, real helicity) {
    fatal_error_message(!(fabs(helicity) <= 1.0), "the helicity of a forcing must lie from -1 to 1")
    const real3 k = ac_draw_wave_vector(k_low, k_high)
    const real3 across = ac_draw_across(k)
    // The amplitudes of the two circular polarisations.
    const real positive = sqrt(0.5 * (1.0 + helicity))
    const real negative = sqrt(0.5 * (1.0 - helicity))
    return HelicalWave(k, (positive + negative) * across, (negative - positive) * cross(ac_unit_vector(k), across),
                       2.0 * AC_REAL_PI * rand_shared())
}

helical_force(HelicalWave wave, real3 position) {
    const real angle = dot(wave.k, position) + wave.phase
    return cos(angle) * wave.along_cos + sin(angle) * wave.along_sin
}

helical_force(HelicalWave wave) { return helical_force(wave, grid_position()) }

// What to add to a velocity once in a step, so that the mean of u^2 / 2 gains `power` per unit of time on average.
helical_kick(HelicalWave wave, real power, real dt) { return sqrt(2.0 * power * dt) * helical_force(wave) }
