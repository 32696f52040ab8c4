//! Prints a syntax tree so that its structure can be read and compared.

use alfven_frontend::ast::{
    Block, Call, Declarator, Expr, ExprKind, Ident, ModelItem, Qualifiers, StmtKind, Type, UnaryOp,
};

pub fn name(item: &ModelItem) -> &Ident {
    match item {
        ModelItem::Global(global) => &global.declarator.name,
        ModelItem::Function(function) => &function.name,
        ModelItem::Stencil(stencil) => &stencil.name,
        ModelItem::Struct(structure) => &structure.name,
        ModelItem::Enum(enumeration) => &enumeration.name,
        ModelItem::Ray(ray) => &ray.name,
        ModelItem::BoundConds(bounds) => &bounds.name,
        ModelItem::ComputeSteps(steps) => &steps.function.name,
        ModelItem::Intrinsic(intrinsic) => &intrinsic.name,
    }
}

fn list<T>(elements: &[T], show: impl Fn(&T) -> String) -> String {
    elements.iter().map(show).collect::<Vec<_>>().join(", ")
}

pub fn item(item: &ModelItem) -> String {
    let name = &name(item).name;
    match item {
        ModelItem::Global(it) => format!(
            "{}{}{}",
            qualifiers(&it.qualifiers),
            ty(Some(&it.ty)),
            declarator(&it.declarator)
        ),
        ModelItem::Function(it) => {
            let kernel = if it.is_kernel { "Kernel " } else { "" };
            let params = list(&it.params, |param| {
                format!("{}{}", ty(param.ty.as_ref()), param.name.name)
            });
            format!(
                "{}{kernel}{}{name}({params}) {}",
                qualifiers(&it.qualifiers),
                ty(it.result.as_ref()),
                block(&it.body)
            )
        }
        ModelItem::Stencil(it) => {
            let taps = list(&it.taps, |tap| {
                format!(
                    "xyz({}) = {}",
                    list(&tap.offset, expr),
                    expr(&tap.coefficient)
                )
            });
            format!("{:?} {name} {{ {taps} }}", it.kind)
        }
        ModelItem::Struct(it) => {
            format!(
                "struct {name} {{ {} }}",
                list(&it.members, |(of, member)| ty(Some(of))
                    + &declarator(member))
            )
        }
        ModelItem::Enum(it) => {
            format!(
                "enum {name} {{ {} }}",
                list(&it.constants, |(name, init)| name.name.to_string()
                    + &value(init.as_ref()))
            )
        }
        ModelItem::Ray(it) => format!("ray {name}({})", list(&*it.direction, expr)),
        ModelItem::BoundConds(it) => format!("bounds {name} {{ {} }}", list(&it.calls, call)),
        ModelItem::ComputeSteps(it) => format!(
            "steps {name}({}) {}",
            it.bounds.name,
            block(&it.function.body)
        ),
        ModelItem::Intrinsic(it) => format!("intrinsic {name}/{}", it.params.len()),
    }
}

fn qualifiers(qualifiers: &Qualifiers) -> String {
    let argument = |argument: &Option<Expr>| {
        argument
            .as_ref()
            .map_or(String::new(), |it| format!("({})", expr(it)))
    };
    qualifiers
        .0
        .iter()
        .map(|it| [it.kind.word(), &argument(&it.argument), " "].concat())
        .collect()
}

fn ty(ty: Option<&Type>) -> String {
    ty.map_or(String::new(), |ty| {
        format!("{}{} ", ty.name.name, if ty.is_array { "[]" } else { "" })
    })
}

fn value(value: Option<&Expr>) -> String {
    value.map_or(String::new(), |value| format!(" = {}", expr(value)))
}

fn declarator(it: &Declarator) -> String {
    let dims: String = it
        .dims
        .iter()
        .map(|size| ["[", &expr(size), "]"].concat())
        .collect();
    format!("{}{dims}{}", it.name.name, value(it.init.as_ref()))
}

fn block(block: &Block) -> String {
    let stmts: String = block.stmts.iter().map(|it| stmt(&it.kind) + "; ").collect();
    format!("{{ {stmts}}}")
}

fn stmt(stmt: &StmtKind) -> String {
    match stmt {
        StmtKind::Declare {
            qualifiers: words,
            ty: of,
            declarators,
        } => qualifiers(words) + &ty(of.as_ref()) + &list(declarators, declarator),
        StmtKind::Assign { place, op, value } => {
            format!(
                "{} {}= {}",
                expr(place),
                op.map_or("", |op| op.symbol()),
                expr(value)
            )
        }
        StmtKind::Unpack { places, value } => format!("({}) = {}", list(places, expr), expr(value)),
        StmtKind::Call(it) => call(it),
        StmtKind::Return(it) => format!("return {}", it.as_ref().map_or(String::new(), expr)),
        StmtKind::Break => "break".into(),
        StmtKind::Continue => "continue".into(),
        StmtKind::If { arms, otherwise } => {
            let arms = arms
                .iter()
                .map(|(condition, body)| format!("if {} {}", expr(condition), block(body)));
            arms.chain(otherwise.as_ref().map(block))
                .collect::<Vec<_>>()
                .join(" else ")
        }
        StmtKind::While { condition, body } => format!("while {} {}", expr(condition), block(body)),
        StmtKind::ForRange {
            variable,
            start,
            end,
            body,
        } => {
            format!(
                "for {} in {}:{} {}",
                variable.name,
                expr(start),
                expr(end),
                block(body)
            )
        }
        StmtKind::ForEach {
            variable,
            array,
            body,
        } => format!("for {} in {} {}", variable.name, expr(array), block(body)),
        StmtKind::Block(it) => block(it),
    }
}

fn call(call: &Call) -> String {
    format!("{}({})", call.callee.name, list(&call.args, expr))
}

fn expr(it: &Expr) -> String {
    match &it.kind {
        ExprKind::Int(value) => value.to_string(),
        ExprKind::Real(value) => format!("{value:?}"),
        ExprKind::Double(value) => format!("{value:?}d"),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Str(text) => format!("{text:?}"),
        ExprKind::Name(name) => name.to_string(),
        ExprKind::Unary(UnaryOp::Neg, operand) => format!("(-{})", expr(operand)),
        ExprKind::Unary(UnaryOp::Plus, operand) => format!("(+{})", expr(operand)),
        ExprKind::Unary(UnaryOp::Not, operand) => format!("(!{})", expr(operand)),
        ExprKind::Chain(first, links) => links.iter().fold(expr(first), |left, (op, right)| {
            format!("({left} {} {})", op.symbol(), expr(right))
        }),
        ExprKind::Ternary(parts) => format!(
            "({} ? {} : {})",
            expr(&parts[0]),
            expr(&parts[1]),
            expr(&parts[2])
        ),
        ExprKind::Index(base, index) => format!("{}[{}]", expr(base), expr(index)),
        ExprKind::Member(base, member) => format!("{}.{}", expr(base), member.name),
        ExprKind::Call(it) => call(it),
        ExprKind::Method(base, it) => format!("{}.{}", expr(base), call(it)),
        ExprKind::Construct(ty, args) => format!("{}<{}>", ty.name.name, list(args, expr)),
        ExprKind::Braces(args) => format!("{{{}}}", list(args, expr)),
        ExprKind::Array(elements) => format!("[{}]", list(elements, expr)),
    }
}
