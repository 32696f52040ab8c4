// Diffuses a sine wave with the model of examples/heat, and checks it against the exact answer of the scheme.

#include <alfven.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { NX = 32, NY = 16, NZ = 8, STEPS = 100 };

static void check(alfven_status status) {
    if (status != ALFVEN_OK) {
        fprintf(stderr, "alfven: %s\n", alfven_message());
        exit(1);
    }
}

int main(void) {
    static double before[NZ][NY][NX], after[NZ][NY][NX];
    const size_t size[3] = {NX, NY, NZ};
    const double pi = acos(-1.0), dt = 0.1;
    for (int z = 0; z < NZ; z++)
        for (int y = 0; y < NY; y++)
            for (int x = 0; x < NX; x++) before[z][y][x] = sin(2 * pi * x / NX);

    alfven_simulation *sim;
    check(alfven_open(&sim, "../heat/model.ac"));
    check(alfven_set_ints(sim, "AC_ngrid", (int64_t[]){NX, NY, NZ}, 3));
    check(alfven_set_reals(sim, "AC_ds", (double[]){1, 1, 1}, 3));
    check(alfven_set_real(sim, "dt", dt));
    check(alfven_build(sim));

    double peak;
    check(alfven_write(sim, "T", ALFVEN_INTERIOR, size, &before[0][0][0]));
    check(alfven_advance(sim, "step", STEPS));
    check(alfven_read(sim, "T", ALFVEN_INTERIOR, size, &after[0][0][0]));
    check(alfven_reduce(sim, "max", "T", &peak));
    check(alfven_close(sim));

    const double decay = pow(1 - 4 * dt * pow(sin(pi / NX), 2), STEPS);
    int wrong = 0;
    for (int z = 0; z < NZ; z++)
        for (int y = 0; y < NY; y++)
            for (int x = 0; x < NX; x++) wrong += !(fabs(after[z][y][x] - decay * before[z][y][x]) < 1e-12);
    printf("peak %.12f, expected %.12f, wrong vertices: %d\n", peak, decay, wrong);
    return wrong != 0 || !(fabs(peak - decay) < 1e-12);
}
