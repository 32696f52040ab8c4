// The Pencil Code's derivatives, which are the general ones.

#include "general_derivs.h"
