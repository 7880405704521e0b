# Names only: a command line may hold a password in a form that nothing recognises.
all=$(ps -A -o pcpu= -o pmem= -o pid= -o user= -o etime= -o comm=) || exit 1
for column in 1 2; do
  echo "%CPU %MEM PID USER ELAPSED NAME"
  printf '%s\n' "$all" | sort -rn -k "$column" | head -n 8
done
