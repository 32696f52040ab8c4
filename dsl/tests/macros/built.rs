//! A model that is built in against the same model compiled at run time, as `alfven run` does it.

use alfven::ndarray::Array3;
use alfven::{Builder, Device, Model, Result, Simulation, Statistic};
use alfven_frontend::{Input, Options};

alfven_dsl::include_model!(
    Flame,
    "tests/models/flame.ac",
    include = "tests/models/headers",
    define = "BARRIER=2.5",
    conf = "tests/models/flame.conf",
);

fn dynamic() -> Builder<alfven::__private::Dynamic> {
    let options = Options {
        include_dirs: vec!["tests/models/headers".into()],
        defines: vec!["BARRIER=2.5".into()],
        ..Options::default()
    };
    let compiled = alfven_frontend::compile(&Input::Path("tests/models/flame.ac".into()), &options);
    alfven::__private::builder(compiled.unwrap().model.into()).conf_file("tests/models/flame.conf")
}

/// The bits of the field, the output and a statistic after some steps, none of them interpreted
/// unless the device is the interpreter.
fn outcome<M: Model<Real = f64>>(
    builder: Builder<M>,
    changes: &str,
) -> Result<(Array3<u64>, [u64; 2])> {
    let mut simulation = builder.conf_text(changes).build()?;
    let (field, step) = (simulation.field("T")?, simulation.steps("step")?);
    simulation.set(simulation.parameter("dt")?, 0.01)?;
    simulation.run(simulation.steps("init")?)?;
    simulation.advance(step, 3)?;
    if simulation.device() == Device::Cpu {
        for report in simulation.kernel_reports(step)? {
            assert_ne!(report.schedule, "interpreted", "{}", report.name);
        }
    }
    let heat = simulation.get(simulation.output::<f64>("heat")?)?;
    let scalars = [heat, simulation.reduce(Statistic::RmsExp, field)?];
    assert!(scalars.iter().all(|scalar| scalar.is_normal()));
    Ok((
        simulation.read(field)?.mapv(f64::to_bits),
        scalars.map(f64::to_bits),
    ))
}

#[test]
fn it_gives_the_same_bits_with_its_own_conf_and_with_others() -> Result<()> {
    let mut seen = Vec::new();
    for changes in ["", "burning = false", "AC_ngrid = {33,1,4}"] {
        let built = outcome(Simulation::<Flame>::builder().device(Device::Cpu), changes)?;
        assert_eq!(
            built,
            outcome(dynamic().device(Device::Reference), changes)?,
            "{changes}"
        );
        assert!(!seen.contains(&built), "`{changes}` had no effect");
        seen.push(built);
    }
    Ok(())
}

#[test]
fn it_holds_portable_ptx() {
    assert!(flame_model::PTX.contains(".target sm_75") && flame_model::PTX.contains("burn"));
}

alfven_dsl::model!(Ring, {
    hostdefine STENCIL_ORDER (2)
    Field PHI, RHS
    ComplexField MODES
    Kernel fill() { write(RHS, globalVertexIdx.x % 2 == 0 ? 4.0 : -4.0) }
    BoundConds ring { periodic(BOUNDARY_XYZ) }
    ComputeSteps step(ring) {
        fill()
        solve_poisson(PHI, RHS, 1e-12)
        fft_forward(MODES, PHI)
    }
});

#[test]
fn a_model_that_is_built_in_can_solve_and_transform() -> Result<()> {
    let mut ring = Simulation::<Ring>::builder()
        .set(Ring::AC_ngrid, [6, 1, 1])
        .build()?;
    ring.run(Ring::step)?;
    assert_eq!(ring.get(Ring::AC_solver_iterations)?, 1);
    let modes = ring.read(ring.field("MODES_RE")?)?;
    assert!((modes[[0, 0, 3]] - 1.0).abs() < 1e-12, "{modes}");
    Ok(())
}
