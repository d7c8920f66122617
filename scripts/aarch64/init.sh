#!/bin/sh
# The first process of the guest of scripts/in-aarch64-guest.sh, run by BusyBox. If it fails, the
# kernel panics and QEMU ends.
set -eu
export PATH=/opt/auger:/usr/bin:/usr/sbin:/applets
/busybox mkdir -p /applets /dev /etc /proc /sys /tmp /usr /home/user
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs dev /dev
/busybox --install -s /applets
for module in virtio_ring virtio virtio_mmio virtio_blk virtio_console; do
    insmod "/modules/$module.ko"
done

disk() {
    echo "/dev/$(grep -lx "$1" /sys/block/*/serial | cut -d/ -f4)"
}

mount -t ext4 -o noatime "$(disk usr)" /usr
ln -s usr/bin usr/lib usr/sbin /
cp -an /applets/* /usr/bin
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 1777 /tmp /dev/shm
chmod 755 / /opt /opt/auger /opt/auger/*
printf 'root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nuser:x:1000:\n' >/etc/group
echo '127.0.0.1 localhost guest' >/etc/hosts
hostname guest
ip link set lo up
# The kernel's own default, which Debian raises.
echo 2 >/proc/sys/kernel/perf_event_paranoid

# The folder, then the command.
# shellcheck source=/dev/null
. /job
mkdir -p "$1"
cd "$1"
shift
tar -xf "$(disk in)"
mkfifo /stdout /stderr
chown -hR user:user . /home/user /stdout /stderr
# The ports appear a moment after their driver.
until [ -e "$(echo /dev/vport*p2)" ]; do usleep 1000; done
cat /stdout >"$(echo /dev/vport*p1)" &
cat /stderr >"$(echo /dev/vport*p2)" &

# `env` runs the command as a program, and not as the shell's applet of that name.
status=0
# shellcheck disable=SC2016
su user -c 'PATH=/opt/auger:/usr/bin:/usr/sbin LANG=C.UTF-8 exec env -- "$@"' -- sh "$@" \
    </dev/null >/stdout 2>/stderr || status=$?
# What the command left running would hold its output open.
su user -c 'kill -KILL -1' 2>/dev/null || true
wait
tar -cf "$(disk out)" .
sync
echo "exit status $status"
poweroff -f
