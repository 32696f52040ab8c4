! Alfven for Fortran 2018. Compile this file with your program, since a .mod file suits only one compiler.
!
! Each subroutine does what the function of its name in alfven.h does. It takes an optional `status` last;
! without one, an error prints its message and stops the program. Arrays are indexed (x, y, z), and vertices
! are counted from 1 at the first ghost of the whole grid. Blanks at the end of a text do not count.
module alfven
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: alfven_message, alfven_version, alfven_set, alfven_get, alfven_read, alfven_write, alfven_open
  public :: alfven_open_text, alfven_option, alfven_use_communicator, alfven_use_process_grid, alfven_silence
  public :: alfven_name, alfven_build, alfven_close, alfven_length, alfven_run, alfven_advance, alfven_launch
  public :: alfven_swap, alfven_synchronize, alfven_clock, alfven_simulate, alfven_save, alfven_restore
  public :: alfven_extent, alfven_reduce, alfven_probe, alfven_deposit

  type, public :: alfven_simulation
    ! For calls to the C functions.
    type(c_ptr) :: handle = c_null_ptr
  end type

  integer, parameter, public :: ALFVEN_OK = 0, ALFVEN_INVALID = 1, ALFVEN_MODEL = 2, ALFVEN_UNKNOWN_NAME = 3, &
    ALFVEN_WRONG_TYPE = 4, ALFVEN_UNAVAILABLE = 5, ALFVEN_BACKEND = 6, ALFVEN_COMMUNICATION = 7, &
    ALFVEN_NOT_FINITE = 8, ALFVEN_STOPPED = 9, ALFVEN_FILE = 10, ALFVEN_BROKEN = 11
  integer, parameter, public :: ALFVEN_INTERIOR = 0, ALFVEN_PADDED = 1, ALFVEN_OWN = 2, ALFVEN_OWN_PADDED = 3

  ! A scalar or an array of any rank, or the name of an enum's constant.
  interface alfven_set
    module procedure set_double, set_float, set_int, set_long, set_logical, set_name
  end interface
  interface alfven_get
    module procedure get_double, get_float, get_int, get_long, get_logical, get_name
  end interface

  ! A portion such as ALFVEN_OWN_PADDED, or the box of the array's shape that starts at first(3).
  interface alfven_read
    module procedure read_double, read_float, read_box_double, read_box_float
  end interface
  interface alfven_write
    module procedure write_double, write_float, write_box_double, write_box_float
  end interface

  interface
    type(c_ptr) function c_message() bind(c, name="alfven_message")
      import
    end function
    type(c_ptr) function c_version() bind(c, name="alfven_version")
      import
    end function
    integer(c_int) function c_open(sim, text) bind(c, name="alfven_open")
      import
      type(c_ptr), intent(out) :: sim
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_open_text(sim, text) bind(c, name="alfven_open_text")
      import
      type(c_ptr), intent(out) :: sim
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_build(sim) bind(c, name="alfven_build")
      import
      type(c_ptr), value :: sim
    end function
    integer(c_int) function c_close(sim) bind(c, name="alfven_close")
      import
      type(c_ptr), value :: sim
    end function
    integer(c_int) function c_synchronize(sim) bind(c, name="alfven_synchronize")
      import
      type(c_ptr), value :: sim
    end function
    integer(c_int) function c_simulate(sim) bind(c, name="alfven_simulate")
      import
      type(c_ptr), value :: sim
    end function
    integer(c_int) function c_run(sim, text) bind(c, name="alfven_run")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_swap(sim, text) bind(c, name="alfven_swap")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_restore(sim, text) bind(c, name="alfven_restore")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: text(*)
    end function
    integer(c_int) function c_option(sim, name, text) bind(c, name="alfven_option")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    integer(c_int) function c_set_name(sim, name, text) bind(c, name="alfven_set_name")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*), text(*)
    end function
    integer(c_int) function c_use_communicator(sim, comm) bind(c, name="alfven_use_communicator")
      import
      type(c_ptr), value :: sim
      integer(c_int), value :: comm
    end function
    integer(c_int) function c_use_process_grid(sim, extent, position) bind(c, name="alfven_use_process_grid")
      import
      type(c_ptr), value :: sim
      integer(c_int), intent(in) :: extent(3), position(3)
    end function
    integer(c_int) function c_on_notice(sim, hear, context) bind(c, name="alfven_on_notice")
      import
      type(c_ptr), value :: sim, context
      type(c_funptr), value :: hear
    end function
    integer(c_int) function c_name(sim, kind, index, name) bind(c, name="alfven_name")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: kind(*)
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: name
    end function
    integer(c_int) function c_set_reals(sim, name, values, count) bind(c, name="alfven_set_reals")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(in) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_set_ints(sim, name, values, count) bind(c, name="alfven_set_ints")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(in) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_get_reals(sim, name, values, count) bind(c, name="alfven_get_reals")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(inout) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_get_ints(sim, name, values, count) bind(c, name="alfven_get_ints")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int64_t), intent(inout) :: values(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_get_name(sim, name, text) bind(c, name="alfven_get_name")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(inout) :: text
    end function
    integer(c_int) function c_length(sim, name, length) bind(c, name="alfven_length")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: name(*)
      integer(c_size_t), intent(inout) :: length
    end function
    integer(c_int) function c_advance(sim, list, count) bind(c, name="alfven_advance")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: list(*)
      integer(c_int64_t), value :: count
    end function
    integer(c_int) function c_launch(sim, kernel, arguments, count, start, size) bind(c, name="alfven_launch")
      import
      type(c_ptr), value :: sim, start, size
      character(kind=c_char), intent(in) :: kernel(*)
      real(c_double), intent(in) :: arguments(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int) function c_clock(sim, step, time) bind(c, name="alfven_clock")
      import
      type(c_ptr), value :: sim
      integer(c_int64_t), intent(inout) :: step
      real(c_double), intent(inout) :: time
    end function
    integer(c_int) function c_save(sim, folder, overwrite) bind(c, name="alfven_save")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: folder(*)
      integer(c_int), value :: overwrite
    end function
    integer(c_int) function c_extent(sim, portion, start, size) bind(c, name="alfven_extent")
      import
      type(c_ptr), value :: sim
      integer(c_int), value :: portion
      integer(c_size_t), intent(inout) :: start(3), size(3)
    end function
    integer(c_int) function c_read(sim, field, portion, size, values) bind(c, name="alfven_read")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_int), value :: portion
      integer(c_size_t), intent(in) :: size(3)
      real(c_double), intent(inout) :: values(*)
    end function
    integer(c_int) function c_read_box(sim, field, start, size, values) bind(c, name="alfven_read_box")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_size_t), intent(in) :: start(3), size(3)
      real(c_double), intent(inout) :: values(*)
    end function
    integer(c_int) function c_read_float(sim, field, portion, size, values) bind(c, name="alfven_read_float")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_int), value :: portion
      integer(c_size_t), intent(in) :: size(3)
      real(c_float), intent(inout) :: values(*)
    end function
    integer(c_int) function c_read_box_float(sim, field, start, size, values) bind(c, name="alfven_read_box_float")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_size_t), intent(in) :: start(3), size(3)
      real(c_float), intent(inout) :: values(*)
    end function
    integer(c_int) function c_write(sim, field, portion, size, values) bind(c, name="alfven_write")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_int), value :: portion
      integer(c_size_t), intent(in) :: size(3)
      real(c_double), intent(in) :: values(*)
    end function
    integer(c_int) function c_write_box(sim, field, start, size, values) bind(c, name="alfven_write_box")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_size_t), intent(in) :: start(3), size(3)
      real(c_double), intent(in) :: values(*)
    end function
    integer(c_int) function c_write_float(sim, field, portion, size, values) bind(c, name="alfven_write_float")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_int), value :: portion
      integer(c_size_t), intent(in) :: size(3)
      real(c_float), intent(in) :: values(*)
    end function
    integer(c_int) function c_write_box_float(sim, field, start, size, values) bind(c, name="alfven_write_box_float")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      integer(c_size_t), intent(in) :: start(3), size(3)
      real(c_float), intent(in) :: values(*)
    end function
    integer(c_int) function c_reduce(sim, statistic, fields, result) bind(c, name="alfven_reduce")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: statistic(*), fields(*)
      real(c_double), intent(inout) :: result
    end function
    integer(c_int) function c_probe(sim, field, points, count, values) bind(c, name="alfven_probe")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      real(c_double), intent(in) :: points(3, *)
      integer(c_size_t), value :: count
      real(c_double), intent(inout) :: values(*)
    end function
    integer(c_int) function c_deposit(sim, field, points, count, values) bind(c, name="alfven_deposit")
      import
      type(c_ptr), value :: sim
      character(kind=c_char), intent(in) :: field(*)
      real(c_double), intent(in) :: points(3, *)
      integer(c_size_t), value :: count
      real(c_double), intent(in) :: values(*)
    end function
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function c_refuse(text) bind(c, name="alfven_refuse")
      import
      character(kind=c_char), intent(in) :: text(*)
    end function
  end interface

