# Each folder is one library, made of all its sources. The arguments are the only libraries that
# it may use, which keeps data flowing one way.
function(topdown_library name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(topdown_${name} STATIC ${sources})
  set_target_properties(topdown_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(topdown_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(topdown_${name} PUBLIC ${ARGN})
endfunction()

topdown_library(base fmt::fmt Boost::headers)
topdown_library(pmu topdown_base)
topdown_library(catalog topdown_pmu nlohmann_json::nlohmann_json)
topdown_library(plan topdown_catalog Threads::Threads)
topdown_library(http topdown_base spdlog::spdlog Threads::Threads ZLIB::ZLIB)
topdown_library(config topdown_base CLI11::CLI11 yaml-cpp)

include(${PROJECT_SOURCE_DIR}/cmake/catalog.cmake)
target_compile_definitions(topdown_base PRIVATE TOPDOWND_VERSION="${PROJECT_VERSION}")
