//! The generator as a build script sees it. `alfven-dsl` has the tests that compile and run its output.

use crate::{Build, Error, Precision};
use quote::ToTokens;
use std::fs;
use syn::{Expr, ImplItem, ImplItemConst, Item};
use tempfile::TempDir;

const MODEL: &str = r#"
#include "units.h"
hostdefine LAYERS (2 + 1)

enum Limiter { MINMOD, SUPERBEE = 4, DEFAULT = 4 }
struct Probe { int3 at  real type }

// Temperature, in K. T[i] < 1e4.
Field T
Field t, self
Field3 B
Profile<Z> mean
gmem real table[AC_ngrid.x]
Probe probe
Limiter limiter = MINMOD
run_const bool match = true
input real dt // Set before each step.
global output real hottest

Kernel step(real weight, Field target) {
    write(target, T * weight * KELVIN)
    reduce_max(T, hottest)
}
BoundConds walls { periodic(BOUNDARY_XYZ) }
ComputeSteps advance(walls) { step(dt, t) }
"#;

fn project(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

/// The Rust text, and what Cargo is told, with the project's folder shown as `ROOT`.
fn run(build: Build, root: &TempDir) -> Result<(String, String), Error> {
    let (file, instructions) = build.write(root.path(), root.path())?;
    let instructions = instructions
        .join("\n")
        .replace(root.path().to_str().unwrap(), "ROOT");
    Ok((fs::read_to_string(file).unwrap(), instructions))
}

/// Without the compiled code, which has snapshots of its own, and all that depends on the prelude.
fn outline(rust: &str) -> String {
    let mut file = syn::parse_file(rust).unwrap();
    let Item::Mod(module) = &mut file.items[0] else {
        panic!("the module comes first")
    };
    let items = &mut module.content.as_mut().unwrap().1;
    items.retain(|item| !matches!(item, Item::Const(_) | Item::Fn(_)));
    items.retain(|item| !item.to_token_stream().to_string().contains(" Ac"));
    let Item::Impl(handles) = &mut items[1] else {
        panic!("the handles follow the type")
    };
    for handle in &mut handles.items {
        if let ImplItem::Const(ImplItemConst {
            expr: Expr::Call(maker),
            ..
        }) = handle
        {
            maker.args[0] = syn::parse_quote!(_);
        }
    }
    prettyplease::unparse(&file)
}

#[test]
fn a_model_becomes_handles_and_types() {
    let root = project(&[
        ("model.ac", MODEL),
        ("headers/units.h", "#define KELVIN SCALE"),
    ]);
    let build = Build::new("Star", "model.ac")
        .include("headers")
        .define("SCALE=2.0");
    let (rust, _) = run(build.precision(Precision::F32), &root).unwrap();
    insta::assert_snapshot!(outline(&rust));
    assert!(rust.contains(".entry") && !rust.contains("unsafe"));
    assert!(
        !rust.contains(root.path().to_str().unwrap()),
        "the build's folder is in the program"
    );
}

#[test]
fn cargo_watches_all_that_was_read() {
    let model = "#include \"parts\"\n#include \"$ALFVEN_UNSET/stdlib/bc.h\"";
    let root = project(&[
        ("model.ac", model),
        ("parts/a.h", "Field T"),
        ("run.conf", ""),
    ]);
    let (_, instructions) = run(Build::new("M", "model.ac").conf("run.conf"), &root).unwrap();
    insta::assert_snapshot!(instructions, @"
    rerun-if-changed=ROOT/model.ac
    rerun-if-changed=ROOT/parts
    rerun-if-changed=ROOT/parts/a.h
    rerun-if-changed=ROOT/run.conf
    rerun-if-env-changed=AC_HOME
    rerun-if-env-changed=ALFVEN_UNSET
    ");
}

#[test]
fn a_fault_names_its_place() {
    let root = project(&[
        ("good.ac", "real dt"),
        ("bad.ac", "Field T\nKernel k() { write(T, oops) }"),
        ("bad.conf", "\ndt = fast"),
    ]);
    for (build, words) in [
        (Build::new("M", "bad.ac"), ["bad.ac:2:23", "write(T, oops)"]),
        (Build::new("M", "absent.ac"), ["cannot read", "absent.ac"]),
        (
            Build::new("M", "good.ac").conf("bad.conf"),
            ["bad.conf:2", "dt"],
        ),
        (
            Build::new("M", "good.ac").conf("absent.conf"),
            ["cannot read", "absent.conf"],
        ),
        (
            Build::new("my model", "good.ac"),
            ["`my model`", "Rust type"],
        ),
    ] {
        let message = run(build, &root).unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[test]
fn the_handles_of_fields_follow_the_order_that_the_conf_gives() {
    let model = "run_const int first = -1  Field A  field_order(first) Field B";
    let root = project(&[("m.ac", model), ("m.conf", "first = 0")]);
    let (rust, _) = run(Build::new("M", "m.ac").conf("m.conf"), &root).unwrap();
    let rust = rust.replace(char::is_whitespace, "");
    assert!(rust.contains("constB:::alfven::Field<Self>=::alfven::__private::field(0)"));
}
