# Builds, tests and installs hotkv's C library.
#
#   make install PREFIX=DIR   the headers, both libraries, and files for pkg-config and CMake
#   make test                 the C and C++ tests; RUNNER=valgrind runs them under it
#   make header               regenerates include/hotkv_ffi.h, with the cbindgen named in ../.ci/ffi
#
# PROFILE=dev builds without optimisation. DESTDIR and LIBDIR work as usual.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= ../target
CBINDGEN ?= cbindgen

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' ../Cargo.toml)
# Goes up whenever a program built against the old header would break.
SONAME := libhotkv_ffi.so.0
SYSTEM_LIBS := -lpthread -ldl -lm

ifneq ($(words $(DESTDIR)$(PREFIX) $(LIBDIR)),2)
$(error DESTDIR, PREFIX and LIBDIR must be paths without spaces)
endif

built := $(abspath $(CARGO_TARGET_DIR))/$(patsubst dev,debug,$(PROFILE))
prefix := $(abspath $(PREFIX))
libdir := $(abspath $(LIBDIR))
lib := $(DESTDIR)$(libdir)
fill_in := sed -e 's|@PREFIX@|$(prefix)|' -e 's|@LIBDIR@|$(libdir)|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@SONAME@|$(SONAME)|' -e 's|@SYSTEM_LIBS@|$(SYSTEM_LIBS)|'

.PHONY: libraries install header test

libraries:
	$(CARGO) rustc --locked --profile $(PROFILE) --target-dir $(CARGO_TARGET_DIR) \
		-- -C link-arg=-Wl,-soname,$(SONAME)
	ln -sf libhotkv_ffi.so $(built)/$(SONAME)

install: libraries
	install -D -m 644 -t $(DESTDIR)$(prefix)/include include/hotkv_ffi.h include/hotkv_ffi.hpp
	install -d $(lib)/pkgconfig $(lib)/cmake/hotkv-ffi
	install -m 644 $(built)/libhotkv_ffi.a $(lib)
	install -m 755 $(built)/libhotkv_ffi.so $(lib)/$(SONAME)
	ln -sf $(SONAME) $(lib)/libhotkv_ffi.so
	$(fill_in) package/hotkv-ffi.pc.in >$(lib)/pkgconfig/hotkv-ffi.pc
	$(fill_in) package/config.cmake.in >$(lib)/cmake/hotkv-ffi/hotkv-ffi-config.cmake
	$(fill_in) package/version.cmake.in >$(lib)/cmake/hotkv-ffi/hotkv-ffi-config-version.cmake

header:
	$(CBINDGEN) --quiet --output include/hotkv_ffi.h

test_flags := -g -Wall -Wextra -Werror -pthread -Iinclude -DVERSION='"$(VERSION)"'
test_libs := -L$(built) -Wl,-rpath,$(built) -lhotkv_ffi

test: libraries
	$(CC) -std=gnu11 $(test_flags) $(CFLAGS) tests/*.c $(test_libs) -o $(built)/ffi-tests
	$(CXX) -std=c++20 $(test_flags) $(CXXFLAGS) tests/*.cpp $(test_libs) -o $(built)/ffi-tests-cpp
	$(RUNNER) $(built)/ffi-tests
	$(RUNNER) $(built)/ffi-tests-cpp
