// The tables of a curved or stretched grid. A model that has them gets derivatives and operators that
// follow the grid. Alfven fills each one that the host, a file or a kernel does not.

#define AC_GENERAL_GRID_VARS_H
hostdefine AC_GENERAL_GRID_VARS_INCLUDED (1)

#include "grid/vars.h"

gmem real AC_r[AC_mlocal.x], AC_inv_r[AC_nlocal.x], AC_inv_cyl_r[AC_nlocal.x]
gmem real AC_theta[AC_mlocal.y], AC_sin_theta[AC_mlocal.y], AC_cos_theta[AC_mlocal.y]
gmem real AC_inv_sin_theta[AC_mlocal.y], AC_cot_theta[AC_mlocal.y]
gmem real AC_phi[AC_mlocal.z], AC_sin_phi[AC_mlocal.z], AC_cos_phi[AC_mlocal.z]

// Halfway between vertices.
gmem real AC_x12[AC_mlocal.x], AC_y12[AC_mlocal.y], AC_sinth12[AC_mlocal.y], AC_z12[AC_mlocal.z]

#define ALFVEN_PER_AXIS(name) gmem real name##_x[AC_mlocal.x], name##_y[AC_mlocal.y], name##_z[AC_mlocal.z]
ALFVEN_PER_AXIS(AC_mapping_func_derivative)
ALFVEN_PER_AXIS(AC_mapping_func_2nd_derivative)
ALFVEN_PER_AXIS(AC_mapping_func_3rd_derivative)
ALFVEN_PER_AXIS(AC_inv_mapping_func_derivative)
ALFVEN_PER_AXIS(AC_mapping_func_tilde)

// On a stretched x axis, this power of x is evenly spaced; for 0, its logarithm is.
run_const real AC_power_law_mapping_exponent = 1.0

// The entries of this vertex.
#define AC_INV_R AC_inv_r[vertexIdx.x - AC_nmin.x]
#define AC_INV_CYL_R AC_inv_cyl_r[vertexIdx.x - AC_nmin.x]
#define AC_INV_SIN_THETA AC_inv_sin_theta[vertexIdx.y]
#define AC_COT AC_cot_theta[vertexIdx.y]
#define AC_INV_MAPPING_FUNC_DER_X AC_inv_mapping_func_derivative_x[vertexIdx.x]
#define AC_INV_MAPPING_FUNC_DER_Y AC_inv_mapping_func_derivative_y[vertexIdx.y]
#define AC_INV_MAPPING_FUNC_DER_Z AC_inv_mapping_func_derivative_z[vertexIdx.z]
#define AC_MAPPING_FUNC_TILDE_X AC_mapping_func_tilde_x[vertexIdx.x]
#define AC_MAPPING_FUNC_TILDE_Y AC_mapping_func_tilde_y[vertexIdx.y]
#define AC_MAPPING_FUNC_TILDE_Z AC_mapping_func_tilde_z[vertexIdx.z]
