[ -r /proc/meminfo ] || exec vm_stat
awk '{ kb[$1] = $2 } END {
  total = kb["MemTotal:"]; free = kb["MemAvailable:"]
  printf "%.0f%% in use, %.0fM available of %.0fM\n", 100 - 100 * free / total, free / 1024, total / 1024
  printf "swap: %.0fM free of %.0fM\n", kb["SwapFree:"] / 1024, kb["SwapTotal:"] / 1024
}' /proc/meminfo
