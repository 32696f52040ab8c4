//! From PTX to a launch.

use super::graph::LaunchShape;
use super::status::{Status, call, text_in};
use super::{Gpu, Opaque, Stream};
use crate::backend::Buffer;
use crate::{Error, Result};
use cust::sys::CUfunction_attribute::*;
use cust::sys::{CUfunc_st, CUjit_option, CUjitInputType, CUmod_st};
use std::ffi::{CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

/// The options that make the driver's compiler explain a failure. The driver keeps pointers to the
/// log and to both arrays while it compiles.
struct JitLog {
    text: Vec<u8>,
    options: [CUjit_option; 2],
    values: [*mut c_void; 2],
}

impl JitLog {
    const OPTIONS: u32 = 2;

    fn new() -> Self {
        let mut text = vec![0u8; 16 << 10];
        JitLog {
            options: [
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
                CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ],
            values: [text.as_mut_ptr().cast(), without_provenance_mut(text.len())],
            text,
        }
    }

    fn check(&self, status: Status, device: &Gpu) -> Result<()> {
        let version = device.limits().driver_version;
        let (major, minor) = (version / 1000, version % 1000 / 10);
        status
            .check(format_args!(
                "compile for {device} with the driver for CUDA {major}.{minor}"
            ))
            .map_err(|error| {
                Error::Backend(
                    format!("{error}\n{}", text_in(&self.text))
                        .trim_end()
                        .to_owned(),
                )
            })
    }
}

impl Gpu {
    /// Compiles PTX to a cubin for this device. Any thread may call it.
    pub fn assemble(&self, ptx: &str) -> Result<Vec<u8>> {
        self.enter()?;
        let mut source = terminated(ptx.as_bytes());
        let mut log = JitLog::new();
        let (options, values) = (log.options.as_mut_ptr(), log.values.as_mut_ptr());
        let (mut link, mut cubin, mut size) = (null_mut(), null_mut(), 0);
        // SAFETY: the log and the source outlive the link, and the cubin, which the link owns, is
        // copied before the link is destroyed.
        unsafe {
            call!(cuLinkCreate_v2(JitLog::OPTIONS, options, values, &mut link))
                .check("start the driver's compiler")?;
            let mut status = call!(cuLinkAddData_v2(
                link,
                CUjitInputType::CU_JIT_INPUT_PTX,
                source.as_mut_ptr().cast(),
                source.len(),
                c"alfven.ptx".as_ptr(),
                0,
                null_mut(),
                null_mut(),
            ));
            if status == Status::SUCCESS {
                status = call!(cuLinkComplete(link, &mut cubin, &mut size));
            }
            let copy = (status == Status::SUCCESS)
                .then(|| std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec());
            call!(cuLinkDestroy(link)).ignore();
            log.check(status, self).map(|()| copy.unwrap_or_default())
        }
    }

    /// Loads one kernel of a cubin or of PTX; see [`Module::new`] and [`Module::function`].
    pub fn load(&self, image: &[u8], entry: &str, shared_bytes: u32) -> Result<Function> {
        Module::new(self, image)?.function(entry, shared_bytes)
    }
}

/// Code on a device. It is unloaded with the last of its functions.
#[derive(Debug)]
pub(crate) struct Module {
    raw: Opaque<CUmod_st>,
    device: Gpu,
}

impl Module {
    /// Loads PTX text or a whole cubin. The driver trusts the sizes that a cubin states.
    pub fn new(device: &Gpu, image: &[u8]) -> Result<Arc<Self>> {
        device.enter()?;
        let (image, mut log, mut raw) = (terminated(image), JitLog::new(), null_mut());
        let (options, values) = (log.options.as_mut_ptr(), log.values.as_mut_ptr());
        let image = image.as_ptr().cast();
        // SAFETY: the image ends with a zero, the log outlives the call, and it writes one handle.
        let status = unsafe {
            call!(cuModuleLoadDataEx(
                &mut raw,
                image,
                JitLog::OPTIONS,
                options,
                values
            ))
        };
        log.check(status, device)?;
        Ok(Arc::new(Module {
            raw: Opaque(raw),
            device: device.clone(),
        }))
    }

    /// A kernel, allowed up to `shared_bytes` of dynamic shared memory.
    pub fn function(self: &Arc<Self>, entry: &str, shared_bytes: u32) -> Result<Function> {
        self.device.enter()?;
        let name = CString::new(entry)
            .map_err(|_| Error::Invalid(format!("{entry:?} cannot name a kernel")))?;
        let (mut raw, mut registers, mut local_bytes) = (null_mut(), 0, 0);
        let opt_in = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the module is alive, the name is a C string, and each query writes one value.
        unsafe {
            call!(cuModuleGetFunction(&mut raw, self.raw.0, name.as_ptr()))
                .check(format_args!("find the kernel `{entry}`"))?;
            if shared_bytes > 0 {
                call!(cuFuncSetAttribute(raw, opt_in, shared_bytes as i32)).check(format_args!(
                    "give `{entry}` {shared_bytes} bytes of shared memory"
                ))?;
            }
            call!(cuFuncGetAttribute(
                &mut registers,
                CU_FUNC_ATTRIBUTE_NUM_REGS,
                raw
            ))
            .check("count a kernel's registers")?;
            call!(cuFuncGetAttribute(
                &mut local_bytes,
                CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                raw
            ))
            .check("measure a kernel's local memory")?;
        }
        Ok(Function {
            registers: registers as u32,
            local_bytes: local_bytes as u32,
            loaded: Arc::new(LoadedFunction {
                raw: Opaque(raw),
                name: entry.to_owned(),
                module: self.clone(),
            }),
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no function of it is left, and none is running.
        self.device
            .when_idle(|| unsafe { call!(cuModuleUnload(self.raw.0)) });
    }
}

/// A kernel that is ready to launch. It equals its clones.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    loaded: Arc<LoadedFunction>,
    /// For each thread.
    pub registers: u32,
    /// For each thread: spills and local arrays.
    pub local_bytes: u32,
}

#[derive(Debug)]
struct LoadedFunction {
    raw: Opaque<CUfunc_st>,
    name: String,
    module: Arc<Module>,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl Eq for Function {}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.raw().hash(state);
    }
}

impl Function {
    pub(super) fn raw(&self) -> *mut CUfunc_st {
        self.loaded.raw.0
    }

    pub(super) fn name(&self) -> &str {
        &self.loaded.name
    }

    /// How many blocks of this size one multiprocessor holds at once; 0 if it cannot be launched.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        self.loaded.module.device.enter()?;
        let mut blocks = 0;
        // SAFETY: the function is alive, and it writes one integer.
        unsafe {
            call!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.raw(),
                threads as i32,
                shared_bytes as usize,
            ))
        }
        .check(format_args!("find the occupancy of `{}`", self.name()))?;
        Ok(blocks as u32)
    }

    /// Queues it. A grid with no blocks does nothing.
    ///
    /// # Safety
    ///
    /// The kernel has at most one parameter, of no more than `parameter.len()` bytes, and with
    /// those bytes it touches only `buffers`.
    pub unsafe fn launch<'a>(
        &self,
        stream: &Stream,
        [grid, block]: [[u32; 3]; 2],
        shared_bytes: u32,
        parameter: &[u8],
        buffers: impl IntoIterator<Item = &'a Buffer>,
    ) -> Result<()> {
        if grid.contains(&0) {
            return Ok(());
        }
        let shape = LaunchShape {
            function: self.clone(),
            grid,
            block,
            shared_bytes,
        };
        let mut replay = stream.replay();
        // SAFETY: the caller vouches for the parameter, and `enter` for the stream.
        unsafe {
            if replay.holds {
                replay.hold(shape, parameter, buffers);
                return Ok(());
            }
            drop(replay);
            shape.launch(stream.enter()?, parameter)
        }
    }
}

fn terminated(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0]].concat()
}
