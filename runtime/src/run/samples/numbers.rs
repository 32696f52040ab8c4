//! A user's tables of points and of amounts, from `.npy` files or from text.

use super::SampleAxis;
use crate::engine::{Frame, axis_outside};
use crate::npy::{NpyFile, spell_shape};
use crate::{Error, Result};
use alfven_step::Host;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Each point touches eight vertices, and with more points their indices would overflow on the device.
const MOST_POINTS: usize = 1 << 26;

/// An array of one to three axes, whose first counts its rows.
pub(crate) struct Numbers {
    pub path: PathBuf,
    pub shape: Vec<usize>,
    values: NumberStore,
}

enum NumberStore {
    File(NpyFile),
    Read(Vec<f64>),
}

impl Numbers {
    /// If a text has a heading with some of the `names`, only those columns are taken, in this order.
    pub fn open(path: &Path, names: &[&str]) -> Result<Self> {
        let mut magic = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(6).read_to_end(&mut magic))
            .map_err(Error::reading(path))?;
        let is_named_so = path
            .extension()
            .is_some_and(|it| it == "npy" || it == "npz");
        let (shape, values) = if is_named_so || magic == b"\x93NUMPY" {
            let file = NpyFile::open(path)?;
            (file.shape().to_vec(), NumberStore::File(file))
        } else {
            let text = alfven_text::read(path).map_err(Error::reading(path))?;
            let (width, values) = parse(&text, names).map_err(|(line, why)| {
                Error::Invalid(format!("{}:{line}: {why}", path.display()))
            })?;
            (
                vec![values.len() / width.max(1), width],
                NumberStore::Read(values),
            )
        };
        let path = path.to_owned();
        let fault = match shape[..] {
            _ if shape.contains(&0) => "it holds no numbers",
            _ if shape.iter().any(|&extent| extent > i32::MAX as usize) => "it is too large",
            [] | [_, _, _, _, ..] => "it must have one to three axes",
            _ => {
                return Ok(Numbers {
                    path,
                    shape,
                    values,
                });
            }
        };
        let path = path.display();
        Err(Error::Invalid(format!("cannot use {path}: {fault}")))
    }

    /// The numbers of some rows, which must all be finite.
    pub fn rows(&mut self, rows: Range<usize>) -> Result<Vec<f64>> {
        let width: usize = self.shape[1..].iter().product();
        let numbers = match &mut self.values {
            NumberStore::Read(all) => all[rows.start * width..rows.end * width].to_vec(),
            NumberStore::File(file) => file.read_rows(rows.clone())?,
        };
        match numbers.iter().position(|number| !number.is_finite()) {
            None => Ok(numbers),
            Some(at) => Err(Error::Invalid(format!(
                "{} holds {} in row {}, counted from 0",
                self.path.display(),
                numbers[at],
                rows.start + at / width
            ))),
        }
    }
}

/// A line up to its `#`, and the rest. A spreadsheet's `#N/A` or `#DIV/0!` is a cell, and no comment.
fn without_comment(line: &str) -> (&str, &str) {
    let is_comment = |&(_, rest): &(&str, &str)| {
        let word = rest.split([',', ';', '\t', ' ', '"']).next();
        !word.is_some_and(|word| word == "N/A" || word.ends_with(['!', '?']))
    };
    line.split_once('#')
        .filter(is_comment)
        .unwrap_or((line, ""))
}

