uptime && echo "cores: $(getconf _NPROCESSORS_ONLN)"
