//! Reads of a field along a ray.

use alfven_ir::{Box3, Compare, Op, Value};

use crate::ast::Ray;
use crate::lower::context::Purpose;
use crate::lower::{Lowerer, Outcome, Val};

const NO_DIRECTION: &str =
    "each member of a ray's direction must be -1, 0 or 1, and one of them must not be 0";

/// Where on its ray a vertex reads.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRay {
    /// The vertex before it.
    Incoming,
    /// The one after it.
    Outgoing,
    /// The ghost from which the ray has entered the grid.
    Inflow,
}

impl<'a> Lowerer<'a> {
    /// The `Raytrace` behind a function such as `incoming_sun`.
    pub(in crate::lower) fn ray_of(&self, function: &str) -> Option<(&'a Ray, OnRay)> {
        let (prefix, name) = function.split_once('_')?;
        let place = match prefix {
            "incoming" => OnRay::Incoming,
            "outgoing" => OnRay::Outgoing,
            _ => return None,
        };
        Some((self.symbols.rays.get(name)?, place))
    }

    /// A call of such a function, on a field or on each of several.
    pub(in crate::lower) fn follow_ray(
        &mut self,
        (ray, place): (&'a Ray, OnRay),
        fields: &Val,
    ) -> Outcome {
        let direction = self.defining(&ray.name, |this| {
            this.at_top_level(|this| this.declared_direction(ray))
        })?;
        let direction = direction.map(|step| self.cx.b.constant(step));
        self.map(fields, &mut |this, field| {
            this.read_on_ray(field, direction, place)
        })
    }

    fn declared_direction(&mut self, ray: &'a Ray) -> Outcome<[i32; 3]> {
        let [x, y, z] = (ray.direction.each_ref())
            .map(|step| self.constant_int(step, "the direction of a ray"));
        let direction = [x?, y?, z?];
        match directions().any(|known| known == direction) {
            true => Ok(direction),
            false => self.fail(NO_DIRECTION),
        }
    }

    /// The same for the library, whose direction may be anything that the host knows at the launch.
    pub(super) fn follow_direction(&mut self, place: OnRay, field: &Val, steps: &[Val]) -> Outcome {
        let [x, y, z] = [0, 1, 2].map(|axis| self.index(&steps[axis]));
        let direction = [x?, y?, z?];
        if direction.iter().any(|&step| self.varies(step)) {
            return self.fail("the direction of a ray cannot vary from vertex to vertex");
        }
        self.read_on_ray(field, direction, place)
    }

    /// A direction that is not a constant stands for all that it can be, and specialising leaves one.
    fn read_on_ray(&mut self, field: &Val, direction: [Value; 3], place: OnRay) -> Outcome {
        if self.model.ghost_width == 0 {
            return self.fail("a ray needs ghosts, but `STENCIL_ORDER` is 0");
        }
        let (mut candidates, mut is_none) = (Vec::new(), self.cx.guard);
        for candidate in directions() {
            let b = &mut self.cx.b;
            let is_this = (0..3).fold(b.constant(true), |all, axis| {
                let step = b.constant(candidate[axis]);
                let is_equal = b.compare(Compare::Eq, direction[axis], step);
                b.and(all, is_equal)
            });
            let is_other = b.not(is_this);
            is_none = b.and(is_none, is_other);
            if self.decided(is_this) != Some(false) {
                candidates.push((candidate, is_this));
            }
        }
        self.refuse_if(is_none, NO_DIRECTION.to_owned());
        // A condition runs before the scan, so to it the vertex upstream is a neighbour like any other.
        let is_ordered = place != OnRay::Outgoing && self.cx.purpose != Purpose::Condition;
        if place == OnRay::Inflow && !is_ordered {
            self.unsupported("following a ray to the boundary in a boundary condition");
        }
        let sense = if place == OnRay::Outgoing { 1 } else { -1 };
        self.read_any(candidates, |this, direction| {
            let offset = direction.map(|step| (sense * step) as i8);
            let value = this.read_field(field, |this, field| {
                let upstream = Op::Upstream {
                    field,
                    offset,
                    to_ghost: place == OnRay::Inflow,
                };
                Ok(match is_ordered {
                    true => this.cx.b.push(upstream, this.real.ir()),
                    false => this.tap(field, offset),
                })
            })?;
            Ok(value.leaves()[0])
        })
    }
}

fn directions() -> impl Iterator<Item = [i32; 3]> {
    let all = Box3::new([-1; 3], [2; 3]).points();
    all.filter(|&direction| direction != [0; 3])
}
