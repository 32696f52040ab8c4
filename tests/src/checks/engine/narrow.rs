//! Fields that are stored in 32 or 16 bits.

use super::{Check, Sim, Verdict, advance, assert_refused, on_ranks, read, set_up, tabulate};
use crate::cases::{Fields, start};
use crate::simulated::Simulated;
use alfven::__private::Dynamic;
use alfven::ndarray::{Array2, Array3};
use alfven::{Builder, Device, Faces, Parity, Quantity, Region, Run, Statistic, Wire};
use alfven_codegen::ptx::Preference;
use alfven_ir::{Scalar, Type};

pub fn checks() -> Vec<Check> {
    checks![
        each_field_takes_the_memory_of_its_width,
        copies_round_once_and_widen_exactly,
        a_host_program_fills_and_measures_them_as_it_does_reals,
        transforms_round_only_their_results,
        a_solve_is_as_exact_as_its_field_allows,
        samples_are_those_of_the_same_numbers_in_reals,
        rays_and_shear_cross_ranks_in_narrow_fields,
        fused_marches_give_the_bits_of_rounded_reals,
    ]
}

const CONF: &str = "AC_ngrid = {7,6,5}; AC_ds = {0.5,1,2}";
const NARROW: [(&str, Type); 2] = [("S", Type::F32), ("H", Type::F16)];
const MODEL: &str = "
    hostdefine STENCIL_ORDER (2)
    Field D, RE, IM
    single_precision Field S, S_RE
    half_precision Field H, H_IM
    BoundConds box { periodic(BOUNDARY_XYZ) }
    ComputeSteps forward(box) { fft_forward(RE, IM, D)  fft_forward(S_RE, H_IM, H) }
    ComputeSteps backward(box) { fft_backward(D, RE, IM)  fft_backward(S, S_RE, H_IM) }";

fn rounded(values: &Array3<f64>, ty: Type) -> Array3<f64> {
    values.mapv(|value| Scalar::from(value).convert(ty).as_f64())
}

fn noise(region: Region) -> Array3<f64> {
    tabulate(region, |[x, y, z]| {
        ((1 + x + 10 * y + 100 * z) as f64).sin()
    })
}

fn write(sim: &mut Sim, name: &str, values: &Array3<f64>) -> alfven::Result<()> {
    sim.write(sim.field(name)?, values)
}

/// On the device, and where that is no GPU on simulated PTX too.
fn on_each_back_end(
    device: Device,
    ranks: &[usize],
    program: impl Fn(&mut Sim) -> Verdict + Sync,
) -> Verdict {
    let builder = set_up(MODEL, CONF, device)?;
    on_ranks(&builder, ranks, &program)?;
    if device == Device::Cuda {
        return Ok(());
    }
    let simulated = || Box::new(Simulated::new(90, Preference::Tuned, 0)) as _;
    on_ranks(&builder.custom_backend(simulated), &[1], &program)
}

fn each_field_takes_the_memory_of_its_width(device: Device) -> Verdict {
    let bytes = |declarations: &str| -> Verdict<f64> {
        let model = format!("hostdefine STENCIL_ORDER (2)\n{declarations}");
        let mut sim = set_up(&model, "AC_ngrid = {62,14,14}", device)?.build()?;
        let values = noise(sim.interior());
        for (_, field) in sim.fields() {
            sim.write(field, &values)?;
        }
        Ok(sim.memory_in_use() as f64)
    };
    let real = bytes("Field A")?;
    for (declarations, reals) in [
        ("single_precision Field A", 0.5),
        ("half_precision Field A", 0.25),
        (
            "Field A\nsingle_precision Field B\nhalf_precision Field C",
            1.75,
        ),
        (
            "run_const AcPrecision p = AC_HALF_PRECISION\nprecision(p) Field A",
            0.25,
        ),
        // It may change during the run.
        (
            "AcPrecision p = AC_HALF_PRECISION\nprecision(p) Field A",
            1.0,
        ),
    ] {
        let found = bytes(declarations)? / real;
        assert!((found - reals).abs() < 0.01, "{declarations}: {found}");
    }
    Ok(())
}

