#!/usr/bin/env bash
# Records an example into profile.pb.gz, and shows its report.
set -euo pipefail
cd "$(dirname "$0")/.."

find_julia() {
    command -v julia || { scripts/setup.sh julia && echo "$(scripts/tools.sh)/julia-1.12/bin/julia"; }
}

if julia=$(find_julia); then
    program=("$julia" examples/demo.jl)
else
    echo "demo: found no Julia and could not install one, so this records the C example"
    cc -O2 -g examples/demo.c -o build/demo
    program=(build/demo)
fi
echo "\$ build/auger record -- ${program[*]}"
build/auger record -- "${program[@]}"
printf '\n$ build/auger explain\n'
build/auger explain
