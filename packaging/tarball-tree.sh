# shellcheck shell=bash
# `source tarball-tree.sh BUILD ARCHITECTURE` installs a build into a temporary tree. The caller then
# copies libraries to $bundled and their licences to $licences, names the source of each in
# $stage/sources, and calls `pack_tree FOLDER`.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
name=auger-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$1/CMakeCache.txt")-linux-$2
root=$stage/$name
bundled=$root/lib/auger/bundled
licences=$root/share/doc/auger/bundled-licences
cmake --install "$1" --strip --prefix "$root" >/dev/null
# The compiler adds its own folder to each search path. An RPATH, unlike a RUNPATH, also serves the
# bundled libraries' own needs.
patchelf --force-rpath --set-rpath "\$ORIGIN/../lib/auger/bundled" "$root/bin/auger"
patchelf --remove-rpath "$root"/lib/auger/*.so
patchelf --set-rpath "\$ORIGIN" "$root/lib/auger/libauger-jit.so"
mkdir "$bundled" "$licences"
cp -L /usr/share/common-licenses/{LGPL-2,LGPL-2.1,LGPL-3,GPL-2,GPL-3,Apache-2.0} "$licences"

pack_tree() {
    {
        echo "These libraries are bundled unmodified, and libiberty is linked in. Their sources:"
        sort -u "$stage/sources"
    } >"$licences/SOURCES"
    tar -C "$stage" --owner=0 --group=0 -czf "$1/$name.tar.gz" "$name"
    ls "$1/$name.tar.gz"
}
