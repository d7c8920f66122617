# build/validate checks profiles against the model's invariants, for the end-to-end tests.
add_executable(validate EXCLUDE_FROM_ALL tests/tools/validate.c)
target_link_libraries(validate PRIVATE auger_core)
add_dependencies(unit_tests validate)
