# Builds each page in inspect/page/ into one string, with the style sheets and scripts that it names inside
# it. An edit to any of them configures the project again.

set(WEFT_PAGE_FOLDER ${PROJECT_SOURCE_DIR}/inspect/page)

function(weft_read_page_file name result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${WEFT_PAGE_FOLDER}/${name})
  file(READ ${WEFT_PAGE_FOLDER}/${name} contents)
  set(${result} "${contents}" PARENT_SCOPE)
endfunction()

function(weft_inline_page name result)
  weft_read_page_file(${name} page)
  while(page MATCHES "<link rel=\"stylesheet\" href=\"([a-z_]+\\.css)\">")
    weft_read_page_file(${CMAKE_MATCH_1} style)
    string(REPLACE "${CMAKE_MATCH_0}" "<style>\n${style}</style>" page "${page}")
  endwhile()
  while(page MATCHES "<script src=\"([a-z_]+\\.js)\"></script>")
    weft_read_page_file(${CMAKE_MATCH_1} script)
    string(REPLACE "${CMAKE_MATCH_0}" "<script>\n${script}</script>" page "${page}")
  endwhile()
  set(${result} "${page}" PARENT_SCOPE)
endfunction()

function(weft_embed_pages target)
  weft_inline_page(graph.html graph_page)
  weft_inline_page(index.html index_page)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pages.cpp.in ${PROJECT_BINARY_DIR}/pages.cpp @ONLY)
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/pages.cpp)
endfunction()
