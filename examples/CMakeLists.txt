# cmake -S examples -B build -DCMAKE_PREFIX_PATH=FOLDER_WITH_TROUPE && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(troupe_examples C)

find_package(Troupe 0.1 REQUIRED)

add_executable(load load.c)
target_link_libraries(load PRIVATE Troupe::troupe)
