# The library that runs inside profiled programs. It needs libc alone and is never sanitized.
# It binds its symbols at once, since lazy binding needs much stack; starts before other libraries,
# to see what they allocate; and stays loaded, since patched code leads into it.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS agent/*.c)
list(FILTER agent_sources EXCLUDE REGEX "entry\\.c$")
add_library(auger-agent SHARED ${agent_sources})
target_include_directories(auger-agent PRIVATE agent src include)
target_compile_options(auger-agent PRIVATE -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables)
# The checked functions are glibc's alone, and the library must load beside musl too.
target_compile_options(auger-agent PRIVATE -U_FORTIFY_SOURCE)
target_link_options(auger-agent PRIVATE -Wl,-z,now,-z,initfirst,-z,nodelete,-z,defs,--as-needed)
target_link_libraries(auger-agent PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# The entry for Intel's JIT profiling API, which finds the agent beside itself.
add_library(auger-jit SHARED agent/itt/jit_entry.c)
target_include_directories(auger-jit PRIVATE agent src)
target_link_libraries(auger-jit PRIVATE auger-agent)
set_target_properties(auger-jit PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

# The entry for Julia, which loads the agent. It is preloaded, so it must suit any C library.
add_library(auger-julia SHARED agent/tasks/julia/entry.c)
target_include_directories(auger-julia PRIVATE src)
target_compile_options(auger-julia PRIVATE -fno-stack-protector -foptimize-sibling-calls -O2)
target_link_options(auger-julia PRIVATE -nostdlib -Wl,-z,noseparate-code,-z,norelro)
add_dependencies(auger auger-agent auger-jit auger-julia)

# The core alone, for the test that plays both sides in one process.
file(GLOB core_sources CONFIGURE_DEPENDS agent/core/*.c)
list(FILTER core_sources EXCLUDE REGEX "/agent\\.c$")
add_library(agent_core OBJECT EXCLUDE_FROM_ALL ${core_sources} agent/guards/filter.c)
target_include_directories(agent_core PRIVATE agent src)
set_target_properties(agent_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
