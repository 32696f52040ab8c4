//! Astaroth's stock program.

use super::{Check, Verdict, on_ranks, set_up_in};
use crate::simulated::Simulated;
use alfven::__private::Dynamic;
use alfven::{Builder, Device, Run};
use alfven_codegen::ptx::Preference;
use alfven_ir::Precision;
use std::fs;

pub fn checks() -> Vec<Check> {
    checks![its_files_have_the_same_bits_on_any_device_and_ranks]
}

const MODEL: &str = concat!("#define LSHOCK\n", include_str!("../../../stock/model.ac"));
const CONF: &str = include_str!("../../../stock/run.conf");
const LAST_SLICE: &str =
    "output-slices/step_000000000006/VTXBUF_UUY-segment-at_0_0_2-dims_6_4-step_000000000006.slice";

fn written(builder: &Builder<Dynamic>, ranks: usize) -> Verdict<[Vec<u8>; 2]> {
    let out = tempfile::tempdir()?;
    let run = Run::new().init("randomize").out(out.path());
    let run = run.astaroth_format();
    on_ranks(builder, &[ranks], |sim| Ok(run.execute(sim).map(drop)?))?;
    let [series, slice] = ["timeseries.ts", LAST_SLICE].map(|it| fs::read(out.path().join(it)));
    Ok([series?, slice?])
}

fn its_files_have_the_same_bits_on_any_device_and_ranks(device: Device) -> Verdict {
    for (precision, ranks) in [(Precision::F64, 1), (Precision::F32, 2)] {
        let judge = set_up_in(precision, MODEL, CONF, Device::Reference)?;
        let wanted = written(&judge, 1)?;
        assert_eq!(wanted[1].len(), 6 * 4 * precision.bytes());
        assert_eq!(written(&judge.clone().device(device), ranks)?, wanted);
        if device != Device::Cuda && ranks == 1 {
            let simulated = || Box::new(Simulated::new(90, Preference::Tuned, 0)) as _;
            assert_eq!(written(&judge.custom_backend(simulated), 1)?, wanted);
        }
    }
    Ok(())
}
