//! The three ways to build a model into a program, and the handles that they give.

use crate::Drift;
use alfven::{Array, Bounds, Field, Input, Kernel, Output, Parameter, Profile, Steps};
use alfven::{Device, Model, Result, Simulation, Statistic};

include!(concat!(env!("OUT_DIR"), "/Scripted.rs"));

alfven_dsl::include_model!(
    Included,
    "models/decay.ac",
    precision = f64,
    define = "START=BASE",
    define = "BASE=16.0",
    include = "models/headers",
    conf = "models/decay.conf",
);

alfven_dsl::model!(
    /// Declarations under awkward names.
    pub(crate) Inline,
    {
        hostdefine STENCIL_ORDER (0)
        hostdefine ANSWER (42)
        enum Law { LINEAR, QUADRATIC }
        struct Drag { Law type  int3 at  real self }

        /// Not the same as `t`.
        Field T
        Field t, fn, Self, C[2]
        Drag drag
        bool forced = false

        Kernel step(real3 v) { write(C[1], drag.type == QUADRATIC ? v.z * drag.at.y + drag.self : 0.0) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps step(box) { step(real3(1.0, 2.0, 3.0)) }
    }
);

alfven_dsl::model!(
    Pair,
    precision = f32,
    r"
    #define TWO(stem) Field stem##_old, \
                            stem##_new
    TWO(rho)
"
);

fn after_one_step<M: Model>() -> Result<M::Real> {
    let mut sim = Simulation::<M>::builder().device(Device::Cpu).build()?;
    sim.run(sim.steps("init")?)?;
    sim.run(sim.steps("step")?)?;
    sim.reduce(Statistic::Max, sim.field("U")?)
}

#[test]
fn a_file_and_a_build_script_take_their_options() -> Result<()> {
    assert_eq!(after_one_step::<Included>()?, 4.0f64);
    assert_eq!(after_one_step::<Scripted>()?, 2.0f32);
    assert!(included_model::PTX.contains("shrink") && scripted_model::PTX.contains("shrink"));
    Ok(())
}

#[test]
fn an_inline_model_has_its_structs_and_enums() -> Result<()> {
    let builder = Simulation::<Inline>::builder().set(Inline::AC_ngrid, [2; 3]);
    let mut sim = builder.device(Device::Cpu).build()?;
    let drag = inline_model::Drag {
        r#type: inline_model::Law::QUADRATIC,
        at: [1, 2, 3],
        self_: 0.5,
    };
    sim.set(Inline::drag, drag)?;
    sim.run(Inline::step)?;
    assert_eq!(sim.get(Inline::drag)?, drag);
    assert_eq!(sim.reduce(Statistic::Min, Inline::C_1)?, 6.5);
    Ok(())
}

#[test]
fn handles_have_their_names_and_types() {
    let _: [Field<Inline>; 4] = [Inline::T, Inline::t, Inline::r#fn, Inline::Self_];
    let _: Parameter<Drift, f64> = Drift::dt;
    let _: Parameter<Drift, [i32; 3]> = Drift::AC_ngrid;
    let _: Parameter<Pair, [f32; 3]> = Pair::AC_ds;
    let _: Parameter<Inline, bool> = Inline::forced;
    let _: Input<Drift, f64> = Drift::amount;
    let _: Output<Drift, f64> = Drift::total;
    let _: Array<Drift, f64> = Drift::table;
    let _: Profile<Drift> = Drift::MEAN;
    let _: Kernel<Drift, (Field<Drift>, f64)> = Drift::add;
    let _: Kernel<Inline, ([f64; 3],)> = Inline::step_kernel;
    let _: Steps<Inline> = Inline::step;
    let _: Bounds<Drift> = Drift::r#box;
    assert_eq!(Drift::B, [Drift::B_X, Drift::B_Y, Drift::B_Z]);
    assert_eq!(Inline::C, [Inline::C_0, Inline::C_1]);
    assert_ne!(Pair::rho_old, Pair::rho_new);
    assert_eq!(Inline::ANSWER, 42i64);
}
