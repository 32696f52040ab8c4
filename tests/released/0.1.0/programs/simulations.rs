//! Setting up, stepping, data and reductions.

use crate::{Drift, builder, drifted, started};
use alfven::ndarray::{Array3, arr1, s};
use alfven::{Device, Error, Part, Quantity, Region, Result, Statistic};

#[test]
fn the_builder_takes_values_and_a_machine() -> Result<()> {
    let mut sim = builder()
        .conf_file("models/drift.conf")
        .set(Drift::AC_ngrid, [9, 9, 9])
        .conf_text("AC_ngrid = {6, 5, 1}")
        .set(Drift::copies, 3)
        .device("auto".parse()?)
        .gpu(0)
        .threads(2)
        .schedule("direct")
        .clone()
        .build()?;
    assert_ne!(sim.device(), Device::Auto);
    assert_eq!(sim.interior(), Region::from([1..7, 1..6, 0..1]));
    let (start, end) = ([0; 3], [8, 7, 1]);
    assert_eq!(sim.padded(), Region { start, end });
    sim.run(Drift::fetch)?;
    assert_eq!(sim.reduce(Statistic::Max, Drift::SPARE)?, 6.0);
    assert!(sim.memory_in_use() >= 5 * 30 * 8);
    let report = sim.device_report()?;
    assert!(report.to_string().contains(&report.name));
    Ok(())
}

#[test]
fn the_seed_chooses_the_random_numbers() -> Result<()> {
    let stirred = |seed, device| {
        let mut sim = builder().seed(seed).device(device).build()?;
        sim.run(Drift::stir)?;
        sim.read(Drift::SPARE)
    };
    assert_eq!(stirred(1, Device::Cpu)?, stirred(1, Device::Reference)?);
    assert_ne!(stirred(1, Device::Cpu)?, stirred(2, Device::Cpu)?);
    Ok(())
}

#[test]
fn steps_follow_parameters_and_inputs() -> Result<()> {
    let mut sim = started()?;
    sim.advance(Drift::step, 3)?;
    sim.set(Drift::amount, 0.5)?;
    sim.run(Drift::heat)?;
    sim.run(Drift::measure)?;
    sim.synchronize()?;
    assert_eq!(sim.read(Drift::T)?, drifted(3) + 0.5);
    assert_eq!(sim.get(Drift::total)?, 1488.0);
    let means = sim.read_array(Drift::MEAN)?;
    assert_eq!((means.len(), means[1], means[2]), (4, 12.0, 112.0));

    sim.set(Drift::total, 7.0)?;
    sim.set(Drift::dt, 2.0)?;
    assert_eq!(
        (sim.get(Drift::total)?, sim.get(Drift::twice_dt)?),
        (7.0, 4.0)
    );
    let _: bool = sim.is_tuning();
    assert_eq!(sim.kernel_reports(Drift::step)?[0].name, "drift");
    assert_eq!(sim.fields()[1], ("SPARE".to_owned(), Drift::SPARE));
    Ok(())
}

#[test]
fn fields_and_arrays_are_read_written_and_copied() -> Result<()> {
    let mut sim = builder().build()?;
    sim.write(Drift::T, drifted(0).slice(s![.., .., ..;-1]))?;
    assert_eq!(sim.read(Drift::T)?[[1, 2, 0]], 123.0);
    sim.swap(Drift::T)?;
    sim.write(Drift::T, &drifted(0))?;
    sim.apply(Drift::r#box)?;
    let start = [0, 1, 1];
    let row = sim.read_part(Drift::T, Part::Run { start, count: 6 })?;
    assert_eq!(Vec::from_iter(row), [3.0, 0.0, 1.0, 2.0, 3.0, 0.0]);

    let corner = [1..3, 1..2, 1..2];
    sim.write_part(Drift::B_X, corner.clone(), &Array3::ones([1, 1, 2]))?;
    sim.copy(Drift::T, [4..5, 3..4, 1..3], Drift::SPARE, corner.clone())?;
    assert_eq!(
        Vec::from_iter(sim.read_part(Drift::SPARE, corner)?),
        [23.0, 123.0]
    );
    assert_eq!(sim.reduce(Statistic::Sum, Drift::B_X)?, 2.0);

    let (mut other, all) = (builder().device(Device::Reference).build()?, sim.interior());
    other.copy_from(&mut sim, Drift::T, all, Drift::SPARE, Part::Box(all))?;
    assert_eq!(other.read(Drift::SPARE)?, drifted(0));

    sim.write_array(Drift::table, &[4.0, 5.0, 6.0])?;
    sim.write_array_from(Drift::table, 2, &[9.0])?;
    assert_eq!(
        sim.read_array(Drift::table)?,
        arr1(&[4.0, 5.0, 9.0]).into_dyn()
    );
    sim.write_array(Drift::MEAN, &arr1(&[1.0; 4]))?;
    sim.swap_profile(Drift::MEAN)?;
    assert_eq!(sim.read_array(Drift::MEAN)?.sum(), 0.0);
    Ok(())
}

#[test]
fn reductions_follow_their_formulas() -> Result<()> {
    let mut sim = started()?;
    sim.write(Drift::B_X, &Array3::from_elem([2, 3, 4], 3.0))?;
    sim.write(Drift::B_Z, &Array3::from_elem([2, 3, 4], -4.0))?;
    let alfven_speed = 5.0 / (4.0 * std::f64::consts::PI).sqrt();
    for (statistic, quantity, expected) in [
        (Statistic::Max, Drift::T.into(), 123.0),
        (Statistic::Min, Quantity::Scalar(Drift::B_Z), -4.0),
        (Statistic::Sum, Drift::B.into(), 120.0),
        (Statistic::Rms, Quantity::Vector(Drift::B), 5.0),
        (Statistic::RmsExp, Drift::B_X.into(), 3f64.exp()),
        (
            Statistic::Max,
            Quantity::AlfvenSpeed(Drift::B, Drift::SPARE),
            alfven_speed,
        ),
    ] {
        let found = sim.reduce(statistic, quantity)?;
        assert!((found - expected).abs() < 1e-13, "{statistic:?}: {found}");
    }
    Ok(())
}

#[test]
fn errors_are_values_and_the_simulation_goes_on() -> Result<()> {
    let mut sim = started()?;
    let misshapen = sim.write(Drift::T, &Array3::zeros([1, 1, 1]));
    assert!(matches!(misshapen, Err(Error::Invalid(text)) if text.contains('T')));
    assert!(
        sim.run(Drift::broken)
            .unwrap_err()
            .to_string()
            .contains("unset")
    );
    assert!(sim.read_part(Drift::T, [0..9, 0..1, 0..1]).is_err());
    assert!(sim.set(Drift::copies, 2).is_err());
    sim.run(Drift::step)?;
    assert_eq!(sim.read(Drift::T)?, drifted(1));

    let missing = builder().conf_file("missing.conf").build().unwrap_err();
    let Error::Io { action, source } = &missing else {
        panic!("{missing}")
    };
    assert!(action.contains("missing.conf") && source.kind() == std::io::ErrorKind::NotFound);
    let _: Box<dyn std::error::Error + Send + Sync> = missing.into();
    Ok(())
}

#[test]
fn a_simulation_moves_to_another_thread() -> Result<()> {
    let mut sim = started()?;
    let thread = std::thread::spawn(move || sim.run(Drift::step).and_then(|()| sim.read(Drift::T)));
    assert_eq!(thread.join().unwrap()?, drifted(1));
    Ok(())
}
