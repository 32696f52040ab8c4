//! Fourier transforms, whose transposes take every tier.

use super::every_transport;
use super::simulations::{assert_same, model};
use crate::Builder;
use crate::api::Dynamic;

pub(super) fn filtered() -> Builder<Dynamic> {
    let text = "Field F  ComplexField MODES
        Kernel fill() { write(F, rand_uniform()) }
        Kernel turn() { write(MODES, MODES * complex(0.5, globalVertexIdx.y)) }
        BoundConds box { periodic(BOUNDARY_XYZ) }
        ComputeSteps init(box) { fill() }
        ComputeSteps step(box) { fft_forward(MODES, F)  turn()  fft_backward(F, MODES) }";
    model(text, [5, 4, 6])
}

#[test]
fn transforms_have_the_same_bits_on_every_tier() {
    let runs = every_transport().into_iter().map(|choices| (4, choices));
    assert_same(&filtered(), 2, runs);
}
