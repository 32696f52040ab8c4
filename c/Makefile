# Builds the library, and installs it with its header, its Fortran module and its pkg-config file.
#
#   make -C c install PREFIX=$HOME/.local FEATURES=cuda,mpi

PREFIX ?= /usr/local
FEATURES ?=
PROFILE ?= release

target := $(or $(CARGO_TARGET_DIR),../target)/$(PROFILE:dev=debug)
suffix := $(if $(filter Darwin,$(shell uname)),dylib,so)
version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../Cargo.toml)

.PHONY: library install

library:
	cargo build --locked --package alfven-c --profile $(PROFILE) --features "$(FEATURES)"

install: library
	install -d "$(DESTDIR)$(PREFIX)/include" "$(DESTDIR)$(PREFIX)/lib/pkgconfig"
	install -m 644 include/alfven.h include/alfven.f90 "$(DESTDIR)$(PREFIX)/include"
	install "$(target)/libalfven_c.$(suffix)" "$(DESTDIR)$(PREFIX)/lib/libalfven.$(suffix)"
	sed 's/@VERSION@/$(version)/' alfven.pc.in > "$(DESTDIR)$(PREFIX)/lib/pkgconfig/alfven.pc"
