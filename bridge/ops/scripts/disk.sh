# Type filters are GNU's. Elsewhere every file system is listed.
out=$(df -Pk -x tmpfs -x devtmpfs -x squashfs -x iso9660 -x udf -x efivarfs 2>/dev/null)
[ -n "$out" ] || out=$(df -Pk) || [ -n "$out" ] || exit 1
# The system volumes and disk images of macOS are read-only, and always look full.
sealed=$(mount 2>/dev/null | awk '/read-only/ { printf " %s ", $1 }')
printf '%s\n' "$out" | awk -v sealed="$sealed" '
  NR == 1 { print "use used/size free mount"; next }
  $1 ~ /^(devfs|devtmpfs|tmpfs|map|none|overlay)$/ && $NF != "/" { next }
  index(sealed, " " $1 " ") || $NF ~ /^.System.Volumes./ && $NF !~ /Data$/ { next }
  match($0, / +[0-9]+ +[0-9]+ +-?[0-9]+ +[0-9]+% +/) {
    split(substr($0, RSTART, RLENGTH), n, " ")
    printf "%s %.1f/%.1fG %.1fG %s\n", n[4], n[2] / 2^20, n[1] / 2^20, n[3] / 2^20,
      substr($0, RSTART + RLENGTH)
  }'
