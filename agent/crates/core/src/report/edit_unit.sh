# shellcheck shell=sh disable=SC2086
# Sets variables of the unit $0. Each argument is DIGEST:NAME=value, and nothing changes unless each
# variable's present value has its digest. The lines are joined into one, so each ends a command.
files=$(systemctl show -p EnvironmentFiles --value "$0" | cut -d" " -f1);

# Every assignment, the strongest last, without the characters that a digest leaves out.
now=$({
  systemctl show-environment;
  systemctl show -p Environment --value "$0" | xargs printf "%s\n";
  for f in $files; do [ ! -e "$f" ] || sed -n p "$f"; echo; done;
} | tr -d "\"\047\134 /\r");

for a; do
  v=${a#*:};
  had=$(printf "%s\n" "$now" | sed -n "s/^${v%%=*}=//p" | tail -n1);
  if ! printf "%s\n" "$had" | sha256sum | grep -q "^${a%%:*}" ||
    [ "$(systemctl show -p NeedDaemonReload --value "$0")" != no ]; then
    echo "$0 does not have the ${v%%=*} that was seen, so nothing was changed";
    exit 1;
  fi;
done;

# An environment file beats any drop-in, and in either the last assignment wins.
for a; do
  v=${a#*:};
  f=$(grep -lis "^ *${v%%=*} *=" $files /dev/null | tail -n1);
  if [ "$f" ]; then
    printf "\n%s\n" "$v" >>"$f";
  else
    f=/etc/systemd/system/$0.d/zz-proxy.conf;
    mkdir -p "${f%/*}";
    printf "\n[Service]\nEnvironment=%s\n" "$v" >>"$f";
  fi;
  echo "${v%%=*} is set in $f";
done;
systemctl daemon-reload;
systemctl try-restart "$0"
