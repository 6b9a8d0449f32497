# shellcheck shell=bash
# Makes container images from folders, in the format of `docker save`.

digest() { sha256sum "$1" | cut -d' ' -f1; }

# layer ROOTFS: prints a tar of ROOTFS, owned by root. The same files give the same bytes.
layer() {
  tar --directory "$1" --sort=name --owner=0 --group=0 --numeric-owner --mtime=@0 --create .
}

# pack_image NAME CONFIG_JSON LAYER_TAR: prints an image of one layer.
pack_image() (
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  ln -s "$(realpath "$3")" "$work/layer.tar"
  jq --null-input --arg arch "$(dpkg --print-architecture)" --arg layer "sha256:$(digest "$3")" \
    --argjson config "$2" '{
      architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
      config: ({Env: ["PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"]} + $config)
    }' >"$work/config"
  config=$(digest "$work/config").json
  mv "$work/config" "$work/$config"
  jq --null-input --arg name "$1" --arg config "$config" \
    '[{RepoTags: [$name], Config: $config, Layers: ["layer.tar"]}]' >"$work/manifest.json"
  tar --directory "$work" --dereference --create manifest.json "$config" layer.tar
)

# add_busybox ROOTFS: a shell and the usual commands, with no C library.
add_busybox() {
  local applet
  install -D "$BUSYBOX" "$1/bin/busybox"
  for applet in $("$BUSYBOX" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$1/bin/$applet"
  done
}
