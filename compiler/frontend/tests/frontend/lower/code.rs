//! The shape of the code that kernels lower to.

use alfven_ir::passes::Steering;
use alfven_ir::{Body, Footprint, KernelId, Model, Op, ParameterId, Routine, Scalar, interpreter};

use super::compiled;

const HEAD: &str = "Field F, G, H  real p  Stencil slope { [0][0][-1] = -p, [0][0][1] = p }\n";

fn model(text: &str) -> Model {
    compiled(&format!("{HEAD}{text}")).model
}

fn body(text: &str) -> Body {
    let model = model(text);
    model[KernelId::named(&model, "k").unwrap()].body.clone()
}

/// The body for a launch at which every argument and parameter is `number`.
fn specialised(body: &Body, number: i32) -> Body {
    let steering = Steering::of(body);
    let decisions = interpreter::results(&steering.host, &mut |_, ty| {
        Scalar::from(number).convert(ty)
    });
    steering.specialise(body, &decisions)
}

fn count(body: &Body, test: impl Fn(&Op) -> bool) -> usize {
    body.insts.iter().filter(|inst| test(&inst.op)).count()
}

fn always_writes(body: &Body) -> bool {
    let guards: Vec<_> = Footprint::of(body)
        .fields
        .iter()
        .filter_map(|field| field.write)
        .collect();
    !guards.is_empty()
        && guards
            .iter()
            .all(|&guard| body.constant(guard) == Some(true.into()))
}

#[test]
fn a_write_in_every_arm_has_a_true_guard() {
    for kernel in [
        "Kernel k() { if F < 0 write(G, 1) else if F < 1 write(G, 2) else if p > 0 write(G, 3) else write(G, 4) }",
        "Kernel k() { write(G, 0) if F < 0 { if H < 0 { write(G, 1) } } }",
        "f() { if F < 0 { write(G, 1) return 0 } if H < 0 { write(G, 2) return 0 } write(G, 3) } Kernel k() { f() }",
        "Kernel k() { for i in 0:3 { if F < i { break } } write(G, 1) }",
    ] {
        assert!(always_writes(&body(kernel)), "{kernel}");
    }
}

#[test]
fn a_stencil_is_summed_once_however_often_it_is_named() {
    let once = body("Kernel k() { s = slope(F) write(G, s * s) }");
    assert_eq!(
        body("Kernel k() { write(G, slope(F) * slope(F)) }")
            .insts
            .len(),
        once.insts.len()
    );
    assert_eq!(Footprint::of(&once).tap_count(), 2);
}

#[test]
fn specialising_leaves_only_the_field_that_an_argument_names() {
    let generic = body("Kernel k(Field f) { write(f, slope(f)) }");
    assert_eq!(Footprint::of(&generic).fields.len(), 3);
    let special = specialised(&generic, 1);
    let fields: Vec<_> = Footprint::of(&special)
        .fields
        .iter()
        .map(|used| used.field.0)
        .collect();
    assert_eq!(fields, [1]);
    assert!(always_writes(&special));
}

#[test]
fn an_index_into_fields_has_only_those_fields_as_candidates() {
    let generic = body("Field C[2] Kernel k(int n) { write(C[n], C[n] + 1) }");
    let fields: Vec<_> = Footprint::of(&generic)
        .fields
        .iter()
        .map(|used| used.field.0)
        .collect();
    assert_eq!(fields, [3, 4]);
}

#[test]
fn a_choice_of_the_host_is_resolved_even_inside_a_branch_on_data() {
    let generic = body(
        "pick() { if p > 0 { return 1.0 } return slope(H) } Kernel k() { x = 0.0 if F > 0 { x = pick() } write(G, x) }",
    );
    assert_eq!(Footprint::of(&specialised(&generic, 1)).tap_count(), 1);
    assert_eq!(Footprint::of(&specialised(&generic, 0)).tap_count(), 3);
}

