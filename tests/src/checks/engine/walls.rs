//! Random walls, against a model of the language's rules that fills each of the 26 regions by itself.
//!
//! All values are small whole numbers, so no rounding comes into it.

use super::{Check, Verdict, advance, read, set_up};
use alfven::ndarray::Array3;
use alfven::{Device, Distribution};
use alfven_ir::{Box3, Faces};
use fastrand::Rng;
use std::array::from_fn;
use std::fmt::Write;

pub fn checks() -> Vec<Check> {
    let sweep = checks![random_walls_follow_the_rules_on_the_interpreter];
    let mut checks = checks![random_walls_follow_the_rules];
    checks.extend(sweep.into_iter().map(|check| check.only_in_sweeps_if(true)));
    checks
}

fn random_walls_follow_the_rules(device: Device) -> Verdict {
    (0..4).try_for_each(|seed| check(seed, device))
}

fn random_walls_follow_the_rules_on_the_interpreter(_: Device) -> Verdict {
    (4..40).try_for_each(|seed| check(seed, Device::Reference))
}

const NAMES: [&str; 2] = ["A", "B"];
const STEPS: u64 = 2;

type Vertex = [i32; 3];

/// What a condition sets the ghost `k` steps outside the boundary to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Symmetric,
    /// Also zeroes the boundary.
    Antisymmetric,
    Extrapolated,
    /// The mirror image plus a function of the position along the wall.
    Positional,
    /// The mirror image of the other field.
    Borrowed,
    /// The mirror image of the next column along this periodic axis.
    Skewed(usize),
}

#[derive(Debug)]
struct Condition {
    kind: Kind,
    faces: Faces,
    field: usize,
}

#[derive(Debug)]
struct Case {
    width: i32,
    size: Vertex,
    periodic: [bool; 3],
    conditions: Vec<Condition>,
    taps: Vec<(Vertex, i32)>,
}

fn unit(axis: usize, length: i32) -> Vertex {
    from_fn(|other| if other == axis { length } else { 0 })
}

fn plus(a: Vertex, b: Vertex) -> Vertex {
    from_fn(|axis| a[axis] + b[axis])
}

impl Case {
    fn random(rng: &mut Rng) -> Case {
        let (width, periodic) = (rng.i32(1..=3), from_fn(|_| rng.u8(..3) == 0));
        let size = periodic.map(|periodic| {
            if periodic {
                rng.i32(2..7)
            } else {
                width + rng.i32(1..5)
            }
        });
        let mut kinds = vec![Kind::Symmetric, Kind::Antisymmetric, Kind::Extrapolated];
        let unusual = [Kind::Positional, Kind::Borrowed]
            .into_iter()
            .chain((0..3).filter(|&axis| periodic[axis]).map(Kind::Skewed));
        kinds.extend(unusual.filter(|_| rng.u8(..3) == 0));
        let mut conditions = Vec::new();
        for field in 0..2 {
            let mut groups = [0u8; 3];
            (0..6)
                .filter(|face| !periodic[face / 2])
                .for_each(|face| groups[rng.usize(..3)] |= 1 << face);
            for faces in groups.into_iter().filter(|&faces| faces != 0) {
                let kind = kinds[rng.usize(..kinds.len())];
                let kind = if (kind, field) == (Kind::Borrowed, 1) {
                    Kind::Symmetric
                } else {
                    kind
                };
                conditions.push(Condition {
                    kind,
                    faces: Faces(faces),
                    field,
                });
            }
        }
        rng.shuffle(&mut conditions);
        let mut offsets: Vec<Vertex> = (0..3)
            .flat_map(|axis| [unit(axis, -width), unit(axis, 1)])
            .collect();
        offsets.extend((0..8).map(|_| from_fn(|_| rng.i32(-width..=width))));
        offsets.sort();
        offsets.dedup();
        let taps = offsets
            .into_iter()
            .map(|offset| (offset, rng.i32(1..9)))
            .collect();
        Case {
            width,
            size,
            periodic,
            conditions,
            taps,
        }
    }

