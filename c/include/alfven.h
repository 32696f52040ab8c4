/* Alfven for C and C++. docs/c-and-fortran.md is the manual.
 *
 * A function that can fail returns a status, and alfven_message() then says why. After a wrong name, type,
 * size or value, nothing has changed. Text is UTF-8 and ends with a zero. No pointer is kept after a call,
 * except by alfven_on_notice(). Under MPI all processes make the same calls in the same order.
 */

#ifndef ALFVEN_H
#define ALFVEN_H

/* Made by cbindgen. To renew it: ALFVEN_BLESS=1 cargo test -p alfven-c */

#include <stddef.h>
#include <stdint.h>

// How a call has ended.
typedef enum {
  // It has succeeded.
  ALFVEN_OK = 0,
  // A value, a size, an option or a pointer cannot be used, or a step has refused to go on.
  ALFVEN_INVALID = 1,
  // The text of the model has a fault.
  ALFVEN_MODEL = 2,
  // The model has nothing of that name, or that has no value.
  ALFVEN_UNKNOWN_NAME = 3,
  // A value is of the wrong type.
  ALFVEN_WRONG_TYPE = 4,
  // This build or this machine lacks a back end, or MPI.
  ALFVEN_UNAVAILABLE = 5,
  // A device or its driver has failed.
  ALFVEN_BACKEND = 6,
  // The ranks could not exchange data, or another rank has failed.
  ALFVEN_COMMUNICATION = 7,
  // A run has produced NaN or infinity.
  ALFVEN_NOT_FINITE = 8,
  // A step was given up.
  ALFVEN_STOPPED = 9,
  // A file could not be read or written.
  ALFVEN_FILE = 10,
  // The simulation is left half changed, and can only be closed.
  ALFVEN_BROKEN = 11,
} alfven_status;

// The vertices that a copy reads or writes. Ghosts hold what last filled them; run a BoundConds to refresh them.
typedef enum {
  // The interior of the whole grid. Under MPI every process has all of its data.
  ALFVEN_INTERIOR = 0,
  // The same with its ghosts.
  ALFVEN_PADDED = 1,
  // What this process computes: under MPI its subdomain, and otherwise the whole interior.
  ALFVEN_OWN = 2,
  // The same with the ghosts around it.
  ALFVEN_OWN_PADDED = 3,
} alfven_portion;

// A model, and after alfven_build() its grid and its data. One thread at a time may use it.
typedef struct alfven_simulation alfven_simulation;

// Hears a line that starts with "warning: " or "note: ". Any thread may call it.
typedef void (*alfven_hear)(const char *text, void *context);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Says why the last call of this thread that failed did so. The text lasts until the next one fails.
const char *alfven_message(void);

// Fails with ALFVEN_INVALID and this message. It is for a binding to another language that checks arguments
// of its own.
alfven_status alfven_refuse(const char *why);

// The release, such as "0.1.0".
const char *alfven_version(void);

// Starts to set up a simulation of an .ac file, or of a folder with model.ac and, if present, run.conf. The
// model is compiled when it is first needed, so give the options that it depends on first.
alfven_status alfven_open(alfven_simulation **simulation, const char *model);

// The same for a model that is given as text.
alfven_status alfven_open_text(alfven_simulation **simulation, const char *source);

// Sets an option of the `alfven` command, as in ("backend", "cpu"). A switch takes "true". Those of a run,
// such as "until" and "out", are kept for the next alfven_simulate(). The others must precede alfven_build().
alfven_status alfven_option(alfven_simulation *simulation, const char *name, const char *value);

// Shares the grid among the processes of the host's communicator, given as `MPI_Comm_c2f(comm)`. It is
// collective, and Alfven's messages use a copy. The default is MPI_COMM_WORLD, if MPI runs.
alfven_status alfven_use_communicator(alfven_simulation *simulation, int communicator);

// Takes the host's process grid: how many processes lie along x, y and z, and where this one lies, counted
// from 0. Both have three elements. The ranks may be numbered in any way.
alfven_status alfven_use_process_grid(alfven_simulation *simulation, const int *extent, const int *position);

// Sends warnings and notes to `hear` in place of standard error, or nowhere if it is null. It must precede
// alfven_build().
alfven_status alfven_on_notice(alfven_simulation *simulation, alfven_hear hear, void *context);

// Gives the name of the model's declaration number `index` of a kind, counted from 0, or null past the last.
// The kinds are "field", "group", "parameter", "input", "output", "array", "profile", "kernel", "ComputeSteps"
// and "BoundConds". The name lasts until the simulation is closed. A field's index is that of `Field(n)`, which
// `field_order` may derive from the values that have been set.
alfven_status alfven_name(alfven_simulation *simulation, const char *kind, size_t index, const char **name);

// Opens the devices. The fields start as zeros, or as the snapshot of the option "restart"
// has them.
alfven_status alfven_build(alfven_simulation *simulation);

// Frees a simulation, or does nothing with null. Under MPI it should precede MPI_Finalize().
alfven_status alfven_close(alfven_simulation *simulation);

// Sets a parameter, a member such as "wind.x", an input, an output, an array or a profile. A struct takes its
// members in order, and an array its elements with the first index fastest. The grid's size and a `run_const`
// must be set before alfven_build(). Under MPI a parameter takes the value of rank 0.
alfven_status alfven_set_reals(alfven_simulation *simulation,
                               const char *name,
                               const double *values,
                               size_t count);

// The same from integers. A `bool` takes 0 or 1, and an enum the number of a constant.
alfven_status alfven_set_ints(alfven_simulation *simulation,
                              const char *name,
                              const int64_t *values,
                              size_t count);

