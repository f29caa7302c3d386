EXTRA_DIST += \
	doc/architecture.md \
	doc/compatibility.md \
	doc/configuration.md \
	doc/shm.md \
	doc/testing.md \
	test/run \
	test/suites/common.sh \
	test/suites/fuzz \
	test/suites/guest \
	test/suites/host \
	test/suites/interop \
	test/suites/lint \
	test/suites/sanitizers \
	test/suites/tsan.supp \
	test/abi/compare \
	test/abi/exports \
	test/abi/install \
	test/abi/privileged \
	test/acceptance/stock-tools \
	test/lab/guest.dat.conf \
	test/lab/rdma-guest \
	test/bench/compare \
	test/fuzz/conf_fuzzer.cc \
	test/fuzz/message_fuzzer.cc

# Test programs run from the build tree, so they need no wrapper script.
test_ldflags = $(AM_LDFLAGS) -no-install
test_libs = libsupport.la libdat2.la -lgtest_main $(TESTS_LIBS)
# The code under test is in the libraries, and optimising the tests only slows the build.
test/conformance/%.o test/embedding/%.o test/unit/%.o test/shm/%.o test/verbs/%.o: CXXFLAGS += -O0
AM_CPPFLAGS += $(TESTS_CFLAGS)

check_PROGRAMS += test/example test/loader test/without-copies
test_example_SOURCES = doc/example.c
test_example_LDFLAGS = $(test_ldflags)
test_example_LDADD = libdat2.la
test_loader_SOURCES = test/abi/loader.c
test_loader_LDADD = -ldl
test_without_copies_SOURCES = test/shm/without_copies.cc test/shm/deny_copies.h

if WITH_TESTS
check_LTLIBRARIES += libsupport.la
libsupport_la_SOURCES = \
	test/support/fixtures.h \
	test/support/node.cc \
	test/support/node.h \
	test/support/process.cc \
	test/support/process.h \
	test/support/remote.h \
	test/support/temporary_conf.h

check_PROGRAMS += test/unit-test test/conformance-test test/shm-test
test_unit_test_SOURCES = \
	test/unit/conf_test.cc \
	test/unit/registry_test.cc \
	test/unit/segment_list_test.cc \
	test/unit/wire_test.cc
test_unit_test_LDFLAGS = $(test_ldflags)
test_unit_test_LDADD = libconf.la libcommon.la libwire.la $(test_libs)

test_conformance_test_SOURCES = \
	test/conformance/adapter_test.cc \
	test/conformance/connection_test.cc \
	test/conformance/event_test.cc \
	test/conformance/extension_test.cc \
	test/conformance/model_test.cc \
	test/conformance/transfer_test.cc
test_conformance_test_LDFLAGS = $(test_ldflags)
test_conformance_test_LDADD = $(test_libs)

# This one has the DAT 1.2 headers, so it cannot share the others' helpers.
check_PROGRAMS += test/conformance1-test
test_conformance1_test_SOURCES = \
	test/conformance/v1/node.h \
	test/conformance/v1/translation_test.cc
test_conformance1_test_LDFLAGS = $(test_ldflags)
test_conformance1_test_LDADD = libsupport.la libdat.la -lgtest_main $(TESTS_LIBS) -ldl

# It replaces malloc and free, as an MPI stack does.
check_PROGRAMS += test/embedding-test
test_embedding_test_SOURCES = \
	test/embedding/host_process_test.cc
test_embedding_test_LDFLAGS = $(test_ldflags)
test_embedding_test_LDADD = $(test_libs)

test_shm_test_SOURCES = \
	test/shm/peer_test.cc \
	test/shm/provider_test.cc
test_shm_test_LDFLAGS = $(test_ldflags)
test_shm_test_LDADD = $(test_libs)

if WITH_VERBS
check_LTLIBRARIES += libverbs-shim.la
libverbs_shim_la_SOURCES = test/verbs/shim.cc test/verbs/shim.h
libverbs_shim_la_LIBADD = $(VERBS_LIBS) -ldl
# The path makes libtool build a shared library. It is not installed.
libverbs_shim_la_LDFLAGS = $(AM_LDFLAGS) -avoid-version -rpath $(libdir)

check_PROGRAMS += test/verbs-test
test_verbs_test_SOURCES = \
	test/verbs/device_test.cc \
	test/verbs/manager_test.cc
test_verbs_test_LDFLAGS = $(test_ldflags)
test_verbs_test_LDADD = libverbs-shim.la libwire.la $(test_libs)
endif
endif

if WITH_BENCHMARKS
check_PROGRAMS += test/transport-bench
test_transport_bench_SOURCES = test/bench/transport_bench.cc
test_transport_bench_LDFLAGS = $(test_ldflags)
test_transport_bench_LDADD = libsession.la libdat2.la $(BENCHMARKS_LIBS)
endif

# libFuzzer comes with Clang, whichever compiler builds the rest.
FUZZ_SECONDS = 600
fuzzers = test/conf-fuzzer test/message-fuzzer
fuzz_compile = clang++ -std=c++20 -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(AM_CPPFLAGS)
CLEANFILES += $(fuzzers)
test/conf-fuzzer: test/fuzz/conf_fuzzer.cc dat/registry/conf_parser.cc dat/registry/conf_text.cc
	$(AM_V_GEN)$(MKDIR_P) test && $(fuzz_compile) -o $@ $^
test/message-fuzzer: test/fuzz/message_fuzzer.cc providers/openib/wire/message.cc
	$(AM_V_GEN)$(MKDIR_P) test && $(fuzz_compile) -o $@ $^

run_tests = $(srcdir)/test/run -b $(abs_builddir)

.PHONY: test-programs fuzzers fuzz interop bench
test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)
fuzzers: $(fuzzers)
check-local: test-programs
	$(run_tests) host
fuzz: fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(run_tests) fuzz
interop: test-programs
	$(run_tests) interop
bench: test-programs
	$(srcdir)/test/bench/compare $(abs_builddir)
