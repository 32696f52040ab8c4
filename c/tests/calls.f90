! Tests what the Fortran module adds to the C library. The arguments are model.ac and a folder to write.
program calls
  use alfven
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  implicit none
  type(alfven_simulation) :: sim
  character(1000) :: model, out
  character(:), allocatable :: name
  real(real64) :: table(2, 3), spaced(5), number, turned(4, 6, 8), values(1)
  real(real32) :: f(10, 8, 6, 2), single
  integer(int64) :: step
  integer :: status, first(3), extents(3), narrow, i
  logical :: truth

  call get_command_argument(1, model)
  call get_command_argument(2, out)
  call alfven_open(sim, model)
  call alfven_silence(sim)
  call alfven_option(sim, 'ranks', '2')
  call alfven_set(sim, 'AC_ngrid', [8, 6, 4])
  call alfven_set(sim, 'AC_ds', [1.0, 1.0, 1.0])
  call alfven_name(sim, 'field', 1, name)
  call holds(name == 'T', 'the first field')
  call alfven_name(sim, 'field', 5, name)
  call holds(name == '', 'past the last field')
  call alfven_build(sim)

  call alfven_set(sim, 'dtt', 1, status)
  call holds(status == ALFVEN_UNKNOWN_NAME .and. index(alfven_message(), '`dt`') > 0, 'a wrong name')
  call alfven_read(sim, 'T', ALFVEN_INTERIOR, turned, status)
  call holds(status == ALFVEN_INVALID, 'a wrong shape')
  call alfven_probe(sim, 'T', table, values, status)
  call holds(status == ALFVEN_INVALID .and. index(alfven_message(), 'points') > 0, 'wrong points')

  spaced = [7, 0, 8, 0, 9]
  call alfven_set(sim, 'wind', spaced(::2))
  call alfven_get(sim, 'wind.y', single)
  call alfven_get(sim, 'wind', spaced(5:1:-2))
  call holds(single == 8 .and. all(spaced == [9, 0, 8, 0, 7]), 'sections with gaps')
  call alfven_set(sim, 'is_calm', .true.)
  call alfven_get(sim, 'is_calm', truth)
  call alfven_set(sim, 'law', 'QUADRATIC')
  call alfven_get(sim, 'law', name)
  call holds(truth .and. name == 'QUADRATIC', 'a bool and an enum')
  call alfven_set(sim, 'big', 2_int64**40)
  call alfven_get(sim, 'big', narrow, status)
  call holds(status == ALFVEN_INVALID, 'an integer that is too narrow')
  table = reshape([(i, i=1, 6)], shape(table))
  call alfven_set(sim, 'table', table)
  call alfven_length(sim, 'table', narrow)
  call alfven_run(sim, 'look_up')
  call alfven_reduce(sim, 'max', 'T', number)
  call holds(narrow == 6 .and. number == table(2, 1), 'the order of an array')

  call alfven_run(sim, 'init, box')
  call alfven_extent(sim, ALFVEN_INTERIOR, first, extents)
  call holds(all(first == 2) .and. all(extents == [8, 6, 4]), 'the interior')
  call alfven_read(sim, 'T', ALFVEN_PADDED, f(:, :, :, 1))
  call alfven_read(sim, 'T', [3, 4, 5], f(3:4, 4:6, 5:5, 2))
  call holds(f(3, 4, 5, 1) == 432 .and. all(f(3:4, 4:6, 5, 1) == f(3:4, 4:6, 5, 2)), 'a box')
  call alfven_write(sim, 'U_X', first, f(3:3, 4:4, 5:5, 1))
  call alfven_deposit(sim, 'U_X', reshape([0.5d0, 0.5d0, 0.5d0], [3, 1]), [1d0])
  call alfven_probe(sim, 'U_X', reshape([0.5d0, 0.5d0, 0.5d0], [3, 1]), values)
  call holds(values(1) == 433, 'a probe')

  call alfven_launch(sim, 'add', [1000d0])
  call alfven_swap(sim, 'T')
  call alfven_option(sim, 'steps', '2')
  call alfven_simulate(sim)
  call alfven_save(sim, out, .false.)
  call alfven_advance(sim, 'step', 5)
  call alfven_restore(sim, out)
  call alfven_synchronize(sim)
  call alfven_clock(sim, step, number)
  call alfven_reduce(sim, 'min', 'T', values(1))
  call holds(step == 2 .and. number == 0.5d0 .and. values(1) == 1111.5d0, 'a restart')
  call alfven_close(sim)
  call alfven_run(sim, 'init', status)
  call holds(status == ALFVEN_INVALID, 'a closed simulation')
  print '(a)', 'the calls from Fortran work'

contains

  subroutine holds(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine
end program
