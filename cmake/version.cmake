# Gives version.cpp the release and the commit. Every build runs this file again as a script, which
# rewrites the header only for a new commit.

if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND sh ${CMAKE_CURRENT_LIST_DIR}/../scripts/commit name OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define TOPDOWND_COMMIT \"${commit}\"\n")
  return()
endif()

block()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/version)
  set(command ${CMAKE_COMMAND} -DOUTPUT=${folder}/commit.inc -P ${CMAKE_CURRENT_LIST_FILE})
  # clang-tidy needs the header before any build.
  execute_process(COMMAND ${command} COMMAND_ERROR_IS_FATAL ANY)
  add_custom_target(commit COMMAND ${command} BYPRODUCTS ${folder}/commit.inc
                    COMMENT "Looking up the commit" VERBATIM)
  add_dependencies(topdown_base commit)
  set_source_files_properties(base/version.cpp PROPERTIES INCLUDE_DIRECTORIES ${folder}
                              COMPILE_DEFINITIONS TOPDOWND_VERSION="${PROJECT_VERSION}")
endblock()
