EXTRA_DIST += \
	$(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/test/*/suite)) \
	test/README.md \
	test/abi/compare \
	test/abi/exports \
	test/abi/layers \
	test/abi/privileged \
	test/bench/compare \
	test/bench/grid \
	test/bench/peers.sh \
	test/bench/plot.awk \
	test/bench/report.awk \
	test/bench/sweep \
	test/coverage \
	test/cross \
	test/fabric/strict/exports.map \
	test/fuzz \
	test/install \
	test/lab \
	test/lint \
	test/one \
	test/run \
	test/soak/no-resources \
	test/soak/valgrind-dtest \
	test/soak/valgrind.supp \
	test/support/results.xsl \
	test/support/suite.sh \
	test/tools

# Test programs run from the build tree, so they need no wrapper script.
test_ldflags = $(AM_LDFLAGS) -no-install
# The path makes libtool build a shared library. It is not installed.
preload_ldflags = $(AM_LDFLAGS) -avoid-version -rpath $(libdir) -lstdc++
test_libs = libsupport.la libdat2.la -lgtest_main $(TESTS_LIBS)
# The code under test is in the libraries, and optimising the tests only slows the build.
test/conformance/%.o test/embedding/%.o test/unit/%.o test/shm/%.o test/verbs/%.o test/faults/%.o test/ofi/%.o test/datctl/%.o test/cards/%.o \
	test/differential/%.o test/diagnosis/%.o test/dat12/%.o test/race/%.o test/sweep/%.o test/fabric/%.o test/fabric/%.lo: CXXFLAGS += -O0
AM_CPPFLAGS += $(TESTS_CFLAGS)

check_PROGRAMS += test/example test/loader test/without-copies
test_example_SOURCES = doc/example.c
test_example_LDFLAGS = $(test_ldflags)
test_example_LDADD = libdat2.la
test_loader_SOURCES = test/abi/loader.c
test_loader_LDADD = -ldl
test_without_copies_SOURCES = test/shm/without_copies.cc test/shm/deny_copies.h

if WITH_TESTS
noinst_LTLIBRARIES += libsupport.la
check_LTLIBRARIES += libstrict-malloc.la
libstrict_malloc_la_SOURCES = test/embedding/strict_malloc.c
libstrict_malloc_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
libstrict_malloc_la_LDFLAGS = $(preload_ldflags)
libsupport_la_SOURCES = \
	test/support/far_host.h \
	test/support/fixtures.h \
	test/support/live_log.h \
	test/support/made_up_sysfs.h \
	test/support/node.cc \
	test/support/node.h \
	test/support/process.cc \
	test/support/process.h \
	test/support/remote.h \
	test/support/temporary_conf.h

check_PROGRAMS += test/unit-test test/conformance-test test/shm-test
test_unit_test_SOURCES = \
	test/unit/advice_test.cc \
	test/unit/biased_lock_test.cc \
	test/unit/conf_test.cc \
	test/unit/counters_test.cc \
	test/unit/log_test.cc \
	test/unit/progress_test.cc \
	test/unit/reactor_test.cc \
	test/unit/registry_test.cc \
	test/unit/requester_test.cc \
	test/unit/running_reactor.h \
	test/unit/segment_list_test.cc \
	test/unit/software_rig.h \
	test/unit/verdict_test.cc \
	test/unit/wire_test.cc \
	test/unit/work_ring_test.cc
test_unit_test_LDFLAGS = $(test_ldflags)
test_unit_test_LDADD = libverdict.la libconf.la libsoftware.la libcore.la libwire.la $(test_libs)
EXTRA_test_unit_test_DEPENDENCIES = test/lister
check_PROGRAMS += test/lister
test_lister_SOURCES = test/unit/lister.c
test_lister_LDFLAGS = $(test_ldflags)
test_lister_LDADD = libdat2.la

test_conformance_test_SOURCES = \
	test/conformance/adapter_test.cc \
	test/conformance/busy_thread_test.cc \
	test/conformance/connection_test.cc \
	test/conformance/event_test.cc \
	test/conformance/extension_test.cc \
	test/conformance/legacy_test.cc \
	test/conformance/message_test.cc \
	test/conformance/model_test.cc \
	test/conformance/plain_ppoll.cc \
	test/conformance/shared_open_test.cc \
	test/conformance/transfer_test.cc
test_conformance_test_LDFLAGS = $(test_ldflags) -Wl,--export-dynamic-symbol=ppoll
test_conformance_test_LDADD = $(test_libs) -ldl

# This one has the DAT 1.2 headers, so it cannot share the others' helpers.
check_PROGRAMS += test/dat12-test
test_dat12_test_SOURCES = \
	test/dat12/node.h \
	test/dat12/plain_calls_test.cc \
	test/dat12/translation_test.cc
test_dat12_test_LDFLAGS = $(test_ldflags)
test_dat12_test_LDADD = libsupport.la libdat.la -lgtest_main $(TESTS_LIBS) -ldl

# It replaces malloc and free, as an MPI stack does.
check_PROGRAMS += test/embedding-test
test_embedding_test_SOURCES = \
	test/embedding/guest_test.cc \
	test/embedding/host_process_test.cc
test_embedding_test_LDFLAGS = $(test_ldflags)
test_embedding_test_LDADD = $(test_libs)

check_PROGRAMS += test/race-test test/faults-test test/soak-server
test_race_test_SOURCES = test/race/pair_race_test.cc test/race/race_test.cc
test_race_test_LDFLAGS = $(test_ldflags)
test_race_test_LDADD = $(test_libs)
test_faults_test_SOURCES = test/faults/outside_test.cc
test_faults_test_LDFLAGS = $(test_ldflags)
test_faults_test_LDADD = $(test_libs)
test_soak_server_SOURCES = test/soak/server.cc
test_soak_server_LDFLAGS = $(test_ldflags)
test_soak_server_LDADD = libsupport.la libdat2.la

check_PROGRAMS += test/mix-test
test_mix_test_SOURCES = \
	test/mix/link.cc \
	test/mix/link.h \
	test/mix/memory.cc \
	test/mix/memory.h \
	test/mix/mix_test.cc \
	test/mix/plan.cc \
	test/mix/plan.h \
	test/mix/round.cc \
	test/mix/round.h \
	test/mix/shared_receives.h \
	test/mix/tag.h
test_mix_test_LDFLAGS = $(test_ldflags)
test_mix_test_LDADD = $(test_libs) -ldl

# What `datctl selftest` runs: the same two suites, with another main. It is found beside the registry.
if WITH_DATCTL
selftestdir = $(libdir)/dapl-ng
selftest_PROGRAMS = dapl-selftest
dapl_selftest_SOURCES = $(test_conformance_test_SOURCES) $(test_mix_test_SOURCES) test/conformance/selftest_main.cc
dapl_selftest_LDFLAGS = $(AM_LDFLAGS) -Wl,--export-dynamic-symbol=ppoll -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/..'
dapl_selftest_LDADD = libsupport.la libdat2.la $(TESTS_LIBS) -ldl
all-local: dapl-selftest
	@ln -sfn . .libs/dapl-ng
endif

test_shm_test_SOURCES = \
	test/shm/freed_memory_test.cc \
	test/shm/giving_up_test.cc \
	test/shm/peer_test.cc \
	test/shm/peers.h \
	test/shm/provider_test.cc
test_shm_test_LDFLAGS = $(test_ldflags)
test_shm_test_LDADD = $(test_libs)

check_PROGRAMS += test/ofi-test
test_ofi_test_SOURCES = \
	test/ofi/data_path_test.cc \
	test/ofi/freed_memory_test.cc \
	test/ofi/handshake_test.cc \
	test/ofi/network_test.cc \
	test/ofi/raw_client.h
test_ofi_test_LDFLAGS = $(test_ldflags)
test_ofi_test_LDADD = $(test_libs) -ldl

if WITH_FABRIC
check_PROGRAMS += test/fabric-test
test_fabric_test_SOURCES = test/fabric/line_test.cc test/fabric/datctl_test.cc test/fabric/peer_test.cc \
	test/fabric/network_test.cc
test_fabric_test_LDFLAGS = $(test_ldflags)
test_fabric_test_LDADD = $(test_libs) -ldl

# It has libfabric's name, so it lies in a folder of its own.
check_LTLIBRARIES += test/fabric/libfabric.la
test_fabric_libfabric_la_SOURCES = \
	test/fabric/strict/endpoint.cc \
	test/fabric/strict/library.cc \
	test/fabric/strict/objects.h \
	test/fabric/strict/resources.cc
test_fabric_libfabric_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -rpath $(libdir) -lstdc++ \
	-Wl,--version-script=$(srcdir)/test/fabric/strict/exports.map
endif

if WITH_DATCTL
check_PROGRAMS += test/datctl-test
test_datctl_test_SOURCES = \
	test/datctl/check_test.cc \
	test/datctl/cluster_test.cc \
	test/datctl/command.h \
	test/datctl/conf_test.cc \
	test/datctl/places_test.cc \
	test/datctl/report_test.cc \
	test/datctl/selftest_test.cc \
	test/datctl/show_test.cc \
	test/datctl/transfer_test.cc
test_datctl_test_LDFLAGS = $(test_ldflags)
test_datctl_test_LDADD = $(test_libs)

check_PROGRAMS += test/diagnosis-test
test_diagnosis_test_SOURCES = test/diagnosis/hung_job_test.cc test/diagnosis/stuck_job_test.cc \
	test/diagnosis/unlike_hosts_test.cc
test_diagnosis_test_LDFLAGS = $(test_ldflags)
test_diagnosis_test_LDADD = $(test_libs)
endif

if WITH_VERBS
check_LTLIBRARIES += libverbs-shim.la libtest-device.la
libtest_device_la_SOURCES = \
	test/device/connections.cc \
	test/device/contexts.cc \
	test/device/engine.cc \
	test/device/ids.cc \
	test/device/ledger.cc \
	test/device/ports.cc \
	test/device/posts.cc \
	test/device/profiles.cc \
	test/device/queue_pairs.cc \
	test/device/resources.cc \
	test/device/work.cc \
	test/device/device.h \
	test/device/ids.h \
	test/device/objects.h \
	test/device/ports.h \
	test/device/profiles.h
libtest_device_la_LDFLAGS = $(preload_ldflags)
libverbs_shim_la_SOURCES = test/verbs/shim.cc test/verbs/shim.h
libverbs_shim_la_LIBADD = $(VERBS_LIBS) -ldl
libverbs_shim_la_LDFLAGS = $(preload_ldflags)

check_PROGRAMS += test/verbs-test
test_verbs_test_SOURCES = \
	test/verbs/device_test.cc \
	test/verbs/manager_test.cc
test_verbs_test_LDFLAGS = $(test_ldflags)
test_verbs_test_LDADD = libverbs-shim.la libwire.la $(test_libs) $(VERBS_LIBS)

check_PROGRAMS += test/sweep-test test/sweep-dat12-test

check_PROGRAMS += test/cards-test
test_cards_test_SOURCES = \
	test/cards/completion_test.cc \
	test/cards/control_test.cc \
	test/cards/device_test.cc \
	test/cards/driver_test.cc \
	test/cards/manager_test.cc \
	test/cards/name_test.cc \
	test/cards/neighbour_test.cc \
	test/cards/overload.cc \
	test/cards/path_test.cc \
	test/cards/peer_test.cc \
	test/cards/queue_test.cc \
	test/cards/settings_test.cc \
	test/cards/storm_test.cc \
	test/cards/fixtures.h \
	test/cards/overload.h
test_cards_test_LDFLAGS = $(test_ldflags) -Wl,--export-dynamic-symbol=connect,--export-dynamic-symbol=accept4
test_cards_test_LDADD = libtest-device.la $(test_libs)

check_PROGRAMS += test/differential-consumer test/differential-test
test_differential_consumer_SOURCES = \
	test/differential/adapter_cases.cc \
	test/differential/connection_cases.cc \
	test/differential/consumer.cc \
	test/differential/endpoint_cases.cc \
	test/differential/event_cases.cc \
	test/differential/random_sequence.cc \
	test/differential/transcript.cc \
	test/differential/transfer_cases.cc \
	test/differential/transcript.h
test_differential_consumer_LDFLAGS = $(test_ldflags)
test_differential_consumer_LDADD = libtest-device.la libsupport.la libdat2.la -ldl
test_differential_test_SOURCES = test/differential/compare_test.cc test/differential/known_differences.h
test_differential_test_LDFLAGS = $(test_ldflags)
test_differential_test_LDADD = $(test_libs)

# The libraries must find the functions that these two replace.
sweep_sources = test/sweep/injection.cc test/sweep/injection.h test/sweep/sweep.cc test/sweep/sweep.h
test_sweep_test_SOURCES = test/sweep/sweep_test.cc $(sweep_sources)
test_sweep_test_LDFLAGS = $(test_ldflags) -export-dynamic
test_sweep_test_LDADD = libtest-device.la $(test_libs) -ldl
test_sweep_dat12_test_SOURCES = test/sweep/dat12_test.cc $(sweep_sources)
test_sweep_dat12_test_LDFLAGS = $(test_ldflags) -export-dynamic
test_sweep_dat12_test_LDADD = libtest-device.la $(test_dat12_test_LDADD)
endif
endif

if WITH_BENCHMARKS
if WITH_TESTS
check_PROGRAMS += test/transport-bench test/call-bench
test_transport_bench_SOURCES = test/bench/floors.cc test/bench/pair.h test/bench/talker.h test/bench/threads.cc \
	test/bench/transport_bench.cc
test_transport_bench_LDFLAGS = $(test_ldflags)
test_transport_bench_LDADD = libsupport.la libdat2.la
test_call_bench_SOURCES = test/bench/call_bench.cc
test_call_bench_LDFLAGS = $(test_ldflags)
test_call_bench_LDADD = libsupport.la libdat2.la $(BENCHMARKS_LIBS)

if WITH_CALLGRIND
check_PROGRAMS += test/call-counts
test_call_counts_SOURCES = test/bench/call_counts.cc
test_call_counts_LDFLAGS = $(test_ldflags)
test_call_counts_LDADD = libtest-device.la libsupport.la libdat2.la
endif
endif
endif

# libFuzzer comes with Clang, whichever compiler builds the rest.
FUZZ_SECONDS = 600
fuzzers = test/channel-fuzzer test/conf-fuzzer test/message-fuzzer
fuzz_compile = clang++ -std=c++20 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(AM_CPPFLAGS)
CLEANFILES += $(fuzzers)
# Only the code that its script drives is compiled for it.
test/channel-fuzzer: test/fuzz/channel_fuzzer.cc providers/ofi/channel.cc providers/ofi/frame_writer.cc \
	providers/ofi/key_table.cc providers/ofi/receiver.cc providers/ofi/sender.cc libsoftware.la libcore.la libdat2.la
	$(AM_V_GEN)$(MKDIR_P) test && $(fuzz_compile) -fno-sanitize=vptr -o $@ $(filter %.cc,$^) .libs/libsoftware.a .libs/libcore.a -L.libs -ldat2
test/conf-fuzzer: test/fuzz/conf_fuzzer.cc dat/registry/conf_parser.cc dat/registry/conf_text.cc
	$(AM_V_GEN)$(MKDIR_P) test && $(fuzz_compile) -o $@ $^
test/message-fuzzer: test/fuzz/message_fuzzer.cc providers/openib/wire/message.cc
	$(AM_V_GEN)$(MKDIR_P) test && $(fuzz_compile) -o $@ $^

run_tests = $(srcdir)/test/run -b $(abs_builddir)

.PHONY: libraries quick-programs test-programs cross fuzzers fuzz interop soak bench packages
libraries: $(lib_LTLIBRARIES)
quick-programs: libraries $(filter libtest-device.la,$(check_LTLIBRARIES)) test/unit-test test/conformance-test \
	test/mix-test
test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)
fuzzers: $(fuzzers)
check-local: test-programs
	$(run_tests) quick slow
fuzz: fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(run_tests) slow fuzz
interop: test-programs
	FULL=1 GUEST_SECONDS=5400 $(run_tests) guest
soak: test-programs
	GUEST_SECONDS=3600 $(run_tests) long long-guest
bench: all $(check_LTLIBRARIES) $(filter %-bench test/call-counts,$(check_PROGRAMS))
	$(srcdir)/test/bench/compare $(abs_builddir)
	$(srcdir)/test/bench/sweep $(abs_builddir)
cross:
	$(srcdir)/test/cross $(abs_builddir)/cross
packages: deb rpm
	$(srcdir)/test/install/rpm-needs dapl-ng.spec
	$(srcdir)/test/install/fresh-root $(abs_srcdir) $(abs_builddir)
clean-local:
	rm -rf logs bench.json grid.tsv sweep.tsv sweep.svg rpm cross
