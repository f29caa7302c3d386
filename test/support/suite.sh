# shellcheck shell=bash
# What the suites share. Each result is one line of $OUT/results: pass, FAIL or skip, a name, a reason.
set -u

export SOURCE BUILD
export LD_LIBRARY_PATH=$BUILD/.libs DAT_OVERRIDE=$SOURCE/test/lab/host.dat.conf DATCTL=$BUILD/.libs/datctl
export HOST_ADAPTERS="ofa-v2-shm ofa-v2-tcp"
export TEST_DEVICE_ADAPTERS="test-cma test-scm test-ucm"
export PROFILE_ADAPTERS="test-roce test-iwarp mlx4 mlx4-cma mlx4-ucm mlx5 mlx5-cma mlx5-ucm mlx5-vf mlx5-vf-cma
  mlx5-vf-ucm cxgb4 bnxt_re bnxt_re-cma irdma irdma-iwarp mana"
export FABRIC_ADAPTERS="fi-rxm fi-rxd fi-shm" STRICT_FABRIC_ADAPTERS="fi-efa fi-cxi fi-opx"
export STRICT_FABRIC=$BUILD/test/fabric/.libs
export GUEST_ADAPTERS=${ADAPTERS:-cma scm ucm iwarp} STOCK_TOOLS=$SOURCE/test/tools/stock-tools
if [ -n "${IN_GUEST:-}" ]; then
  DAT_OVERRIDE=$SOURCE/test/lab/guest.dat.conf
else
  export DAPL_SCM_NETDEV=lo # A suite has no other interface there.
fi
DEBIAN_LIBRARIES=/usr/lib/$(uname -m)-linux-gnu
export DEBIAN_LIBRARIES

# Runs a command in a network namespace of its own.
isolated() {
  local way
  for way in -n -rn; do
    if unshare "$way" ip link set lo up 2>/dev/null; then
      unshare "$way" sh -c 'ip link set lo up && exec "$@"' sh "$@"
      return
    fi
  done
  "$@" # Without a namespace, the tests still use only loopback.
}

is_on_test_device() { [[ " $TEST_DEVICE_ADAPTERS $PROFILE_ADAPTERS " == *[[:space:]]"$1"[[:space:]]* ]]; }

needs_test_device() { # the name to skip without it
  [ -e "$BUILD/.libs/libtest-device.so" ] || { record skip "$1" "the test device needs the verbs headers"; return 1; }
}

# Runs gtest or sanitized on an adapter, and on the test device if it is one of that's.
on() { # adapter, command...
  local PRELOAD=${PRELOAD:-}
  if is_on_test_device "$1"; then
    needs_test_device "a test on $1" || return 0
    PRELOAD+=" $BUILD/.libs/libtest-device.so"
  fi
  DAPL_TEST_ADAPTER=$1 "${@:2}"
}

guest_address() { # adapter of lab/guest.dat.conf
  if [ "$1" = iwarp ]; then echo 203.0.113.1; else echo 192.0.2.1; fi
}

record() { # result, name, reason
  echo "$1 $2${3:+: $3}" >>"$OUT/results"
}

# Lists what did not pass, and counts. It fails unless something passed, and nothing failed.
sum_up() {
  awk '$1 != "pass" { print } { ++count[$1] }
    END { printf "%d skipped\n%d passed, %d failed\n", count["skip"], count["pass"], count["FAIL"]
          exit count["FAIL"] > 0 || count["pass"] == 0 }' "$OUT/results"
}

