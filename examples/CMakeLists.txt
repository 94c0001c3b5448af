# Builds the C and C++ examples against an installed hotkv-ffi:
#
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=DIR && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.16)
project(hotkv_examples C CXX)
enable_testing()

set(HOTKV_LIBRARY hotkv::ffi CACHE STRING "hotkv::ffi or hotkv::ffi_static")
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
add_compile_options(-Wall -Wextra -Werror)
find_package(hotkv-ffi 0.1 REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources c/*.c cpp/*.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${HOTKV_LIBRARY} Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
