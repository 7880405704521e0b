plan=$(apt-get -s --with-new-pkgs upgrade 2>&1) || { printf '%s\n' "$plan"; exit 1; }
printf '%s\n' "$plan" | awk '
  $1 == "Inst" {
    old = $3 ~ /^\[/ ? substr($3, 2, length($3) - 2) : "(new)"
    new = substr(old == "(new)" ? $3 : $4, 2)
    list = list "\n" $2 " " old " -> " new (/[Ss]ecurity/ ? " security" : ""); count++
  }
  END { print count + 0 " packages to upgrade" list }'
when() { [ -e "$2" ] && echo "$1: $(date -r "$2" '+%F %R %Z')" || echo "$1: no record"; }
when "package lists last changed" /var/lib/apt/lists
when "last automatic update" /var/lib/apt/periodic/upgrade-stamp