# Prints the command that runs each failed test of a step by itself, or else the one for its suite.
say_how_to_repeat() { # log, the step's command...
  local word program='' adapter=${DAPL_TEST_ADAPTER:-ofa-v2-shm} pattern='*' settings=() names name
  [ -z "${IN_GUEST:-}" ] || adapter=${DAPL_TEST_ADAPTER:-cma}
  [ "$LD_LIBRARY_PATH" = "$BUILD/.libs" ] || settings=(LD_LIBRARY_PATH="$LD_LIBRARY_PATH")
  for word in "${@:2}"; do
    case $word in
      DAPL_TEST_ADAPTER=*) adapter=${word#*=} ;;
      --gtest_filter=*) pattern=${word#*=} ;;
      --gtest_output=* | LD_PRELOAD=) ;;
      test/*-test) program=$(basename "$word" -test) ;;
      *=* | test/*) settings+=("$word") ;;
    esac
  done
  if [ -z "$program" ]; then
    [[ $0 != */suite ]] || echo "To run its suite again: test/run -b $BUILD $STAGE $(basename "$(dirname "$0")")"
    return
  fi
  # A crash or a hang leaves no report, and the last test to begin is then the likely one.
  if [ -e "$1.xml" ]; then
    names=$(read_report "$1.xml" "" | sed -n 's/^FAIL *//p' | head -n 5)
  else
    names=$(sed -n 's/^\[ RUN *\] //p' "$1" | tail -n 1)
  fi
  while read -r name; do
    echo "To run it alone: ./bootstrap test $program$(printf ' %q' "$name" "$adapter" "${settings[@]}")"
  done <<<"${names:-$pattern}"
}

# Shows how many results of each kind a step added. If it failed, the end of its log follows.
report() { # name, log, lines of results before it, second that it began, command...
  local added
  added=$(tail -n "+$(($3 + 1))" "$OUT/results" | cut -d' ' -f1 | sort | uniq -c | xargs)
  printf '%-44s %s (%d s)\n' "$1" "$added" $((SECONDS - $4))
  [[ $added == *FAIL* ]] || return 0
  # What a test that has passed wrote is left out, since it would push the failure off the screen.
  awk '/^\[ +(OK|SKIPPED) +\]/ { held = ""; next } /^(pass|\[[-=]+\]|$)/ { next } { held = held $0 "\n" }
    /^\[  FAILED  \]/ { printf "%s", held; held = "" } END { printf "%s", held }' "$2" | uniq | tail -n 40
  say_how_to_repeat "$2" "${@:5}"
}

log_of() { echo "$OUT/${1//[ \/]/-}.log"; }

step() { # judge, name, command...
  local judge=$1 name=$2 log before began=$SECONDS
  log=$(log_of "$name")
  shift 2
  before=$(wc -l <"$OUT/results")
  "$@" >"$log" 2>&1 </dev/null
  "$judge" "$name" "$log" $?
  report "$name" "$log" "$before" "$began" "$@"
}

# One test, which passes with status 0. With 77 it is skipped, and its last line says why.
check() { step judge_status "$@"; }
judge_status() { # name, log, status
  case $3 in
    0) record pass "$1" ;;
    77) record skip "$1" "$(tail -n 1 "$2")" ;;
    *) record FAIL "$1" "status $3" ;;
  esac
}

# A GoogleTest program. A crash, a hang or a sanitizer's report at exit is a failure of its own.
gtest() { # name, settings..., the program and its arguments
  local xml
  xml=$(log_of "$1").xml
  rm -f "$xml"
  step judge_gtest "$1" timeout -k 5 "${GTEST_SECONDS:-600}" env LD_PRELOAD="${PRELOAD:-}" "${@:2}" --gtest_output="xml:$xml"
}
read_report() { xsltproc --stringparam step "$2" "$SOURCE/test/support/results.xsl" "$1"; }
judge_gtest() {
  local results
  results=$(read_report "$2.xml" "$1" 2>/dev/null)
  [ -z "$results" ] || echo "$results" >>"$OUT/results"
  if ! grep -q '^FAIL' <<<"$results" && [[ $3 != 0 || -z $results ]]; then record FAIL "$1" "status $3"; fi
}

# Each run begins at other seeds, and a failure prints its own.
mix_for() { # seconds, name
  GTEST_SECONDS=$(($1 + 300)) gtest "$2" MIX_SECONDS="$1" MIX_SEED="$(date +%s)000" test/mix-test
  grep -hs '^the mix played' "$(log_of "$2")" || true
}

