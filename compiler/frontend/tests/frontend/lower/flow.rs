//! Random programs of branches, loops and exits must do what a direct reading of them does.

use alfven_ir::interpreter::{Effect, Interpreter, Machine, Read};
use alfven_ir::passes::Steering;
use alfven_ir::{Body, Scalar, Type, interpreter};
use fastrand::Rng;

use super::compiled;

const VARIABLES: usize = 3;
const FUNCTIONS: usize = 3;

enum Expr {
    Literal(i32),
    Vertex,
    Parameter,
    Variable(usize),
    Call(usize, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    Ternary(Box<[Expr; 3]>),
}

enum Stmt {
    Assign(usize, Expr),
    Print(Expr),
    Write(usize, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Runs as often as the two low bits of the expression say; as a `while` if the flag is set.
    Loop(bool, Expr, Vec<Stmt>),
    Break,
    Continue,
    Return(Expr),
}

/// Function `n` may call those before it.
fn expr(rng: &mut Rng, function: usize, depth: usize) -> Expr {
    let inner = |rng: &mut Rng| expr(rng, function, depth - 1);
    match rng.usize(..if depth == 0 { 5 } else { 10 }) {
        0 => Expr::Literal(rng.i32(0..4)),
        1 => Expr::Vertex,
        2 => Expr::Parameter,
        3 | 4 => Expr::Variable(rng.usize(..VARIABLES)),
        5 if function > 0 => Expr::Call(rng.usize(..function), inner(rng).into()),
        6 => Expr::Ternary([(); 3].map(|()| inner(rng)).into()),
        _ => Expr::Binary(
            rng.choice(["+", "-", "<", "==", "&&", "||"]).unwrap(),
            [(); 2].map(|()| inner(rng)).into(),
        ),
    }
}

fn block(rng: &mut Rng, function: usize, depth: usize, in_loop: bool) -> Vec<Stmt> {
    let statement = |rng: &mut Rng| {
        let value = expr(rng, function, 2);
        let inner = |rng: &mut Rng, in_loop| block(rng, function, depth - 1, in_loop);
        match rng.usize(..14) {
            0..=3 if depth > 0 => Stmt::If(value, inner(rng, in_loop), inner(rng, in_loop)),
            4 | 5 if depth > 0 => Stmt::Loop(rng.bool(), value, inner(rng, true)),
            6 if in_loop => Stmt::Break,
            7 if in_loop => Stmt::Continue,
            8 if depth < 3 => Stmt::Return(value),
            9 => Stmt::Print(value),
            10 => Stmt::Write(rng.usize(..2), value),
            _ => Stmt::Assign(rng.usize(..VARIABLES), value),
        }
    };
    (0..rng.usize(depth / 2..4))
        .map(|_| statement(rng))
        .collect()
}

fn show(expr: &Expr) -> String {
    match expr {
        Expr::Literal(number) => number.to_string(),
        Expr::Vertex => "vertexIdx.x".into(),
        Expr::Parameter => "p".into(),
        Expr::Variable(index) => format!("v{index}"),
        Expr::Call(function, argument) => format!("f{function}({})", show(argument)),
        Expr::Binary(op, operands) => {
            format!("int({} {op} {})", show(&operands[0]), show(&operands[1]))
        }
        Expr::Ternary(parts) => format!(
            "int({} ? {} : {})",
            show(&parts[0]),
            show(&parts[1]),
            show(&parts[2])
        ),
    }
}

fn show_block(block: &[Stmt]) -> String {
    let line = |stmt: &Stmt| match stmt {
        Stmt::Assign(index, value) => format!("v{index} = {}\n", show(value)),
        Stmt::Print(value) => format!("print(\"%d\", {})\n", show(value)),
        Stmt::Write(field, value) => format!("write(F[{field}], {})\n", show(value)),
        Stmt::If(test, then, otherwise) => format!(
            "if {} {{\n{}}} else {{\n{}}}\n",
            show(test),
            show_block(then),
            show_block(otherwise)
        ),
        Stmt::Loop(false, trips, body) => format!(
            "for i in 0:({} & 3) {{\n{}}}\n",
            show(trips),
            show_block(body)
        ),
        Stmt::Loop(true, trips, body) => format!(
            "int left = {} & 3\nwhile left > 0 {{\nleft -= 1\n{}}}\n",
            show(trips),
            show_block(body)
        ),
        Stmt::Break => "break\n".into(),
        Stmt::Continue => "continue\n".into(),
        Stmt::Return(value) => format!("return {}\n", show(value)),
    };
    block.iter().map(line).collect()
}

/// One vertex: what it is given, and what it does.
#[derive(Clone, Debug, Default, PartialEq)]
struct Run {
    vertex: i32,
    parameter: i32,
    printed: Vec<i32>,
    written: [Option<i32>; 2],
}

enum Exit {
    Break,
    Continue,
    Return(i32),
}

impl Run {
    fn call(&mut self, program: &[Vec<Stmt>], function: usize, argument: i32) -> i32 {
        let mut variables = [argument, 1, 2];
        match self.block(program, &program[function], &mut variables) {
            Err(Exit::Return(result)) => result,
            _ => variables.into_iter().fold(0, i32::wrapping_add),
        }
    }