fn copies_round_once_and_widen_exactly(device: Device) -> Verdict {
    on_each_back_end(device, &[1, 2], |sim| {
        let (interior, own, wide) = (sim.interior(), sim.subdomain(), sim.field("D")?);
        let mut values = noise(interior);
        // By way of an f32 it would become 1.
        values[[0, 0, 0]] = (1.0 + 0.5f64.powi(11)).next_up();
        for (name, ty) in NARROW {
            let (field, expected) = (sim.field(name)?, rounded(&values, ty));
            sim.write(field, &values)?;
            assert_eq!(sim.read(field)?, expected);
            sim.copy(field, interior, wide, interior)?;
            assert_eq!(sim.read(wide)?, expected);

            let (stream, mut buffer) = (sim.create_stream()?, sim.host_buffer(own.shape())?);
            buffer.view_mut().assign(&-noise(own));
            let transfer = sim.on(stream).write(field, own, buffer)?;
            let buffer = sim.wait(transfer)?;
            let transfer = sim.on(stream).read(field, own, buffer)?;
            assert_eq!(sim.wait(transfer)?.view(), rounded(&-noise(own), ty));

            let mut plane = interior;
            plane.end[2] = plane.start[2] + 1;
            let mut next = plane;
            (next.start[2], next.end[2]) = (plane.end[2], plane.end[2] + 1);
            sim.write(wide, &noise(interior))?;
            sim.copy(wide, plane, field, next)?;
            assert_eq!(sim.read_part(field, next)?, rounded(&noise(plane), ty));
            sim.write(field, &values)?;
        }
        assert_eq!(read(sim, "H")?[[0, 0, 0]], 1.0 + 0.5f64.powi(10));
        Ok(())
    })
}

fn a_host_program_fills_and_measures_them_as_it_does_reals(device: Device) -> Verdict {
    on_each_back_end(device, &[1, 3], |sim| {
        for (name, ty) in NARROW {
            let (fields, padded) = ([sim.field("D")?, sim.field(name)?], sim.padded());
            let values = rounded(&noise(sim.interior()), ty);
            fields
                .iter()
                .try_for_each(|&field| sim.write(field, &values))?;
            sim.fill_periodic(&fields, padded)?;
            sim.fill_mirrored(&fields, Faces::Z, Parity::Antisymmetric, padded)?;
            assert_eq!(
                sim.read_part(fields[0], padded)?,
                sim.read_part(fields[1], padded)?
            );

            let [wide, narrow] = fields;
            for (of_reals, mixed) in [
                (Quantity::Scalar(wide), Quantity::Scalar(narrow)),
                (
                    Quantity::Vector([wide; 3]),
                    Quantity::Vector([narrow, wide, narrow]),
                ),
            ] {
                assert_eq!(
                    sim.reduce(Statistic::Rms, of_reals)?,
                    sim.reduce(Statistic::Rms, mixed)?
                );
            }
            let mut probes =
                sim.probes(&fields, &[[0.25, 2.5, 1.0], [6.5, 5.5, 4.5]], Wire::Exact)?;
            let readings = sim.sample(&mut probes)?;
            assert_eq!(readings.column(0), readings.column(1));
            sim.deposit(&mut probes, &Array2::from_elem([2, 2], 0.3))?;
            assert_eq!(sim.read(narrow)?, rounded(&sim.read(wide)?, ty));
        }
        Ok(())
    })
}

fn transforms_round_only_their_results(device: Device) -> Verdict {
    on_ranks(&set_up(MODEL, CONF, device)?, &[1, 2], |sim| {
        let values = rounded(&noise(sim.interior()), Type::F16);
        ["D", "H"]
            .iter()
            .try_for_each(|name| write(sim, name, &values))?;
        advance(sim, "forward", 1)?;
        for (wide, narrow, ty) in [("RE", "S_RE", Type::F32), ("IM", "H_IM", Type::F16)] {
            let expected = rounded(&read(sim, wide)?, ty);
            assert_eq!(read(sim, narrow)?, expected);
            write(sim, wide, &expected)?;
        }
        advance(sim, "backward", 1)?;
        assert_eq!(read(sim, "S")?, rounded(&read(sim, "D")?, Type::F32));
        Ok(())
    })
}

fn a_solve_is_as_exact_as_its_field_allows(device: Device) -> Verdict {
    let model = r#"
        hostdefine STENCIL_ORDER (2)
        #include "stdlib/bc.h"
        Field D
        single_precision Field S
        half_precision Field H
        BoundConds box { periodic(BOUNDARY_XY)  ac_const_bc(BOUNDARY_Z, D, 0.0)  ac_const_bc(BOUNDARY_Z, S, 0.0) }
        ComputeSteps both(box) { solve_poisson(D, H, 1e-9)  solve_poisson(S, H, 1e-5) }
        ComputeSteps too_exact(box) { solve_poisson(S, H, 1e-12) }"#;
    let conf = format!("{CONF}; AC_periodic_grid = {{True,True,False}}");
    let sim = &mut set_up(model, &conf, device)?.build()?;
    let source = noise(sim.interior());
    write(sim, "H", &source)?;
    advance(sim, "both", 1)?;
    let (wide, narrow) = (read(sim, "D")?, read(sim, "S")?);
    let size = |values: Array3<f64>| values.fold(0f64, |most, value| most.max(value.abs()));
    assert!(size(&wide - narrow) < 1e-4 * size(wide));
    assert_refused(
        advance(sim, "too_exact", 1),
        &["`S` does not converge", "stored in f32"],
    );
    Ok(())
}

