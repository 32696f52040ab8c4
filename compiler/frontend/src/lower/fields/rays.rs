//! Reads of a field along a ray.

use alfven_ir::{Box3, Compare, Op, Value};

use crate::ast::Ray;
use crate::lower::emit::BodyPurpose;
use crate::lower::symbols::Symbols;
use crate::lower::value::{access, convert};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Val, fields, refuse};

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

/// The `Raytrace` behind a function such as `incoming_sun`.
pub fn ray_of<'a>(symbols: &Symbols<'a>, function: &str) -> Option<(&'a Ray, OnRay)> {
    let (prefix, name) = function.split_once('_')?;
    let place = match prefix {
        "incoming" => OnRay::Incoming,
        "outgoing" => OnRay::Outgoing,
        _ => return None,
    };
    Some((symbols.rays.get(name)?, place))
}

/// A call of such a function, on a field or on each of several.
pub fn follow_ray<'a>(
    cx: &mut Lowering<'a>,
    (ray, place): (&'a Ray, OnRay),
    fields: &Val,
) -> Checked {
    let direction = cx.defining(&ray.name, |cx| {
        cx.at_top_level(|cx| declared_direction(cx, ray))
    })?;
    let direction = direction.map(|step| cx.code.b.constant(step));
    convert::map(cx, fields, &mut |cx, field| {
        read_on_ray(cx, field, direction, place)
    })
}

fn declared_direction<'a>(cx: &mut Lowering<'a>, ray: &'a Ray) -> Checked<[i32; 3]> {
    let [x, y, z] = (ray.direction.each_ref())
        .map(|step| top_level::constant_int(cx, step, "the direction of a ray"));
    let direction = [x?, y?, z?];
    match directions().any(|known| known == direction) {
        true => Ok(direction),
        false => cx.report.fail(NO_DIRECTION),
    }
}

/// The same for the library, whose direction may be anything that the host knows at the launch.
pub fn follow_direction(cx: &mut Lowering, place: OnRay, field: &Val, steps: &[Val]) -> Checked {
    let [x, y, z] = [0, 1, 2].map(|axis| access::as_index(cx, &steps[axis]));
    let direction = [x?, y?, z?];
    if direction.iter().any(|&step| cx.code.varies(step)) {
        return cx
            .report
            .fail("the direction of a ray cannot vary from vertex to vertex");
    }
    read_on_ray(cx, field, direction, place)
}

/// A direction that is not a constant stands for all that it can be, and specialising leaves one.
fn read_on_ray(cx: &mut Lowering, field: &Val, direction: [Value; 3], place: OnRay) -> Checked {
    if cx.declared.model().ghost_width == 0 {
        return cx
            .report
            .fail("a ray needs ghosts, but `STENCIL_ORDER` is 0");
    }
    let (mut candidates, mut is_none) = (Vec::new(), cx.code.guard);
    for candidate in directions() {
        let b = &mut cx.code.b;
        let is_this = (0..3).fold(b.constant(true), |all, axis| {
            let step = b.constant(candidate[axis]);
            let is_equal = b.compare(Compare::Eq, direction[axis], step);
            b.and(all, is_equal)
        });
        let is_other = b.not(is_this);
        is_none = b.and(is_none, is_other);
        if cx.code.decided(is_this) != Some(false) {
            candidates.push((candidate, is_this));
        }
    }
    refuse::refuse_if(cx, is_none, NO_DIRECTION.to_owned());
    // A condition runs before the scan, so to it the vertex upstream is a neighbour like any other.
    let is_ordered = place != OnRay::Outgoing && cx.code.purpose != BodyPurpose::Condition;
    if place == OnRay::Inflow && !is_ordered {
        refuse::unsupported(
            cx,
            "following a ray to the boundary in a boundary condition",
        );
    }
    let sense = if place == OnRay::Outgoing { 1 } else { -1 };
    fields::read_any(cx, candidates, |cx, direction| {
        let offset = direction.map(|step| (sense * step) as i8);
        let value = fields::read_field(cx, field, |cx, field| {
            let upstream = Op::Upstream {
                field,
                offset,
                to_ghost: place == OnRay::Inflow,
            };
            Ok(match is_ordered {
                true => cx.code.b.push(upstream, cx.real.ir()),
                false => fields::read_at_offset(cx, field, offset),
            })
        })?;
        Ok(value.leaves()[0])
    })
}

fn directions() -> impl Iterator<Item = [i32; 3]> {
    let all = Box3::new([-1; 3], [2; 3]).points();
    all.filter(|&direction| direction != [0; 3])
}