contains

  ! Why the last call of this thread that failed did so.
  function alfven_message() result(text)
    character(:), allocatable :: text
    text = fortran_text(c_message())
  end function

  function alfven_version() result(text)
    character(:), allocatable :: text
    text = fortran_text(c_version())
  end function

  subroutine alfven_open(sim, model, status)
    type(alfven_simulation), intent(out) :: sim
    character(*), intent(in) :: model
    integer, intent(out), optional :: status
    call finish(c_open(sim%handle, c_text(model)), status)
  end subroutine

  subroutine alfven_open_text(sim, source, status)
    type(alfven_simulation), intent(out) :: sim
    character(*), intent(in) :: source
    integer, intent(out), optional :: status
    call finish(c_open_text(sim%handle, c_text(source)), status)
  end subroutine

  subroutine alfven_option(sim, name, value, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name, value
    integer, intent(out), optional :: status
    call finish(c_option(sim%handle, c_text(name), c_text(value)), status)
  end subroutine

  ! With the module mpi_f08, pass comm%mpi_val.
  subroutine alfven_use_communicator(sim, comm, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(in) :: comm
    integer, intent(out), optional :: status
    call finish(c_use_communicator(sim%handle, int(comm, c_int)), status)
  end subroutine

  ! The position is counted from 0, as in MPI.
  subroutine alfven_use_process_grid(sim, extent, position, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(in) :: extent(3), position(3)
    integer, intent(out), optional :: status
    call finish(c_use_process_grid(sim%handle, int(extent, c_int), int(position, c_int)), status)
  end subroutine

  ! Keeps warnings and notes off standard error. It must precede alfven_build.
  subroutine alfven_silence(sim, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(out), optional :: status
    call finish(c_on_notice(sim%handle, c_null_funptr, c_null_ptr), status)
  end subroutine

  ! The index is counted from 1, and the name past the last is empty.
  subroutine alfven_name(sim, kind, index, name, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: kind
    integer, intent(in) :: index
    character(:), allocatable, intent(out) :: name
    integer, intent(out), optional :: status
    type(c_ptr) :: text
    text = c_null_ptr
    call finish(c_name(sim%handle, c_text(kind), int(index - 1, c_size_t), text), status)
    name = fortran_text(text)
  end subroutine

  subroutine alfven_build(sim, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(out), optional :: status
    call finish(c_build(sim%handle), status)
  end subroutine

  subroutine alfven_close(sim, status)
    type(alfven_simulation), intent(inout) :: sim
    integer, intent(out), optional :: status
    integer(c_int) :: code
    code = c_close(sim%handle)
    if (code == ALFVEN_OK) sim%handle = c_null_ptr
    call finish(code, status)
  end subroutine

  subroutine set_double(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    real(c_double), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    real(c_double), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_set_reals(sim%handle, c_text(name), flat, size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine set_float(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    real(c_float), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    real(c_float), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_set_reals(sim%handle, c_text(name), real(flat, c_double), size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine set_int(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer(c_int32_t), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    integer(c_int32_t), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_set_ints(sim%handle, c_text(name), int(flat, c_int64_t), size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine set_long(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    integer(c_int64_t), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_set_ints(sim%handle, c_text(name), flat, size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine set_logical(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    logical, intent(in), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    logical, pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_set_ints(sim%handle, c_text(name), merge(1_c_int64_t, 0_c_int64_t, flat), size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine set_name(sim, name, value, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name, value
    integer, intent(out), optional :: status
    call finish(c_set_name(sim%handle, c_text(name), c_text(value)), status)
  end subroutine

  subroutine get_double(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    real(c_double), intent(inout), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    real(c_double), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_get_reals(sim%handle, c_text(name), flat, size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine get_float(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    real(c_float), intent(inout), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    real(c_float), pointer :: flat(:)
    real(c_double), allocatable :: wide(:)
    integer(c_int) :: code
    call c_f_pointer(c_loc(values), flat, [size(values)])
    allocate (wide(size(flat)))
    code = c_get_reals(sim%handle, c_text(name), wide, size(flat, kind=c_size_t))
    if (code == ALFVEN_OK) flat = real(wide, c_float)
    call finish(code, status)
  end subroutine

  subroutine get_int(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer(c_int32_t), intent(inout), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    integer(c_int32_t), pointer :: flat(:)
    integer(c_int64_t), allocatable :: wide(:)
    integer(c_int) :: code
    call c_f_pointer(c_loc(values), flat, [size(values)])
    allocate (wide(size(flat)))
    code = c_get_ints(sim%handle, c_text(name), wide, size(flat, kind=c_size_t))
    if (code == ALFVEN_OK) then
      if (any(int(wide, c_int32_t) /= wide)) then
        call refuse('`'//trim(name)//'` needs integers of 64 bits', status)
        return
      end if
      flat = int(wide, c_int32_t)
    end if
    call finish(code, status)
  end subroutine

  subroutine get_long(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer(c_int64_t), intent(inout), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    integer(c_int64_t), pointer :: flat(:)
    call c_f_pointer(c_loc(values), flat, [size(values)])
    call finish(c_get_ints(sim%handle, c_text(name), flat, size(flat, kind=c_size_t)), status)
  end subroutine

  subroutine get_logical(sim, name, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    logical, intent(inout), contiguous, target :: values(..)
    integer, intent(out), optional :: status
    logical, pointer :: flat(:)
    integer(c_int64_t), allocatable :: wide(:)
    integer(c_int) :: code
    call c_f_pointer(c_loc(values), flat, [size(values)])
    allocate (wide(size(flat)))
    code = c_get_ints(sim%handle, c_text(name), wide, size(flat, kind=c_size_t))
    if (code == ALFVEN_OK) flat = wide /= 0
    call finish(code, status)
  end subroutine

  subroutine get_name(sim, name, value, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: value
    integer, intent(out), optional :: status
    type(c_ptr) :: text
    text = c_null_ptr
    call finish(c_get_name(sim%handle, c_text(name), text), status)
    value = fortran_text(text)
  end subroutine

  subroutine alfven_length(sim, name, length, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer, intent(out) :: length
    integer, intent(out), optional :: status
    integer(c_size_t) :: wide
    wide = 0
    call finish(c_length(sim%handle, c_text(name), wide), status)
    length = int(wide)
  end subroutine

  subroutine alfven_run(sim, list, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: list
    integer, intent(out), optional :: status
    call finish(c_run(sim%handle, c_text(list)), status)
  end subroutine

  subroutine alfven_advance(sim, list, count, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: list
    integer, intent(in) :: count
    integer, intent(out), optional :: status
    call finish(c_advance(sim%handle, c_text(list), int(count, c_int64_t)), status)
  end subroutine

  ! It covers the interior.
  subroutine alfven_launch(sim, kernel, arguments, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: kernel
    real(c_double), intent(in) :: arguments(:)
    integer, intent(out), optional :: status
    call finish(c_launch(sim%handle, c_text(kernel), arguments, size(arguments, kind=c_size_t), &
                         c_null_ptr, c_null_ptr), status)
  end subroutine

  subroutine alfven_swap(sim, name, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: name
    integer, intent(out), optional :: status
    call finish(c_swap(sim%handle, c_text(name)), status)
  end subroutine

  subroutine alfven_synchronize(sim, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(out), optional :: status
    call finish(c_synchronize(sim%handle), status)
  end subroutine

  subroutine alfven_clock(sim, step, time, status)
    type(alfven_simulation), intent(in) :: sim
    integer(c_int64_t), intent(out) :: step
    real(c_double), intent(out) :: time
    integer, intent(out), optional :: status
    call finish(c_clock(sim%handle, step, time), status)
  end subroutine

  subroutine alfven_simulate(sim, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(out), optional :: status
    call finish(c_simulate(sim%handle), status)
  end subroutine

  subroutine alfven_save(sim, folder, overwrite, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: folder
    logical, intent(in) :: overwrite
    integer, intent(out), optional :: status
    call finish(c_save(sim%handle, c_text(folder), merge(1_c_int, 0_c_int, overwrite)), status)
  end subroutine

  subroutine alfven_restore(sim, snapshot, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: snapshot
    integer, intent(out), optional :: status
    call finish(c_restore(sim%handle, c_text(snapshot)), status)
  end subroutine

  subroutine alfven_extent(sim, portion, first, extents, status)
    type(alfven_simulation), intent(in) :: sim
    integer, intent(in) :: portion
    integer, intent(out) :: first(3), extents(3)
    integer, intent(out), optional :: status
    integer(c_size_t) :: start(3), wide(3)
    start = 0
    wide = 0
    call finish(c_extent(sim%handle, int(portion, c_int), start, wide), status)
    first = int(start) + 1
    extents = int(wide)
  end subroutine

  subroutine read_double(sim, field, portion, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: portion
    real(c_double), intent(inout) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_read(sim%handle, c_text(field), int(portion, c_int), shape(values, c_size_t), values), status)
  end subroutine

  subroutine read_box_double(sim, field, first, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: first(3)
    real(c_double), intent(inout) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_read_box(sim%handle, c_text(field), int(first - 1, c_size_t), &
                shape(values, c_size_t), values), status)
  end subroutine

  subroutine read_float(sim, field, portion, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: portion
    real(c_float), intent(inout) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_read_float(sim%handle, c_text(field), int(portion, c_int), shape(values, c_size_t), values), status)
  end subroutine

  subroutine read_box_float(sim, field, first, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: first(3)
    real(c_float), intent(inout) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_read_box_float(sim%handle, c_text(field), int(first - 1, c_size_t), &
                shape(values, c_size_t), values), status)
  end subroutine

  subroutine write_double(sim, field, portion, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: portion
    real(c_double), intent(in) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_write(sim%handle, c_text(field), int(portion, c_int), shape(values, c_size_t), values), status)
  end subroutine

  subroutine write_box_double(sim, field, first, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: first(3)
    real(c_double), intent(in) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_write_box(sim%handle, c_text(field), int(first - 1, c_size_t), &
                shape(values, c_size_t), values), status)
  end subroutine

  subroutine write_float(sim, field, portion, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: portion
    real(c_float), intent(in) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_write_float(sim%handle, c_text(field), int(portion, c_int), shape(values, c_size_t), values), status)
  end subroutine

  subroutine write_box_float(sim, field, first, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    integer, intent(in) :: first(3)
    real(c_float), intent(in) :: values(:, :, :)
    integer, intent(out), optional :: status
    call finish(c_write_box_float(sim%handle, c_text(field), int(first - 1, c_size_t), &
                shape(values, c_size_t), values), status)
  end subroutine

  subroutine alfven_reduce(sim, statistic, fields, result, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: statistic, fields
    real(c_double), intent(out) :: result
    integer, intent(out), optional :: status
    call finish(c_reduce(sim%handle, c_text(statistic), c_text(fields), result), status)
  end subroutine

  subroutine alfven_probe(sim, field, points, values, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    real(c_double), intent(in) :: points(:, :)
    real(c_double), intent(inout) :: values(:)
    integer, intent(out), optional :: status
    if (any(shape(points) /= [3, size(values)])) then
      call refuse('the points must have the shape (3, size(values))', status)
    else
      call finish(c_probe(sim%handle, c_text(field), points, size(values, kind=c_size_t), values), status)
    end if
  end subroutine

  subroutine alfven_deposit(sim, field, points, amounts, status)
    type(alfven_simulation), intent(in) :: sim
    character(*), intent(in) :: field
    real(c_double), intent(in) :: points(:, :)
    real(c_double), intent(in) :: amounts(:)
    integer, intent(out), optional :: status
    if (any(shape(points) /= [3, size(amounts)])) then
      call refuse('the points must have the shape (3, size(amounts))', status)
    else
      call finish(c_deposit(sim%handle, c_text(field), points, size(amounts, kind=c_size_t), amounts), status)
    end if
  end subroutine

  subroutine finish(code, status)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: status
    if (present(status)) then
      status = code
    else if (code /= ALFVEN_OK) then
      write (error_unit, '(2a)') 'alfven: ', alfven_message()
      error stop 1
    end if
  end subroutine

  subroutine refuse(why, status)
    character(*), intent(in) :: why
    integer, intent(out), optional :: status
    call finish(c_refuse(c_text(why)), status)
  end subroutine

  pure function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, c_char) :: c_text
    c_text = trim(text)//c_null_char
  end function

  function fortran_text(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    text = ''
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, letters, [strlen(pointer)])
    text = transfer(letters, repeat(' ', size(letters)))
  end function
end module
