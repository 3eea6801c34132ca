cmake_minimum_required(VERSION 3.25)
project(own_network LANGUAGES CXX)

# With -DPARSIMONY_URL=<a git URL or folder> Parsimony is built here. Otherwise it is installed.
if(PARSIMONY_URL)
  include(FetchContent)
  set(PARSIMONY_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(parsimony GIT_REPOSITORY ${PARSIMONY_URL} GIT_TAG ${PARSIMONY_TAG})
  FetchContent_MakeAvailable(parsimony)
else()
  find_package(parsimony REQUIRED)
endif()

add_executable(own_network main.cpp)
target_link_libraries(own_network PRIVATE parsimony::parsimony)
