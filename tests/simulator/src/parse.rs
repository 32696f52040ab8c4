//! The outline of a module: its statements, declarations and labels.

use rustc_hash::FxHashMap;

use super::Error;
use super::decode::decode;
use super::instruction::{Entry, Register, SPECIAL_REGISTERS, Type};

/// A directive, label, brace or instruction, without comments and without its `;`.
struct Statement {
    line: u32,
    text: String,
}

impl Statement {
    fn error(&self, reason: String) -> Error {
        Error::Syntax {
            line: self.line,
            text: self.text.clone(),
            reason,
        }
    }

    fn label(&self) -> Option<&str> {
        self.text.strip_suffix(':')
    }

    fn is_instruction(&self) -> bool {
        !self.text.starts_with(['.', '{', '}']) && self.label().is_none()
    }
}

/// The names that a kernel's instructions can use.
#[derive(Default)]
pub struct Scope {
    /// Registers by name; `%r<5>` is entered as five names only as they are used.
    registers: FxHashMap<String, (Register, u32)>,
    /// The count (none for a single register) and the width of each declaration.
    declared: FxHashMap<String, (Option<u32>, u32)>,
    /// The addresses of parameters and variables, each in its own space.
    pub symbols: FxHashMap<String, u32>,
    pub labels: FxHashMap<String, u32>,
}

impl Scope {
    /// The number and the width in bits of a register.
    pub fn register(&mut self, name: &str) -> Result<(Register, u32), String> {
        if let Some(&known) = self.registers.get(name) {
            return Ok(known);
        }
        let (family, index) =
            name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let bits = match (self.declared.get(name), self.declared.get(family)) {
            (Some(&(None, bits)), _) => bits,
            (_, Some(&(Some(count), bits))) if index.parse().is_ok_and(|i: u32| i < count) => bits,
            _ => return Err(format!("`{name}` is not declared")),
        };
        let register = (self.registers.len() as Register, bits);
        self.registers.insert(name.to_owned(), register);
        Ok(register)
    }

    /// Takes what follows `.reg`, such as `.f64 %fd<12>`.
    fn declare_registers(&mut self, declaration: &str) -> Result<(), String> {
        let (ty, names) = declaration
            .trim()
            .split_once(' ')
            .ok_or("no register is named")?;
        let bits = Type::named(ty.trim_start_matches('.'))
            .ok_or("unknown type")?
            .bits();
        for name in names.split(',').map(str::trim) {
            let (name, count) = match name.split_once('<') {
                Some((family, count)) => (family, Some(number(count.trim_end_matches('>'))?)),
                None => (name, None),
            };
            self.declared.insert(name.to_owned(), (count, bits));
        }
        Ok(())
    }

    /// Places a variable such as `.param .align 8 .b8 args[24]` at `end`, and moves `end` past it.
    fn declare_variable(&mut self, declaration: &str, end: &mut u32) -> Result<(), String> {
        let words: Vec<_> = declaration.split_whitespace().collect();
        let [.., ty, name] = words[..] else {
            return Err("malformed declaration".into());
        };
        let size = Type::named(ty.trim_start_matches('.'))
            .ok_or("unknown type")?
            .bytes() as u32;
        let align = words.windows(2).find(|pair| pair[0] == ".align");
        let address = end.next_multiple_of(align.map_or(Ok(size), |pair| number(pair[1]))?);
        let (name, count) = match name.split_once('[') {
            Some((name, "]")) => (name, 0),
            Some((name, count)) => (name, number(count.trim_end_matches(']'))?),
            None => (name, 1),
        };
        self.symbols.insert(name.to_owned(), address);
        *end = address + size * count;
        Ok(())
    }
}

fn number(text: &str) -> Result<u32, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("`{text}` is not a number"))
}

fn statements(source: &str) -> Vec<Statement> {
    let mut found = Vec::new();
    let mut text = String::new();
    for (line, content) in (1..).zip(source.lines()) {
        let content = content.split("//").next().unwrap_or_default().trim();
        if [".version", ".target", ".address_size"]
            .iter()
            .any(|d| content.starts_with(d))
        {
            continue;
        }
        let mut finish = |text: &mut String| {
            found.push(Statement {
                line,
                text: text.trim().to_owned(),
            });
            text.clear();
        };
        for c in content.chars().chain([' ']) {
            match c {
                ';' => finish(&mut text),
                '{' if text.contains(".entry") => finish(&mut text),
                '{' | '}' if text.trim().is_empty() => finish(&mut c.to_string()),
                // A colon after a dot is part of a modifier, and ends no label.
                ':' if !text.contains('.') => {
                    text.push(c);
                    finish(&mut text);
                }
                '\t' => text.push(' '),
                _ => text.push(c),
            }
        }
    }
    if !text.trim().is_empty() {
        found.push(Statement {
            line: source.lines().count() as u32,
            text: text.trim().into(),
        });
    }
    found
}

