//! The files embedded in the compiler: the prelude and the standard library.

/// What the name of an embedded file starts with in messages.
pub(crate) const ROOT: &str = "<alfven>/";
/// The files that are read ahead of every model.
pub(crate) const PRELUDE: [&str; 2] = ["prelude.ac", "stock.ac"];

/// The headers that a model gets by calling one of these functions, unless it has its own of that name.
pub(crate) const ON_DEMAND: &[(&str, &str)] = &[
    ("solve_poisson", "solvers.h"),
    ("solve_helmholtz", "solvers.h"),
    ("fft_forward", "math/fft.h"),
    ("fft_backward", "math/fft.h"),
    ("fft_forward_xy", "math/fft.h"),
    ("fft_backward_xy", "math/fft.h"),
];

macro_rules! embed {
    ($($folder:literal: [$($name:literal,)*],)*) => {
        &[$($(($name, include_str!(concat!("../", $folder, "/", $name))),)*)*]
    };
}

const FILES: &[(&str, &str)] = embed! {
    "prelude": [
        "prelude.ac",
        "stock.ac",
    ],
    "stdlib": [
        "absorbing.h",
        "average.h",
        "bc.h",
        "bicgstab.h",
        "cg.h",
        "colors.h",
        "compact_poisson_operators.h",
        "courant.h",
        "derivs.h",
        "detail/any_order.h",
        "detail/cells.h",
        "detail/cube.h",
        "detail/cumulative.h",
        "detail/differences.h",
        "detail/filters.h",
        "detail/geometry.h",
        "detail/krylov.h",
        "detail/metric.h",
        "detail/products.h",
        "detail/refuse.h",
        "detail/twin.h",
        "detail/wavenumbers.h",
        "detail/weights.h",
        "dialect/v2.h",
        "forcing.h",
        "general_derivs.h",
        "general_grid/funcs.h",
        "general_grid/vars.h",
        "general_operators.h",
        "geometric_multigrid.h",
        "geometric_multigrid_core.h",
        "grid/funcs.h",
        "grid/vars.h",
        "grid_extension.h",
        "grid_transfer_functions.h",
        "integrators.h",
        "map.h",
        "math/fft.h",
        "math/funcs.h",
        "math/interpolation.h",
        "math/planes/funcs.h",
        "math/stencils.h",
        "operators.h",
        "optimized_integrators.h",
        "pc_derivs.h",
        "poisson.h",
        "radiation_ray.h",
        "shock.h",
        "sink_particle.h",
        "slope_limited_diffusion.h",
        "smooth_max.h",
        "solvers.h",
        "spherical_harmonics.h",
        "staggered.h",
        "standalone_params.h",
        "stdderiv.h",
        "units.h",
        "utils/funcs.h",
        "utils/intrinsics.h",
        "utils/kernels.h",
    ],
};

/// The names of all embedded files.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|&(name, _)| name)
}

/// The text of the file `name`, which is one of [`names`].
pub(crate) fn text(name: &str) -> &'static str {
    FILES
        .iter()
        .find(|file| file.0 == name)
        .map_or("", |file| file.1)
}

/// The file called `name`, or the files below the folder of that name.
pub(crate) fn named(name: &str) -> Vec<&'static str> {
    let parts: Vec<_> = name
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
        .collect();
    let name = parts.join("/");
    let matches = |file: &&str| {
        file.strip_prefix(&name)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    names().filter(matches).collect()
}

/// The part of a path into Astaroth's tree that lies within its standard library.
pub(crate) fn within(path: &str) -> Option<&str> {
    const BESIDE_STDLIB: &str = "standalone_params.h";
    let below = path.rsplit_once("stdlib/").map(|(_, below)| below);
    path.ends_with(BESIDE_STDLIB)
        .then_some(BESIDE_STDLIB)
        .or(below)
}

/// The embedded files that stand in for a path into Astaroth's tree.
pub(crate) fn find(path: &str) -> Vec<&'static str> {
    within(path).map_or(Vec::new(), named)
}
