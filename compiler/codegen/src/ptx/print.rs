//! `print`, through the `vprintf` that the driver provides.

use super::asm::{Asm, At, Reg, def, put};
use alfven_ir::Type;

/// What a module that prints must declare.
pub const DECLARATION: &str =
    ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n";

/// Collects an entry's format strings.
pub struct Printer {
    entry: String,
    formats: Vec<String>,
}

impl Printer {
    pub fn new(entry: &str) -> Self {
        Printer {
            entry: entry.to_owned(),
            formats: Vec::new(),
        }
    }

    pub fn print(&mut self, asm: &mut Asm, format: &str, arguments: &[Reg]) {
        let name = format!("{}$format{}", self.entry, self.formats.len());
        self.formats.push(format.to_owned());
        asm.line(format_args!(
            "{{ .local .align 8 .b8 list[{}];",
            8 * arguments.len().max(1)
        ));
        let list = def!(asm, Type::Long, "mov.u64", "list");
        let mut offset = 0usize;
        for &argument in arguments {
            offset = offset.next_multiple_of(argument.ty.bytes());
            asm.store("st.local", At(list, offset as i32), &[argument]);
            offset += argument.ty.bytes();
        }
        let format = def!(asm, Type::Long, "cvta.global.u64", name);
        let list = def!(asm, Type::Long, "cvta.local.u64", list);
        asm.line(".param .b64 format; .param .b64 values; .param .b32 count;");
        put!(asm, "st.param.b64", "[format]", format);
        put!(asm, "st.param.b64", "[values]", list);
        put!(asm, "call", "(count)", "vprintf", "(format, values)");
        asm.line("}");
    }

    /// The formats as arrays of numbers, so that no text of the user's is read as PTX.
    pub fn definitions(&self) -> String {
        let define = |(number, format): (usize, &String)| {
            let bytes: Vec<String> = format
                .bytes()
                .chain([0])
                .map(|byte| byte.to_string())
                .collect();
            format!(
                ".global .b8 {}$format{number}[{}] = {{{}}};\n",
                self.entry,
                bytes.len(),
                bytes.join(", ")
            )
        };
        self.formats.iter().enumerate().map(define).collect()
    }
}
