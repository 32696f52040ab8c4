//! The methods of a back end whose buffers are the host's memory.

/// Inside an `impl Backend`, defines the named methods to work on the host's memory, at once.
#[doc(hidden)]
#[macro_export]
macro_rules! on_host_memory {
    ($($method:ident),*) => {
        $($crate::on_host_memory!(@$method, $crate::__private::backend::Buffer, $crate::__private::backend::Stream);)*
    };
    (@upload, $buffer:ty, $stream:ty) => {
        fn upload(&mut self, _: $stream, data: &[u8], to: &$buffer) -> $crate::Result<()> {
            $crate::__private::backend::host::upload(data, to);
            Ok(())
        }
    };
    (@download, $buffer:ty, $stream:ty) => {
        fn download(&mut self, _: $stream, from: &$buffer, data: &mut [u8]) -> $crate::Result<()> {
            $crate::__private::backend::host::download(from, data);
            Ok(())
        }
    };
    (@copy, $buffer:ty, $stream:ty) => {
        fn copy(&mut self, _: $stream, from: &$buffer, to: &$buffer) -> $crate::Result<()> {
            $crate::__private::backend::host::copy(from, to);
            Ok(())
        }
    };
    (@conclude, $buffer:ty, $stream:ty) => {
        fn conclude(&mut self, _: $stream, conclusions: &[$crate::__private::backend::Conclusion]) -> $crate::Result<()> {
            conclusions.iter().for_each($crate::__private::backend::host::conclude);
            Ok(())
        }
    };
    (@$allocate:ident, $buffer:ty, $stream:ty) => {
        fn $allocate(&mut self, bytes: usize) -> $crate::Result<$buffer> {
            $crate::__private::backend::host::allocate(bytes)
        }
    };
}
