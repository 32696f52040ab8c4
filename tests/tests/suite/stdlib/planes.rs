//! The planes of `math/planes` recover the gradient of a linear function from a crooked mesh.

use super::{Run, assert_near, probe};

#[test]
fn planes_give_the_gradient_of_a_linear_function() {
    let head = "hostdefine STENCIL_ORDER 2
        #include \"math\"
        Field X, Y, F
        const real3 slope = real3(2.0, -3.0, 5.0)
        const real3 p = real3(1.0, 0.5, 0.0), q = real3(-0.25, 2.0, 1.0), r = real3(0.5, 0.25, 3.0)
        point(v) { return real4(v.x, v.y, v.z, dot(slope, v)) }
        flat(v) { return real3(v.x, v.y, slope.x * v.x + slope.y * v.y) }
        off_by(v) { return norm(v - slope) }
        unscaled() {
            return real3(Plane_x_coefficient(point(p), point(q), point(r), cross(r, q)),
                         Plane_y_coefficient(point(p), point(q), point(r), cross(r, q)),
                         Plane_z_coefficient(point(p), point(q), point(r), cross(r, q)))
        }";
    let setup = "x = vertexIdx.x + 0.4 * rand_uniform()  y = vertexIdx.y + 0.4 * rand_uniform()
        write(X, x)  write(Y, y)  write(F, 1.0 + slope.x * x + slope.y * y)";
    let (volume, area) = (6.375, 2.125);
    let cases = [
        ("TetrahedronVolume(p, q, r)", volume),
        (
            "dot(GetNormal(point(p), point(q), point(r)), point(p + q - r))",
            0.0,
        ),
        (
            "off_by(PlaneCoefficients(point(p), point(q), point(r)))",
            0.0,
        ),
        ("off_by(unscaled() / TetrahedronVolume(r, q, p))", 0.0),
        ("Plane_x_coefficient(flat(p), flat(q))", 2.0 * area),
        ("Plane_y_coefficient(flat(p), flat(q))", -3.0 * area),
        (
            "PlaneCoeffients_without_inv(flat(p), flat(q)).y",
            -3.0 * area,
        ),
        ("get_first_order_derivatives(X, Y, F).x", 2.0),
        ("get_first_order_derivatives(X, Y, F).y", -3.0),
        (
            "diff_left(F) - 2.0 * diff_left(X) + 3.0 * diff_left(Y)",
            0.0,
        ),
        (
            "round(diff_right(X) + 2.0 * round(diff_up(Y)) - 4.0 * round(diff_down(Y)))",
            7.0,
        ),
    ];
    let model = probe(head, setup, &cases.map(|(text, _)| text));
    let mut run = Run::new(&model, "AC_ngrid = {3, 3, 1}", &["step"]);
    for (at, (text, expected)) in cases.into_iter().enumerate() {
        let actual = run.read(&format!("OUT_{at}"))[[0, 1, 1]];
        assert_near(text, actual, expected, 1e-12);
    }
}
