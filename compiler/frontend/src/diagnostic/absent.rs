//! The names of Astaroth's headers that ours leave out, and why.

/// Patterns, in which a `*` stands for any text, and what to say of the names that fit one.
const ABSENT: &[(&str, &str)] = &[
    (
        "gmg_* GMG_* AC_GMG_* AC_gmg_* AC_*_gmg_level_* SPAI_SMOOTHER optimized_smoother* \
         AC_omega_for_optimized_smoother AC_smoother_residual_l2_norm AC_use_coarse_galerkin_operators \
         AC_power_of_two_minus_one_grid level_divisor cg_advance_local cg_advance_p_local \
         cg_compute_alpha_local cg_compute_beta_local",
        "Astaroth's multigrid, which is not supported; `solve_poisson(PHI, RHS, tolerance)` in a \
         `ComputeSteps` does a whole solve",
    ),
    (
        "AC_PLM AC_*_MLM AC_cos_m_phis AC_sin_m_phis AC_n_spherical_harmonics",
        "Astaroth's multipole expansion, which is not supported",
    ),
    (
        "AC_*_extended",
        "Astaroth's extended grids, which are not supported",
    ),
    (
        "BOUNDCOND_*",
        "Astaroth's host library; call the conditions of `bc.h` in a `BoundConds`",
    ),
    (
        "AC_MAP_VTXBUF*",
        "Astaroth's host library; use `reduce_sum`, `reduce_min` or `reduce_max` in a kernel",
    ),
    (
        "AC_fft_split_diffusion_update_step split_diffusion_update_kernel ac_fft_bcs AC_FFT_*",
        "Astaroth's host library; call `split_diffusion_update` in a kernel, between `fft_forward` and \
         `fft_backward`",
    ),
    (
        "sum_periodic_rays",
        "Astaroth's host library, which corrects rays afterwards; here a ray crosses the whole grid in one call",
    ),
    (
        "u_dot_grad_mat_upwd",
        "the operators that Astaroth declares and does not compute; `u_dot_grad_mat` has no upwinding",
    ),
    (
        "write_to_index",
        "Astaroth's own back end; assign to `f[i][j][k]`",
    ),
    (
        "der*_stencil der*_stencil_base der*_central_coeff_helper derx_upwind_* dery_upwind_* derz_upwind_* \
         der2_0_warning DER4i2j_* DER10_* DER_UPWD_* UPWIND_FACTOR AC_GEN_DER* COMPACT_POISSON_*",
        "the inner workings of Astaroth's difference operators, which are built in another way here; \
         call the operator itself",
    ),
];

/// Says what `name` is part of, if it is one that the library leaves out.
pub(super) fn explain(name: &str) -> Option<String> {
    let fits = |pattern: &str| {
        let mut parts = pattern.split('*');
        let rest = name.strip_prefix(parts.next()?)?;
        let Some(last) = parts.next_back() else {
            return rest.is_empty().then_some(());
        };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))?;
        rest.ends_with(last).then_some(())
    };
    let (_, whole) = ABSENT.iter().find(|(patterns, _)| {
        (patterns.split_whitespace()).any(|pattern| fits(pattern).is_some())
    })?;
    Some(format!("`{name}` belongs to {whole}"))
}
