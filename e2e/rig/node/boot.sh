#!/usr/bin/env bash
# Process 1 of a node. It runs in new namespaces, so nothing here reaches the
# machine. NAME, ADDRESS and TOOLS come from the rig.
set -euo pipefail
trap 'echo "line $LINENO of boot.sh failed" >failed' ERR
hostname "$NAME"

# The kubelet sets kernel parameters that belong to the whole machine, and exits
# if it cannot. It is shown private files that already hold what it wants. Only
# the settings of this network namespace stay writable.
mount -t tmpfs tmpfs /run
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
while read -r parameter value; do
  echo "$value" >"/run/${parameter//\//.}"
  mount --bind "/run/${parameter//\//.}" "/proc/sys/$parameter"
done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
END
mount --bind /dev/null /dev/kmsg

# The kubelet, containerd and the network plugins write to fixed paths.
for folder in var/lib var/log; do
  mkdir -p "$folder"
  mount --bind "$folder" "/$folder"
done

# The machine's resolver is never asked. Its file may be a link into /run.
resolver=$(realpath -m /etc/resolv.conf)
[ -e "$resolver" ] || install -D /dev/null "$resolver"
echo "nameserver $ADDRESS" >resolv.conf
mount --bind resolv.conf "$resolver"

# A fresh /sys shows this network's devices, and this node's cgroups as the roots.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [ -n "$controllers" ] || continue
  mkdir "/sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup
# Pods need shared mounts. unshare has already cut the tie to the machine's.
mount --make-rshared /

# Both ends of the node's one link are inside it, so there is no way out.
ip link set lo up
ip link add eth0 type veth peer name unplugged
ip address add "$ADDRESS/24" dev eth0
ip link set eth0 up
ip link set unplugged up
# A Service's address needs a route before kube-proxy's rules get to see it.
ip route add 10.202.0.0/16 dev eth0
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

LD_LIBRARY_PATH=$(echo "$TOOLS"/lib/*-linux-gnu)
export LD_LIBRARY_PATH XTABLES_LIBDIR=$LD_LIBRARY_PATH/xtables PATH=$TOOLS/bin:$TOOLS/sbin:$PATH

# start PROGRAM ARG... adds the arguments in PROGRAM.flags, one to a line.
start() {
  local more=()
  [ ! -e "$1.flags" ] || mapfile -t more <"$1.flags"
  "$@" "${more[@]}" >"$1.log" 2>&1 &
  echo $! >"/run/$1.pid"
}
touch booted
start containerd --config containerd.toml
start etcd --data-dir etcd --unsafe-no-fsync
start kube-apiserver
until [ -e serving ]; do sleep 0.2; done
start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
  --root-ca-file tls.crt --service-account-private-key-file accounts.key --flex-volume-plugin-dir /var/lib/flexvolume
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
echo "maxOpenFiles: $(ulimit -Hn)" >>kubelet.yaml
start kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip "$ADDRESS"
# The size of the conntrack table belongs to the machine.
start kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.201.0.0/24 --conntrack-max-per-core 0 --oom-score-adj 0
start coredns -conf Corefile
wait
