#!/usr/bin/env bash
# Makes a .deb and a self-contained tarball from build/, in the folder given.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
mkdir -p "${1:?usage: package.sh FOLDER}"
out=$(realpath "$1")
version=$(build/auger --version | cut -d' ' -f2)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
iberty_licence=/usr/share/doc/libiberty-dev/copyright

make_deb() {
    local root=$stage/deb depends
    cmake --install build --strip --prefix "$root/usr" >/dev/null
    gzip -9n "$root/usr/share/man/man1/auger.1"
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    mv "$root/usr/share/doc/auger/LICENSE" "$root/usr/share/doc/auger/copyright"
    cp "$iberty_licence" "$root/usr/share/doc/auger/copyright.libiberty"
    mkdir "$root/DEBIAN" "$stage/debian"
    touch "$stage/debian/control"
    depends=$(cd "$stage" && dpkg-shlibdeps -O "$root/usr/bin/auger" "$root/usr/lib/auger/libauger-agent.so")
    cat >"$root/DEBIAN/control" <<CONTROL
Package: auger
Version: $version
Architecture: amd64
Maintainer: The Auger authors
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Recommends: graphviz
Built-Using: $(dpkg-query -W -f '${source:Package} (= ${source:Version})' libiberty-dev)
Section: devel
Priority: optional
Description: profiler for Julia and native programs
 Records the CPU time, waiting and heap of a whole process tree or cluster job
 into one pprof file, with terminal reports and a web interface.
CONTROL
    dpkg-deb --root-owner-group --build "$root" "$out/auger_${version}_amd64.deb" >/dev/null
}

# The libraries stay separate files, which a user may replace, as the LGPL asks.
make_tarball() {
    local name=auger-$version-linux-x86_64 library package
    local root=$stage/$name
    local bundled=$root/lib/auger/bundled licences=$root/share/doc/auger/bundled-licences
    cmake --install build --strip --prefix "$root" >/dev/null
    strip -o "$root/bin/auger" build/auger-bundled
    mkdir "$bundled" "$licences"
    cp "$iberty_licence" "$licences/libiberty-dev"
    cp -L /usr/share/common-licenses/{LGPL-2,LGPL-2.1,LGPL-3,GPL-2,GPL-3,Apache-2.0} "$licences"
    {
        echo "These unmodified Debian packages are bundled, and libiberty is linked in. Their sources:"
        dpkg-query -W -f '    apt-get source ${source:Package}=${source:Version}\n' libiberty-dev
        for library in $(ldd build/auger-bundled | awk '$2 == "=>" { print $3 }'); do
            package=$(dpkg-query -S "*/$(basename "$library")" | head -1 | cut -d: -f1)
            [ "$package" != libc6 ] || continue
            cp -L "$library" "$bundled"
            cp -L "/usr/share/doc/$package/copyright" "$licences/$package"
            dpkg-query -W -f '    apt-get source ${source:Package}=${source:Version}\n' "$package"
        done | sort -u
    } >"$licences/SOURCES"
    tar -C "$stage" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
}

make_deb
make_tarball
ls "$out"/auger[-_]"$version"*