# Debian's DAPL tools. The settings are those of test/tools/stock-tools.
stock() { # name, settings..., the runner and its arguments
  command -v dapltest >/dev/null || { record skip "$1" "dapl2-utils is not installed"; return; }
  local logs=$OUT/${1// /-}
  mkdir -p "$logs"
  step judge_stock "$1" env OUT="$logs" SERVER_LOADS="$BUILD/.libs $BUILD/.libs" \
    CLIENT_LOADS="$BUILD/.libs $BUILD/.libs" "${@:2}"
}
judge_stock() {
  awk -v name="$1" '$1 == "pass" || $1 == "FAIL" { print $1 " " name " " $3 }' "$2" >>"$OUT/results"
  grep -q '^FAIL' "$2" || [ "$3" = 0 ] || record FAIL "$1" "status $3"
}

# What a case of the stock tools needs, and the adapter's own attributes say that it lacks.
stock_lack() { # attributes, case
  case $2 in
    *-ud) grep -q DAT_IB_UD <<<"$1" || echo "datagram endpoints" ;;
    dtestx) grep -q DAT_IB_FETCH_AND_ADD <<<"$1" || echo atomics ;;
    many-segments) [ "$(grep -oP 'max_iov_segments_per_dto\D+\K\d+' <<<"$1")" -ge 12 ] || echo "room for 12 segments" ;;
  esac
}

stock_cases() { # adapter, the cases to run unless FULL is set...
  local name attributes lack cases=${*:2}
  [ -z "${FULL:-}" ] || cases=$("$STOCK_TOOLS" --list)
  attributes=$("$DATCTL" info "$1")
  for name in $cases; do
    lack=$(stock_lack "$attributes" "$name")
    if [ -n "$lack" ]; then
      record skip "stock tools on $1 $name" "the adapter lacks $lack"
    elif [[ $1 != ucm || $name =~ ^dtest($|-|x|cm)|limits ]]; then
      echo "$name"
    else
      record skip "stock tools on ucm $name" "the tool names its server by IP address alone, without the queue pair"
    fi
  done
}

# The tutorial's programs, as built against an installed copy. The guest cannot install, so test/run does that for it.
build_tutorial() { [ -e "$OUT/tutorial/step3" ] || "$SOURCE/test/install/tutorial" build "$BUILD" "$OUT/tutorial"; }
run_tutorial() { build_tutorial && "$SOURCE/test/install/tutorial" run "$OUT/tutorial" "$@"; }

# Runs a GoogleTest program on the libraries that ./bootstrap built with a sanitizer.
sanitized() { # asan or tsan, name, settings..., command...
  local libraries=$BUILD/../$1/.libs
  [ -e "$libraries/libdat2.so.2" ] || { record skip "$2" "there is no $1 build (./bootstrap check-slow makes it)"; return; }
  PRELOAD="$(gcc -print-file-name="lib$1.so") ${PRELOAD:-}" gtest "$2" LD_LIBRARY_PATH="$libraries" \
    UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=die_after_fork=0 "${@:3}"
}

# Runs `datctl ping` as a server and as a client, each with its own settings.
ping_pair() { # adapter, server's settings, client's settings
  local server_settings client_settings log server address
  read -ra server_settings <<<"$2"
  read -ra client_settings <<<"$3"
  log=$(mktemp)
  timeout 120 env "${server_settings[@]}" "$BUILD/.libs/datctl" ping "$1" --serve --once >"$log" 2>&1 &
  server=$!
  until address=$(grep -o -- '--to .*' "$log"); do
    kill -0 $server 2>/dev/null || { cat "$log"; return 1; }
    sleep 0.1
  done
  read -ra address <<<"$address"
  timeout 120 env "${client_settings[@]}" "$BUILD/.libs/datctl" ping "$1" "${address[@]}" || { kill $server; cat "$log"; return 1; }
  wait $server
}
