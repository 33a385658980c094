#!/bin/sh
# The first process of a host's namespaces. Nothing that it mounts shows outside them.
#
#   boot.sh HOST_FOLDER PACKAGES_FOLDER NEEDED_FOLDER...
set -eu
host=$1 packages=$2
shift 2

mount -t overlay overlay -o "lowerdir=$packages/usr:/usr" /usr
mount -t overlay overlay -o "lowerdir=$host/etc:$packages/etc:/etc" /etc

# The host's user needs Python and the project, which may be under a folder such as /root.
for folder; do
    mkdir -p "$host/reachable$folder"
    mount --bind "$folder" "$host/reachable$folder"
done
for top in "$host"/reachable/*; do
    closed=/${top##*/}
    [ "$(find "$closed" -maxdepth 0 -perm -o=x)" ] || mount --rbind "$top" "$closed"
done
mknod -m 666 "$host/fuse" c 10 229
mount --bind "$host/fuse" /dev/fuse

ip link set lo up
mkdir "$host/queue"
install -d -o postfix "$host/data"
install -d -o agents "$host/home"
# The package would make these set-group-id when it is installed.
for program in postdrop postqueue; do
    install -g postdrop -m 2755 "/usr/sbin/$program" "$host/$program"
    mount --bind "$host/$program" "/usr/sbin/$program"
done
postfix start
echo ready
read -r _ || true  # When the test closes our input, everything in the namespaces ends with us.
