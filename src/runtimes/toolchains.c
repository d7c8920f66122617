// Where systems, compilers and package managers keep their code, and where they build it.
#include "base/text.h"
#include "runtimes/runtime.h"

// Not all of /usr and /opt: containers put the user's program in /usr/src/app or /opt/app.
static const char *const system_folders[] = {
    "/bin/*",
    "/sbin/*",
    "/lib/*",
    "/lib32/*",
    "/lib64/*",
    "/usr/bin/*",
    "/usr/sbin/*",
    "/usr/lib*",
    "/usr/include/*",
    "/usr/share/*",
    "/usr/src/debug/*",
    "/usr/local/include/*",
    "/usr/local/lib*",
    "/usr/local/cuda*",
    "/usr/local/src/conda/*",
    "/opt/conda/*",
    "/opt/cray/*",
    "/opt/intel/*",
    "/opt/nvidia/*",
    "/opt/rh/*",
    "/opt/rocm*",
    "/nix/store/*",
    "/gnu/store/*",
    "/builddir/build/*",
    "/build/glibc-*",
    "/rustc/*",
    "/rust/deps/*",
    "/cargo/registry*",
    NULL,
};

static const char *const toolchain_marks[] = {
    "/include/c++/",
    "/lib/gcc/",
    "/lib/clang/",
    "/libstdc++-v3/",
    "/libgcc/",
    "/libgfortran/",
    "/libgomp/",
    "/sysroot/usr/",
    "/.cargo/",
    "/rustlib/",
    "/pkg/mod/",
    "/site-packages/",
    "/dist-packages/",
    "/feedstock_root/",
    "/conda-bld/",
    "/spack-stage",
    "/opt/spack/",
    "/_deps/",
    "/vcpkg_installed/",
    "/.conan",
    "/libauger-", // Auger's own, in the profiled program
    NULL,
};

// In a GOPATH, the folders under src are named after hosts.
static bool is_gos_own(const char *path)
{
    const char *root = strstr(path, "/go/src/");
    if (!root)
        return false;
    const char *package = root + strlen("/go/src/");
    return package[strcspn(package, "./")] == '/';
}

static bool is_toolchain_file(const char *path)
{
    return name_matches_any(path, system_folders) || is_gos_own(path);
}

const struct runtime toolchain_runtime = { .library_marks = toolchain_marks,
                                           .is_library_file = is_toolchain_file };
