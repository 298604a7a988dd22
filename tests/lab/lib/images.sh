# shellcheck shell=bash
# Getting images into a node's containerd, which can reach no registry.

image_import() {
  [[ -f $1 ]] || die "no such image archive: $1"
  on_node ctr --namespace k8s.io images import - <"$1"
}

# image_build NAME ENTRYPOINT_JSON [BINARY...]
image_build() {
  local archive
  running node || die "not up"
  archive=$(mktemp -p "$STATE/run" image.XXXXXX)
  python3 "$LAB_DIR/mkimage.py" --output "$archive" --name "$1" --entrypoint "$2" "${@:3}"
  image_import "$archive" >/dev/null
  rm "$archive"
}

# Writes an archive of all the node's images to standard output.
images_export() {
  local names
  # containerd also lists each image under its digest.
  mapfile -t names < <(on_node ctr --namespace k8s.io images list --quiet | grep -v '^sha256:')
  on_node ctr --namespace k8s.io images export - "${names[@]}"
}

images_preload() {
  image_build lab.invalid/pause:1 '["/bin/sh", "-c", "trap exit TERM INT; while :; do sleep 3600 & wait; done"]'
  image_build lab.invalid/busybox:1 '["/bin/sh"]'
}
