# Capstone decodes AArch64. Version 4 knows neither SVE nor the newer atomics, so where the system
# lacks version 5, that one architecture is built from source, in a few seconds.
if(NOT WIN32)
  pkg_check_modules(CAPSTONE QUIET IMPORTED_TARGET capstone>=5)
endif()
if(CAPSTONE_FOUND)
  list(APPEND system_libraries PkgConfig::CAPSTONE)
  return()
endif()

execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/capstone-source.sh
  OUTPUT_VARIABLE capstone OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Auger needs Capstone 5.")
endif()
file(GLOB capstone_sources ${capstone}/*.c ${capstone}/arch/AArch64/*.c)
add_library(capstone STATIC ${capstone_sources})
set_target_properties(capstone PROPERTIES COMPILE_OPTIONS "-O1;-w")
target_compile_definitions(capstone PRIVATE CAPSTONE_HAS_ARM64 CAPSTONE_USE_SYS_DYN_MEM)
target_include_directories(capstone SYSTEM PUBLIC ${capstone}/include)
list(APPEND system_libraries capstone)
install(FILES ${capstone}/LICENSE.TXT ${capstone}/LICENSE_LLVM.TXT DESTINATION share/doc/auger/capstone)
