ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/dat/include -DDAT_SYSCONFDIR='"$(sysconfdir)"' $(NO_ASSERTIONS)
AM_CFLAGS = $(WARNINGS)
# Any other TLS model allocates at a thread's first use, and ends the process if that fails (dat/common/run_time.cc).
AM_CXXFLAGS = $(WARNINGS) -pthread -fvisibility-inlines-hidden -fno-semantic-interposition -ftls-model=initial-exec
# Vectors that are packed from a few fields only make the data path longer.
AM_CXXFLAGS += -fno-tree-slp-vectorize
# ./bootstrap sets this, to include a precompiled header.
AM_CXXFLAGS += $(PRECOMPILED)
AM_LDFLAGS = -pthread
# Everything is built once, as position-independent code.
AM_LIBTOOLFLAGS = --tag=disable-static

lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
CLEANFILES =
dist_man_MANS =
EXTRA_DIST = README.md .ci .clang-format .clang-tidy bootstrap build-aux/debian build-aux/make-deb \
	build-aux/make-portable dapl-ng.spec

.PHONY: demo-programs deb rpm

# What `./bootstrap demo` runs. Most of a file's compile time goes to the headers that it includes, so this compiles the
# sources of each library as one file (a unity build). The two largest files start first. Of datctl, only the code
# that is timed is optimised.
timed_sources = dat/datctl/client.cc dat/datctl/server.cc dat/datctl/session.cc
unity_libraries = libcommon_la libconf_la libcore_la libstream_la libsoftware_la libdaplshm_la libdat2_la
demo-programs: enum_names.h $(unity_libraries:%=unity-%.cc) unity-datctl.cc
	$(MAKE) unity-libcore_la.lo unity-datctl.o datctl libdaplshm.la datctl_OBJECTS='unity-datctl.o $(timed_sources:.cc=.o)' \
		$(foreach each,$(unity_libraries),$(each)_OBJECTS=unity-$(each).lo)
unity-datctl.o: CXXFLAGS += -O0
unity-%.cc: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(DEPDIR) && printf '#include "%s"\n' $(filter-out $(timed_sources),$(filter %.cc,$($*_SOURCES))) >$@
-include $(wildcard $(DEPDIR)/unity-*.P*o)
# Without a rule of their own, make would try to compile those from a unity file.
$(DEPDIR)/unity-%o: ;
CLEANFILES += unity-*

cmakedir = $(libdir)/cmake/dapl-ng
cmake_DATA = build-aux/dapl-ngConfig.cmake build-aux/dapl-ngConfigVersion.cmake
modulefiledir = $(datadir)/modulefiles/dapl-ng
modulefile_DATA = modulefiles/@PACKAGE_VERSION@

deb: dist
	$(srcdir)/build-aux/make-deb $(distdir).tar.gz
# --nodeps lets it run where the build's needs were not installed by RPM.
rpm: dist
	env -u MAKEFLAGS rpmbuild --quiet -tb --nodeps --define '_topdir $(abs_builddir)/rpm' $(distdir).tar.gz

include dat/local.mk
include dapl/local.mk
include providers/local.mk
include doc/local.mk
include test/local.mk
