//! What `alfven emit rust` prints compiles, and gives the interpreter's bits.

use alfven_ir::interpreter::{Address, Effect, Interpreter, Machine, Read};
use alfven_ir::{Routine, Scalar, Type};
use alfven_tests::trial::{self, Trial};
use std::process::Command;

/// Runs a kernel in a world whose numbers are all alike, and prints each that it stores.
const HOST: &str = r#"
struct World(i32);

impl World {
    fn number<T: 'static>(&self, seed: i32) -> T {
        let x = [0.0, -0.0, 1.0, -2.5, 33.0, 3e9, f64::NAN][seed.rem_euclid(7) as usize];
        let all: [Box<dyn std::any::Any>; 5] =
            [Box::new(x != 0.0), Box::new(x as i32), Box::new(x as i64), Box::new(x as f32), Box::new(x)];
        *all.into_iter().find_map(|number| number.downcast().ok()).unwrap()
    }
}

impl Vertex for World {
    fn slot<T: 'static>(&self, _: u32) -> T { self.number(2) }
    fn index(&self, axis: u8) -> i32 { [self.0 % 7, self.0 / 7, 0][axis as usize] }
    fn tap<T: 'static>(&self, _: u32, _: [i8; 3]) -> T { self.number(self.0) }
    fn previous<T: 'static>(&self, _: u32) -> T { self.number(self.0) }
    fn load<T: 'static>(&self, place: Place) -> T {
        let (Place::Field(_, _, [index, ..]) | Place::Array(_, _, index)) = place;
        self.number(index)
    }
    fn store<T: 'static>(&mut self, _: Place, value: T) {
        let value: &dyn std::any::Any = &value;
        macro_rules! show { ($($ty:ty),*) => { $(value.downcast_ref::<$ty>().inspect(|x| println!("{x:?}"));)* } }
        show!(bool, i32, i64, f32, f64);
    }
    fn write<T: 'static>(&mut self, _: u32, _: T) {}
    fn reduce<T: 'static>(&mut self, _: &str, _: u32, _: i32, _: T) {}
    fn print(&mut self, _: &str, _: &[&dyn std::any::Any]) {}
}
"#;

/// The same world for the interpreter.
struct World<'a>(i32, &'a mut String);

impl Machine for World<'_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        let seed = match what {
            Read::Vertex(axis) => return [self.0 % 7, self.0 / 7, 0][usize::from(axis)].into(),
            Read::Load(Address::Field(_, _, [index, ..]) | Address::Array(_, _, index)) => index,
            Read::Slot(_) => 2,
            _ => self.0,
        };
        let numbers = [0.0, -0.0, 1.0, -2.5, 33.0, 3e9, f64::NAN];
        Scalar::from(numbers[seed.rem_euclid(7) as usize]).convert(ty)
    }

    fn apply(&mut self, effect: Effect) {
        if let Effect::Store(_, value) = effect {
            *self.1 += &match value.ty() {
                Type::Bool => format!("{}\n", value.as_bool()),
                Type::Int | Type::Long => format!("{}\n", value.as_i64()),
                Type::F16 | Type::F32 => format!("{:?}\n", value.as_f32()),
                Type::F64 => format!("{:?}\n", value.as_f64()),
            };
        }
    }
}

#[test]
fn emitted_rust_compiles_and_gives_the_bits_of_the_interpreter() {
    let operators = trial::tables()
        .into_iter()
        .filter(|trial| !trial.name.starts_with("functions"));
    // What is emitted for a model reads and writes reals.
    let of_reals = |seed| Trial {
        elements: Vec::new(),
        ..trial::random(seed)
    };
    let trials = operators.chain((0..4).map(of_reals));
    let mut routines: Vec<Routine> = trials.map(|trial| Trial::routine(&trial)).collect();
    let printing = alfven_frontend::Input::text(alfven_tests::checks::print::MODEL);
    let model = alfven_frontend::compile(&printing, &Default::default()).unwrap();
    let model = model.model;
    routines.push(Routine::new(
        "a\nb",
        model.precision,
        &model.kernels[0].body,
    ));

    let (mut calls, mut expected) = (String::new(), String::new());
    for (number, routine) in routines.iter().enumerate() {
        calls += &format!("(0..49).for_each(|at| kernel_{number}(&mut World(at)));\n");
        (0..49).for_each(|at| Interpreter::new(&routine.body).run(&mut World(at, &mut expected)));
    }
    let folder = tempfile::tempdir().unwrap();
    let [source, program] = ["kernels.rs", "kernels"].map(|name| folder.path().join(name));
    let kernels = alfven_codegen::rust::module(&routines);
    std::fs::write(&source, format!("{kernels}{HOST}fn main() {{ {calls} }}")).unwrap();
    let compiled = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "-o"])
        .args([&program, &source])
        .status();
    assert!(compiled.unwrap().success());
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success() && expected.lines().count() > 10_000);
    assert!(String::from_utf8(output.stdout).unwrap() == expected);
}
