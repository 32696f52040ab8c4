// Layers along the faces of the grid in which waves die away.

#pragma needs "detail/geometry.h"

// What would be left of a wave that has crossed a layer head-on, there and back, on a very fine grid.
real AC_absorbing_remainder = 1e-4

// The squares of the depths in the two layers of one axis, as shares of their width.
ac_layer_profile(AcBoundary faces, AcBoundary bottom, AcBoundary top, real position, real length, real width) {
    const real below = (int(faces) & int(bottom)) != 0 ? max(1.0 - position / width, 0.0) : 0.0
    const real above = (int(faces) & int(top)) != 0 ? max(1.0 - (length - position) / width, 0.0) : 0.0
    return below * below + above * above
}

// The damping rate that the layers across each axis have, `shift` cells away from this vertex.
absorbing_rates(AcBoundary faces, real width, real speed, real shift) {
    ac_check_spacing()
    fatal_error_message(!(width > 0.0), "the width of an absorbing layer must be positive")
    fatal_error_message(!(AC_absorbing_remainder > 0.0 && AC_absorbing_remainder <= 1.0),
        "AC_absorbing_remainder must be above 0 and at most 1")
    // From the bottom faces. A periodic axis has its seam half a cell below its first vertex.
    const real3 r = (globalVertexIdx - AC_nmin + 0.5 * AC_periodic_grid + shift) * AC_ds
    const real3 lengths = AC_nintervals * AC_ds
    const real3 profile = real3(ac_layer_profile(faces, BOUNDARY_X_BOT, BOUNDARY_X_TOP, r.x, lengths.x, width),
                                ac_layer_profile(faces, BOUNDARY_Y_BOT, BOUNDARY_Y_TOP, r.y, lengths.y, width),
                                ac_layer_profile(faces, BOUNDARY_Z_BOT, BOUNDARY_Z_TOP, r.z, lengths.z, width))
    return (-1.5 * log(AC_absorbing_remainder) / width * speed) * !AC_dimension_inactive * profile
}

absorbing_rates(AcBoundary faces, real width, real speed) { return absorbing_rates(faces, width, speed, 0.0) }

// A sponge damps at the same rate in all directions.
sponge_rate(AcBoundary faces, real width, real speed) { return sum(absorbing_rates(faces, width, speed)) }

// What the damping leaves of `now` after a time step. It is stable at any rate.
sponge(now, target, real rate, real dt) { return target + exp(-rate * dt) * (now - target) }

// The next value of a leapfrog step of (d/dt + rate)^2 f = acceleration.
sponge_leapfrog(f, acceleration, real rate, real dt) {
    const real left = exp(-rate * dt)
    return left * (2.0 * value(f) - left * previous(f) + dt * dt * acceleration)
}

// What a perfectly matched layer makes of a derivative along one axis, for that axis's rate. It advances
// `memory` by a time step, with the trapezoidal rule.
pml(real derivative, Field memory, real rate, real dt) {
    const real matched = (derivative - memory) / (1.0 + 0.5 * rate * dt)
    write(memory, memory + rate * dt * matched)
    return matched
}

pml(real3 derivatives, Field3 memory, real3 rates, real dt) {
    return real3(pml(derivatives.x, memory.x, rates.x, dt),
                 pml(derivatives.y, memory.y, rates.y, dt),
                 pml(derivatives.z, memory.z, rates.z, dt))
}
