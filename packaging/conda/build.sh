#!/usr/bin/env bash
# Makes a conda channel with Auger's package, as FOLDER/conda, from the tarball in FOLDER.
set -euo pipefail
cd "$(dirname "$0")/../.."
out=$(realpath "${1:?usage: build.sh FOLDER}")
version=$(build-tarball/auger --version | cut -d' ' -f2)
tools=$(scripts/tools.sh)/rattler-build/bin
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/tree"
tar -C "$stage/tree" --strip-components=1 -xzf "$out/auger-$version-linux-x86_64.tar.gz"
AUGER_VERSION=$version AUGER_TREE=$stage/tree PATH=$tools:$PATH CONDA_OVERRIDE_GLIBC=2.28 \
    rattler-build build --quiet --recipe packaging/conda/recipe.yaml --channel conda-forge \
    --package-format conda:3 --output-dir "$stage/channel"
mkdir -p "$out/conda"
cp -r --no-preserve=mode "$stage"/channel/{linux-64,noarch} "$out/conda"
ls "$out"/conda/linux-64/auger-*
