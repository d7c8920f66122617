enable_language(RC)
target_sources(auger PRIVATE src/os/windows/auger.rc)
set_source_files_properties(src/os/windows/auger.rc PROPERTIES
  OBJECT_DEPENDS ${PROJECT_SOURCE_DIR}/src/os/windows/auger.manifest)

# For the tests and the benchmark of recording.
add_executable(beside_stackwalk tests/tools/windows/beside_stackwalk.c)
target_link_libraries(beside_stackwalk PRIVATE auger_record)
