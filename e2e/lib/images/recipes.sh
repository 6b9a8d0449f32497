# shellcheck shell=bash
# What is in each local image. A recipe prints an image, and may use the empty folder it is given.

# add_basics ROOTFS USER ID
add_basics() {
  mkdir -p "$1/etc"
  install -d -m 1777 "$1/tmp"
  printf '%s\n' 'root:x:0:0::/root:/bin/sh' "$2:x:$3:$3::/:/bin/sh" >"$1/etc/passwd"
  printf '%s\n' 'root:x:0:' "$2:x:$3:" >"$1/etc/group"
}

# pack_rootfs NAME CONFIG_JSON ROOTFS
pack_rootfs() {
  layer "$3" >"$3.tar"
  pack_image "$1" "$2" "$3.tar"
}

# No git and no C library: the least that a Worker's image can be.
busybox_image() {
  add_basics "$1/root" nobody 65534
  add_busybox "$1/root"
  pack_rootfs localhost/busybox:dev '{"Cmd": ["sh"]}' "$1/root"
}

# A small Debian, in place of buildpack-deps.
toolchain_image() {
  as_root mmdebstrap --quiet --variant=essential --format=tar \
    --include=ca-certificates,curl,git,make,procps,python3 \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    bookworm - >"$1/root.tar"
  pack_image localhost/toolchain:dev '{"Cmd": ["bash"]}' "$1/root.tar"
}

# This machine's own server, which saves a download.
postgres_image() {
  local rootfs=$1/root bin home files
  bin=$(postgres_bin_dir) || die "PostgreSQL is not installed; run e2e/setup"
  home=${bin%/bin}
  add_basics "$rootfs" postgres 999
  add_busybox "$rootfs"
  install -D "$ROOT/e2e/lib/images/postgres-entrypoint" "$rootfs/usr/local/bin/docker-entrypoint.sh"
  mkdir -p "$rootfs/var/run/postgresql" "$rootfs/var/lib/postgresql/data"
  # The JIT module would bring all of LLVM. Postgres does without it.
  mapfile -t files < <(
    printf '%s\n' "$bin"/{initdb,pg_ctl,pg_dump,pg_isready,pg_restore,postgres,psql}
    find "$home/lib" -maxdepth 1 -name '*.so' ! -name 'llvmjit*'
  )
  mapfile -t -O "${#files[@]}" files < <(ldd "${files[@]}" | grep -oP '/\S+(?= \(0x)' | sort -u)
  cp --parents --dereference "${files[@]}" "$rootfs"
  cp --parents --recursive "/usr/share/postgresql/${home##*/}" /usr/lib/locale/C.utf8 /usr/share/zoneinfo "$rootfs"
  pack_rootfs localhost/postgres:dev "$(jq --null-input --arg bin "$bin" '{
    Entrypoint: ["docker-entrypoint.sh"], Cmd: ["postgres"], StopSignal: "SIGINT",
    Env: ["PATH=/usr/local/bin:/bin:\($bin)", "PGDATA=/var/lib/postgresql/data"]
  }')" "$rootfs"
}

# operator_image FOLDER BINARIES: the same files and settings as the Dockerfile's last stage.
operator_image() {
  local rootfs=$1/root
  install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$rootfs/etc/ssl/certs/ca-certificates.crt"
  install -D --target-directory "$rootfs/usr/local/bin" "$2/superagent" "$2/superagent-daemon"
  pack_rootfs localhost/superagent:dev '{"Entrypoint": ["/usr/local/bin/superagent"], "User": "65532:65532"}' "$rootfs"
}
