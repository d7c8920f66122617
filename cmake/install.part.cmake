# The installed tree holds no absolute path, so it can be moved.
if(CMAKE_CROSSCOMPILING)
  # The manual and the completions are the same everywhere, so this machine's own build writes them.
  add_executable(reference IMPORTED)
  set_target_properties(reference PROPERTIES IMPORTED_LOCATION ${PROJECT_SOURCE_DIR}/build/reference)
else()
  add_executable(reference EXCLUDE_FROM_ALL packaging/reference.c)
  target_link_libraries(reference PRIVATE auger_core)
endif()
add_custom_command(
  OUTPUT auger.1 auger.bash _auger auger.fish
  COMMAND reference man auger.1
  COMMAND reference bash auger.bash
  COMMAND reference zsh _auger
  COMMAND reference fish auger.fish
  DEPENDS reference)
add_custom_target(installable DEPENDS auger auger.1)

install(TARGETS auger DESTINATION bin)
install(TARGETS auger-agent auger-jit auger-julia DESTINATION lib/auger)
install(FILES include/auger.h DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/auger.1 DESTINATION share/man/man1)
install(FILES ${PROJECT_BINARY_DIR}/auger.bash DESTINATION share/bash-completion/completions RENAME auger)
install(FILES ${PROJECT_BINARY_DIR}/_auger DESTINATION share/zsh/site-functions)
install(FILES ${PROJECT_BINARY_DIR}/auger.fish DESTINATION share/fish/vendor_completions.d)
install(FILES README.md LICENSE DESTINATION share/doc/auger)
install(DIRECTORY docs DESTINATION share/doc/auger)
install(DIRECTORY julia/Auger DESTINATION share/auger/julia OPTIONAL)