    fn expr(&mut self, program: &[Vec<Stmt>], expr: &Expr, variables: &[i32]) -> i32 {
        let (vertex, parameter) = (self.vertex, self.parameter);
        let mut value = |expr| self.expr(program, expr, variables);
        match expr {
            Expr::Literal(number) => *number,
            Expr::Vertex => vertex,
            Expr::Parameter => parameter,
            Expr::Variable(index) => variables[*index],
            Expr::Call(function, argument) => {
                let argument = value(argument);
                self.call(program, *function, argument)
            }
            Expr::Ternary(parts) => match value(&parts[0]) {
                0 => value(&parts[2]),
                _ => value(&parts[1]),
            },
            Expr::Binary(op, operands) => match (value(&operands[0]), *op, &operands[1]) {
                (a, "+", b) => a.wrapping_add(value(b)),
                (a, "-", b) => a.wrapping_sub(value(b)),
                (a, "<", b) => (a < value(b)).into(),
                (a, "==", b) => (a == value(b)).into(),
                (a, "&&", b) => (a != 0 && value(b) != 0).into(),
                (a, _, b) => (a != 0 || value(b) != 0).into(),
            },
        }
    }

    fn block(
        &mut self,
        program: &[Vec<Stmt>],
        block: &[Stmt],
        variables: &mut [i32],
    ) -> Result<(), Exit> {
        for stmt in block {
            let value = match stmt {
                Stmt::Break => return Err(Exit::Break),
                Stmt::Continue => return Err(Exit::Continue),
                Stmt::Assign(_, expr)
                | Stmt::Print(expr)
                | Stmt::Write(_, expr)
                | Stmt::If(expr, ..)
                | Stmt::Loop(_, expr, _)
                | Stmt::Return(expr) => self.expr(program, expr, variables),
            };
            match stmt {
                Stmt::Assign(index, _) => variables[*index] = value,
                Stmt::Print(_) => self.printed.push(value),
                Stmt::Write(field, _) => self.written[*field] = Some(value),
                Stmt::If(_, then, otherwise) => self.block(
                    program,
                    if value != 0 { then } else { otherwise },
                    variables,
                )?,
                Stmt::Loop(_, _, body) => {
                    for _ in 0..value & 3 {
                        match self.block(program, body, variables) {
                            Err(Exit::Break) => break,
                            Ok(()) | Err(Exit::Continue) => {}
                            returned => return returned,
                        }
                    }
                }
                _ => return Err(Exit::Return(value)),
            }
        }
        Ok(())
    }

    fn interpret(mut self, body: &Body) -> Run {
        Interpreter::new(body).run(&mut self);
        self
    }
}

impl Machine for Run {
    fn read(&mut self, what: Read, _: Type) -> Scalar {
        if what == Read::Vertex(0) {
            self.vertex
        } else {
            self.parameter
        }
        .into()
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Print(_, arguments) => self.printed.push(arguments[0].as_i32()),
            Effect::Write(field, value) => self.written[field.index()] = Some(value.as_i32()),
            other => panic!("unexpected {other:?}"),
        }
    }
}

#[test]
fn lowered_control_flow_agrees_with_direct_evaluation() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let program: Vec<_> = (0..FUNCTIONS)
            .map(|function| block(&mut rng, function, 3, false))
            .collect();
        let mut text = format!(
            "Field F[2] int p\nKernel k() {{ print(\"%d\", f{}(vertexIdx.x)) }}\n",
            FUNCTIONS - 1
        );
        for (function, body) in program.iter().enumerate() {
            text += &format!(
                "f{function}(int a) {{ v0 = a  v1 = 1  v2 = 2\n{}return v0 + v1 + v2 }}\n",
                show_block(body)
            );
        }
        // Every other program keeps its variables in local memory, at indices that are not constants.
        if seed % 2 == 1 {
            let array = "{ int v[70]  z = vertexIdx.x - int(real(vertexIdx.x))  v0 = a";
            text = (0..VARIABLES).fold(text.replace("{ v0 = a", array), |text, index| {
                text.replace(&format!("v{index}"), &format!("v[z + {index}]"))
            });
        }
        let generic = &compiled(&text).model.kernels[0].body;
        let steering = Steering::of(generic);
        for parameter in 0..3 {
            let mut start = Run {
                parameter,
                ..Run::default()
            };
            let special =
                steering.specialise(generic, &interpreter::results(&steering.host, &mut start));
            for vertex in 0..4 {
                start.vertex = vertex;
                let mut expected = start.clone();
                let result = expected.call(&program, FUNCTIONS - 1, vertex);
                expected.printed.push(result);
                assert_eq!(
                    start.clone().interpret(generic),
                    expected,
                    "seed {seed}:\n{text}"
                );
                assert_eq!(
                    start.clone().interpret(&special),
                    expected,
                    "seed {seed}, specialised:\n{text}"
                );
            }
        }
    }
}
