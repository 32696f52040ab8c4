// Moving-mesh geometry: not built. A kernel that calls one of these is refused.

#include "detail/refuse.h"

#define ALFVEN_FEATURE "moving-mesh geometry"
ALFVEN_REFUSE(TetrahedronVolume(a, b, c), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(GetNormal(a, b, c), ALFVEN_FEATURE, a)
ALFVEN_REFUSE(PlaneCoefficients(a, b, c), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
ALFVEN_REFUSE(PlaneCoefficients_without_inv(a, b, c, known), ALFVEN_FEATURE, real3(0.0, 0.0, 0.0))
ALFVEN_REFUSE(PlaneCoeffients_without_inv(a, b), ALFVEN_FEATURE, real2(0.0, 0.0))
ALFVEN_REFUSE(Plane_x_coefficient(a, b, c, known), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(Plane_y_coefficient(a, b, c, known), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(Plane_z_coefficient(a, b, c, known), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(Plane_x_coefficient(a, b), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(Plane_y_coefficient(a, b), ALFVEN_FEATURE, 0.0)
ALFVEN_REFUSE(get_first_order_derivatives(x, y, f), ALFVEN_FEATURE, real2(0.0, 0.0))
