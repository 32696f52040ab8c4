//! The GPU back end: routines to PTX.
