// The derivatives of derivs.h, at orders 8 and 10 too.

#ifndef AC_DERIVATIVE_ORDER
#if STENCIL_ORDER == 8
#define AC_DERIVATIVE_ORDER 8
#elif STENCIL_ORDER == 10
#define AC_DERIVATIVE_ORDER 10
#endif
#endif

#include "derivs.h"
