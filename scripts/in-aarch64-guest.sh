#!/usr/bin/env bash
# Runs a command in an emulated AArch64 Linux, as an ordinary user with build-aarch64/auger on its PATH.
# The command starts in a copy of FOLDER, at the same path, and what it leaves there is copied back.
# Its output, errors and exit status are this script's. It has no input and no network.
#
# The status is 124 if the guest was stopped after AUGER_GUEST_SECONDS (900), and 125 if it failed.
set -euo pipefail

fail() {
    echo "in-aarch64-guest: $1" >&2
    exit "${2:-125}"
}

[ $# -ge 2 ] || fail "usage: in-aarch64-guest.sh FOLDER COMMAND..."
[ -d "$1" ] || fail "$1 is not a folder"
folder=$(realpath -- "$1")
shift
scripts=$(dirname "$(realpath "$0")")
build=$(dirname "$scripts")/build-aarch64
seconds=${AUGER_GUEST_SECONDS:-900}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "AUGER_GUEST_SECONDS is '$seconds'; give a whole number of seconds"
[[ ! $folder =~ ^/(usr|usr/(lib|bin)|etc|opt|dev|proc|sys)?$ ]] || fail "the guest needs its own $folder; use another folder"
[[ -e $build/auger && -e $build/system/kernel ]] || fail "$build is not built; run make aarch64"

work=$(mktemp -d)
qemu=
trap '[ -z "$qemu" ] || { kill "$qemu" && wait "$qemu"; } || true; rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# Quotes words for the guest's shell, which is not bash.
quoted() {
    local word
    for word; do printf " '%s'" "${word//\'/\'\\\'\'}"; done
}

tar -C "$folder" -cf "$work/in.tar" . || fail "cannot read all of $folder"
cd "$work"
mkdir -p initial/opt/auger
ln -s "$build/system/usr.img" "$build/system/kernel" .
ln -s -t initial "$scripts/aarch64/init.sh" "$build/system/modules" "$build/system/root/bin/busybox"
ln -s -t initial/opt/auger "$build/auger"
find "$build/" -maxdepth 1 -name 'libauger*.so' -exec ln -s -t initial/opt/auger {} +
echo "set --$(quoted "$folder" "$@")" >initial/job
(cd initial && find -L . | cpio --quiet -o -L -H newc -R 0:0) >initial.cpio
# A disk is a whole number of sectors. The one for the way back takes up room only as it fills.
truncate -s %512 in.tar
truncate -s 4G out.tar

# With -icount the guest's clock counts instructions, so that a busy host costs it no samples.
timeout --foreground -k 5 "$seconds" qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on -icount shift=0 -smp 2 -m 1024 \
    -nic none -nodefaults -display none -no-reboot -serial file:console \
    -kernel kernel -initrd initial.cpio \
    -append 'rdinit=/busybox console=ttyAMA0 quiet panic=-1 cryptomgr.notests -- sh /init.sh' \
    -drive if=none,id=usr,format=raw,file=usr.img,snapshot=on -device virtio-blk-device,drive=usr,serial=usr \
    -drive if=none,id=in,format=raw,file=in.tar,readonly=on -device virtio-blk-device,drive=in,serial=in \
    -drive if=none,id=out,format=raw,file=out.tar,cache=unsafe -device virtio-blk-device,drive=out,serial=out \
    -device virtio-serial-device \
    -chardev file,id=stdout,path=stdout -device virtserialport,chardev=stdout,nr=1 \
    -chardev file,id=stderr,path=stderr -device virtserialport,chardev=stderr,nr=2 \
    </dev/null >qemu.log 2>&1 &
qemu=$!
ended=0
wait "$qemu" || ended=$?
qemu=
touch stdout stderr console

status=$(sed -n 's/^exit status \([0-9]*\)\r$/\1/p' console)
if [ -n "$status" ]; then
    tar -C "$folder" -x --no-same-owner --no-overwrite-dir -f out.tar || fail "cannot copy the guest's files back to $folder"
fi
cat stdout
cat stderr >&2
[ -z "$status" ] || exit "$status"
[ "$ended" != 124 ] || fail "stopped the guest after $seconds seconds; AUGER_GUEST_SECONDS allows more" 124
tail -qn 30 qemu.log console >&2
fail "the guest failed"
