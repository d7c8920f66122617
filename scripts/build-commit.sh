#!/usr/bin/env bash
# Builds a commit's program and benchmark helpers under build/, and prints the folder of its sources.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$(git rev-parse --verify --short "${1:?usage: build-commit.sh COMMIT}^{commit}")
folder=build/commit-$commit
if [ ! -e "$folder/build/build.ninja" ]; then
    mkdir -p "$folder"
    git archive "$commit" | tar -x -C "$folder"
    cmake -S "$folder" -B "$folder/build" -G Ninja --log-level=WARNING >&2
fi
cmake --build "$folder/build" --target all bench_helpers >&2
echo "$folder"
