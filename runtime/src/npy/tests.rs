use super::*;
use crate::elements::decode;
use alfven_ir::Scalar;
use std::io::Write;

fn file_with(dictionary: &str, data: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let length = (dictionary.len() as u16).to_le_bytes();
    file.write_all(
        &[
            b"\x93NUMPY\x01\x00",
            &length[..],
            dictionary.as_bytes(),
            data,
        ]
        .concat(),
    )
    .unwrap();
    file
}

fn read(path: &Path, size: [i32; 3], part: Box3) -> Vec<f64> {
    let mut data = vec![0; 8 * part.volume()];
    NpyFile::open(path)
        .unwrap()
        .read_box(size, part, Type::F64, &mut data)
        .unwrap();
    decode(&data, Type::F64).map(Scalar::as_f64).collect()
}

#[test]
fn any_box_of_any_stored_form_reads_the_same() {
    let (size, value) = ([4, 3, 5], |[x, y, z]: [i32; 3]| {
        f64::from(x + 10 * y - 100 * z)
    });
    type Store = fn(f64) -> Vec<u8>;
    let forms: [(&str, Store); 5] = [
        ("<f8", |v| v.to_le_bytes().into()),
        (">f8", |v| v.to_be_bytes().into()),
        ("<f4", |v| (v as f32).to_le_bytes().into()),
        (">f4", |v| (v as f32).to_be_bytes().into()),
        ("<i2", |v| (v as i16).to_le_bytes().into()),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for ((descr, store), order) in forms
        .into_iter()
        .flat_map(|form| [(form, "False"), (form, "True")])
    {
        let mut points: Vec<_> = Box3::new([0; 3], size).points().collect();
        if order == "True" {
            points.sort();
        }
        let data: Vec<u8> = points.into_iter().map(value).flat_map(store).collect();
        let file = file_with(
            &format!("{{'shape': (5, 3, 4), 'fortran_order': {order}, 'descr': '{descr}'}}"),
            &data,
        );
        for _ in 0..50 {
            let start = size.map(|points| random.i32(0..points / 2 + 1));
            let part = Box3::new(
                start,
                [0, 1, 2].map(|axis| random.i32(start[axis] + 1..=size[axis])),
            );
            assert_eq!(
                read(file.path(), size, part),
                Vec::from_iter(part.points().map(value)),
                "{descr} {order}"
            );
        }
    }
}

#[test]
fn unsigned_integers_of_64_bits_keep_their_size() {
    let file = file_with(
        "{'shape': (2,), 'fortran_order': False, 'descr': '<u8'}",
        &[7, u64::MAX].map(u64::to_le_bytes).concat(),
    );
    let found = read(file.path(), [2, 1, 1], Box3::new([0; 3], [2, 1, 1]));
    assert_eq!(found, [7.0, 2f64.powi(64)]);
}

#[test]
fn offsets_beyond_32_bits_do_not_wrap() {
    let last = Box3::new([1299; 3], [1300; 3]);
    assert_eq!(Vec::from_iter(runs([1300; 3], last)), [(2_196_999_999, 1)]);
    assert_eq!(
        header(Type::F64, &shape_of([i32::MAX; 3])).len(),
        HEADER_BYTES
    );

    // A sparse file of 4.9 GB.
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&header(Type::F64, &[850; 3])).unwrap();
    file.seek(SeekFrom::Current(8 * (850i64.pow(3) - 1)))
        .unwrap();
    file.write_all(&2.5f64.to_le_bytes()).unwrap();
    assert_eq!(
        read(file.path(), [850; 3], Box3::new([848, 849, 849], [850; 3])),
        [0.0, 2.5]
    );
}

#[test]
fn a_file_that_is_not_what_it_says_is_refused() {
    for (descr, shape, cause) in [
        ("<f8", "(2,)", "holds 15 bytes"),
        ("<f8", "(9999999999, 9999999999)", "holds 15 bytes"),
        ("<c16", "(1,)", "astype"),
        ("<f8", "(-1,)", "damaged"),
    ] {
        let file = file_with(
            &format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}"),
            &[0; 15],
        );
        let message = NpyFile::open(file.path()).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
