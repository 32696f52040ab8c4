// The mean of this vertex and its 26 neighbours.

#include "detail/cube.h"

#define ALFVEN_MEAN_OF_27(k, j, i) [k][j][i] = 1.0 / 27.0,
Stencil average_radius_1 { ALFVEN_CUBE_1(ALFVEN_MEAN_OF_27) }
