#!/usr/bin/env bash
# Installs what is missing for a stage of scripts/packages.txt: build, package, tarball, windows,
# aarch64, test, ports or bench.
# `setup.sh julia` installs only the newest Julia, and fails if it has no means to.
set -euo pipefail
cd "$(dirname "$0")/.."
stage=${1:?usage: setup.sh build|package|tarball|windows|aarch64|test|ports|bench|julia}
tools=$(scripts/tools.sh)

fail() {
    echo "setup: $*" >&2
    exit 1
}

# Prints "PACKAGE FOLDER" for each entry of the given source that this stage needs.
wanted() {
    local stages
    case $stage in
    build) stages='build' ;;
    package) stages='build|package' ;;
    tarball) stages='build|package|tarball' ;;
    windows) stages='build|windows' ;;
    aarch64) stages='build|aarch64' ;;
    test) stages='build|package|test' ;;
    ports) stages='build|package|tarball|windows|aarch64|test|ports' ;;
    bench) stages='build|package|test|bench' ;;
    *) fail "unknown stage '$stage'" ;;
    esac
    awk -v stages="^($stages)\$" -v source="$1" '$1 ~ stages && $2 == source { print $3, $4 }' scripts/packages.txt
}

install_debian() {
    local missing=() name package as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "setup: this is not Debian or Ubuntu; install the equivalents of scripts/packages.txt" >&2
        return
    fi
    while read -r package _; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] || missing+=("$package")
    done < <(wanted debian)
    while read -r name package; do
        command -v "$name" >/dev/null || missing+=("$package")
    done < <(wanted command)
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || fail "ask an administrator to run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "setup: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null
}

install_conda() {
    local package=$1 prefix=$tools/$2 manager packages
    [ ! -e "$prefix/.complete" ] || return 0
    manager=$(command -v micromamba || command -v mamba || command -v conda) ||
        fail "$package comes from conda-forge; put micromamba or conda on PATH"
    echo "setup: installing $package into $prefix" >&2
    rm -rf "$prefix"
    IFS=, read -ra packages <<<"$package"
    [[ $2 != *-windows ]] || local -x CONDA_SUBDIR=win-64
    # No package may need more than the tarball does, whatever this machine has.
    CONDA_OVERRIDE_GLIBC=2.28 "$manager" create -q -y -p "$prefix" --override-channels -c conda-forge \
        "${packages[@]}" </dev/null >/dev/null
    touch "$prefix/.complete"
}

unpack_debian() {
    local prefix=$tools/$2 packages file
    [ ! -e "$prefix/.complete" ] || return 0
    echo "setup: unpacking $1 into $prefix" >&2
    rm -rf "$prefix"
    mkdir -p "$prefix"
    IFS=, read -ra packages <<<"$1"
    (cd "$prefix" && apt-get download -qq "${packages[@]}")
    for file in "$prefix"/*.deb; do
        dpkg-deb -x "$file" "$prefix"
    done
    touch "$prefix/.complete"
}

install_test_tools() {
    # Go ships pprof as source, and builds it on first use.
    if [ ! -x "$tools/go/pprof" ]; then
        cp "$(CGO_ENABLED=0 GOCACHE=$tools/go/cache "$tools/go/bin/go" tool -n pprof)" "$tools/go/pprof"
    fi
    if [ -e package-lock.json ] && [ ! node_modules/.package-lock.json -nt package-lock.json ]; then
        npm ci --silent --no-audit --no-fund
    fi
}

umask 022
if [ "$stage" = julia ]; then
    install_conda julia=1.12 julia-1.12
    exit
fi
install_debian
while read -r package folder; do
    install_conda "$package" "$folder"
done < <(wanted conda)
while read -r package folder; do
    unpack_debian "$package" "$folder"
done < <(wanted unpacked)
[[ $stage =~ ^(build|package|tarball|windows|aarch64)$ ]] || install_test_tools
