# Embeds the page's files in topdown_page, as the rows of a table in page.cpp.

block()
  set(type.html text/html)
  set(type.css text/css)
  set(type.js text/javascript)
  set(type.svg image/svg+xml)

  set(rows "")
  file(GLOB files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file ${files})
    cmake_path(GET file FILENAME name)
    cmake_path(GET file EXTENSION LAST_ONLY extension)
    string(REPLACE /page/index.html / path /page/${name})
    file(READ ${file} text)
    string(APPEND rows
           "{\"${path}\", \"${type${extension}}; charset=utf-8\", R\"page(${text})page\"},\n")
  endforeach()
  # This writes only a change, so that configuring again builds nothing.
  file(CONFIGURE OUTPUT page/page_files.inc CONTENT "@rows@" @ONLY)
  target_include_directories(topdown_page PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page)
endblock()
