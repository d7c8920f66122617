# The parts of each library that Auger calls, as one archive. scripts/windows-libraries.sh unpacks
# Debian's sources into SOURCES, and runs this. The libraries' own configure scripts would take
# several times as long as the compiler.
cmake_minimum_required(VERSION 3.18)
project(auger_windows_libraries LANGUAGES C)
add_compile_options(-O2 -w)
set(made ${PROJECT_BINARY_DIR}/made)

# library(NAME FILES pattern... [EXCEPT regex] [INCLUDE folder...] [DEFINE macro...] [HEADERS file...])
# Relative paths are in the source package NAME.
function(library name)
  cmake_parse_arguments(the "" EXCEPT "FILES;INCLUDE;DEFINE;HEADERS" ${ARGN})
  foreach(paths the_FILES the_INCLUDE the_HEADERS)
    list(TRANSFORM ${paths} PREPEND ${SOURCES}/${name}/ REGEX "^[^/]")
  endforeach()
  file(GLOB files ${the_FILES})
  if(the_EXCEPT)
    list(FILTER files EXCLUDE REGEX "/(${the_EXCEPT})[^/]*$")
  endif()
  add_library(${name} OBJECT ${files})
  target_include_directories(${name} PRIVATE ${the_INCLUDE})
  target_compile_definitions(${name} PRIVATE ${the_DEFINE})
  install(FILES ${the_HEADERS} DESTINATION include)
  install(FILES ${SOURCES}/${name}/debian/copyright DESTINATION licences RENAME ${name})
  target_sources(libraries PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_library(libraries STATIC)
install(TARGETS libraries DESTINATION lib)

# elfutils/config.h stands in for all of these.
foreach(header ar.h byteswap.h endian.h error.h features.h libintl.h sys/mman.h)
  file(WRITE ${made}/elfutils/${header} "")
endforeach()
library(elfutils
  FILES libelf/*.c libdw/*.c libdwelf/dwelf_*_gnu_*.c lib/next_prime.c ${PROJECT_SOURCE_DIR}/elfutils/*.c
  EXCEPT "cfi|cie|fde|frame-|dwarf_(cfi|frame|getcfi|next_cfi|macro|getmacros)|nlist|(elf|elf32|elf64|gelf)_(update|flag|new|checksum)|libelf_crc32"
  INCLUDE ${PROJECT_SOURCE_DIR}/elfutils ${made}/elfutils lib libelf libdw libdwelf libdwfl libebl
  DEFINE HAVE_CONFIG_H _GNU_SOURCE
  HEADERS libelf/elf.h libelf/libelf.h libelf/gelf.h libdw/dwarf.h)
install(FILES ${SOURCES}/elfutils/libdw/libdw.h DESTINATION include/elfutils)

configure_file(${SOURCES}/pcre2/src/config.h.generic ${made}/pcre2/config.h COPYONLY)
configure_file(${SOURCES}/pcre2/src/pcre2.h.generic ${made}/pcre2/pcre2.h COPYONLY)
configure_file(${SOURCES}/pcre2/src/pcre2_chartables.c.dist ${made}/pcre2/chartables.c COPYONLY)
library(pcre2
  FILES src/pcre2_*.c ${made}/pcre2/chartables.c
  EXCEPT "pcre2_(convert|dfa_|dftables|fuzz|jit_m|jit_test|printint|serialize|substitute|ucptables)"
  INCLUDE ${made}/pcre2 src
  DEFINE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=8 PCRE2_STATIC SUPPORT_UNICODE SUPPORT_JIT
  HEADERS ${made}/pcre2/pcre2.h)

set(json_inline inline)
set(json_have_long_long 1)
set(json_have_localeconv 0)
set(json_have_atomic_builtins 1)
set(json_have_sync_builtins 1)
configure_file(${SOURCES}/jansson/src/jansson_config.h.in ${made}/jansson/jansson_config.h @ONLY)
file(WRITE ${made}/jansson/jansson_private_config.h "")
library(jansson
  FILES src/*.c
  INCLUDE ${made}/jansson
  DEFINE HAVE_STDINT_H HAVE_UNISTD_H HAVE_ATOMIC_BUILTINS HAVE_SCHED_YIELD HAVE_SCHED_H USE_WINDOWS_CRYPTOAPI
  HEADERS src/jansson.h ${made}/jansson/jansson_config.h)

library(libmicrohttpd
  FILES src/microhttpd/*.c
  EXCEPT "test_|connection_https|base64|basicauth|digestauth|md5|sha|postprocessor"
  INCLUDE ${PROJECT_SOURCE_DIR}/libmicrohttpd src/include
  DEFINE BUILDING_MHD_LIB NDEBUG
  HEADERS src/include/microhttpd.h)

library(libiberty
  FILES libiberty/cp-demangle.c libiberty/rust-demangle.c libiberty/safe-ctype.c libiberty/strverscmp.c
  INCLUDE include
  DEFINE HAVE_STDLIB_H HAVE_STRING_H HAVE_LIMITS_H HAVE_DECL_BASENAME=0)
install(FILES ${SOURCES}/libiberty/include/demangle.h ${SOURCES}/libiberty/include/libiberty.h
              ${SOURCES}/libiberty/include/ansidecl.h DESTINATION include/libiberty)

# Of Zycore, only macros and inline code are needed, so this machine's headers serve.
file(COPY /usr/include/Zycore DESTINATION ${made}/zydis)
library(zydis
  FILES src/*.c
  INCLUDE include src ${made}/zydis
  DEFINE ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD)
install(DIRECTORY ${SOURCES}/zydis/include/Zydis ${made}/zydis/Zycore DESTINATION include)

library(libzstd
  FILES lib/common/*.c lib/decompress/*.c
  DEFINE ZSTD_DISABLE_ASM
  HEADERS lib/zstd.h lib/zstd_errors.h)

set(lzma src/liblzma)
library(xz-utils
  FILES ${lzma}/common/*_decoder.c ${lzma}/common/*_common.c ${lzma}/common/common.c ${lzma}/common/block_util.c
        ${lzma}/common/index_hash.c ${lzma}/common/vli_size.c ${lzma}/check/check.c ${lzma}/check/crc*_fast.c
        ${lzma}/check/crc*_table.c ${lzma}/check/sha256.c ${lzma}/lz/lz_decoder.c ${lzma}/lzma/*_decoder.c
  EXCEPT "alone|auto|lzip|microlzma|index_decoder|[a-z]*_buffer"
  INCLUDE src/common ${lzma}/api ${lzma}/common ${lzma}/check ${lzma}/lz ${lzma}/lzma ${lzma}/rangecoder
          ${lzma}/simple ${lzma}/delta
  DEFINE LZMA_API_STATIC HAVE_STDBOOL_H HAVE_STDINT_H HAVE_INTTYPES_H HAVE_LIMITS_H HAVE_STRING_H
         HAVE_DECODERS HAVE_DECODER_LZMA1 HAVE_DECODER_LZMA2 HAVE_CHECK_CRC32 HAVE_CHECK_CRC64 HAVE_CHECK_SHA256
  HEADERS ${lzma}/api/lzma.h)
install(DIRECTORY ${SOURCES}/xz-utils/${lzma}/api/lzma DESTINATION include)

library(libdeflate
  FILES lib/*.c lib/x86/*.c
  INCLUDE .
  HEADERS libdeflate.h)
