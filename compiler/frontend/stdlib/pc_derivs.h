// The Pencil Code's derivatives. On a uniform Cartesian grid they are the general ones.

#include "general_derivs.h"
