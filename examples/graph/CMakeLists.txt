# npuprof install PREFIX
# cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
# build/train calls DIR
cmake_minimum_required(VERSION 3.13)
project(npuprof_graph_example C CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(npuprof REQUIRED)
find_package(Threads REQUIRED)

# These two stand in for the driver and for CANN.
add_library(ascend_hal SHARED ../standin/driver.c)
target_link_libraries(ascend_hal PRIVATE Threads::Threads)
add_library(graph_engine SHARED ../standin/graph_engine.cpp)
target_include_directories(graph_engine PUBLIC ../standin)
target_link_libraries(graph_engine PRIVATE npuprof::profapi ascend_hal)

add_executable(train train.cpp)
target_link_libraries(train PRIVATE graph_engine npuprof::msprofiler)
