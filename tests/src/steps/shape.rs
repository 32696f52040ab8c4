//! The grid of a random model, and the text that follows from it.

use super::dice::Dice;
use super::text::Text;

pub const AXES: [&str; 3] = ["x", "y", "z"];

pub struct Shape {
    /// The layers of ghosts.
    pub width: i32,
    pub size: [i32; 3],
    pub periodic: [bool; 3],
}

impl Shape {
    /// A grid of one to three dimensions, each axis of which has at least two vertices and at most
    /// `most`. One that ends in walls has room for a mirror.
    pub fn random(dice: &Dice, periodic: [bool; 3], most: impl Fn(usize) -> [i32; 3]) -> Self {
        let (width, dimensions) = (dice.pick(&[1, 1, 2, 3]), dice.pick(&[1, 2, 2, 3, 3, 3]));
        let axes = match dice.one_in(4) {
            true => dice.shuffled(0..3),
            false => vec![0, 1, 2],
        };
        let mut size = [1; 3];
        for (&axis, most) in axes.iter().zip(most(dimensions)).take(dimensions) {
            let least = if periodic[axis] { 2 } else { width + 1 };
            size[axis] = dice.within(least.max(most / 3)..=most);
        }
        Shape {
            width,
            size,
            periodic,
        }
    }

    pub fn vertices(&self) -> i32 {
        self.size.iter().product()
    }

    /// The axes that have ghosts.
    pub fn active(&self) -> Vec<usize> {
        (0..3).filter(|&axis| self.size[axis] > 1).collect()
    }

    pub fn conf(&self) -> String {
        let ([x, y, z], [a, b, c]) = (self.size, self.periodic);
        format!(
            "AC_ngrid = {{{x},{y},{z}}}\nAC_ds = {{1.0,1.1,0.9}}\nAC_periodic_grid = {{{a},{b},{c}}}"
        )
    }

    /// The first lines of a model.
    pub fn opening(&self) -> Text {
        let mut text = Text::default();
        text.line(format!("hostdefine STENCIL_ORDER ({})", 2 * self.width));
        text.line("#include \"stdlib/operators.h\"");
        text.line("#include \"stdlib/bc.h\"");
        text
    }

    /// A step to a neighbour along these axes, as x, y, z.
    pub fn offset(&self, dice: &Dice, axes: &[usize]) -> [i32; 3] {
        let mut offset = [0; 3];
        for &axis in axes {
            offset[axis] = dice.pick(&[-1, 1]) * dice.within(1..=self.width);
        }
        offset
    }

    /// Declares a stencil whose taps each lie off the centre along up to `most_axes` of `axes`.
    pub fn stencil(&self, dice: &Dice, name: &str, axes: &[usize], most_axes: i32) -> String {
        let tap = |_| self.offset(dice, &dice.some(1..=most_axes, axes));
        let mut taps = Vec::from_iter((0..dice.within(1..=4)).map(tap));
        taps.extend(dice.one_in(2).then_some([0; 3]));
        taps.sort_unstable();
        taps.dedup();
        let spell = |[x, y, z]: [i32; 3]| format!("[{z}][{y}][{x}] = {}", dice.weight(0.9));
        let taps = Vec::from_iter(taps.into_iter().map(spell)).join(", ");
        let kind = if dice.one_in(8) { "Max " } else { "" };
        format!("{kind}Stencil {name} {{ {taps} }}")
    }

    /// A derivative of the library, which is mixed one time in four.
    pub fn derivative(&self, dice: &Dice) -> String {
        let mut axes = dice.some(2..=2, &self.active());
        let first = AXES[axes[0]];
        axes.sort_unstable();
        match (dice.below(4), &axes[..]) {
            (0, &[a, b]) => format!("der{}{}", AXES[a], AXES[b]),
            (1, _) => format!("der{first}{first}"),
            (2, _) => format!("der{first}"),
            _ => "laplace".to_owned(),
        }
    }
}

/// The name of both faces of these axes.
pub fn faces(axes: &[usize]) -> String {
    let letters = (0..3).filter(|axis| axes.contains(axis));
    let letters: String = letters.map(|axis| AXES[axis].to_uppercase()).collect();
    format!("BOUNDARY_{letters}")
}

/// Parts the faces of these axes into sets: all in one, an axis in each, or some singly.
pub fn sets_of_faces(dice: &Dice, axes: &[usize]) -> Vec<String> {
    if !axes.is_empty() && dice.one_in(3) {
        return vec![faces(axes)];
    }
    let sets = axes.iter().flat_map(|&axis| {
        let ends: &[&str] = dice.pick(&[&[""][..], &[""], &["_BOT", "_TOP"]]);
        ends.iter().map(move |end| faces(&[axis]) + end)
    });
    sets.collect()
}

/// Calls `periodic` on the axes that wrap, and returns the active ones that do not.
pub fn wrap(text: &mut Text, shape: &Shape, periodic: [bool; 3]) -> Vec<usize> {
    let wrapped = Vec::from_iter((0..3).filter(|&axis| periodic[axis]));
    if !wrapped.is_empty() {
        text.line(format!("periodic({})", faces(&wrapped)));
    }
    let active = shape.active().into_iter();
    active.filter(|&axis| !periodic[axis]).collect()
}
