ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/dat/include -DDAT_SYSCONFDIR='"$(sysconfdir)"' $(NO_ASSERTIONS)
AM_CFLAGS = $(WARNINGS)
AM_CXXFLAGS = $(WARNINGS) -pthread -fvisibility-inlines-hidden -fno-semantic-interposition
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
dist_man_MANS = doc/dat.conf.5 doc/dapl.7
dist_doc_DATA = \
	doc/architecture.md \
	doc/cards.md \
	doc/compatibility.md \
	doc/contributing.md \
	doc/example.c \
	doc/mpi.md \
	doc/ofi.md \
	doc/performance.md \
	doc/performance.svg \
	doc/providers.md \
	doc/reliability.md \
	doc/replacing.md \
	doc/shm.md \
	doc/troubleshooting.md
EXTRA_DIST = README.md .ci .clang-format .clang-tidy bootstrap build-aux/debian build-aux/make-deb \
	build-aux/make-portable dapl-ng.spec

.PHONY: deb rpm
deb: dist
	$(srcdir)/build-aux/make-deb $(distdir).tar.gz
# --nodeps lets it run where the build's needs were not installed by RPM.
rpm: dist
	env -u MAKEFLAGS rpmbuild --quiet -tb --nodeps --define '_topdir $(abs_builddir)/rpm' $(distdir).tar.gz

include dat/local.mk
include dapl/local.mk
include providers/local.mk
include test/local.mk
