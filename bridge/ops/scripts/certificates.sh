# Takes the name to ask for, which may be empty, then each PEM file or address:port.
name=$1 status=0 && shift
for target; do
  case $target in
  /*) end=$(openssl x509 -noout -enddate -in "$target" 2>/dev/null) ;;
  *)
    case $target in *:*) ;; *) target=$target:443 ;; esac
    end=$(openssl s_client -connect "$target" -servername "${name:-${target%:*}}" 2>/dev/null |
      openssl x509 -noout -enddate 2>/dev/null)
    ;;
  esac
  end=${end#notAfter=}
  [ -n "$end" ] || { echo "$target: no certificate could be read"; status=1; continue; }
  at=$(date -d "$end" +%s 2>/dev/null || date -j -u -f '%b %e %T %Y GMT' "$end" +%s)
  echo "$target: $(((at - $(date +%s)) / 86400)) days left, until $end"
done
exit $status
