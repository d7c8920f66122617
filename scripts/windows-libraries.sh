#!/usr/bin/env bash
# Builds the libraries for Windows from Debian's sources, unless the tools folder has them already,
# and prints where they are. The machine's own apt lists and sources are left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
packages=(elfutils jansson libdeflate libiberty libmicrohttpd libzstd pcre2 xz-utils zydis)
recipe=$(find cmake/windows/toolchain.cmake cmake/windows/libraries -type f | LC_ALL=C sort | xargs cat | sha256sum)
cache=$(scripts/tools.sh)/windows
prefix=$cache/libraries-${recipe:0:12}
sources=$cache/sources

fetch_sources() {
    local apt=$sources/apt package version options
    rm -rf "$sources"
    mkdir -p "$apt"/{lists/partial,cache,none}
    # The archives that this machine installs from, its security updates included.
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT) #$(ORIGIN)' 'Created-By: Packages' |
        grep -E '#(Debian|Ubuntu)$' | sort -u >"$apt/sources.list"
    options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update
    for package in "${packages[@]}"; do
        # The newest version that the mirror holds: some list sources that they lack.
        for version in $(apt-cache "${options[@]:1}" madison "$package" | cut -d'|' -f2 | sort -ruV); do
            (cd "$apt" && apt-get "${options[@]}" source --download-only --only-source "$package=$version") >&2 && break
            rm -f "$apt/$package"_*
        done
        dpkg-source -q --no-copy --no-check -x "$apt/$package"_*.dsc "$sources/$package" >/dev/null
        echo "    apt-get source $package=$version"
    done >"$apt/SOURCES"
    mv "$apt/SOURCES" "$sources"
    rm -rf "$apt"
}

build() {
    local log=$cache/build.log
    if ! {
        cmake -S cmake/windows/libraries -B "$cache/build" -G Ninja -DSOURCES="$sources" \
            -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/windows/toolchain.cmake" &&
            cmake --build "$cache/build" -- -k0 && cmake --install "$cache/build" --prefix "$prefix"
    } >"$log" 2>&1; then
        tail -30 "$log"
        echo "setup: the libraries for Windows did not build; see $log"
        exit 1
    fi
    cp "$sources/SOURCES" "$prefix"
    rm -rf "$cache/build" # which would keep this toolchain's flags for the next
}

mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
if [ ! -e "$prefix/SOURCES" ]; then
    echo "setup: building the libraries for Windows into $prefix"
    for package in "${packages[@]}" SOURCES; do
        [ -e "$sources/$package" ] || fetch_sources
    done
    build
fi >&2
echo "$prefix"
