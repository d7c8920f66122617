#!/usr/bin/env bash
# Prints the folder that holds the tools from conda-forge, one environment each. Root's is outside
# its home, because tests record as an ordinary user.
if [ -n "${AUGER_TOOLS:-}" ]; then
    echo "$AUGER_TOOLS"
elif [ "$(id -u)" = 0 ]; then
    echo /var/cache/auger-tools
else
    echo "${XDG_CACHE_HOME:-$HOME/.cache}/auger-tools"
fi
