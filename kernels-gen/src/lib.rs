//! Compiles an Alfven stencil model from a build script.
