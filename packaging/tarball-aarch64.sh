#!/usr/bin/env bash
# Makes a tarball of build-aarch64/, in the folder given. Its libraries are those of Debian 12, which
# need glibc 2.34.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
mkdir -p "${1:?usage: tarball-aarch64.sh FOLDER}"
out=$(realpath "$1")
system=build-aarch64/system
source packaging/tarball-tree.sh build-aarch64 aarch64

credit() {
    cp -L "$system/root/usr/share/doc/$1/copyright" "$licences/$1"
    head -1 "$system/packages/$1" >>"$stage/sources"
}

needs_of() {
    aarch64-linux-gnu-readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

bundle() {
    local name package
    for name; do
        package=$(basename "$(grep -l "/$name\$" "$system"/packages/* | head -1)")
        [[ $package != libc6 && ! -e $bundled/$name ]] || continue
        cp -L "$system/root/usr/lib/aarch64-linux-gnu/$name" "$bundled"
        credit "$package"
        # shellcheck disable=SC2046
        bundle $(needs_of "$bundled/$name")
    done
}

credit libiberty-dev
# Auger loads the last two only when it needs them.
# shellcheck disable=SC2046
bundle $(needs_of "$root/bin/auger") libmicrohttpd.so.12 libpfm.so.4
pack_tree "$out"