// The same for one real.
alfven_status alfven_set_real(alfven_simulation *simulation, const char *name, double value);

// The same for one integer.
alfven_status alfven_set_int(alfven_simulation *simulation, const char *name, int64_t value);

// The same for the name of an enum's constant, or of a field.
alfven_status alfven_set_name(alfven_simulation *simulation, const char *name, const char *value);

// Reads what alfven_set_reals() sets. `count` must be its length. A profile spans the whole grid with its ghosts.
alfven_status alfven_get_reals(alfven_simulation *simulation, const char *name, double *values, size_t count);

// The same for integers and truth values.
alfven_status alfven_get_ints(alfven_simulation *simulation, const char *name, int64_t *values, size_t count);

// Reads what alfven_set_name() sets. The text lasts until the simulation is closed.
alfven_status alfven_get_name(alfven_simulation *simulation, const char *name, const char **value);

// Says how many numbers a value has.
alfven_status alfven_length(alfven_simulation *simulation, const char *name, size_t *length);

// Runs ComputeSteps, kernels or BoundConds once, such as "init" or "seed, smooth(T, 0.5)". The clock stays.
alfven_status alfven_run(alfven_simulation *simulation, const char *list);

// Takes `count` steps, each of which runs the list and moves the clock. On a GPU it may return before the work
// is done; whatever returns data waits for that.
alfven_status alfven_advance(alfven_simulation *simulation, const char *list, int64_t count);

// Runs a kernel with `count` numbers as its arguments, and neither fills ghosts nor swaps. It covers a box like
// that of alfven_read_box(), or the interior if `start` and `size` are null.
alfven_status alfven_launch(alfven_simulation *simulation,
                            const char *kernel,
                            const double *arguments,
                            size_t count,
                            const size_t *start,
                            const size_t *size);

// Exchanges the in and out buffers of a field, a group of fields or a profile.
alfven_status alfven_swap(alfven_simulation *simulation, const char *name);

// Waits until the devices of this process have done all queued work.
alfven_status alfven_synchronize(alfven_simulation *simulation);

// Gives the steps that have been taken, and the sum of their time steps.
alfven_status alfven_clock(alfven_simulation *simulation, int64_t *step, double *time);

// Runs the loop of `alfven run` from where the simulation stands, with the options of a run that were given
// since the last such call. It starts with `init` only if no kernel has run and no field has been written yet.
alfven_status alfven_simulate(alfven_simulation *simulation);

// Writes a snapshot to the folder of a run. Unless `overwrite` is 0, it removes those that are in the way.
alfven_status alfven_save(alfven_simulation *simulation, const char *folder, int overwrite);

// Takes the state, the clock and the parameters of a snapshot, or of the newest in the folder of a run.
alfven_status alfven_restore(alfven_simulation *simulation, const char *snapshot);

// Gives the first vertex and the size of an alfven_portion, each as x, y, z. Indices start at 0 with the first
// ghost of the whole grid, as `globalVertexIdx` does.
alfven_status alfven_extent(alfven_simulation *simulation, int portion, size_t *start, size_t *size);

// Copies an alfven_portion of a field into `values`, with x fastest. `size` has the extents of that array along
// x, y and z, which must be those of the portion. The model may have either precision.
alfven_status alfven_read(alfven_simulation *simulation,
                          const char *field,
                          int portion,
                          const size_t *size,
                          double *values);

// The same for an array of `float`.
alfven_status alfven_read_float(alfven_simulation *simulation,
                                const char *field,
                                int portion,
                                const size_t *size,
                                float *values);

// Sets what alfven_read() reads.
alfven_status alfven_write(alfven_simulation *simulation,
                           const char *field,
                           int portion,
                           const size_t *size,
                           const double *values);

// The same for an array of `float`.
alfven_status alfven_write_float(alfven_simulation *simulation,
                                 const char *field,
                                 int portion,
                                 const size_t *size,
                                 const float *values);

// Copies a box of a field, with indices as in alfven_extent(). Under MPI every process passes the same box, and
// has all of its data.
alfven_status alfven_read_box(alfven_simulation *simulation,
                              const char *field,
                              const size_t *start,
                              const size_t *size,
                              double *values);

// The same for an array of `float`.
alfven_status alfven_read_box_float(alfven_simulation *simulation,
                                    const char *field,
                                    const size_t *start,
                                    const size_t *size,
                                    float *values);

// Sets what alfven_read_box() reads.
alfven_status alfven_write_box(alfven_simulation *simulation,
                               const char *field,
                               const size_t *start,
                               const size_t *size,
                               const double *values);

// The same for an array of `float`.
alfven_status alfven_write_box_float(alfven_simulation *simulation,
                                     const char *field,
                                     const size_t *start,
                                     const size_t *size,
                                     const float *values);

// Reduces the interior of the whole grid to its "max", "min", "sum", "mean", "rms" or "rms_exp". `fields` is a
// field, a Field3, or three names parted by commas; of a vector it is the length that is reduced.
alfven_status alfven_reduce(alfven_simulation *simulation,
                            const char *statistic,
                            const char *fields,
                            double *result);

// Interpolates a field trilinearly at `count` points. Each is x, y, z in the model's coordinates.
alfven_status alfven_probe(alfven_simulation *simulation,
                           const char *field,
                           const double *points,
                           size_t count,
                           double *values);

// Adds an amount to the vertices around each point, with the weights of alfven_probe().
alfven_status alfven_deposit(alfven_simulation *simulation,
                             const char *field,
                             const double *points,
                             size_t count,
                             const double *amounts);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ALFVEN_H */
