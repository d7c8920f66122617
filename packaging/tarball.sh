#!/usr/bin/env bash
# Makes a tarball that needs only glibc 2.28, in the folder given. It builds Auger in build-tarball/
# with conda-forge's compiler, C library and libraries. Zydis, libpfm4 and libiberty are Debian's:
# conda-forge has none of them, and they need no newer glibc.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
mkdir -p "${1:?usage: tarball.sh FOLDER}"
out=$(realpath "$1")
conda=$(scripts/tools.sh)/glibc-2.28
build=$PWD/build-tarball
debian=/usr/lib/x86_64-linux-gnu

# Only these of this machine's files may be seen. Its kernel headers name newer system calls than
# the sysroot's, which Auger uses where the running kernel has them.
mkdir -p "$build/include" "$build/lib"
ln -sfn -t "$build/include" /usr/include/{Zydis,Zycore,libiberty,perfmon,linux,asm-generic,x86_64-linux-gnu/asm}
ln -sfn -t "$build/lib" $debian/{libZydis.so*,libiberty.a}
PKG_CONFIG_LIBDIR=$conda/lib/pkgconfig cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_C_COMPILER="$conda/bin/x86_64-conda-linux-gnu-gcc" -DCMAKE_C_FLAGS="-isystem $build/include" \
    -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$conda/lib" \
    -DCMAKE_C_STANDARD_LIBRARIES="-Wl,--as-needed $conda/lib/libiconv.so" \
    -DZYDIS_LIBRARY="$build/lib/libZydis.so" -DIBERTY_LIBRARY="$build/lib/libiberty.a"
cmake --build "$build" --target installable

source packaging/tarball-tree.sh "$build" x86_64

credit_debian() {
    cp -L "/usr/share/doc/$1/copyright" "$licences/$1"
    dpkg-query -W -f '${Package}, from Debian: apt-get source ${source:Package}=${source:Version}\n' "$1"
}

# A conda package carries its licences, and the recipe that says where its source is.
credit_conda() {
    local record package unpacked
    record=$(grep -lF "\"lib/$(basename "$(realpath "$1")")\"" "$conda"/conda-meta/*.json)
    package=$(basename "$record" .json)
    unpacked=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")
    mkdir -p "$licences/$package"
    cp -r "$unpacked/info/licenses/." "$licences/$package"
    echo "$package, from conda-forge: see info/recipe in that package"
}

# The libraries stay separate files, which a user may replace, as the LGPL asks.
credit_debian libiberty-dev >"$stage/sources"
http=$conda/lib/libmicrohttpd.so.12 # which Auger loads only when it serves
pfm=$debian/libpfm.so.4 # and this for a CPU's own events
for library in $(LD_LIBRARY_PATH=$conda/lib ldd "$build/auger" "$http" |
    awk '$2 == "=>" { print $3 }' | sort -u) "$http" "$pfm"; do
    case $library in
    "$conda"/*) credit_conda "$library" ;;
    */libZydis.*) credit_debian libzydis-dev ;;
    "$pfm") credit_debian libpfm4 ;;
    *) continue ;;
    esac >>"$stage/sources"
    cp -L "$library" "$bundled"
done
pack_tree "$out"
