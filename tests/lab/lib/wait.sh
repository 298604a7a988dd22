# shellcheck shell=bash
# Waiting for a condition, and giving up.

die() {
  echo "lab: $*" >&2
  exit 1
}

# within SECONDS COMMAND...: whether COMMAND succeeds before the time is up.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || return 1
    sleep 0.25
  done
}

# await WHAT COMMAND...
await() {
  within "${LAB_TIMEOUT:-120}" "${@:2}" || die "timed out waiting for $1; logs are in $NODE_LOG"
}