/// A precision that is no `run_const` rounds as it says, in a field of reals. That makes it a judge.
fn with_judge(model: &str, conf: &str, device: Device) -> Verdict<[Builder<Dynamic>; 2]> {
    let declared = |qualifier: &str, device| {
        let head = format!(
            "{qualifier} AcPrecision single = AC_SINGLE_PRECISION, halved = AC_HALF_PRECISION\n"
        );
        set_up(&(head + model), conf, device)
    };
    Ok([
        declared("run_const", device)?,
        declared("", Device::Reference)?,
    ])
}

fn samples_are_those_of_the_same_numbers_in_reals(device: Device) -> Verdict {
    let model = "
        hostdefine STENCIL_ORDER (2)
        precision(halved) Field H
        Kernel mark() { write(H, rand_uniform()) }
        Kernel mix() { write(H, 0.7 * H + 0.3 * neighbour(H, 1, 0, -1)) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(box) { mark() }
        ComputeSteps step(box) { mix() }";
    let sampled = |builder: &Builder<Dynamic>, ranks| -> Verdict<Vec<Vec<u8>>> {
        let folder = tempfile::tempdir()?;
        let [points, out] = ["points", "out"].map(|name| folder.path().join(name));
        std::fs::write(&points, "1.1,2.5,3\n")?;
        let run = Run::new()
            .steps(2)
            .out(&out)
            .probe("H", points)
            .slice("H", 'y', Some(2));
        let run = run.project("H", [0.0, 0.0, 1.0]).spectrum("H");
        on_ranks(builder, &[ranks], |sim| Ok(run.execute(sim).map(drop)?))?;
        let files = ["probes/H", "slices/H.y2", "projections/H.z", "spectra/H"];
        let data = |file: &&str| super::samples::data(&out.join(format!("{file}.npy")));
        files.iter().map(data).collect()
    };
    let [narrow, judge] = with_judge(model, CONF, device)?;
    assert_eq!(sampled(&narrow, 2)?, sampled(&judge, 1)?);
    Ok(())
}

fn rays_and_shear_cross_ranks_in_narrow_fields(device: Device) -> Verdict {
    let model = "
        hostdefine STENCIL_ORDER (2)
        precision(halved) Field LIGHT
        precision(single) Field FOG
        Raytrace (+1, 0, +1) sun
        Kernel mark() { write(LIGHT, rand_uniform())  write(FOG, rand_uniform()) }
        Kernel drift() { write(FOG, 0.6 * neighbour(FOG, 1, 0, 0) + 0.3 * neighbour(LIGHT, -1, 1, 0)) }
        Kernel shine() { write(LIGHT, incoming_sun(LIGHT) * exp(-0.1 * FOG)) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(box) { mark() }
        ComputeSteps step(box) { drift()  shine() }";
    let [plain, rounding] = with_judge(model, CONF, device)?;
    let [sheared, _] = with_judge(
        model,
        &format!("{CONF}; AC_shear = True; AC_shear_delta_y = 1.3"),
        device,
    )?;
    // Only a narrow field rounds the ghosts that shear interpolates.
    let interpreted = sheared.clone().device(Device::Reference);
    for (narrow, judge) in [(plain, rounding), (sheared, interpreted)] {
        let expected = Fields::after(judge, 2)?;
        on_ranks(&narrow, &[1, 4], |sim| {
            advance(sim, "init", 1)?;
            advance(sim, "step", 2)?;
            expected.require_same("narrow", Fields::of(sim))
        })?;
    }
    Ok(())
}

fn fused_marches_give_the_bits_of_rounded_reals(device: Device) -> Verdict {
    let elastic = include_str!("../../../../benchmarks/workloads/elastic/model.ac");
    let single = format!("#define STORAGE precision(single)\n{elastic}");
    let mixed = (single.replace("STORAGE Field VX", "Field VX"))
        .replace("STORAGE Field SXX", "precision(halved) Field SXX");
    for (model, size, schedule) in [
        (
            &single,
            "20,6,5",
            "march:threads=8x8,points=4x1,keep=column,queue=true,stream=shared,fuse=1",
        ),
        (
            &mixed,
            "13,5,6",
            "march:threads=16x8,points=2x1,stream=shared,tight=true,ahead=2,fuse=1",
        ),
        (
            &single,
            "40,5,4",
            "march:threads=16x4,points=1x3,keep=column,stream=early,tight=true,fuse=1",
        ),
    ] {
        let conf = format!("AC_ngrid = {{{size}}}; AC_ds = {{1.0,1.1,0.9}}");
        let [narrow, judge] = with_judge(model, &conf, device)?;
        let preference: Preference = schedule.parse()?;
        let mut sim = start(match device {
            Device::Cuda => narrow.schedule(schedule),
            _ => narrow.custom_backend(move || Box::new(Simulated::new(90, preference.clone(), 0))),
        })?;
        advance(&mut sim, "step", 2)?;
        Fields::after(judge, 2)?.require_same(schedule, Fields::of(&mut sim))?;
        let reports = sim.kernel_reports(sim.steps("step")?)?;
        assert!(
            reports.iter().any(|call| call.schedule == "fused"),
            "{reports:#?}"
        );
    }
    Ok(())
}
