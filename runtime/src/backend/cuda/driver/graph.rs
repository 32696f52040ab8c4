//! Chains of launches that the driver keeps ready, as CUDA graphs.

use super::status::call;
use super::{Function, Gpu, Opaque};
use crate::Result;
use cust::sys::{CUDA_KERNEL_NODE_PARAMS, CUgraph_st, CUgraphExec_st, CUgraphNode_st, CUstream};
use std::ffi::c_void;
use std::ptr::null_mut;

/// All of a launch but its parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LaunchShape {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl LaunchShape {
    /// It points to `parameters`.
    fn describe(&self, parameters: &mut [*mut c_void; 1]) -> CUDA_KERNEL_NODE_PARAMS {
        CUDA_KERNEL_NODE_PARAMS {
            func: self.function.raw(),
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: self.grid[2],
            blockDimX: self.block[0],
            blockDimY: self.block[1],
            blockDimZ: self.block[2],
            sharedMemBytes: self.shared_bytes,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
        }
    }

    /// Queues it by itself.
    ///
    /// # Safety
    ///
    /// See [`Function::launch`]. The stream is alive, and its context is current.
    pub unsafe fn launch(&self, stream: CUstream, parameter: &[u8]) -> Result<()> {
        let LaunchShape {
            function,
            grid,
            block,
            shared_bytes,
        } = self;
        let mut parameters = pointer_to(parameter);
        // SAFETY: the caller vouches for the parameter, which the driver copies before it returns.
        unsafe {
            call!(cuLaunchKernel(
                function.raw(),
                grid[0],
                grid[1],
                grid[2],
                block[0],
                block[1],
                block[2],
                *shared_bytes,
                stream,
                parameters.as_mut_ptr(),
                null_mut(),
            ))
        }
        .check(format_args!(
            "launch `{}` on {grid:?} blocks of {block:?} threads with {shared_bytes} shared bytes",
            function.name()
        ))
    }
}

fn pointer_to(parameter: &[u8]) -> [*mut c_void; 1] {
    [parameter.as_ptr().cast::<c_void>().cast_mut()]
}

/// Launches, each after the one before it.
#[derive(Debug)]
pub(super) struct Graph {
    template: Opaque<CUgraph_st>,
    instance: Opaque<CUgraphExec_st>,
    /// Each with the parameter that it now has.
    nodes: Vec<(Opaque<CUgraphNode_st>, Vec<u8>)>,
    device: Gpu,
}

impl Graph {
    /// # Safety
    ///
    /// Each parameter is as long as its kernel's.
    pub unsafe fn new<'a>(
        device: &Gpu,
        launches: impl Iterator<Item = (&'a LaunchShape, &'a [u8])>,
    ) -> Result<Self> {
        device.enter()?;
        let mut graph = Graph {
            template: Opaque(null_mut()),
            instance: Opaque(null_mut()),
            nodes: Vec::new(),
            device: device.clone(),
        };
        // SAFETY: each call writes one handle, and copies the descriptions and the parameters that it is given.
        unsafe {
            call!(cuGraphCreate(&mut graph.template.0, 0)).check("create a graph")?;
            for (shape, parameter) in launches {
                let (mut node, mut parameters) = (null_mut(), pointer_to(parameter));
                let before = graph.nodes.last().map(|(node, _)| node.0);
                let (before, count) = (
                    before.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
                    before.iter().len(),
                );
                call!(cuGraphAddKernelNode(
                    &mut node,
                    graph.template.0,
                    before,
                    count,
                    &shape.describe(&mut parameters)
                ))
                .check(format_args!("add `{}` to a graph", shape.function.name()))?;
                graph.nodes.push((Opaque(node), parameter.to_vec()));
            }
            call!(cuGraphInstantiateWithFlags(
                &mut graph.instance.0,
                graph.template.0,
                0
            ))
            .check("make a graph ready")?;
        }
        Ok(graph)
    }

    /// How many of its launches have other parameters than these.
    pub fn differences<'a>(&self, parameters: impl Iterator<Item = &'a [u8]>) -> usize {
        self.nodes
            .iter()
            .zip(parameters)
            .filter(|((_, own), other)| own != other)
            .count()
    }

    /// Queues it with these parameters. Earlier runs of it keep theirs.
    ///
    /// # Safety
    ///
    /// The shapes are those from which it was made. See [`LaunchShape::launch`] for the rest.
    pub unsafe fn launch<'a>(
        &mut self,
        stream: CUstream,
        launches: impl Iterator<Item = (&'a LaunchShape, &'a [u8])>,
    ) -> Result<()> {
        for ((node, own), (shape, parameter)) in self.nodes.iter_mut().zip(launches) {
            if own != parameter {
                let mut parameters = pointer_to(parameter);
                // SAFETY: the node is of this graph, and the driver copies the parameter before it returns.
                unsafe {
                    call!(cuGraphExecKernelNodeSetParams(
                        self.instance.0,
                        node.0,
                        &shape.describe(&mut parameters)
                    ))
                }
                .check("change a launch of a graph")?;
                own.copy_from_slice(parameter);
            }
        }
        // SAFETY: the caller vouches for every launch.
        unsafe { call!(cuGraphLaunch(self.instance.0, stream)) }.check("launch a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.device.enter().is_ok() {
            // SAFETY: nothing uses the handles again, and the driver lets a queued run finish. It refuses a null one.
            unsafe {
                call!(cuGraphExecDestroy(self.instance.0)).ignore();
                call!(cuGraphDestroy(self.template.0)).ignore();
            }
        }
    }
}
