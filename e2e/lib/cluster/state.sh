# shellcheck shell=bash
# Where a cluster keeps its files, and how its processes are found again.
# shellcheck disable=SC2034

NODE_IP=10.200.0.1
POD_CIDR=10.201.0.0/22
SERVICE_CIDR=10.202.0.0/16

DIR=$(realpath --canonicalize-missing "${SUPERAGENT_CLUSTER_DIR:-/var/tmp/superagent-cluster}")
export SUPERAGENT_CLUSTER_DIR=$DIR

# Process ids are reused; together with the boot and the start time they are unique. Fails for a zombie.
identity() {
  local stat fields
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "$1 ${fields[19]} $(</proc/sys/kernel/random/boot_id)"
}

# remember NAME PID
remember() { identity "$2" >"$DIR/processes/$1"; }

# pid_of NAME: prints the id of a remembered process, or fails if it has ended.
pid_of() {
  local record
  [[ -s $DIR/processes/$1 ]] || return 1
  record=$(<"$DIR/processes/$1")
  [[ $(identity "${record%% *}") == "$record" ]] && echo "${record%% *}"
}

has_ended() { ! pid_of "$1" >/dev/null; }

is_up() { ! has_ended node && [[ -e $DIR/ready ]]; }

containerd_client() { ctr --address "$DIR/containerd.sock" --namespace k8s.io "$@"; }
