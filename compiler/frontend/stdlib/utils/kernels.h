// Kernels that give every field a first value.

// Uniform noise within 1e-5 of zero.
utility Kernel randomize() {
    for i in 0:NUM_FIELDS {
        write(Field(i), 1e-5 * (2.0 * rand_uniform() - 1.0))
    }
}

// Sets every field to 1.
utility Kernel constant() {
    for i in 0:NUM_FIELDS {
        write(Field(i), 1.0)
    }
}
