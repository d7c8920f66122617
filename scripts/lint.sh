#!/usr/bin/env bash
# Runs every formatter, linter and type check. With --fix, formats instead.
# With --windows or --aarch64, it runs clang-tidy on the files of that port, which `make` must have built.
# Given files, it looks only at those.
set -euo pipefail
cd "$(dirname "$0")/.."
ruff=$(scripts/tools.sh)/ruff/bin/ruff
mode=
if [[ ${1:-} =~ ^--(fix|windows|aarch64)$ ]]; then
    mode=$1
    shift
fi
chosen=("$@")
left_out='^$'

# Runs a command on the chosen files whose names match a pattern.
on_files() {
    local pattern=$1 file
    shift
    git ls-files --cached --others --exclude-standard -- "${chosen[@]}" | while read -r file; do
        if [[ $file =~ $pattern && ! $file =~ $left_out && -e $file ]]; then echo "$file"; fi
    done | xargs -r -d '\n' "$@"
}

c='\.(c|h|cpp)$'
web='\.(js|mjs|css|json)$'
tidy=(clang-tidy --quiet --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-unknown-warning-option)
if [ "$mode" = --windows ]; then
    tidy+=(--extra-arg-before=--target=x86_64-w64-mingw32)
    on_files '^src/.*/windows/.*\.c$' -P "$(nproc)" -n 8 "${tidy[@]}" -p build-windows
    on_files '^(tests|bench)/.*/windows/.*\.c$' -P "$(nproc)" -n 8 \
        sh -c "${tidy[*]} \"\$@\" -- -D_WIN32_WINNT=0x0A00 -Isrc -Itests/workloads" tidy
    exit
fi
aarch64='/(test_)?aarch64[/_]'
if [ "$mode" = --aarch64 ]; then
    tidy+=(--extra-arg-before=--target=aarch64-linux-gnu)
    # The agent's part is a header, which its core includes.
    on_files "^(src|tests/unit).*$aarch64.*\.c$|^agent/core/stack\.c$" -P "$(nproc)" -n 8 "${tidy[@]}" -p build-aarch64
    on_files "^(tests|bench)/workloads.*$aarch64.*\.c$" -P "$(nproc)" -n 8 \
        sh -c "${tidy[*]} \"\$@\" -- -D_GNU_SOURCE -Iinclude -Isrc -Itests/workloads" tidy
    exit
fi
if [ "$mode" = --fix ]; then
    on_files "$c" clang-format -i
    on_files '\.py$' "$ruff" check -q --fix-only
    on_files '\.py$' "$ruff" format -q
    on_files "$web" npx --no -- biome check --write --no-errors-on-unmatched
    exit
fi

on_files "$c" clang-format --dry-run --Werror
on_files '\.py$' "$ruff" check -q
on_files '\.py$' "$ruff" format -q --check
on_files '\.sh$|^\.ci/run$' shellcheck -x
on_files "$web" npx --no -- biome ci --error-on-warnings --no-errors-on-unmatched
if [ -e jsconfig.json ]; then
    on_files '^ui/.*\.js$' sh -c 'npx --no -- tsc -p jsconfig.json'
fi

left_out="/windows/|$aarch64"
on_files '^(src|agent|packaging|tests/unit|tests/fuzz)/.*\.c$|^bench/[^/]*\.c$' -P "$(nproc)" -n 8 "${tidy[@]}" -p build
# Workloads are compiled by the tests that run them, so the build does not list them.
includes="-Iinclude -Isrc -isystem $(scripts/tools.sh)/ittapi/include -isystem /usr/include/x86_64-linux-gnu/mpich"
on_files '^(tests|bench)/workloads/.*\.(c|cpp)$|^examples/.*\.c$' -P "$(nproc)" -n 8 \
    sh -c "${tidy[*]} \"\$@\" -- -D_GNU_SOURCE $includes" tidy
