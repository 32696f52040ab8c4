//! The alfven command: runs .ac stencil models on CPUs, GPUs and clusters.

fn main() {}
