# shellcheck shell=bash
# Background servers that end with the cluster, and the relays that cross its seal.

on_node() { nsenter --target "$(pid_of node)" --net "$@"; }

# start_server NAME node|keeper CMD...: runs CMD on that process's network, in place of any earlier
# server of this name. It joins the node's PID namespace, and so cannot outlive the node.
start_server() {
  local name=$1 network=$2
  stop_server "$name"
  setsid nsenter --pid="/proc/$(pid_of node)/ns/pid" --net="/proc/$(pid_of "$network")/ns/net" \
    --mount="/proc/$(pid_of keeper)/ns/mnt" --wd="$PWD" \
    unshare --mount --propagation slave --mount-proc "${@:3}" </dev/null &>>"$DIR/log/$name.log" &
  remember "server-$name" $! || die "$name exited; see $DIR/log/$name.log"
}

group_is_empty() { ! pgrep --pgroup "$1" --runstates D,R,S,T; }

stop_server() {
  local group
  group=$(pid_of "server-$1") || return 0
  kill -KILL -- "-$group"
  wait_until 30 group_is_empty "$group" || die "$1 did not stop"
}

require_port() {
  if [[ ! $1 =~ ^[1-9][0-9]{0,4}$ ]] || (($1 > 65535)); then die "'$1' is not a port"; fi
}

is_listening() { grep -q 'listening on' "$DIR/log/$1.log"; }
has_settled() { is_listening "$1" || has_ended "server-$1"; }

# start_socat NAME NETWORK LISTEN CONNECT
start_socat() {
  stop_server "$1"
  : >"$DIR/log/$1.log"
  # -t: a client that has finished sending may still wait long for its answer.
  start_server "$1" "$2" socat -d -d -t 600 "$3,fork,backlog=512" "$4"
  wait_until 30 has_settled "$1" || true
  is_listening "$1" || die "cannot listen: $(tail -n 2 "$DIR/log/$1.log")"
}

# relay NAME FROM_NETWORK ADDRESS PORT TO_NETWORK HOST:PORT
# A Unix socket is a file, so both networks can reach it.
relay() {
  local socket=$DIR/relays/$1
  start_socat "$1-out" "$5" "UNIX-LISTEN:$socket,unlink-early,mode=600" "TCP:$6,nodelay"
  start_socat "$1-in" "$2" "TCP4-LISTEN:$4,bind=$3,reuseaddr,nodelay" "UNIX-CONNECT:$socket"
}

publish() {
  require_port "$1"
  require_port "$2"
  relay "publish-$1" keeper 127.0.0.1 "$1" node "$NODE_IP:$2"
}

admit() {
  require_port "$1"
  [[ $2 =~ ^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\]):[0-9]+$ ]] || die "'$2' is not HOST:PORT"
  require_port "${2##*:}"
  relay "admit-$1" node "$NODE_IP" "$1" keeper "$2"
}

resolve() {
  [[ $1 =~ ^[A-Za-z0-9._-]*[A-Za-z][A-Za-z0-9._-]*$ && $1 != -* ]] || die "'$1' is not a DNS name"
  grep -qxF "$NODE_IP $1" "$DIR/hosts" || echo "$NODE_IP $1" >>"$DIR/hosts"
  wait_until 30 on_node "$BUSYBOX" nslookup -type=a "$1" "$NODE_IP" || die "$1 does not resolve"
}
