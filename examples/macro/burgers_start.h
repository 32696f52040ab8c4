#define AMPLITUDE 1.0

// One wave along x, which steepens into a shock, with a weak ripple across it.
Kernel seed() {
    x = 2.0 * AC_REAL_PI * (globalVertexIdx.x - AC_nmin.x) / AC_ngrid.x
    y = 2.0 * AC_REAL_PI * (globalVertexIdx.y - AC_nmin.y) / AC_ngrid.y
    write(U, AMPLITUDE * real3(sin(x + 0.2 * cos(y)), 0.2 * sin(y), 0.0))
}
