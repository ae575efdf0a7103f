foreach(program topdownctl topdownd)
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/completion/${program}.bash
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()

# topdownctl fills in the options of both manual pages, so a cross build needs an emulator.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man)
foreach(page topdownctl.1 topdownd.8)
  set(template ${PROJECT_SOURCE_DIR}/packaging/man/${page}.in)
  set(output ${PROJECT_BINARY_DIR}/man/${page})
  add_custom_command(OUTPUT ${output} COMMAND topdownctl --manual ${template} > ${output}
                     DEPENDS topdownctl ${template})
  list(APPEND manual_pages ${output})
  string(REGEX MATCH "[0-9]$" section ${page})
  install(FILES ${output} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
add_custom_target(manual ALL DEPENDS ${manual_pages})
add_dependencies(programs manual)
