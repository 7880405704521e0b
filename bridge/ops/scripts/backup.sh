result=success
case $1 in "~/"*) set -- "$HOME${1#?}" ;; esac
case $1 in
/*)
  [ -e "$1" ] || { echo "$1 does not exist"; exit 1; }
  last=$(find -H "$1" -maxdepth 4 -type f -printf '%Ts\n' 2>/dev/null | sort -n | tail -n 1)
  ;;
*)
  unit=${1%.timer} && unit=${unit%.service}
  show() { TZ=UTC systemctl show --value -p "$1" "$2"; }
  result=$(show Result "$unit.service") || exit 1
  ended=$(show ExecMainExitTimestamp "$unit.service")
  # systemd forgets a service's last run at a reboot, while a persistent timer remembers.
  case $ended in "" | n/a) ended=$(show LastTriggerUSec "$unit.timer") ;; esac
  case $ended in "" | n/a) last= ;; *) last=$(date -d "$ended" +%s) ;; esac
  ;;
esac
[ -n "$last" ] || { echo "no backup was found at $1"; exit 1; }
awk -v age="$(($(date +%s) - last))" 'BEGIN { printf "%.1f hours since the last backup\n", age / 3600 }'
[ "$result" = success ] || { echo "its last run failed: $result"; exit 1; }
