// Calls every function of the library, rightly and wrongly. The arguments are model.ac and a folder to write.

#define _GNU_SOURCE
#include <alfven.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOLDS(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n%s\n", __LINE__, #condition, alfven_message()), exit(1)))
#define OK(call) HOLDS((call) == ALFVEN_OK)
#define FAILS(call, status, text) HOLDS((call) == (status) && strstr(alfven_message(), text))

static const size_t SIZE[3] = {8, 6, 4};
static const char *model;

static alfven_simulation *opened(const char *ranks, const char *precision) {
    alfven_simulation *sim;
    OK(alfven_open(&sim, model));
    OK(alfven_option(sim, "ranks", ranks));
    OK(alfven_option(sim, "precision", precision));
    OK(alfven_set_ints(sim, "AC_ngrid", (int64_t[]){8, 6, 4}, 3));
    OK(alfven_set_reals(sim, "AC_ds", (double[]){1, 1, 1}, 3));
    return sim;
}

static void fields_are_copied(const char *ranks, const char *precision) {
    alfven_simulation *sim = opened(ranks, precision);
    double whole[4][6][8], padded[6][8][10], number;
    float box[2] = {-1, -2};
    size_t start[3], size[3];
    OK(alfven_build(sim));
    OK(alfven_run(sim, "init"));
    OK(alfven_read(sim, "T", ALFVEN_INTERIOR, SIZE, **whole));
    HOLDS(whole[0][0][0] == 111 && whole[3][5][7] == 468);
    OK(alfven_write_box_float(sim, "T", (size_t[]){8, 1, 2}, (size_t[]){1, 1, 2}, box));
    OK(alfven_run(sim, "box"));
    OK(alfven_extent(sim, ALFVEN_OWN_PADDED, start, size));
    HOLDS(start[0] == 0 && size[0] == 10 && size[1] == 8 && size[2] == 6);
    OK(alfven_read(sim, "T", ALFVEN_OWN_PADDED, size, **padded));
    HOLDS(padded[2][1][0] == -1 && padded[3][1][8] == -2 && padded[0][0][0] == 468);
    OK(alfven_launch(sim, "add", (double[]){0.5}, 1, NULL, NULL));
    OK(alfven_swap(sim, "T"));
    OK(alfven_read_box(sim, "T", (size_t[]){1, 1, 1}, (size_t[]){1, 1, 1}, &number));
    HOLDS(number == 111.5);
    OK(alfven_deposit(sim, "U_Y", (double[]){2, 1.5, 1.5}, 1, (double[]){6}));
    OK(alfven_probe(sim, "U_Y", (double[]){1.5, 1.5, 1.5}, 1, &number));
    HOLDS(number == 3);
    OK(alfven_reduce(sim, "max", "U_X, U_Y, U_Z", &number));
    HOLDS(number == 3);
    OK(alfven_synchronize(sim));
    OK(alfven_close(sim));
}

static void values_are_set_and_mistakes_change_nothing(void) {
    alfven_simulation *sim = opened("2", "f64");
    double three[3], whole[4][6][8];
    int64_t integer;
    size_t length;
    const char *name;
    FAILS(alfven_set_real(sim, "dtt", 1), ALFVEN_UNKNOWN_NAME, "`dt`");
    FAILS(alfven_option(sim, "backend", "abacus"), ALFVEN_INVALID, "abacus");
    FAILS(alfven_run(sim, "init"), ALFVEN_INVALID, "alfven_build");
    FAILS(alfven_use_communicator(sim, 0), ALFVEN_UNAVAILABLE, "MPI");
    OK(alfven_name(sim, "field", 1, &name));
    HOLDS(!strcmp(name, "U_X"));
    OK(alfven_name(sim, "field", 4, &name));
    HOLDS(!name);
    OK(alfven_build(sim));
    FAILS(alfven_build(sim), ALFVEN_INVALID, "already");
    FAILS(alfven_option(sim, "ranks", "3"), ALFVEN_INVALID, "before");
    FAILS(alfven_set_real(sim, "big", 0.5), ALFVEN_WRONG_TYPE, "whole number");
    FAILS(alfven_get_reals(sim, "wind", three, 2), ALFVEN_INVALID, "is 3, not 2");
    FAILS(alfven_get_ints(sim, "dt", &integer, 1), ALFVEN_WRONG_TYPE, "`dt`");
    FAILS(alfven_read(sim, "T", ALFVEN_OWN, (size_t[]){4, 6, 8}, **whole), ALFVEN_INVALID, "[8, 6, 4]");
    FAILS(alfven_read(sim, "T", 7, SIZE, **whole), ALFVEN_INVALID, "7");
    FAILS(alfven_read(sim, "T", ALFVEN_OWN, SIZE, NULL), ALFVEN_INVALID, "`values` is a null pointer");
    FAILS(alfven_read_box(sim, "T", (size_t[]){SIZE_MAX, 0, 0}, SIZE, **whole), ALFVEN_INVALID, "box");
    FAILS(alfven_probe(sim, "U", three, 1, three), ALFVEN_UNKNOWN_NAME, "group");
    FAILS(alfven_advance(sim, "step", -1), ALFVEN_INVALID, "-1");
    FAILS(alfven_run(sim, NULL), ALFVEN_INVALID, "`list`");
    FAILS(alfven_run(NULL, "init"), ALFVEN_INVALID, "`simulation`");
    FAILS(alfven_restore(sim, "no such folder"), ALFVEN_FILE, "no such folder");

    OK(alfven_set_int(sim, "wind.y", 5));
    OK(alfven_get_reals(sim, "wind", three, 3));
    HOLDS(three[0] == 1 && three[1] == 5);
    OK(alfven_set_int(sim, "big", INT64_MAX));
    OK(alfven_get_ints(sim, "big", &integer, 1));
    HOLDS(integer == INT64_MAX);
    OK(alfven_set_name(sim, "law", "QUADRATIC"));
    OK(alfven_get_name(sim, "law", &name));
    HOLDS(!strcmp(name, "QUADRATIC"));
    OK(alfven_length(sim, "table", &length));
    OK(alfven_set_reals(sim, "table", (double[]){10, 11, 12, 13, 14, 15}, length));
    OK(alfven_run(sim, "look_up, sum"));
    OK(alfven_get_reals(sim, "total", three, 1));
    HOLDS(three[0] == 11 * 8 * 6 * 4);
    OK(alfven_close(sim));

    OK(alfven_open_text(&sim, "Kernel k() { x = y }"));
    FAILS(alfven_build(sim), ALFVEN_MODEL, "model.ac:1");
    OK(alfven_close(sim));
    OK(alfven_close(NULL));
}

