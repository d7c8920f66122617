#!/usr/bin/env bash
# Packs what `make windows` built into a zip, in the folder given.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
mkdir -p "${1:?usage: zip.sh FOLDER}"
out=$(realpath "$1")
libraries=$(scripts/windows-libraries.sh)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
name=auger-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build-windows/CMakeCache.txt)-windows-x86_64
root=$stage/$name
licences=$root/bundled-licences
mkdir -p "$licences"
x86_64-w64-mingw32-strip -o "$root/auger.exe" build-windows/auger.exe
cp -r README.md LICENSE docs julia "$root"
cp "$libraries"/licences/* /usr/share/common-licenses/{LGPL-2,LGPL-2.1,LGPL-3,GPL-2,GPL-3} "$licences"
{
    echo "These libraries are linked in. To change one, rebuild Auger with 'make windows'. Their sources, from Debian:"
    cat "$libraries/SOURCES"
    cat "$(scripts/capstone-source.sh)"/LICENSE*.TXT >"$licences/capstone"
    echo "    apt-get source capstone"
    for package in gcc-mingw-w64-base libz-mingw-w64-dev libzycore-dev mingw-w64-common; do
        cp -L "/usr/share/doc/$package/copyright" "$licences/$package"
        dpkg-query -W -f '    apt-get source ${source:Package}=${source:Version}\n' "$package"
    done
} >"$licences/SOURCES"
(cd "$stage" && cmake -E tar cf "$out/$name.zip" --format=zip "$name")
ls "$out/$name.zip"
