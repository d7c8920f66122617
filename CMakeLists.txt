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
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw zlib libpcre2-8 libmicrohttpd jansson)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

# Everything but main(), so that tests and benchmarks link what the program links.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM core_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c)
add_library(auger_core STATIC ${core_sources})
target_include_directories(auger_core PUBLIC src)
target_link_libraries(auger_core PUBLIC PkgConfig::LIBRARIES ${ZYDIS_LIBRARY} ${IBERTY_LIBRARY} Threads::Threads m)
if(AUGER_SANITIZE)
  target_compile_options(auger_core PUBLIC -O1 -fsanitize=${AUGER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(auger_core PUBLIC -fsanitize=${AUGER_SANITIZE})
endif()

add_executable(auger src/cli/main.c)
target_link_libraries(auger PRIVATE auger_core)

# One file for each further product: the agent, the embedded UI, tests, benchmarks.
file(GLOB parts CONFIGURE_DEPENDS cmake/*.part.cmake)
foreach(part ${parts})
  include(${part})
endforeach()
