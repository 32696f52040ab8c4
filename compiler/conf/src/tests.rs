use super::*;
use alfven_ir::{DataType, Enum, EnumId, Model, Origin, Parameter, ParameterKind, Type};
use std::sync::Arc;

fn settings() -> Settings {
    let triple = |ty| {
        let members = ["x", "y", "z"].map(|name| (name.to_owned(), DataType::Scalar(ty)));
        DataType::Struct("triple".to_owned(), members.into())
    };
    let parameters = [
        ("AC_ngrid", triple(Type::Int)),
        ("wind", triple(Type::F64)),
        ("viscosity", DataType::Scalar(Type::F64)),
        ("scheme", DataType::Enum(EnumId(0))),
    ];
    let declare = |(name, ty): (&str, DataType)| Parameter {
        name: name.to_owned(),
        origin: Origin::default(),
        kind: ParameterKind::Variable,
        ty,
        default: None,
    };
    Settings::new(Arc::new(Model {
        parameters: parameters.map(declare).into(),
        enums: vec![Enum {
            name: "Scheme".to_owned(),
            origin: Origin::default(),
            constants: vec![("EULER".to_owned(), 0), ("HEUN".to_owned(), 4)],
        }],
        ..Model::default()
    }))
}

fn read_back(text: &str, name: &str) -> Vec<f64> {
    let mut settings = settings();
    assert_eq!(apply(&mut settings, text, "a.conf"), Ok(vec![]));
    let leaves = settings.named(name).unwrap().unwrap();
    leaves.into_iter().map(Scalar::as_f64).collect()
}

fn refusal(text: &str) -> String {
    apply(&mut settings(), text, "a.conf").unwrap_err().0
}

#[test]
fn a_later_line_wins() {
    assert_eq!(
        read_back("viscosity = 1\nviscosity=1d-2;", "viscosity"),
        [0.01]
    );
}

#[test]
fn a_struct_comes_whole_or_member_by_member() {
    assert_eq!(
        read_back("wind = { 1, 2,3 }\nwind.y = 5", "wind"),
        [1.0, 5.0, 3.0]
    );
    assert_eq!(
        read_back("AC_nz = 3\nAC_nx = 1\nAC_nygrid = 2", "AC_ngrid"),
        [1.0, 2.0, 3.0]
    );
    assert!(refusal("wind.y = 5").contains("only some members of `wind`"));
}

#[test]
fn an_enum_takes_a_name_or_one_of_its_numbers() {
    assert_eq!(read_back("scheme = HEUN", "scheme"), [4.0]);
    assert_eq!(read_back("scheme = 4", "scheme"), [4.0]);
    assert!(refusal("scheme = 1").contains("one of EULER, HEUN"));
}

#[test]
fn every_bad_value_is_reported_with_its_line() {
    let message = refusal("viscosity = 0,01\n\nviscosity = five\nwind = {1,2}\nAC_nx = 3e9");
    let lines: Vec<_> = message.lines().map(|line| &line[..9]).collect();
    assert_eq!(lines, ["a.conf:1:", "a.conf:3:", "a.conf:4:", "a.conf:5:"]);
}

#[test]
fn a_value_in_quotes_is_refused_with_the_cure() {
    for text in ["viscosity = '1'", "AC_nx = \"4\"", "wind = \"{1, 2, 3}\""] {
        assert!(refusal(text).ends_with("leave out the quotes"), "{text}");
    }
}

#[test]
fn a_mistyped_setting_of_a_known_name_is_never_skipped() {
    for text in [
        "viscosity: 1",
        "viscosity 1",
        "real viscosity = 1",
        "viscosity == 1",
        "viscosity",
        "wind[1] = 5",
        "AC_ngrid (1) = 4",
    ] {
        assert!(refusal(text).starts_with("a.conf:1:"), "{text}");
    }
}

#[test]
fn a_misspelt_struct_gets_a_suggestion_for_its_member_too() {
    let message = assign(&mut settings(), "wnid.x=1").unwrap_err().0;
    assert!(
        message.ends_with("no parameter `wnid`; did you mean `wind`?"),
        "{message}"
    );
}

#[test]
fn an_unknown_name_warns_in_a_file_and_fails_alone() {
    let warnings = apply(
        &mut settings(),
        "My run\nviscocity = BIG\nAC_sparse_autotuning = T",
        "a.conf",
    );
    assert_eq!(
        warnings.unwrap(),
        [
            "a.conf:1: ignored: `My run` is not of the form `name = value`",
            "a.conf:2: ignored: the model has no parameter `viscocity`; did you mean `viscosity`?"
        ]
    );
    assert!(
        assign(&mut settings(), "ngrid={1,2,3}")
            .unwrap_err()
            .0
            .contains("`AC_ngrid`")
    );
}
