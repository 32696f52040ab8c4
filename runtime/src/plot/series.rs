//! Columns of a run's `series.csv` against time.

use super::figure::{Content, Curve, Figure};
use crate::{Error, Result};
use std::path::Path;

pub fn figure(file: &Path, wanted: &str) -> Result<Figure> {
    Ok(Figure {
        title: wanted.to_owned(),
        content: Content::curves("time", false, read(file, wanted)?),
    })
}

/// The curves of the columns that `wanted` names. There is always at least one.
pub fn read(file: &Path, wanted: &str) -> Result<Vec<Curve>> {
    let text = std::fs::read_to_string(file).map_err(Error::reading(file))?;
    curves(&text, wanted).map_err(|fault| Error::Invalid(format!("{}: {fault}", file.display())))
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.split(',')
        .map(|cell| cell.trim().trim_matches(['"', '\u{feff}']))
}

/// The columns that `wanted` names. A field stands for all its columns.
fn curves(text: &str, wanted: &str) -> Result<Vec<Curve>, String> {
    let mut rows = (1..)
        .zip(text.split_inclusive('\n'))
        .filter(|(_, row)| !row.trim().is_empty());
    let header = Vec::from_iter(cells(rows.next().unwrap_or_default().1));
    let time = header
        .iter()
        .position(|&name| name == "time")
        .ok_or("it is not a time series: it has no column `time`")?;
    let mut chosen = Vec::new();
    for name in cells(wanted) {
        let is_meant = |&column: &usize| {
            header[column] == name || header[column].split('.').next() == Some(name)
        };
        let columns = Vec::from_iter((0..header.len()).filter(is_meant));
        if columns.is_empty() {
            return Err(format!(
                "it has no column `{name}`, only {}",
                header.join(", ")
            ));
        }
        chosen.extend(columns);
    }
    let mut curves = Vec::from_iter(chosen.iter().map(|&column| Curve {
        name: header[column].to_owned(),
        points: Vec::new(),
    }));
    for (line, row) in rows {
        match cells(row).map(str::parse).collect::<Result<Vec<f64>, _>>() {
            Ok(values) if values.len() == header.len() => {
                curves
                    .iter_mut()
                    .zip(&chosen)
                    .for_each(|(curve, &column)| curve.points.push([values[time], values[column]]));
            }
            // A run may be writing this row now.
            _ if !row.ends_with('\n') => {}
            _ => {
                return Err(format!(
                    "line {line} does not hold {} numbers",
                    header.len()
                ));
            }
        }
    }
    Ok(curves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_stands_for_its_columns_and_a_torn_row_is_passed_over() {
        let text = "step,time,T.min,T.max,Tb\n0,0.0,1,2,3\n5,0.5,4,5,6\n10,1.";
        let found: Vec<_> = curves(text, "T")
            .unwrap()
            .into_iter()
            .map(|curve| (curve.name, curve.points))
            .collect();
        assert_eq!(
            found,
            [
                ("T.min".into(), vec![[0.0, 1.0], [0.5, 4.0]]),
                ("T.max".into(), vec![[0.0, 2.0], [0.5, 5.0]])
            ]
        );
        assert!(
            curves("step,time\n1,x\n", "step")
                .err()
                .unwrap()
                .contains("line 2")
        );
    }
}
