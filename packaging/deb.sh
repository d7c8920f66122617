#!/usr/bin/env bash
# Makes a .deb from build/, in the folder given.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
mkdir -p "${1:?usage: deb.sh FOLDER}"
out=$(realpath "$1")
version=$(build/auger --version | cut -d' ' -f2)
architecture=$(dpkg --print-architecture)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
iberty_licence=/usr/share/doc/libiberty-dev/copyright

root=$stage/deb
cmake --install build --strip --prefix "$root/usr" >/dev/null
gzip -9n "$root/usr/share/man/man1/auger.1"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
mv "$root/usr/share/doc/auger/LICENSE" "$root/usr/share/doc/auger/copyright"
cp "$iberty_licence" "$root/usr/share/doc/auger/copyright.libiberty"
mkdir "$root/DEBIAN" "$stage/debian"
touch "$stage/debian/control"
depends=$(cd "$stage" && dpkg-shlibdeps -O "$root/usr/bin/auger" "$root/usr/lib/auger/libauger-agent.so")
# Auger loads this one and libpfm4 only when it needs them, so dpkg-shlibdeps sees neither.
http=$(dpkg-query -S '*/libmicrohttpd.so.12' | cut -d: -f1 | sort -u)
cat >"$root/DEBIAN/control" <<CONTROL
Package: auger
Version: $version
Architecture: $architecture
Maintainer: The Auger authors
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}, $http, libpfm4
Recommends: graphviz, libdebuginfod1
Built-Using: $(dpkg-query -W -f '${source:Package} (= ${source:Version})' libiberty-dev)
Section: devel
Priority: optional
Description: profiler for Julia and native programs
 Records the CPU time, waiting and heap of a whole process tree or cluster job
 into one pprof file, with terminal reports and a web interface.
CONTROL
dpkg-deb --root-owner-group --build "$root" "$out/auger_${version}_$architecture.deb" >/dev/null
ls "$out/auger_${version}_$architecture.deb"
