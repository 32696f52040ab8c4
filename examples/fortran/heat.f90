! Diffuses a sine wave with the model of examples/heat, and checks it against the exact answer of the scheme.
program heat
  use alfven
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  integer, parameter :: nx = 32, ny = 16, nz = 8, steps = 100
  real(real64), parameter :: pi = acos(-1d0), dt = 0.1d0, decay = (1 - 4*dt*sin(pi/nx)**2)**steps
  real(real64) :: before(nx, ny, nz), after(nx, ny, nz), peak
  type(alfven_simulation) :: sim
  integer :: x

  do x = 1, nx
    before(x, :, :) = sin(2*pi*(x - 1)/nx)
  end do

  call alfven_open(sim, '../heat/model.ac')
  call alfven_set(sim, 'AC_ngrid', [nx, ny, nz])
  call alfven_set(sim, 'AC_ds', [1, 1, 1])
  call alfven_set(sim, 'dt', dt)
  call alfven_build(sim)

  call alfven_write(sim, 'T', ALFVEN_INTERIOR, before)
  call alfven_advance(sim, 'step', steps)
  call alfven_read(sim, 'T', ALFVEN_INTERIOR, after)
  call alfven_reduce(sim, 'max', 'T', peak)
  call alfven_close(sim)

  print '(2(a, f14.12))', 'peak ', peak, ', expected ', decay
  if (.not. (all(abs(after - decay*before) < 1d-12) .and. abs(peak - decay) < 1d-12)) error stop 'wrong result'
end program
