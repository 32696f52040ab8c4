// The wavenumbers of the modes, by a global index that counts ghosts. A ghost has those of its periodic image.

#pragma needs "detail/geometry.h"

// The mode in the middle of an even axis counts as positive.
ac_mode_number(int index, int size) {
    const int mode = (index % size + size) % size
    return mode > size / 2 ? mode - size : mode
}

ac_wavevector(int3 index) {
    ac_check_spacing()
    const int3 mode = index - AC_nmin
    return AC_frequency_spacing * real3(ac_mode_number(mode.x, AC_ngrid.x),
                                        ac_mode_number(mode.y, AC_ngrid.y),
                                        ac_mode_number(mode.z, AC_ngrid.z))
}
