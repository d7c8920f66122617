# build/validate checks profiles against the model's invariants, for the end-to-end tests.
add_executable(validate EXCLUDE_FROM_ALL tests/tools/validate.c)
# It takes in every object of the viewing library, so it also fails to link if one of those needs
# the recording half.
target_link_libraries(validate PRIVATE -Wl,--whole-archive auger_view -Wl,--no-whole-archive)
add_dependencies(unit_tests validate)
