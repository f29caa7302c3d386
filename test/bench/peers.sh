# shellcheck shell=bash
# What the benchmark scripts share: a network namespace, and a command for each peer. $1 is the build's folder.

here=$(realpath "$(dirname "$0")")
build=$(realpath "$1")
if [ -z "${IS_ISOLATED:-}" ]; then
  "$here/../../bootstrap" peers >&2
  # UCX listens on every address that it finds.
  IS_ISOLATED=1 PATH=$PATH:/usr/sbin:/sbin exec unshare -rn sh -c 'ip link set lo up && exec "$@"' sh "$0" "$@"
fi
ucx_programs=$here/../../build/ucx/bin
libfabric2=$here/../../build/libfabric2/lib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LD_LIBRARY_PATH=$build/.libs DAT_OVERRIDE=$here/../lab/host.dat.conf DAPL_SCM_NETDEV=lo

ucx_name="UCX $("$ucx_programs/ucx_info" -v | grep -oP -m 1 'version: \K\d+\.\d+')"
fabric_name="libfabric $(LD_LIBRARY_PATH=$libfabric2 fi_info --version | grep -oP -m 1 'libfabric: \K\d+\.\d+')"
echo "The peers are $ucx_name and $fabric_name." >&2

# Each of these prints the microseconds for one message. The first two take the arguments of transport-bench.
shm() { timeout 120 "$build/test/transport-bench" "$@"; }
tcp() { DAPL_TEST_ADAPTER=ofa-v2-tcp shm "$@"; }
on_fabric() { DAPL_TEST_ADAPTER=$1 LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$libfabric2 shm "${@:2}"; } # adapter, those arguments...
wait_for_port() {
  # shellcheck disable=SC2016 # The inner shell expands it.
  timeout 20 sh -c 'until grep -q ":$1 [0-9A-F:]* 0A" /proc/net/tcp; do sleep 0.01; done' sh "$(printf %04X "$1")"
}
ucx() { # transport, test, bytes, count, options...
  local command=(timeout 120 env UCX_TLS="$1" "$ucx_programs/ucx_perftest")
  "${command[@]}" -c 1 >/dev/null &
  wait_for_port 13337
  "${command[@]}" 127.0.0.1 -c 0 -t "$2" -s "$3" -n "$4" -w $(($4 / 2)) -f -v "${@:5}" | awk -F, 'END { print 1e6 / $8 }'
  wait
}
fabric() { # provider, kind of endpoint, bytes, count
  local command=(timeout 120 env LD_LIBRARY_PATH="$libfabric2" fi_pingpong -p "$1" -e "$2" -S "$3" -I "$4")
  taskset -c 1 "${command[@]}" >/dev/null &
  wait_for_port 47592
  taskset -c 0 "${command[@]}" 127.0.0.1 | awk -v bytes="$3" 'END { print bytes / $6 }'
  wait
}