#[test]
fn a_loop_over_a_parameters_worth_of_fields_unrolls_when_specialised() {
    let generic = body("int n Kernel k() { for i in 0:n { write(Field(i), slope(Field(i))) } }");
    assert_eq!(count(&generic, |op| *op == Op::Loop), 1);
    let special = specialised(&generic, 2);
    assert_eq!(count(&special, |op| *op == Op::Loop), 0);
    assert_eq!(Footprint::of(&special).fields.len(), 2);
    assert!(always_writes(&special));
}

#[test]
fn a_loop_carries_only_what_it_changes() {
    let code = body(
        "Kernel k() { v = real3(F, G, H) w = 2 while v.x < 10 { v.x *= w } write(G, sum(v)) }",
    );
    assert_eq!(count(&code, |op| matches!(op, Op::Carried(_))), 2);
}

#[test]
fn sums_fuse_with_products() {
    assert_eq!(
        count(
            &body("Kernel k() { write(G, F * p + H - F * H) }"),
            |op| matches!(op, Op::Fma(..))
        ),
        2
    );
}

#[test]
fn a_refusal_holds_only_for_the_launches_that_reach_it() {
    for statement in [
        "fatal_error_message(true, \"no\")",
        "write(G, threadIdx.x)",
        "write(G, table[NGHOST])",
    ] {
        let generic = body(&format!(
            "const real table = [1.0] Kernel k(int n) {{ if n == 1 {{ {statement} }} }}"
        ));
        let failure =
            |number| Routine::new("k", Default::default(), &specialised(&generic, number)).failure;
        assert!(failure(1).is_some() && failure(0).is_none(), "{statement}");
    }
}

#[test]
fn a_format_is_rewritten_for_the_types_of_its_arguments() {
    let code =
        body(r#"Kernel k() { print("%5s %lu %d %.2lf%%\n", "1%", 1, long(2), vertexIdx.x) }"#);
    let Some(Op::Print {
        format, arguments, ..
    }) = code.insts.last().map(|inst| &inst.op)
    else {
        panic!("no print in {code}");
    };
    assert_eq!(format, "   1%% %u %lld %.2f%%\n");
    let types: Vec<String> = arguments
        .iter()
        .map(|&argument| code[argument].ty.to_string())
        .collect();
    assert_eq!(types, ["int", "long", "f64"]);
}

#[test]
fn a_condition_reaches_fields_by_index() {
    let model = model(
        "wall(AcBoundary b) { F[0][0][0] = G } BoundConds b { periodic(BOUNDARY_XY) wall(BOUNDARY_Z) }",
    );
    let (faces, kernel) = model.bounds[0].conditions[0];
    assert_eq!((model.bounds[0].periodic.0, faces.0), (15, 48));
    let code = &model[kernel].body;
    assert_eq!(Footprint::of(code).fields[0].indexed[0].stores.len(), 1);
    assert_eq!(Footprint::of(code).tap_count(), 0);
}

#[test]
fn aggregates_of_fields_are_named_and_qualified_part_by_part() {
    let model = model("struct Pair { Field2 u  Field e } auxiliary Pair P[2]  Field NONE[0]");
    let names: Vec<&str> = model.fields[3..].iter().map(|field| &*field.name).collect();
    assert_eq!(
        names,
        ["P_0_U_X", "P_0_U_Y", "P_0_E", "P_1_U_X", "P_1_U_Y", "P_1_E"]
    );
    assert!(
        model.fields[3..]
            .iter()
            .all(|field| field.auxiliary && !field.communicated)
    );
}

#[test]
fn a_model_has_the_old_hosts_parameters_only_if_it_uses_them() {
    let has_dt = |text: &str| ParameterId::named(&model(text), "AC_dt").is_some();
    assert!(has_dt("Kernel k() { write(F, AC_dt) }"));
    assert!(!has_dt("Kernel k() { write(F, p) }"));
}
