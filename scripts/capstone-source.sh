#!/usr/bin/env bash
# Fetches the source of Capstone 5, unless the tools folder has it already, and prints where it is.
# Debian 12 and Ubuntu 24.04 have only version 4, so it comes from a later release in the archive
# that this machine installs from. The machine's own apt lists and sources are left alone.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
cache=$(scripts/tools.sh)/capstone
apt=$cache/apt

os_release() {
    sed -n "s/^$1=//p" /etc/os-release | tr -d '"'
}

download() {
    local archive release='trixie main' own options
    own=$(os_release UBUNTU_CODENAME)
    [ -z "$own" ] || release='resolute universe'
    options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o "APT::Sandbox::User=$(id -un)")
    # shellcheck disable=SC2016
    for archive in $(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: ${own:-$(os_release VERSION_CODENAME)}" 'Component: main' | uniq); do
        echo "deb-src $archive $release" >"$apt/sources.list"
        apt-get "${options[@]}" update || continue
        (cd "$apt" && apt-get "${options[@]}" source --download-only --only-source capstone) && return
    done
    return 1
}

if [ ! -e "$cache/source" ]; then
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
fi
if [ ! -e "$cache/source" ]; then
    echo "setup: fetching the source of Capstone into $cache"
    rm -rf "$apt"
    mkdir -p "$apt"/{lists/partial,cache,none,source}
    download || {
        echo "setup: apt could not fetch it; install Capstone 5 with its headers, or unpack its source as $cache/source"
        exit 1
    }
    tar -xf "$apt"/capstone_*.orig.tar.?z -C "$apt/source" --strip-components=1 --no-same-owner
    mv "$apt/source" "$cache"
    rm -rf "$apt"
fi >&2
echo "$cache/source"
