//! Each scheme has its order on y' = -y², whose solution from 1 is 1 / (1 + t).

use super::{PERIODIC, Run, assert_near, assert_refused};

/// `kernels` defines `first` and `second`, which are called in turn for each stage.
fn model(kernels: &str, stages: usize) -> String {
    let calls: Vec<_> = (0..stages)
        .map(|stage| format!("first({stage}) second({stage})"))
        .collect();
    format!(
        "#include \"integrators.h\"
        Field3 Y, W
        real dt
        rate(y) {{ return -value(y) * value(y) }}
        Kernel poison() {{ write(Y, nan) write(W, nan) }}
        Kernel fill() {{ write(Y, 1.0) }}
        {kernels}
        {PERIODIC}
        ComputeSteps init(sides) {{ poison() fill() }}
        ComputeSteps step(sides) {{ {} }}",
        calls.join(" ")
    )
}

/// The out buffer starts as NaN, so this also shows that stage 0 ignores it.
#[track_caller]
fn assert_order(kernels: &str, order: usize) {
    assert_order_with(kernels, order, order, "");
}

#[track_caller]
fn assert_order_with(kernels: &str, order: usize, stages: usize, conf: &str) {
    let [coarse, fine] = [16, 32].map(|steps| {
        let conf = format!(
            "AC_ngrid = {{1, 1, 1}}\nAC_rk_order = {order}\ndt = {}\n{conf}",
            1.0 / steps as f64
        );
        let mut run = Run::new(&model(kernels, stages), &conf, &["init"]);
        run.advance(steps);
        run.read("Y_Z")[[0, 0, 0]] - 0.5
    });
    assert_near(kernels, (coarse / fine).log2(), order as f64, 0.15);
}

fn two_passes(scheme: &str, of: &str) -> String {
    format!(
        "Kernel first(int s) {{ write({of}, {scheme}_intermediate({of}, rate({of}), s, dt)) }}
        Kernel second(int s) {{ write({of}, {scheme}_final({of}, s)) }}"
    )
}

#[test]
fn rk3_in_one_pass_is_of_third_order() {
    for of in ["Y", "Y.z"] {
        assert_order(
            &format!(
                "Kernel first(int s) {{ write({of}, rk3({of}, rate({of}), s, dt)) }} Kernel second(int s) {{}}"
            ),
            3,
        );
    }
}

#[test]
fn two_pass_schemes_have_their_order() {
    for order in 1..=3 {
        for of in ["Y", "Y.z"] {
            assert_order(&two_passes(&format!("rk{order}"), of), order);
            assert_order(&two_passes("rk", of), order);
        }
    }
}

#[test]
fn rk3_on_plain_numbers_is_of_third_order() {
    let kernels = "Kernel first(int s) { write(W, rk3_intermediate(value(W), rate(Y), s, dt)) }
                   Kernel second(int s) { write(Y, rk3_final(value(Y), value(W), s)) }";
    assert_order(kernels, 3);
}

#[test]
fn an_order_that_does_not_exist_is_refused() {
    let conf = "AC_ngrid = {1, 1, 1}\ndt = 0.1\nAC_rk_order = 4";
    assert_refused(
        &model(&two_passes("rk", "Y"), 3),
        conf,
        "AC_rk_order must be 1, 2 or 3",
    );
}

#[test]
fn the_library_costs_what_the_same_equation_costs_by_hand() {
    let model = format!(
        "hostdefine STENCIL_ORDER 2
        #include \"operators.h\"
        #include \"integrators.h\"
        Field F
        real dt = 0.1
        Stencil slope {{ [0][0][-1] = -0.5 * AC_inv_ds.x, [0][0][1] = 0.5 * AC_inv_ds.x }}
        advance(f, rate, stage) {{ write(f, rk3(f, rate, stage, dt)) }}
        Kernel library(int stage) {{ advance(F, gradient(F).x, stage) }}
        Kernel first() {{ write(F, F + (1.0 / 3.0) * (slope(F) * dt)) }}
        Kernel second() {{ write(F, F + (15.0 / 16.0) * ((-5.0 / 3.0) * (F - previous(F)) + slope(F) * dt)) }}
        {PERIODIC}
        ComputeSteps with_library(sides) {{ library(0) library(1) }}
        ComputeSteps by_hand(sides) {{ first() second() }}"
    );
    let Run(mut simulation) = Run::new(&model, "AC_ngrid = {4, 4, 4}", &[]);
    let [with_library, by_hand] = ["with_library", "by_hand"].map(|name| {
        let reports = simulation
            .kernel_reports(simulation.steps(name).unwrap())
            .unwrap();
        let costs = reports
            .iter()
            .map(|it| [it.bytes_per_vertex, it.flops_per_vertex, it.taps_per_vertex]);
        costs.collect::<Vec<_>>()
    });
    assert_eq!(with_library, by_hand);
    assert!(by_hand[0] < by_hand[1], "stage 0 reads no earlier state");
}

