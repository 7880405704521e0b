# Type filters are GNU's. Elsewhere every file system is listed.
out=$(df -Pk -x tmpfs -x devtmpfs -x squashfs -x iso9660 -x udf -x efivarfs 2>/dev/null)
[ -n "$out" ] || out=$(df -Pk) || [ -n "$out" ] || exit 1
printf '%s\n' "$out" | awk '
  NR == 1 { print "use used/size free mount"; next }
  $1 ~ /^(devfs|devtmpfs|tmpfs|map|none)$/ && $NF != "/" || $1 == "overlay" && $NF != "/" { next }
  match($0, / +[0-9]+ +[0-9]+ +-?[0-9]+ +[0-9]+% +/) {
    split(substr($0, RSTART, RLENGTH), n, " ")
    printf "%s %.1f/%.1fG %.1fG %s\n", n[4], n[2] / 2^20, n[1] / 2^20, n[3] / 2^20,
      substr($0, RSTART + RLENGTH)
  }'
