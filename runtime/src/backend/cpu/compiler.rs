//! Compiles kernels with `rustc` into cached shared libraries.

use super::pool::Pool;
use crate::cache::{Cache, Key};
use crate::{Error, Result};
use alfven_codegen::cpu::{self, InstructionSet, lanes::task::Kernel};
use alfven_ir::{Geometry, Layout, Routine};
use libloading::Library;
use std::env::consts::{ARCH, DLL_EXTENSION, OS};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

/// The first release with AVX-512.
const OLDEST_RUST: [u32; 2] = [1, 89];

/// The kernels are vectorised already, so the passes that would try are only a cost.
const FLAGS: &str = "--edition=2024 --crate-type=cdylib --crate-name=kernel --cap-lints=allow \
    -Copt-level=2 -Cpanic=abort -Ccodegen-units=1 -Cstrip=symbols -Cno-vectorize-loops";

/// Compiling this many instructions takes about twice as long as starting `rustc` and linking.
const BATCH_INSTRUCTIONS: usize = 2000;

/// A kernel, with the library that holds it.
pub struct Compiled {
    pub kernel: Kernel,
    _library: Arc<Library>,
}

/// A `rustc` that is recent enough.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: PathBuf,
}

impl Compiler {
    /// The program that `RUSTC` names, or else the one on the path.
    pub fn find() -> Result<Self> {
        static FOUND: OnceLock<Result<Compiler, String>> = OnceLock::new();
        let named = || std::env::var_os("RUSTC").filter(|name| !name.is_empty());
        let found = FOUND.get_or_init(|| Self::at(named().unwrap_or("rustc".into()).as_ref()));
        found.clone().map_err(|cause| {
            Error::Unavailable(format!(
                "the CPU back end needs rustc {}.{} or later, and {cause} (install Rust, or set RUSTC to the program)",
                OLDEST_RUST[0], OLDEST_RUST[1]
            ))
        })
    }

    pub(super) fn at(program: &Path) -> Result<Self, String> {
        let is_path = program.components().count() > 1;
        let absolute = std::path::absolute(program).ok().filter(|_| is_path);
        let compiler = Compiler {
            program: absolute.unwrap_or(program.into()),
        };
        let version = compiler.run(|command| command.arg("--version"))?;
        let number = version.split_whitespace().nth(1).unwrap_or_default();
        let parts: Vec<u32> = number
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        if parts[..] < OLDEST_RUST[..] {
            return Err(format!("`{}` is `{}`", program.display(), version.trim()));
        }
        Ok(compiler)
    }

