//! The interpreter in place of machine code, for the processors that Alfven writes none for.

use super::outbox::Outbox;
use super::tiles::Rows;
use crate::backend::Launch;
use crate::backend::reference::AtVertex;
use alfven_ir::interpreter::{Effect, Interpreter, Machine, Read};
use alfven_ir::{Box3, Geometry, Routine, Scalar, Type};

/// Computes some rows. Taps read ghosts, as those of machine code do.
pub fn compute(
    routine: &Routine,
    geometry: &Geometry,
    launch: &Launch,
    Rows { x, y, z }: Rows,
    outbox: &mut Outbox,
) {
    let geometry = &Geometry {
        wrap: [false; 3],
        ..*geometry
    };
    let mut interpreter = Interpreter::new(&routine.body);
    for vertex in Box3::new([x[0], y[0], z], [x[1], y[1], z + 1]).points() {
        let memory = AtVertex {
            routine,
            geometry,
            launch,
            vertex,
        };
        interpreter.run(&mut OneOfMany { memory, outbox });
    }
}

/// A vertex whose thread shares the accumulators and the output with others.
struct OneOfMany<'a, 'b> {
    memory: AtVertex<'a>,
    outbox: &'a mut Outbox<'b>,
}

impl Machine for OneOfMany<'_, '_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        self.memory.read(what, ty)
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Reduce(reduction, index, value) => {
                let element = self.memory.routine.footprint.reductions[reduction].element;
                let wide = [Type::Long, Type::F64][usize::from(value.ty().is_float())];
                let entry = element.map_or(index, |_| 0);
                (self.outbox).reduce(reduction, entry, value.convert(wide).bits());
            }
            Effect::Print(format, arguments) => {
                self.outbox.print(self.memory.vertex, format, &arguments)
            }
            other => self.memory.apply(other),
        }
    }
}
