! An MPI code that keeps its own process grid and its own array with ghosts, and lets Alfven take the steps.
program host
  use alfven
  use mpi_f08
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  integer, parameter :: processes(3) = [2, 2, 1], own(3) = [8, 12, 6], n(3) = processes*own, steps = 20
  real(real64), parameter :: pi = acos(-1d0), dt = 0.1d0, decay = (1 - 4*dt*sum(sin(pi/n)**2))**steps
  ! The model of examples/heat has one layer of ghosts.
  real(real64), dimension(0:own(1) + 1, 0:own(2) + 1, 0:own(3) + 1) :: wave, f
  type(alfven_simulation) :: sim
  integer :: rank, provided, position(3), x, y, z

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  position = [mod(rank, processes(1)), rank/processes(1), 0]
  do concurrent (x=0:own(1) + 1, y=0:own(2) + 1, z=0:own(3) + 1)
    wave(x, y, z) = product(sin(2*pi*(position*own + [x, y, z])/n + 0.3d0))
  end do

  call alfven_open(sim, '../heat/model.ac')
  call alfven_use_communicator(sim, MPI_COMM_WORLD%mpi_val)
  call alfven_use_process_grid(sim, processes, position)
  call alfven_set(sim, 'AC_ngrid', n)
  call alfven_set(sim, 'AC_ds', [1, 1, 1])
  call alfven_set(sim, 'dt', dt)
  call alfven_build(sim)

  call alfven_write(sim, 'T', ALFVEN_OWN, wave(1:own(1), 1:own(2), 1:own(3)))
  call alfven_advance(sim, 'step', steps)
  call alfven_run(sim, 'bcs') ! fills the ghosts
  call alfven_read(sim, 'T', ALFVEN_OWN_PADDED, f)
  call alfven_close(sim)

  if (.not. all(abs(f - decay*wave) < 1d-12)) error stop 'wrong result'
  print '(a, i0, a)', 'rank ', rank, ' has the exact answer, ghosts included'
  call MPI_Finalize()
end program
