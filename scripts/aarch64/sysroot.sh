#!/usr/bin/env bash
# Unpacks Debian's arm64 packages, unless the tools folder has them already, and prints where:
#
#     root/       the libraries of the stage `build` and the source `arm64` of scripts/packages.txt
#     packages/   for each package, where its source is, and then its files
#     usr.img     the same, as the guest's /usr
#     kernel      the guest's kernel
#     modules/    what that kernel needs to reach QEMU's disks and ports
#
# The machine's own apt lists and architectures are left alone.
set -euo pipefail
cd "$(dirname "$0")/../.."
umask 022
mapfile -t packages < <(awk '$2 == "arm64" || $1 == "build" && $3 ~ /-dev$/ { print $3 }' scripts/packages.txt)
recipe=$(echo "${packages[@]}" | cat - scripts/aarch64/sysroot.sh | sha256sum)
cache=$(scripts/tools.sh)/aarch64
prefix=$cache/system-${recipe:0:12}
root=$prefix/root
apt=$cache/apt

make_private_apt() {
    mkdir -p "$apt"/{lists/partial,cache/archives/partial,none}
    # The archives that this machine installs from, its security updates included.
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT) #$(ORIGIN)' 'Created-By: Packages' |
        grep '#Debian$' | sort -u >"$apt/sources.list" || {
        echo "setup: the libraries for AArch64 come from Debian, and apt lists none of its archives; run apt-get update"
        exit 1
    }
    : >"$apt/status"
    options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Status=$apt/status"
        -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Extended_States=$apt/extended_states"
        -o "Dir::Cache=$apt/cache" -o Dir::Cache::pkgcache=pkgcache.bin -o "APT::Sandbox::User=$(id -un)")
    apt-get -qq "${options[@]}" update
}

unpack_libraries() {
    local file link
    # As on an installed system, /bin, /lib and /sbin are those of /usr.
    mkdir -p "$root"/usr/{bin,lib,sbin} "$prefix/packages"
    ln -s -t "$root" usr/{bin,lib,sbin}
    rm -f "$apt"/cache/archives/*.deb
    apt-get -qq "${options[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
    for file in "$apt"/cache/archives/*.deb; do
        {
            # shellcheck disable=SC2016
            dpkg-deb -W --showformat '${Package}, from Debian: apt-get source ${source:Package}=${source:Version}\n' "$file"
            dpkg-deb --fsys-tarfile "$file" | tar -xv --keep-directory-symlink --no-same-owner -C "$root"
        } >"$prefix/packages/$(dpkg-deb -f "$file" Package)"
    done
    # An absolute link would lead to this machine's own file.
    find "$root" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$root$(readlink "$link")" "$link"
    done
    /sbin/mke2fs -q -t ext4 -O ^has_journal -d "$root/usr" "$prefix/usr.img" "$(($(du -sm "$root" | cut -f1) * 2))M" >/dev/null
}

unpack_kernel() {
    local package
    package=$(apt-cache "${options[@]}" depends linux-image-cloud-arm64 | awk '$1 == "Depends:" { print $2 }')
    mkdir "$prefix/modules"
    (cd "$prefix" && apt-get -qq "${options[@]}" download "$package")
    dpkg-deb --fsys-tarfile "$prefix"/*.deb |
        tar -x --no-same-owner -C "$prefix/modules" --transform 's,.*/,,' --wildcards '*/vmlinuz-*' '*/virtio*.ko*'
    mv "$prefix"/modules/vmlinuz-* "$prefix/kernel"
    rm "$prefix"/*.deb
}

if [ ! -e "$prefix/.complete" ]; then
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
fi
if [ ! -e "$prefix/.complete" ]; then
    echo "setup: unpacking Debian for AArch64 into $prefix"
    rm -rf "$prefix"
    make_private_apt
    unpack_libraries
    unpack_kernel
    touch "$prefix/.complete"
fi >&2
echo "$prefix"
