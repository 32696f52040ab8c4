//! All that `init` derives follows loaded data, and nothing that it does to them is undone.

use crate::{Desk, npy};

const RUN: &str = "run m.ac --set AC_ngrid={4,1,2} --backend reference --step idle --steps 0";

const MODEL: &str = "
    Field SPEED, MODULUS
    global output real fastest
    Kernel idle() {}
    Kernel lay_down() { write(SPEED, 100.0) }
    Kernel lay_down_both() { speed = 100.0  write(SPEED, speed)  write(MODULUS, speed * speed) }
    Kernel derive_and_lay_down() { write(MODULUS, SPEED * SPEED)  write(SPEED, 100.0) }
    Kernel mask() { write(SPEED, value(SPEED))  if globalVertexIdx.x == AC_nmin.x { write(SPEED, 0.0) } }
    Kernel halve() { write(SPEED, 0.5 * SPEED) }
    Kernel shift() { write(SPEED, neighbour(SPEED, 1, 0, 0)) }
    Kernel derive() { write(MODULUS, SPEED * SPEED) }
    Kernel copy_back() { write(SPEED, value(MODULUS)) }
    Kernel measure() { reduce_max(value(SPEED), fastest) }
    Kernel normalise() { write(MODULUS, SPEED / fastest) }";

const SPEEDS: [f64; 8] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];

fn desk() -> Desk {
    let desk = Desk::with_model(MODEL);
    desk.write(
        "speed.npy",
        npy("<f8", "(2, 4)", SPEEDS.map(f64::to_le_bytes)),
    );
    desk
}

#[test]
fn init_works_on_loaded_data_in_place_of_its_own() {
    let desk = desk();
    let squares = SPEEDS.map(|speed| speed * speed);
    let shifted = [2.0, 3.0, 4.0, 1.0, 6.0, 7.0, 8.0, 5.0];
    for (init, expected) in [
        ("lay_down,derive", [SPEEDS, squares]),
        (
            "lay_down,halve,derive",
            [SPEEDS.map(|v| v / 2.0), squares.map(|v| v / 4.0)],
        ),
        ("derive_and_lay_down", [SPEEDS, squares]),
        (
            "lay_down,mask",
            [[0.0, 2.0, 3.0, 4.0, 0.0, 6.0, 7.0, 8.0], [0.0; 8]],
        ),
        ("lay_down,shift", [shifted, [0.0; 8]]),
        ("lay_down,derive,copy_back", [squares, squares]),
        (
            "lay_down,measure,normalise",
            [SPEEDS, SPEEDS.map(|v| v / 8.0)],
        ),
    ] {
        for machine in ["--ranks 1", "--ranks 2"] {
            desk.succeeds(&format!(
                "{RUN} {machine} --init {init} --load SPEED=speed.npy --out o --overwrite"
            ));
            let found = ["SPEED", "MODULUS"].map(|name| desk.field("o", name));
            assert_eq!(found, expected, "{init} {machine}");
        }
    }
}

#[test]
fn what_cannot_follow_loaded_data_is_noted() {
    let desk = desk();
    let load = format!("{RUN} --load SPEED=speed.npy");
    desk.notes(
        &format!("{load} --init lay_down_both --out o"),
        "also sets `MODULUS`, which will not follow",
    );
    assert_eq!(desk.field("o", "SPEED"), SPEEDS);
    for kernel in ["lay_down", "derive_and_lay_down", "copy_back"] {
        let note = format!("`{kernel}` replaces the loaded `SPEED`");
        desk.notes(&format!("{load} --init derive,{kernel}"), &note);
    }
    desk.notes(
        &format!("{load} --restart o --out next"),
        "`init` does not run",
    );
    desk.refuses(
        &format!("{load} --restart o --out o"),
        "give another folder",
    );
}

#[test]
fn an_integer_is_loaded_exactly_or_refused() {
    let desk = Desk::with_model(
        "Field U  gmem int ints[1]  gmem uint uints[1]  gmem long longs[1]  gmem bool flags[1]
         Kernel idle() {}",
    );
    let load = |name: &str, kind: &str, bytes: [u8; 8]| {
        desk.write("v.npy", npy(kind, "(1,)", [bytes]));
        format!("{RUN} --load {name}=v.npy --out o --overwrite")
    };
    for (name, kind, bytes, value) in [
        ("ints", "<i8", (1i64 << 31).to_le_bytes(), "2147483648"),
        (
            "ints",
            "<u8",
            u64::MAX.to_le_bytes(),
            "18446744073709551615",
        ),
        ("ints", "<f8", 0.5f64.to_le_bytes(), "0.5"),
        ("ints", "<f8", f64::NAN.to_le_bytes(), "NaN"),
        ("uints", "<i8", (-1i64).to_le_bytes(), "-1"),
        ("uints", "<f8", (-1f64).to_le_bytes(), "-1"),
        (
            "longs",
            "<u8",
            (1u64 << 63).to_le_bytes(),
            "9223372036854775808",
        ),
        (
            "longs",
            "<f8",
            1e19f64.to_le_bytes(),
            "10000000000000000000",
        ),
        ("flags", "<i8", 2i64.to_le_bytes(), "2"),
    ] {
        let cause = format!("holds {value}, but the elements of `{name}`");
        desk.refuses(&load(name, kind, bytes), &cause);
    }
    let odd = ((1u64 << 62) + 1).to_le_bytes();
    desk.succeeds(&load("longs", "<u8", odd));
    let saved = std::fs::read(desk.path("o/latest/state/longs.npy")).unwrap();
    assert!(saved.ends_with(&odd));
}