/// Decodes every kernel of a module.
pub fn entries(source: &str) -> Result<Vec<Entry>, Error> {
    let statements = statements(source);
    let mut rest = &statements[..];
    let mut shared = Vec::new();
    let mut entries = Vec::new();
    while let [first, tail @ ..] = rest {
        rest = tail;
        if first.text.contains(".entry") {
            let end = rest.iter().position(|statement| statement.text == "}");
            let end = end.ok_or_else(|| first.error("the kernel has no closing brace".into()))?;
            entries.push(entry(first, &rest[..end], &shared)?);
            rest = &rest[end + 1..];
        } else if first.text.contains(".shared") {
            shared.push(first);
        } else if !first.text.starts_with(".pragma") {
            return Err(first.error("unknown directive".into()));
        }
    }
    Ok(entries)
}

fn entry(header: &Statement, body: &[Statement], shared: &[&Statement]) -> Result<Entry, Error> {
    let mut entry = Entry::default();
    let mut scope = Scope::default();
    for (number, name) in (0..).zip(SPECIAL_REGISTERS) {
        scope.registers.insert(name.to_owned(), (number, 32));
    }
    read_header(&header.text, &mut entry, &mut scope).map_err(|reason| header.error(reason))?;

    // Dynamic shared memory comes after all the static.
    let (dynamic, fixed): (Vec<_>, Vec<_>) =
        shared.iter().partition(|s| s.text.contains(".extern"));
    let mut next_instruction = 0;
    for statement in fixed.into_iter().chain(body).chain(dynamic) {
        if statement.is_instruction() {
            next_instruction += 1;
        } else if let Some(label) = statement.label() {
            if scope
                .labels
                .insert(label.to_owned(), next_instruction)
                .is_some()
            {
                return Err(statement.error("the label is defined twice".into()));
            }
        } else {
            declare(&statement.text, &mut entry, &mut scope).map_err(|why| statement.error(why))?;
        }
    }
    for statement in body.iter().filter(|statement| statement.is_instruction()) {
        entry
            .code
            .push(decode(&statement.text, &mut scope).map_err(|why| statement.error(why))?);
        entry.source.push((statement.line, statement.text.clone()));
    }
    entry.registers = scope.registers.len();
    Ok(entry)
}

fn declare(text: &str, entry: &mut Entry, scope: &mut Scope) -> Result<(), String> {
    let (directive, rest) = text.split_once(' ').unwrap_or((text, ""));
    match directive {
        ".reg" => scope.declare_registers(rest),
        ".shared" | ".extern" => scope.declare_variable(text, &mut entry.static_shared_bytes),
        ".local" => scope.declare_variable(text, &mut entry.local_bytes),
        ".pragma" => Ok(()),
        _ => Err("unknown directive".into()),
    }
}

fn read_header(text: &str, entry: &mut Entry, scope: &mut Scope) -> Result<(), String> {
    let (name, rest) = text
        .split_once('(')
        .ok_or("the kernel has no parameter list")?;
    let (parameters, tuning) = rest
        .split_once(')')
        .ok_or("the parameter list is not closed")?;
    entry.name = name
        .split_whitespace()
        .last()
        .unwrap_or_default()
        .to_owned();
    for parameter in parameters.split(',').filter(|text| !text.trim().is_empty()) {
        scope.declare_variable(parameter, &mut entry.param_bytes)?;
    }
    entry.max_threads = 1024;
    for (directive, values) in tuning.split('.').filter_map(|text| text.split_once(' ')) {
        match directive {
            "maxntid" | "reqntid" => {
                entry.max_threads = values
                    .split(',')
                    .map(number)
                    .product::<Result<u32, _>>()?
                    .min(1024);
            }
            "" | "minnctapersm" | "maxnreg" => {}
            _ => return Err(format!("unknown directive `.{directive}`")),
        }
    }
    Ok(())
}
