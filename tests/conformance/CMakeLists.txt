# Needs a kernel tree, so it is built and run only by ./run.
add_executable(conformance EXCLUDE_FROM_ALL conformance.cpp)
target_link_libraries(conformance topdown_catalog)
set_target_properties(conformance PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
