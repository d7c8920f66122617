# What the build for Windows links, and what it leaves out. `make windows` sets WINDOWS_LIBRARIES.
set(WINDOWS_LIBRARIES "" CACHE PATH "The folder that scripts/windows-libraries.sh printed")
include_directories(SYSTEM ${WINDOWS_LIBRARIES}/include)
add_compile_definitions(PCRE2_STATIC ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD LZMA_API_STATIC)
add_compile_options($<$<COMPILE_LANGUAGE:C>:-include${PROJECT_SOURCE_DIR}/src/os/windows/prelude.h>)
# The stack is as large as a Linux thread's. src/os/windows/stdio.c explains the wrapping.
add_link_options(-static -Wl,--stack,0x800000,--wrap=__mingw_vfprintf,--wrap=fputs,--wrap=fwrite)
set(system_libraries ${WINDOWS_LIBRARIES}/lib/liblibraries.a z
    advapi32 bcrypt dbghelp iphlpapi ntdll psapi shell32 user32 winmm ws2_32)
set(foreign_sources "[a-z_/]+/linux/|capture/(agent|perf|timer)/")
