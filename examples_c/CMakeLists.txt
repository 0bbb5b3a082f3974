# Builds the short examples against an installed libtgrt, on any system:
#   cmake -S examples_c -B out -DCMAKE_PREFIX_PATH=PREFIX && cmake --build out
cmake_minimum_required(VERSION 3.19)
project(tgrt_examples C CXX)
find_package(tgrt REQUIRED)
link_libraries(tgrt::tgrt)

add_executable(everywhere everywhere.c)
add_executable(hello hello.c)
add_executable(hello_cpp hello_cpp.cpp)
target_compile_features(hello_cpp PRIVATE cxx_std_17)

enable_testing()
foreach(name hello hello_cpp)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "2\\.5 5 7\\.5 10")
endforeach()
