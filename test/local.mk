check_LTLIBRARIES += libsupport.la
libsupport_la_SOURCES = \
	test/support/fixtures.h \
	test/support/node.cc \
	test/support/node.h \
	test/support/process.cc \
	test/support/process.h
libsupport_la_LIBADD = libdat2.la

# Test programs run from the build tree, so they need no wrapper script.
test_ldflags = $(AM_LDFLAGS) -no-install
test_libs = libsupport.la libdat2.la -lgtest_main $(TESTS_LIBS)

if WITH_TESTS
AM_CPPFLAGS += $(TESTS_CFLAGS)

check_PROGRAMS += test/conformance-test
test_conformance_test_SOURCES = \
	test/conformance/adapter_test.cc \
	test/conformance/connection_test.cc \
	test/conformance/event_test.cc \
	test/conformance/extension_test.cc \
	test/conformance/model_test.cc \
	test/conformance/transfer_test.cc
test_conformance_test_LDFLAGS = $(test_ldflags)
test_conformance_test_LDADD = $(test_libs)
endif

.PHONY: test-programs
test-programs: all $(check_LTLIBRARIES) $(check_PROGRAMS)