    fn source(&self) -> Result<String, std::fmt::Error> {
        let taps: Vec<String> = self
            .taps
            .iter()
            .map(|([x, y, z], weight)| format!("[{z}][{y}][{x}] = {weight}.0"))
            .collect();
        let mut text = format!(
            r#"hostdefine STENCIL_ORDER ({})
            #include "$AC_HOME/acc-runtime/stdlib/bc.h"
            Field A, B
            Stencil mix {{ {} }}
            out_by(AcBoundary faces, int k) {{ return get_boundary(get_normal(faces)) + k * get_normal(faces) }}
            positional(AcBoundary faces, Field f) {{
                n = get_normal(faces)
                along = (int3(1, 1, 1) - n * n) * globalVertexIdx
                for k in 1:NGHOST + 1 {{ f[out_by(faces, k)] = f[out_by(faces, -k)] + along.x + 2 * along.y + 3 * along.z }}
            }}
            borrowed(AcBoundary faces, Field f, Field from, int x, int y, int z) {{
                for k in 1:NGHOST + 1 {{ f[out_by(faces, k)] = from[out_by(faces, -k) + int3(x, y, z)] }}
            }}
            Kernel first() {{ write(A, real(int(mix(A) + B) % 101)) }}
            Kernel second() {{ write(B, real(int(mix(B) + mix(A)) % 103)) }}
            ComputeSteps step(walls) {{ first() second() }}
            BoundConds walls {{
            "#,
            2 * self.width,
            taps.join(", ")
        );
        for axis in (0..3).filter(|&axis| self.periodic[axis]) {
            writeln!(text, "periodic(BOUNDARY_{})", ["X", "Y", "Z"][axis])?;
        }
        for &Condition {
            kind,
            faces: Faces(faces),
            field,
        } in &self.conditions
        {
            let name = NAMES[field];
            match kind {
                Kind::Symmetric => writeln!(text, "ac_bc_sym({faces}, {name}, 1)"),
                Kind::Antisymmetric => writeln!(text, "ac_bc_sym({faces}, {name}, -1)"),
                Kind::Extrapolated => writeln!(text, "ac_bc_a2({faces}, {name})"),
                Kind::Positional => writeln!(text, "positional({faces}, {name})"),
                Kind::Borrowed => writeln!(text, "borrowed({faces}, A, B, 0, 0, 0)"),
                Kind::Skewed(axis) => {
                    let [x, y, z] = unit(axis, 1);
                    writeln!(text, "borrowed({faces}, {name}, {name}, {x}, {y}, {z})")
                }
            }?;
        }
        Ok(text + "}")
    }

    fn conf(&self) -> String {
        let ([nx, ny, nz], [px, py, pz]) = (self.size, self.periodic);
        format!("AC_ngrid = {{{nx},{ny},{nz}}}\nAC_periodic_grid = {{{px},{py},{pz}}}")
    }

    /// The part of the grid in a direction whose members are -1, 0 or 1.
    fn region(&self, direction: Vertex) -> Box3 {
        let cut = |axis: usize, step: i32| {
            let (width, size) = (self.width, self.size[axis]);
            [0, width, width + size, 2 * width + size][(direction[axis] + step) as usize]
        };
        Box3::new(from_fn(|axis| cut(axis, 1)), from_fn(|axis| cut(axis, 2)))
    }

    /// Text order, except that a condition which borrows comes after those that set `B` on a shared face.
    fn ranked(&self) -> Vec<&Condition> {
        let (mut waiting, mut ranked): (Vec<_>, _) = (self.conditions.iter().collect(), Vec::new());
        while let Some(next) = waiting.iter().position(|reader| {
            reader.kind != Kind::Borrowed
                || !waiting
                    .iter()
                    .any(|setter| setter.field == 1 && setter.faces.0 & reader.faces.0 != 0)
        }) {
            ranked.push(waiting.remove(next));
        }
        ranked
    }
}

/// Both fields with their ghosts, and the rules that change them.
struct Oracle<'a> {
    case: &'a Case,
    fields: [Array3<i32>; 2],
}

fn index([x, y, z]: Vertex) -> [usize; 3] {
    [z as usize, y as usize, x as usize]
}

impl Oracle<'_> {
    fn get(&self, field: usize, vertex: Vertex) -> i32 {
        self.fields[field].get(index(vertex)).copied().unwrap_or(0)
    }

    fn wrap(&mut self, field: usize) {
        let Case {
            width,
            size,
            periodic,
            ..
        } = *self.case;
        for vertex in Box3::new([0; 3], size.map(|size| size + 2 * width)).points() {
            let image = from_fn(|axis| {
                if periodic[axis] {
                    (vertex[axis] - width).rem_euclid(size[axis]) + width
                } else {
                    vertex[axis]
                }
            });
            self.fields[field][index(vertex)] = self.get(field, image);
        }
    }

    fn refresh(&mut self, fields: &[usize]) {
        fields.iter().for_each(|&field| self.wrap(field));
        let (ranked, mut jobs) = (self.case.ranked(), Vec::new());
        for direction in Box3::new([-1; 3], [2; 3]).points() {
            let normal = |condition: &Condition| {
                (0..3).rfind(|&axis| {
                    direction[axis] != 0 && condition.faces.has(axis, direction[axis] > 0)
                })
            };
            for &field in fields {
                let owner = ranked
                    .iter()
                    .rposition(|condition| condition.field == field && normal(condition).is_some());
                let stage = direction.iter().filter(|&&member| member != 0).count();
                jobs.extend(owner.and_then(|rank| {
                    normal(ranked[rank]).map(|axis| (stage, rank, axis, direction[axis], direction))
                }));
            }
        }
        jobs.sort();
        for (_, rank, axis, side, direction) in jobs {
            let mut plane = self.case.region(direction);
            plane.start[axis] = if side < 0 {
                plane.end[axis]
            } else {
                plane.start[axis] - 1
            };
            plane.end[axis] = plane.start[axis] + 1;
            plane
                .points()
                .for_each(|boundary| self.apply(ranked[rank], boundary, axis, side));
        }
    }

