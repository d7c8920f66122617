# Packages the tarball's build, with conda-forge's libraries in place of the bundled copies. Zydis and
# libpfm4 stay bundled, since conda-forge lacks them. `make conda` runs this with rattler-build.
package:
  name: auger
  version: ${{ env.get("AUGER_VERSION") }}

source:
  path: ${{ env.get("AUGER_TREE") }}
  use_gitignore: false

build:
  number: 0
  dynamic_linking:
    binary_relocation: false
    missing_dso_allowlist: [libc.so.6, libdl.so.2, libm.so.6, libpthread.so.0]
  script:
    - find lib/auger/bundled -type f ! -name 'libZydis.*' ! -name 'libpfm.*' -delete
    - find share/doc/auger/bundled-licences -mindepth 1 -maxdepth 1 -type d -exec rm -r {} +
    - sed -i '/from conda-forge/d' share/doc/auger/bundled-licences/SOURCES
    - patchelf --force-rpath --set-rpath '$ORIGIN/../lib:$ORIGIN/../lib/auger/bundled' bin/auger
    - cp -r bin include lib share "$PREFIX"

requirements:
  host:
    - elfutils
    - jansson
    - libdeflate
    - libiconv
    - liblzma-devel
    - libmicrohttpd
    - pcre2
    - zlib
    - zstd
  run:
    - __glibc >=2.28

about:
  summary: A profiler for Julia and native programs
  license: MIT AND LGPL-2.0-or-later AND BSD-3-Clause AND NCSA
  license_file: share/doc/auger/LICENSE
