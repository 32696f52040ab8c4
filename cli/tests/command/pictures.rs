//! `alfven plot`.

use crate::Desk;
use std::fs::File;
use std::io::BufReader;

/// Dark at the low end of y and z, and growing with each step.
const RAMP: &str = "
Field F[2]
Kernel grow() { write(F[1], F[1] + (globalVertexIdx.y - AC_nmin.y) + (globalVertexIdx.z - AC_nmin.z)) }
BoundConds box { periodic(BOUNDARY_XYZ) }
ComputeSteps step(box) { grow() }
";

fn desk_after_run(size: &str) -> Desk {
    let desk = Desk::new();
    desk.write("m.ac", RAMP);
    desk.succeeds(&format!(
        "run m.ac --set AC_ngrid={size} --steps 3 --every 1 --backend reference --out out"
    ));
    desk
}

/// The width of a picture, and its pixels.
fn picture(desk: &Desk, options: &str) -> (usize, Vec<[u8; 3]>) {
    desk.succeeds(&format!("plot {options} --out p.png"));
    let mut reader = png::Decoder::new(BufReader::new(File::open(desk.path("p.png")).unwrap()))
        .read_info()
        .unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width;
    (width as usize, bytes.as_chunks().0.to_vec())
}

#[test]
fn a_slice_has_its_second_axis_upwards() {
    let desk = desk_after_run("{3,3,3}");
    let (width, pixels) = picture(&desk, "out/latest F[1] --slice z=0 --colours grey");
    assert_eq!(
        [150, 350, 550].map(|row| pixels[row * width + 350][0]),
        [255, 128, 0]
    );
    let (width, pixels) = picture(&desk, "out F_1 --slice x --colours grey --range 0,24");
    assert_eq!(
        [150, 550].map(|column| pixels[150 * width + column][0]),
        [64, 128]
    );
}

#[test]
fn a_spherical_slice_is_a_wedge_with_its_pole_upwards() {
    let desk = Desk::new();
    desk.write("m.ac", RAMP);
    desk.succeeds(
        "run m.ac --set AC_ngrid={4,3,1} --set AC_ds={1,0.5236,1} --set AC_first_gridpoint={4,0.2618,0} --steps 1 \
         --set AC_coordinate_system=AC_SPHERICAL_COORDINATES --backend reference --out out --slice F:z",
    );
    for source in ["out F_1", "out/slices/F_1.z0.npy"] {
        let (width, pixels) = picture(&desk, &format!("{source} --colours grey --range 0,4"));
        let places = [[150, 200], [400, 330], [550, 600], [150, 600]];
        let shades = places.map(|[column, row]| pixels[row * width + column][0]);
        assert_eq!(shades, [0, 64, 128, 255], "{source}");
    }
}

#[test]
fn a_line_and_the_series_are_charts() {
    let desk = desk_after_run("{1,9,1}");
    let count = |pixels: &[[u8; 3]], curve: usize| {
        pixels
            .iter()
            .filter(|&&pixel| pixel == colorous::CATEGORY10[curve].as_array())
            .count()
    };
    assert!(count(&picture(&desk, "out F_1").1, 0) > 300);
    assert!(count(&picture(&desk, "out/series.csv F_0.max,F_1.max").1, 1) > 300);
}

#[test]
fn an_animation_has_a_frame_for_each_snapshot() {
    let desk = desk_after_run("{4,3,1}");
    let frames = frames(&desk, "out F_1 --smooth");
    assert!(frames.len() == 4 && frames[0] != frames[3]);
}

fn frames(desk: &Desk, options: &str) -> Vec<Vec<u8>> {
    desk.succeeds(&format!("plot {options} --out film/a.gif"));
    let film = gif::Decoder::new(File::open(desk.path("film/a.gif")).unwrap()).unwrap();
    let frames = film.into_iter().map(|frame| frame.unwrap().buffer.to_vec());
    frames.collect()
}

#[test]
fn sampled_slices_are_a_film_and_probes_a_gather_with_time_downwards() {
    let desk = Desk::new();
    desk.write("m.ac", RAMP);
    desk.write(
        "line.csv",
        ["0,0,0\n".repeat(4), "0,1,0\n".repeat(4)].concat(),
    );
    desk.succeeds(
        "run m.ac --set AC_ngrid={9,2,1} --set AC_ds={1,1,1} --set AC_first_gridpoint={0,0,0} --steps 2 \
         --backend reference --out out --slice F:z --probe F_1:line.csv",
    );
    let film = frames(&desk, "out/slices/F_1.z0.npy");
    assert!(film.len() == 3 && film[1] != film[2]);
    let (width, pixels) = picture(&desk, "out/probes/F_1.npy --colours grey");
    let column = |column: usize| [150, 350, 550].map(|row| pixels[row * width + column][0]);
    assert_eq!([200, 550].map(column), [[0, 0, 0], [0, 128, 255]]);
    desk.refuses(
        "plot out/probes/F_1.npy --slice x --out p.png",
        "only a snapshot",
    );
}

#[test]
fn a_power_law_is_a_straight_line_among_the_spectra() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path("out/spectra")).unwrap();
    let shells = Vec::from_iter((0..40).map(f64::from));
    let axes = format!(r#"[{{"name": "k", "positions": {shells:?}}}]"#);
    let layouts = format!(r#"[{{"file": "spectra/U.npy", "element": "F64", "axes": {axes}}}]"#);
    desk.write("out/samples.json", layouts);
    desk.write("out/samples.csv", "step,time\n0,0.0\n");
    let energies = shells.iter().map(|k| (1e-20 / (k * k)).to_le_bytes());
    desk.write("out/spectra/U.npy", crate::npy("<f8", "(1, 40)", energies));
    let (width, pixels) = picture(&desk, "out/spectra/U.npy");
    let is_curve = |pixel: &[u8; 3]| *pixel == colorous::CATEGORY10[0].as_array();
    let height = |column: usize| {
        pixels[column..]
            .iter()
            .step_by(width)
            .position(is_curve)
            .unwrap()
    };
    let [left, middle, right] = [150, 350, 550].map(height);
    assert!(left + 150 < right && (left + right).abs_diff(2 * middle) <= 4);
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let desk = desk_after_run("{3,3,3}");
    desk.refuses("plot out G --out p.png", "it has F_0, F_1");
    desk.refuses("plot out F_1 --slice y=3 --out p.png", "from 0 to 2");
    desk.refuses("plot out F_0 --log --out p.png", "no positive value");
    desk.refuses("plot out F_1 --out p.jpg", ".png");
    desk.refuses(
        "plot out/series.csv energy --out p.png",
        "no column `energy`",
    );
    desk.refuses("plot . F_1 --out p.png", "not a snapshot");
    assert!(!desk.path("p.png").exists());
}
