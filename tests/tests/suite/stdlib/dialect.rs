//! A 2.x model gives what the same equations give in today's language.

use super::{PERIODIC, Run, assert_near, assert_refused};

const OLD: &str = "
    #include <stdderiv.h>
    uniform Scalar AC_dt;
    uniform ScalarField H, UX, UY, UZ, IDLE;

    Preprocessed Scalar twist(in ScalarField a) {
        return derxz(vertexIdx, a) + deryy(vertexIdx, a) + derx((int3){vertexIdx.x, vertexIdx.y - 1, vertexIdx.z}, a);
    }

    in ScalarField h(H);
    in VectorField u(UX, UY, UZ);
    out ScalarField out_h(H);
    out VectorField out_u(UX, UY, UZ);

    Kernel void solve() {
        out_h = rk3(out_h, h, twist(h) - divergence(u), AC_dt);
        out_u = rk3(out_u, u, mul(stress_tensor(u), gradient(h)) + AC_dsmin * laplace_vec(u), AC_dt);
    }";

const NEW: &str = "
    #include \"operators.h\"
    #include \"integrators.h\"
    Field H, UX, UY, UZ, IDLE
    const Field3 U = {UX, UY, UZ}
    Stencil below { [0][-1][-3] = -1, [0][-1][-2] = 9, [0][-1][-1] = -45, [0][-1][1] = 45, [0][-1][2] = -9, [0][-1][3] = 1 }
    Kernel solve(int s) {
        write(H, rk3(H, derxz(H) + deryy(H) + below(H) / (60 * AC_ds.x) - divergence(U), s, 0.01))
        write(U, rk3(U, traceless_rateof_strain(U) * gradient(H) + 0.5 * laplace(U), s, 0.01))
    }
    ComputeSteps step(sides) { solve(0) solve(1) solve(2) }";

const OLD_CONF: &str =
    "AC_nx = 6\nAC_ny = 5\nAC_nz = 4\nAC_dsx = 0.7\nAC_dsy = 0.5\nAC_dsz = 0.9\nAC_dt = 0.01";
const FIELDS: [&str; 4] = ["H", "UX", "UY", "UZ"];

fn after_three_steps(model: &str, conf: &str) -> Run {
    let mut run = Run::new(model, conf, &[]);
    let mut rng = fastrand::Rng::with_seed(2);
    for name in FIELDS.into_iter().chain(["IDLE"]) {
        let noise = ndarray::Array3::from_shape_simple_fn((4, 5, 6), || rng.f64());
        run.0.write(run.0.field(name).unwrap(), &noise).unwrap();
    }
    run.advance(3);
    run
}

#[test]
fn the_fixed_step_runs_three_stages_and_swaps_every_field() {
    let mut old = after_three_steps(OLD, OLD_CONF);
    let mut new = after_three_steps(
        &format!("{NEW} {PERIODIC}"),
        "AC_ngrid = {6, 5, 4}\nAC_ds = {0.7, 0.5, 0.9}",
    );
    for name in FIELDS {
        ndarray::Zip::from(&old.read(name))
            .and(&new.read(name))
            .for_each(|&old, &new| assert_near(name, old, new, 1e-13));
    }
    // Nine swaps leave a field that nothing writes showing its other buffer.
    assert_eq!(old.read("IDLE").sum(), 0.0);
    assert!(new.read("IDLE").sum() > 0.0);
}

#[test]
fn walls_are_refused_rather_than_ignored() {
    assert_refused(
        OLD,
        &format!("{OLD_CONF}\nAC_bc_type_bot_z = 1"),
        "a 2.x model is periodic",
    );
}

#[test]
fn every_type_may_be_a_parameter_a_local_and_a_result() {
    let model = "
        #include <stdderiv.h>
        uniform ScalarArray low, high;
        uniform ScalarField H, X, Y, Z;
        Device Scalar at(const ScalarArray table, int k) { return table[k]; }
        Device ScalarArray second(ScalarArray a, ScalarArray b) { ScalarArray c = a; c = b; return c; }
        Preprocessed Scalar here(in ScalarField a, ScalarArray table) { return a[vertexIdx] + table[0]; }
        Device ScalarField twice(ScalarField x) { ScalarField two = 2; return x * 3 / two * 4 / 3; }
        Device VectorField spread(VectorField v, Scalar w[2]) { return (VectorField){w[0], w[1], v.z}; }
        Device Complex turn(Complex z) { Complex i = (Complex){0.0, 1.0}; return z * i; }
        Device Matrix same(Matrix m) { return m; }
        in ScalarField h(H);
        out ScalarField out_h(H);
        out VectorField out_v(X, Y, Z);
        Kernel void solve() {
            const ScalarArray table = second(low, high);
            out_h = at(table, 1) + twice(at(low, 1)) + 0.0 * here(h, low);
            Scalar w[] = {turn((Complex){0.0, 5.0}).x, 6.0};
            const VectorField v = (Vector){0.0, 0.0, 7.0};
            Matrix m;
            m.row[0].x = 1.0; m.row[1].y = 1.0; m.row[2].z = 1.0;
            out_v = mul(same(m), spread(v, w));
        }";
    let conf =
        "AC_ngrid = {2, 1, 1}\nlow = [1, 2, 3, 4, 5, 6, 7, 8]\nhigh = [0, 100, 0, 0, 0, 0, 0, 0]";
    let mut run = Run::new(model, conf, &["step"]);
    let found = ["H", "X", "Y", "Z"].map(|name| run.read(name)[[0, 0, 0]]);
    assert_eq!(found, [104.0, -5.0, 6.0, 7.0]);
}
