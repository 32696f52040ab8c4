//! Taps, and accesses by index.

use super::{Spread, Writer, lane};
use alfven_ir::{FieldId, Offset, Place, Side, Type, Value};

/// What an index picks from, as an expression, and the index's registers.
struct Located {
    memory: String,
    indices: Vec<String>,
    spread: Spread,
}

fn side_name(side: Side) -> &'static str {
    ["in", "out"][side as usize]
}

impl Writer<'_> {
    /// The variable of a field's buffer.
    fn grid(&mut self, field: FieldId, side: Side) -> String {
        let position = self.routine.footprint.field_position(field);
        let name = format!("field{position}_{}", side_name(side));
        let real = lane(self.routine.precision.real());
        self.once.add(format!(
            "let {name} = task.field::<{real}>({position}, {});",
            side as usize
        ));
        name
    }

    /// The variable that points to the first lane's vertex in a field's buffer.
    pub(super) fn here(&mut self, field: FieldId, side: Side) -> String {
        let grid = self.grid(field, side);
        let name = grid.replace("field", "here");
        self.each_vector.add(format!(
            "let {name} = opaque({grid}.origin.offset(row + x));"
        ));
        name
    }

    /// From a vertex to one of its taps, in elements.
    pub(super) fn distance(&mut self, offset: Offset) -> String {
        if let Some(layout) = self.layout {
            let active = (0..3).filter(|&axis| layout.ghosts[axis] > 0);
            let along = |axis: usize| isize::from(offset[axis]) * layout.pitch[axis] as isize;
            return active.map(along).sum::<isize>().to_string();
        }
        let [x, y, z] = offset;
        let name = format!("to_{x}_{y}_{z}").replace('-', "m");
        self.once.add(format!(
            "let {name} = {x} * step[0] + {y} * step[1] + {z} * step[2];"
        ));
        name
    }

    /// Reads a field's buffer near the vertex.
    pub(super) fn read(&mut self, field: FieldId, side: Side, offset: Offset) -> String {
        let (here, distance) = (self.here(field, side), self.distance(offset));
        format!(
            "{}::load({here}, {distance})",
            self.module(self.routine.precision.real())
        )
    }

    pub(super) fn write(&mut self, field: FieldId, value: Value, chosen: &str) {
        let (here, register) = (self.here(field, Side::Out), self.register(value));
        self.line(format!(
            "{}::store({here}, {chosen}, {register});",
            self.module(self.ty(value))
        ));
    }

    fn locate(&mut self, place: Place, element: Type) -> Located {
        let (memory, indices) = match place {
            Place::Array(array, side, index) => {
                let position = self.routine.footprint.array_position(array);
                let name = format!("array{position}_{}", side_name(side));
                let (element, side) = (lane(element), side as usize);
                self.once.add(format!(
                    "let {name} = task.array::<{element}>({position}, {side});"
                ));
                (name, vec![index])
            }
            Place::Field(field, side, [x, y, z])
                if [y, z].map(|index| self.spread(index)) == [Spread::Same; 2] =>
            {
                let (grid, y, z) = (
                    self.grid(field, side),
                    self.first_lane(y),
                    self.first_lane(z),
                );
                (format!("{grid}.row({y}, {z})"), vec![x])
            }
            Place::Field(field, side, indices) => (self.grid(field, side), indices.to_vec()),
            Place::Local(..) => unreachable!("each lane has local memory of its own"),
        };
        Located {
            memory,
            spread: if let [index] = indices[..] {
                self.spread(index)
            } else {
                Spread::Any
            },
            indices: indices
                .into_iter()
                .map(|index| self.register(index))
                .collect(),
        }
    }

    pub(super) fn first_lane(&mut self, index: Value) -> String {
        format!("i32x::lanes({})[0]", self.register(index))
    }

    pub(super) fn load(&mut self, place: Place, element: Type) -> Vec<String> {
        let (located, module) = (self.locate(place, element), self.module(element));
        let memory = &located.memory;
        let part = |part| {
            let indices = located.lanes(part);
            match located.spread {
                Spread::Same => format!(
                    "{module}::splat({memory}.get(i32x::lanes({})[0]))",
                    located.indices[0]
                ),
                Spread::Ramp => format!("{module}::from_lanes({memory}.gather_run({indices}))"),
                Spread::Any => format!("{module}::from_lanes({memory}.gather({indices}))"),
            }
        };
        (0..self.parts(element)).map(part).collect()
    }

    pub(super) fn store(&mut self, place: Place, value: Value, chosen: &str) {
        let (located, module) = (
            self.locate(place, self.ty(value)),
            self.module(self.ty(value)),
        );
        let (memory, masks) = (&located.memory, self.module(Type::Bool));
        let method = if located.spread == Spread::Ramp {
            "scatter_run"
        } else {
            "scatter"
        };
        for (part, register) in self.registers(value).iter().enumerate() {
            let (indices, chosen) = (
                located.lanes(part),
                format!("{masks}::to_bits({chosen}) >> {}", first_of(part)),
            );
            self.line(format!(
                "{memory}.{method}({indices}, {module}::lanes({register}), {chosen});"
            ));
        }
    }
}

/// The first lane of one of a value's registers.
pub(super) fn first_of(part: usize) -> &'static str {
    ["0", "m64::LANES"][part]
}

impl Located {
    /// The indices of one register's lanes, as arguments.
    fn lanes(&self, part: usize) -> String {
        let slice = |index| format!("&i32x::lanes({index})[{}..]", first_of(part));
        self.indices
            .iter()
            .map(slice)
            .collect::<Vec<_>>()
            .join(", ")
    }
}