static void a_restart_gives_the_bits_of_an_unbroken_run(const char *out) {
    alfven_simulation *first = opened("1", "f64"), *second = opened("2", "f64");
    double fields[2][4][6][8], time;
    int64_t step;
    OK(alfven_option(first, "steps", "3"));
    OK(alfven_option(first, "out", out));
    OK(alfven_build(first));
    OK(alfven_simulate(first));
    OK(alfven_advance(first, "step", 1));
    OK(alfven_save(first, out, 0));
    OK(alfven_build(second));
    OK(alfven_restore(second, out));
    for (int which = 0; which < 2; which++) {
        alfven_simulation *sim = which ? second : first;
        OK(alfven_advance(sim, "step", 2));
        OK(alfven_clock(sim, &step, &time));
        HOLDS(step == 6 && time == 1.5);
        OK(alfven_read(sim, "T", ALFVEN_INTERIOR, SIZE, **fields[which]));
        OK(alfven_close(sim));
    }
    HOLDS(fields[0][0][0][0] == 118.5 && !memcmp(fields[0], fields[1], sizeof fields[0]));
}

static void fields_are_numbered_by_the_values_so_far(void) {
    alfven_simulation *sim;
    const char *name;
    OK(alfven_open_text(&sim, "run_const int n  Field A  field_order(n) Field B"));
    OK(alfven_name(sim, "field", 0, &name));
    HOLDS(!strcmp(name, "A"));
    OK(alfven_set_int(sim, "n", 0));
    OK(alfven_name(sim, "field", 0, &name));
    HOLDS(!strcmp(name, "B"));
    OK(alfven_set_ints(sim, "AC_ngrid", (int64_t[]){4, 4, 4}, 3));
    OK(alfven_build(sim));
    OK(alfven_name(sim, "field", 1, &name));
    HOLDS(!strcmp(name, "A"));
    OK(alfven_close(sim));
}

static int heard;

static void hear(const char *text, void *sim) {
    heard += strstr(text, "warning: `dt`") == text;
    FAILS(alfven_close(sim), ALFVEN_INVALID, "another call");
}

static void the_host_hears_warnings_and_keeps_its_traps(void) {
    alfven_simulation *sim = opened("2", "f32");
    feenableexcept(FE_INVALID | FE_OVERFLOW);
    const int traps = fegetexcept();
    OK(alfven_on_notice(sim, hear, sim));
    OK(alfven_build(sim));
    OK(alfven_set_real(sim, "dt", 1e300));
    OK(alfven_run(sim, "shift, shift"));
    HOLDS(heard == 1 && fegetexcept() == traps);
    OK(alfven_close(sim));
}

int main(int count, char **arguments) {
    HOLDS(count == 3 && *alfven_version());
    model = arguments[1];
    fields_are_copied("1", "f64");
    fields_are_copied("3", "f32");
    values_are_set_and_mistakes_change_nothing();
    fields_are_numbered_by_the_values_so_far();
    a_restart_gives_the_bits_of_an_unbroken_run(arguments[2]);
    the_host_hears_warnings_and_keeps_its_traps();
    puts("the calls from C work");
}