    /// What the program prints, or why it failed.
    fn run(&self, arguments: impl FnOnce(&mut Command) -> &mut Command) -> Result<String, String> {
        let name = self.program.display();
        // In the user's folder, a `rust-toolchain.toml` could make rustup fetch or run anything.
        let output = arguments(
            Command::new(&self.program)
                .current_dir("/")
                .stdin(Stdio::null()),
        )
        .output()
        .map_err(|cause| format!("`{name}` cannot be run: {cause}"))?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let lines: Vec<&str> = complaint.lines().take(20).collect();
            return Err(format!(
                "`{name}` failed ({}): {}",
                output.status,
                lines.join("\n")
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The kernel of each routine, for its layout.
    pub fn compile(
        &self,
        cache: &Cache,
        pool: &Pool,
        routines: &[(Arc<Routine>, Geometry)],
        set: InstructionSet,
    ) -> Result<Vec<Compiled>> {
        let batches = batches(routines);
        let results: Vec<OnceLock<_>> = batches.iter().map(|_| OnceLock::new()).collect();
        pool.run(batches.len(), |jobs| {
            for job in jobs {
                results[job].get_or_init(|| self.compile_batch(cache, &batches[job], set));
            }
        });
        let libraries: Result<Vec<_>> = results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect();
        Ok(libraries?.into_iter().flatten().collect())
    }

    fn compile_batch(
        &self,
        cache: &Cache,
        batch: &[(&Routine, &Layout)],
        set: InstructionSet,
    ) -> Result<Vec<Compiled>> {
        let source = cpu::specialised_module(batch, set);
        let key = Key::new("cpu", &[&source, FLAGS, ARCH, OS].map(str::as_bytes));
        let failed = |cause: String| {
            let names: Vec<&str> = batch
                .iter()
                .map(|(routine, _)| routine.name.as_str())
                .collect();
            Error::Backend(format!(
                "cannot compile `{}` for the CPU: {cause}",
                names.join("`, `")
            ))
        };
        let build = |library: &Path| self.build(&source, library).map_err(failed);
        let mut file = cache.get_or_build(&key, DLL_EXTENSION, build)?;
        let mut loaded = load(&file.path, batch.len());
        if loaded.is_err() && file.is_cached() {
            // The cache may forbid running code, or have been filled on another system.
            file = Cache::default().get_or_build(&key, DLL_EXTENSION, build)?;
            loaded = load(&file.path, batch.len());
        }
        loaded.map_err(|cause| failed(cause.to_string()))
    }

    fn build(&self, source: &str, library: &Path) -> Result<(), String> {
        let library = std::path::absolute(library).map_err(|cause| cause.to_string())?;
        let file = library.with_extension("rs");
        std::fs::write(&file, source)
            .map_err(|cause| format!("cannot write {}: {cause}", file.display()))?;
        self.run(|command| {
            command
                .args(FLAGS.split_whitespace())
                .arg(&file)
                .arg("-o")
                .arg(&library)
        })?;
        Ok(())
    }
}

/// The routines in order, with small ones sharing a library.
fn batches(routines: &[(Arc<Routine>, Geometry)]) -> Vec<Vec<(&Routine, &Layout)>> {
    let (mut batches, mut size) = (Vec::<Vec<_>>::new(), 0);
    for (routine, geometry) in routines {
        let member = (&**routine, &geometry.layout);
        size += routine.body.insts.len();
        match batches.last_mut() {
            Some(batch) if size <= BATCH_INSTRUCTIONS => batch.push(member),
            _ => {
                size = routine.body.insts.len();
                batches.push(vec![member]);
            }
        }
    }
    batches
}

fn load(path: &Path, kernels: usize) -> Result<Vec<Compiled>, libloading::Error> {
    // SAFETY: we compiled the library, and it runs nothing of its own.
    let library = Arc::new(unsafe { Library::new(path) }?);
    let find = |number| {
        // SAFETY: it gives these symbols this type.
        let kernel = *unsafe { library.get::<Kernel>(cpu::symbol(number).as_bytes()) }?;
        Ok(Compiled {
            kernel,
            _library: library.clone(),
        })
    };
    (0..kernels).map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::{Builder, FieldId, Op, Precision};

    fn fill(number: f64, precision: Precision) -> Routine {
        let mut b = Builder::new();
        let (value, guard) = (b.number(precision.real(), number), b.constant(true));
        b.effect(Op::Write {
            field: FieldId(0),
            value,
            guard,
        });
        Routine::new("fill", precision, &b.finish(Vec::new()))
    }

    #[test]
    fn a_missing_compiler_is_named() {
        let cause = Compiler::at("/no such/rustc".as_ref()).unwrap_err();
        assert!(cause.contains("`/no such/rustc` cannot be run"), "{cause}");
    }

    #[cfg(unix)]
    #[test]
    fn a_program_that_is_no_recent_rustc_is_refused() {
        let cause = Compiler::at("echo".as_ref()).unwrap_err();
        assert!(cause.starts_with("`echo` is `"), "{cause}");
    }

    #[test]
    fn only_a_change_needs_the_compiler_again() {
        let root = tempfile::tempdir().unwrap();
        let (cache, best) = (Cache::under(root.path()), InstructionSet::best());
        let compile = |compiler: &Compiler, number, precision, side, set| {
            let layout = Layout::new([side; 3], [1; 3], precision).unwrap();
            compiler
                .compile_batch(&cache, &[(&fill(number, precision), &layout)], set)
                .err()
        };
        let gone = Compiler {
            program: "/no such/rustc".into(),
        };
        assert!(compile(&Compiler::find().unwrap(), 1.0, Precision::F64, 8, best).is_none());
        assert!(compile(&gone, 1.0, Precision::F64, 8, best).is_none());
        let other = InstructionSet::ALL
            .into_iter()
            .find(|&set| set != best)
            .unwrap();
        for failure in [
            compile(&gone, 2.0, Precision::F64, 8, best),
            compile(&gone, 1.0, Precision::F32, 8, best),
            compile(&gone, 1.0, Precision::F64, 9, best),
            compile(&gone, 1.0, Precision::F64, 8, other),
        ] {
            assert!(
                failure
                    .unwrap()
                    .to_string()
                    .starts_with("cannot compile `fill`")
            );
        }
    }
}