const PENCIL: &str = "#include \"optimized_integrators.h\"";

#[test]
fn the_forms_for_pencil_have_their_order_with_and_without_cumulative_rates() {
    for order in 1..=3 {
        let chosen = "Kernel first(int s) { rk_intermediate_update(Y, rk_intermediate_split_first(Y, s) + rate(Y), s, dt) }
            Kernel second(int s) { rk_final_update(Y, s, dt) }";
        let fixed = format!(
            "carried(s) {{ return AC_rk_cumulative_df ? rk{order}_intermediate_split_first(Y.z, s) : 0.0 }}
            Kernel first(int s) {{ write(Y.z, rk{order}_intermediate(Y.z, carried(s) + rate(Y.z), s, dt)) }}
            Kernel second(int s) {{ write(Y.z, rk{order}_final(Y.z, s, dt)) }}"
        );
        let apart = "Kernel first(int s) { rk_intermediate_update(W, rate(Y), s, dt) }
            Kernel second(int s) { write(Y, rk_final(Y, value(W), s, dt)) write(W, value(W)) }";
        for (kernels, cumulative) in [
            (chosen, false),
            (chosen, true),
            (&fixed, false),
            (&fixed, true),
            (apart, false),
        ] {
            let conf = format!("AC_rk_cumulative_df = {cumulative}");
            assert_order_with(&format!("{PENCIL}\n{kernels}"), order, order, &conf);
        }
    }
}

#[test]
fn cumulative_rates_without_a_time_step_are_refused() {
    let conf = "AC_ngrid = {1, 1, 1}\ndt = 0.1\nAC_rk_cumulative_df = true";
    for scheme in ["rk", "rk3"] {
        let kernels = format!("{PENCIL}\n{}", two_passes(scheme, "Y"));
        assert_refused(&model(&kernels, 3), conf, "needs the time step");
    }
}

/// As Pencil does, this asks for the carried rate at any order.
const EMBEDDED: &str = "#include \"optimized_integrators.h\"
    Field3 ERROR
    global output real scale_x, scale_y, scale_z, worst, stages
    Kernel first(int s) {
        slope = rk_intermediate_split_first(Y, s) + rate(Y) * real3(0.5, 0.0, 1.0)
        reduce_max(rkf4_update(slope, s, dt, ERROR, W, Y, scale_x, scale_y, scale_z, 0.0, 3.0, 0.5), worst)
    }
    Kernel second(int s) { reduce_max(real(rk_number_of_substeps()), stages) }";

#[test]
fn the_embedded_scheme_is_of_fourth_order() {
    assert_order_with(EMBEDDED, 4, 5, "AC_rk_cumulative_df = true");
    let conf = "AC_ngrid = {1, 1, 1}\ndt = 0.1";
    assert_refused(&model(EMBEDDED, 5), conf, "AC_rk_order = 4");
}

#[test]
fn the_embedded_scheme_estimates_the_error_of_a_third_order_step() {
    let [coarse, fine] = [0.02, 0.01].map(|dt| {
        let conf = format!("AC_ngrid = {{1, 1, 1}}\nAC_rk_order = 4\ndt = {dt}");
        let mut run = Run::new(&model(EMBEDDED, 5), &conf, &["init", "step"]);
        assert_eq!([run.output("scale_z"), run.output("stages")], [3.0, 5.0]);
        run.output("worst")
    });
    assert_near("the power of dt", (coarse / fine).log2(), 4.0, 0.1);
}
