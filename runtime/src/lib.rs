//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.
