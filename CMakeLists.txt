cmake_minimum_required(VERSION 3.18)
project(auger VERSION 0.1.0 LANGUAGES C ASM)

set(AUGER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(AUGER_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-O2 -g -Wall -Wextra -Wshadow -Wstrict-prototypes $<$<BOOL:${AUGER_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE AUGER_VERSION="${PROJECT_VERSION}")

find_package(Threads REQUIRED)
if(WIN32)
  include(cmake/windows/system.cmake)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw zlib libdeflate libzstd liblzma libpcre2-8 libmicrohttpd jansson)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  find_library(IBERTY_LIBRARY iberty REQUIRED)
  # --as-needed leaves out libmicrohttpd, which src/web/linux/microhttpd.c loads.
  set(system_libraries -Wl,--as-needed PkgConfig::LIBRARIES ${ZYDIS_LIBRARY} ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
  set(foreign_sources "[a-z_/]+/windows/")
endif()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(foreign_architecture x86_64)
  # As on x86-64, so that both builds read the same bytes alike and round their figures alike.
  add_compile_options(-fsigned-char -ffp-contract=off)
else()
  set(foreign_architecture aarch64)
endif()
string(APPEND foreign_sources "|[a-z_/]+/${foreign_architecture}/")

include(cmake/capstone.cmake)

# A static library of the given folders of src/, without what is for another system or architecture.
function(auger_library name)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/src/(${foreign_sources})[^/]*$")
  list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/src/cli/main.c)
  add_library(${name} STATIC ${sources})
endfunction()

# The half that views profiles. It needs nothing of the other: see cmake/validate.part.cmake.
auger_library(auger_view
  base os arch profile formats query unwind symbols runtimes loops findings load report export web)
target_include_directories(auger_view PUBLIC src)
target_link_libraries(auger_view PUBLIC ${system_libraries} Threads::Threads m)
if(AUGER_SANITIZE)
  target_compile_options(auger_view PUBLIC -O1 -fsanitize=${AUGER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(auger_view PUBLIC -fsanitize=${AUGER_SANITIZE})
endif()

auger_library(auger_record capture record features julia_bridge doctor)
target_link_libraries(auger_record PUBLIC auger_view)

# Everything but main(), so that tests and benchmarks link what the program links.
auger_library(auger_core cli)
target_link_libraries(auger_core PUBLIC auger_record)

add_executable(auger src/cli/main.c)
target_link_libraries(auger PRIVATE auger_core)

# One file for each further product: the agent, the embedded UI, tests, benchmarks.
if(WIN32)
  set(parts cmake/ui.part.cmake cmake/windows/program.cmake)
else()
  file(GLOB parts CONFIGURE_DEPENDS cmake/*.part.cmake)
endif()
foreach(part ${parts})
  include(${part})
endforeach()
