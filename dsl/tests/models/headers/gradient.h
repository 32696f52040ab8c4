Stencil along_x { [0][0][-1] = -0.5 * AC_inv_ds.x, [0][0][1] = 0.5 * AC_inv_ds.x }
Stencil along_z { [-1][0][0] = -0.5 * AC_inv_ds.z, [1][0][0] = 0.5 * AC_inv_ds.z }
