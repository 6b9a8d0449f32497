# shellcheck shell=bash
# Gives a cluster cgroups of its own, which it sees as the root. Handles v1 and v2.

is_cgroup_v2() { [[ -f /sys/fs/cgroup/cgroup.controllers ]]; }

# On v1 the cluster nests under the caller in each hierarchy, so the caller's limits hold for its pods.
v1_parents() {
  local controllers path mount
  while IFS=: read -r _ controllers path; do
    mount=/sys/fs/cgroup/${controllers#name=}
    [[ -n $controllers ]] || mount=/sys/fs/cgroup/unified
    # A container is shown its own cgroup as the mount's root.
    [[ -d $mount$path ]] || path=
    [[ ! -d $mount ]] || echo "$mount${path%/}"
  done </proc/self/cgroup
}

# On v2 a cgroup that holds a process cannot pass controllers down, which rules out the caller's own.
v2_parent() {
  local controller
  for controller in cpu cpuset memory pids; do
    grep -qw "$controller" /sys/fs/cgroup/cgroup.subtree_control ||
      echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control ||
      die "cannot enable the $controller cgroup controller; in a container, use a virtual machine instead"
  done
  echo /sys/fs/cgroup
}

create_cgroups() {
  local parents parent cgroup file
  if is_cgroup_v2; then parents=$(v2_parent); else parents=$(v1_parents); fi
  while read -r parent; do
    cgroup=$parent/superagent-$(cksum <<<"$DIR" | cut -d' ' -f1)
    echo "$cgroup" >>"$DIR/cgroups"
    mkdir -p "$cgroup"
    # A new v1 cpuset has no CPU and no memory, and admits no process.
    for file in cpuset.cpus cpuset.mems; do
      is_cgroup_v2 || [[ ! -f $cgroup/$file ]] || cat "$parent/$file" >"$cgroup/$file"
    done
  done <<<"$parents"
}

join_cgroups() {
  local cgroup
  while read -r cgroup; do echo $$ >"$cgroup/cgroup.procs"; done <"$DIR/cgroups"
}

# Runs inside the new mount and cgroup namespaces, where a fresh mount shows only the cluster's part.
remount_sys() {
  local v2=false hierarchies hierarchy mount options controllers
  if is_cgroup_v2; then v2=true; fi
  mapfile -t hierarchies < <(awk '$3 == "cgroup" && $2 ~ "^/sys/fs/cgroup/" { print $2, $4 }' /proc/mounts)
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  if $v2; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir -p /sys/fs/cgroup/node
    echo $$ >/sys/fs/cgroup/node/cgroup.procs
    read -ra controllers </sys/fs/cgroup/cgroup.controllers
    echo "${controllers[@]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
  else
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for hierarchy in "${hierarchies[@]}"; do
      read -r mount options <<<"$hierarchy"
      mkdir "$mount"
      mount -t cgroup -o "$options" cgroup "$mount"
    done
  fi
}

remove_cgroups() {
  local cgroup
  [[ -f $DIR/cgroups ]] || return 0
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete || return 1
  done <"$DIR/cgroups"
}
