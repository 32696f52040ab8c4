// Central differences: derx, derxx, derxy, der3x ... der6x, derx_upwd, and
// likewise for y and z. The order is 2 or 4 if STENCIL_ORDER says so, and otherwise 6.

#ifndef AC_DERIVATIVE_ORDER
#if STENCIL_ORDER == 2
#define AC_DERIVATIVE_ORDER 2
#elif STENCIL_ORDER == 4
#define AC_DERIVATIVE_ORDER 4
#else
#define AC_DERIVATIVE_ORDER 6
#endif
#endif

#include "detail/differences.h"
