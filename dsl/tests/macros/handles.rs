//! Each kind of handle reaches what it names, in two models that share names.

use alfven::ndarray::arr1;
use alfven::{Device, Model, Result, Simulation, Statistic};

alfven_dsl::model!(
    /// Every kind of declaration, under awkward names.
    pub(crate) Awkward,
    {
        hostdefine STENCIL_ORDER (0)
        #define SCALE(x) (2.e-1 * (x))

        enum Option { None, Some = 4, Many = 4 }
        struct Result { Option type  int3 at  real self }

        /// Not the same as `t`.
        ///
        ///     T[i] is not a doctest
        Field T
        Field t, fn, Self
        Field3 B
        Profile<Z> mean
        gmem real table[3]
        Result loop
        input int step
        global output int count

        Kernel fill(Field target, real3 v) {
            write(target, SCALE(v.z) + table[1])
        }
        Kernel measure(int weight) {
            reduce_sum(loop.type == Some ? weight * loop.at.y : 0, count)
            reduce_average(T, mean)
            write(t, loop.self)
        }
        BoundConds bounds { periodic(BOUNDARY_XYZ) }
        ComputeSteps survey(bounds) { measure(step) }
    }
);

alfven_dsl::model!(
    Single,
    precision = f32,
    r"#define PAIR(stem) Field stem##_old, \
                               stem
      PAIR(T)
      enum Option { Other }
      Kernel fill() { write(T, 0.1) }"
);

alfven_dsl::model!(Grouped, {
    Field UX, UY, UZ, B_X, B_Y, B_Z
    const Field3 U = {UZ, UY, UX}
    const Field first = U.x
    const Field pair = [UY, B_X]
    const Field3 B = {B_X, B_Y, B_Z}
    const Field3 clear = B
    const Field own = UX
    const Field3 broken = {UX, nowhere, UZ}
    Kernel clear() { write(U, 0.0) }
});

#[allow(non_upper_case_globals)]
impl Grouped {
    const own: i32 = 7;
}

#[test]
fn a_constant_that_names_fields_has_a_handle_and_takes_no_name_from_others() {
    assert_eq!(Grouped::U, [Grouped::UZ, Grouped::UY, Grouped::UX]);
    assert_eq!(Grouped::first, Grouped::UZ);
    assert_eq!(Grouped::pair, [Grouped::UY, Grouped::B[0]]);
    let _: alfven::Kernel<Grouped, ()> = Grouped::clear;
    assert_eq!(Grouped::clear_fields, Grouped::B);
    assert_eq!(Grouped::own, 7);
}

fn simulation<M: Model>() -> Result<Simulation<M>> {
    Simulation::builder()
        .conf_text("AC_ngrid = {4,3,2}")
        .device(Device::Cpu)
        .build()
}

#[test]
fn handles_reach_what_they_name() -> Result<()> {
    use awkward_model::Option;
    let mut simulation = simulation::<Awkward>()?;
    simulation.write_array(Awkward::table, &arr1(&[0.0, 10.0, 0.0]))?;
    let fields = [Awkward::T, Awkward::r#fn, Awkward::Self_, Awkward::B[1]];
    for (field, z) in fields.into_iter().zip([5.0, 10.0, 15.0, 20.0]) {
        simulation.launch(Awkward::fill, (field, [0.0, 0.0, z]), simulation.interior())?;
        simulation.swap(field)?;
    }
    let value = awkward_model::Result {
        r#type: Option::Many,
        at: [1, 2, 3],
        self_: -1.5,
    };
    simulation.set(Awkward::r#loop, value)?;
    simulation.set(Awkward::step, 10)?;
    simulation.run(Awkward::survey)?;

    for (name, expected) in [
        ("T", 11.0),
        ("t", -1.5),
        ("fn", 12.0),
        ("Self", 13.0),
        ("B_Y", 14.0),
    ] {
        assert_eq!(
            simulation.reduce(Statistic::Max, simulation.field(name)?)?,
            expected,
            "{name}"
        );
    }
    assert_eq!(simulation.get(Awkward::count)?, 24 * 10 * 2);
    assert_eq!(
        simulation.read_array(Awkward::mean)?,
        arr1(&[11.0; 2]).into_dyn()
    );
    assert_eq!(simulation.get(Awkward::r#loop)?, value);
    assert_eq!((value.r#type, Awkward::STENCIL_ORDER), (Option::Some, 0));
    Ok(())
}

#[test]
fn two_models_run_side_by_side() -> Result<()> {
    let (mut double, mut single) = (simulation::<Awkward>()?, simulation::<Single>()?);
    single.launch(Single::fill, (), single.interior())?;
    single.swap(Single::T)?;
    assert_eq!(single.reduce(Statistic::Min, Single::T)?, 0.1f32);
    assert_eq!(single.reduce(Statistic::Max, Single::T_old)?, 0.0f32);
    assert_eq!(double.reduce(Statistic::Max, Awkward::T)?, 0.0f64);
    Ok(())
}