/// The cells of a line. If semicolons or tabs separate them, a comma is a decimal point.
fn cells(line: &str) -> Vec<String> {
    let line = line.replace('"', "");
    let mut cells = match [';', '\t', ','].into_iter().find(|&it| line.contains(it)) {
        Some(mark) => Vec::from_iter(line.split(mark).map(|it| it.trim().replace(',', "."))),
        None => line.split_whitespace().map(str::to_owned).collect(),
    };
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// The number of columns and all numbers, or else the number of a bad line and its fault. Lines without any number may come
/// first, as a heading.
fn parse(text: &str, names: &[&str]) -> Result<(usize, Vec<f64>), (usize, String)> {
    let (mut heading, mut numbers) = (Vec::<String>::new(), Vec::new());
    let mut form: Option<(usize, Vec<usize>)> = None;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (line, text) in (1..).zip(text.split(['\n', '\r'])) {
        let (text, comment) = without_comment(text);
        let row = cells(text);
        if row.is_empty() || form.is_none() && row.iter().all(|it| it.parse::<f64>().is_err()) {
            // NumPy writes a heading as a comment.
            let words = if row.is_empty() { cells(comment) } else { row };
            if words.iter().any(|word| is_among(word, names)) {
                heading = words;
            }
            continue;
        }
        let (width, columns) = match &form {
            Some(form) => form,
            None => {
                let unclear = || (line, "the heading does not fit this row".to_owned());
                let columns = chosen_columns(&heading, names, row.len()).ok_or_else(unclear)?;
                form.insert((row.len(), columns))
            }
        };
        if row.len() != *width {
            let found = row.len();
            return Err((
                line,
                format!("expected {width} cells, as above, found {found}"),
            ));
        }
        for cell in columns.iter().map(|&column| &row[column]) {
            let number = cell.parse().ok().filter(|it: &f64| it.is_finite());
            numbers
                .push(number.ok_or_else(|| (line, format!("expected a number, found `{cell}`")))?);
        }
    }
    Ok((form.map_or(0, |(_, columns)| columns.len()), numbers))
}

/// The columns to take, in the order of `names`. If the heading does not have one word for each column, all columns are taken,
/// provided that it does not mention the names in another order. None if the heading is ambiguous.
fn chosen_columns(heading: &[String], names: &[&str], width: usize) -> Option<Vec<usize>> {
    let position = |name| heading.iter().position(|word| is_among(word, &[name]));
    let named = Vec::from_iter(names.iter().copied().map_while(position));
    let known = heading.iter().filter(|word| is_among(word, names)).count();
    match heading.len() == width {
        true => (named.len() == known).then_some(named),
        false => named.is_sorted().then(|| (0..width).collect()),
    }
}

/// A name may have any case, and a unit after it, as in `X (m)`.
fn is_among(word: &str, names: &[&str]) -> bool {
    let first = word.split(|it: char| !it.is_alphanumeric()).next();
    first.is_some_and(|word| names.iter().any(|name| word.eq_ignore_ascii_case(name)))
}

/// Points of a file, in the model's coordinates.
#[derive(Clone)]
pub(super) struct PointList {
    path: PathBuf,
    /// A coordinate that the file leaves out, on an axis of one vertex, is NaN.
    rows: Vec<[f64; 3]>,
}

/// Points that lie in the grid.
#[derive(Default)]
pub(super) struct Located {
    /// In the model's coordinates.
    pub as_given: Vec<[f64; 3]>,
    /// In grid spacings from the first interior vertex.
    pub in_spacings: Vec<[f64; 3]>,
}

impl PointList {
    pub fn read(host: &mut Host, path: &Path) -> Result<Self> {
        let (size, mut file) = (host.grid().size, Numbers::open(path, &SampleAxis::OF_GRID)?);
        let width = match file.shape[..] {
            [3] => 3,
            [..=MOST_POINTS, width @ ..=3] if size[width..].iter().all(|&n| n == 1) => width,
            _ => {
                return Err(Error::Invalid(format!(
                    "{} has the shape {}, but points need (points, 3): a row of x, y and z for each, \
                     and at most {MOST_POINTS} rows",
                    path.display(),
                    spell_shape(&file.shape)
                )));
            }
        };
        let point = |row: &[f64]| [0, 1, 2].map(|axis| *row.get(axis).unwrap_or(&f64::NAN));
        let points = PointList {
            path: path.to_owned(),
            rows: file
                .rows(0..file.shape[0])?
                .chunks(width)
                .map(point)
                .collect(),
        };
        // The vertices of a stretched axis may be known only once the run has started.
        if (0..3).all(|axis| !host.settings.is_stretched(axis)) {
            points.locate(host, &mut Located::default())?;
        }
        Ok(points)
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// Appends these points to `points`. One that lies outside the grid is an error.
    pub fn locate(&self, host: &mut Host, points: &mut Located) -> Result<()> {
        let (size, precision) = (host.grid().size, host.settings.model().precision);
        let frame = Frame::of(&mut host.settings, size);
        let grid = *host.grid();
        let periodic = grid.closed_axes(&mut host.settings)?;
        for (number, row) in self.rows.iter().enumerate() {
            let point = [0, 1, 2].map(|axis| match row[axis].is_nan() {
                true => frame.position(axis, 0),
                false => row[axis],
            });
            let position = frame.in_spacings(point, precision);
            if let Some(axis) = axis_outside(position, size, periodic) {
                return Err(Error::Invalid(format!(
                    "point {number} of {}, {point:?}, lies outside the grid: {} runs from {} to {}{}",
                    self.path.display(),
                    SampleAxis::OF_GRID[axis],
                    frame.position(axis, 0),
                    if periodic[axis] { "below " } else { "" },
                    frame.position(axis, size[axis] - i32::from(!periodic[axis]))
                )));
            }
            points.as_given.push(point);
            points.in_spacings.push(position);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_are_read_as_programs_and_spreadsheets_save_them() {
        for text in [
            "1.5,2,3\n4,5,6",
            "\u{feff}x,y,z\r\n1.5, 2, 3,\r\n\r\n4,5,6\r\n,,\r\n",
            "# z y x\n3e0 2 1.5 # the first\n6  5  4\n",
            "Receivers on land\nname;Z (m);X (m);Y (m)\nA;3;1,5;2\nB;6;4;5\n",
            "\"x\"\t\"y\"\t\"z\"\r1,5\t2\t3\r4\t5\t6\r",
            ",x,y,z\n0,1.5,2,3\n1,4,5,6\n",
        ] {
            let wanted = (3, vec![1.5, 2.0, 3.0, 4.0, 5.0, 6.0]);
            assert_eq!(parse(text, &SampleAxis::OF_GRID), Ok(wanted), "{text}");
        }
    }

    #[test]
    fn a_bad_cell_or_row_is_refused_with_its_line() {
        for (text, line) in [
            ("1,2,3\n4,5", 2),
            ("1,o,3", 1),
            ("1,2,3\n\nx,y,z", 3),
            ("1,,3", 1),
            ("1,2,3\n#DIV/0!,5,6", 2),
            ("1,2,nan", 1),
            ("1,5 2,5 3", 1),
        ] {
            assert_eq!(parse(text, &[]).unwrap_err().0, line, "{text}");
        }
    }
}
