# The programs of docs/course, built against the installed library. run.sh does that for you.
cmake_minimum_required(VERSION 3.25)
project(parsimony_course LANGUAGES CXX)
find_package(parsimony REQUIRED)

# Each source in this folder is a program, so a new one needs no line here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources} ../residual.cpp)
  cmake_path(GET source STEM program)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE parsimony::parsimony)
endforeach()

add_executable(own_network ../own_network/main.cpp)
target_link_libraries(own_network PRIVATE parsimony::parsimony)