    fn apply(
        &mut self,
        &Condition { kind, field, .. }: &Condition,
        boundary: Vertex,
        axis: usize,
        side: i32,
    ) {
        for k in 1..=self.case.width {
            let mirror = plus(boundary, unit(axis, -side * k));
            let position: i32 = (0..3)
                .filter(|&along| along != axis)
                .map(|along| (along as i32 + 1) * boundary[along])
                .sum();
            self.fields[field][index(plus(boundary, unit(axis, side * k)))] = match kind {
                Kind::Symmetric => self.get(field, mirror),
                Kind::Antisymmetric => -self.get(field, mirror),
                Kind::Extrapolated => 2 * self.get(field, boundary) - self.get(field, mirror),
                Kind::Positional => self.get(field, mirror) + position,
                Kind::Borrowed => self.get(1, mirror),
                Kind::Skewed(along) => self.get(field, plus(mirror, unit(along, 1))),
            };
        }
        if kind == Kind::Antisymmetric {
            self.fields[field][index(boundary)] = 0;
        }
    }

    fn mix(&self, field: usize, vertex: Vertex) -> i32 {
        self.case
            .taps
            .iter()
            .map(|&(offset, weight)| weight * self.get(field, plus(vertex, offset)))
            .sum()
    }

    fn write(&mut self, field: usize, value: impl Fn(&Self, Vertex) -> i32) {
        let mut next = self.fields[field].clone();
        self.case
            .region([0; 3])
            .points()
            .for_each(|vertex| next[index(vertex)] = value(self, vertex));
        self.fields[field] = next;
    }

    fn step(&mut self) {
        // `first` reads `B` only at the centre, which its ghosts do not change but its conditions may.
        self.refresh(&[0, 1]);
        self.write(0, |old, vertex| {
            (old.mix(0, vertex) + old.get(1, vertex)) % 101
        });
        self.refresh(
            if self
                .case
                .conditions
                .iter()
                .any(|condition| condition.kind == Kind::Borrowed)
            {
                &[0]
            } else {
                &[0, 1]
            },
        );
        self.write(1, |old, vertex| {
            (old.mix(1, vertex) + old.mix(0, vertex)) % 103
        });
    }

    fn interior(&self, field: usize) -> Array3<f64> {
        let width = self.case.width;
        Array3::from_shape_fn(index(self.case.size), |(z, y, x)| {
            self.get(field, [x, y, z].map(|index| index as i32 + width))
                .into()
        })
    }
}

fn check(seed: u64, device: Device) -> Verdict {
    let rng = &mut Rng::with_seed(seed);
    let case = Case::random(rng);
    let padded = index(case.size.map(|size| size + 2 * case.width));
    let mut oracle = Oracle {
        case: &case,
        fields: from_fn(|_| Array3::from_shape_simple_fn(padded, || rng.i32(-50..50))),
    };
    let initial = [oracle.interior(0), oracle.interior(1)];
    (0..STEPS).for_each(|_| oracle.step());
    let builder = set_up(&case.source()?, &case.conf(), device)?.threads(1);
    let split: [usize; 3] = case.size.map(|size| rng.usize(1..=size.min(2) as usize));
    let mut thin = [1; 3];
    let axis = rng.usize(..3);
    thin[axis] = case.size[axis].min(4) as usize;
    for [x, y, z] in [[1; 3], split, thin] {
        let mut distribution = Distribution::default();
        (distribution.process_grid, distribution.overlap) =
            (format!("{x},{y},{z}").parse()?, Some(rng.bool()));
        alfven::run_ranks(x * y * z, |comm| -> Verdict {
            let mut sim = builder
                .clone()
                .communicator(&comm)
                .distribution(distribution.clone())
                .build()?;
            for (name, data) in NAMES.iter().zip(&initial) {
                let (field, all) = (sim.field(name)?, sim.padded());
                sim.write_part(field, all, &Array3::from_elem(all.shape(), f64::NAN))?;
                sim.write(field, data)?;
            }
            advance(&mut sim, "step", STEPS)?;
            if [read(&mut sim, "A")?, read(&mut sim, "B")?]
                != [oracle.interior(0), oracle.interior(1)]
            {
                return Err(
                    format!("seed {seed} differs on {x} x {y} x {z} ranks: {case:?}").into(),
                );
            }
            Ok(())
        })?;
    }
    Ok(())
}
