ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -I$(srcdir) -I$(srcdir)/dat/include -DDAT_SYSCONFDIR='"$(sysconfdir)"'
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
EXTRA_DIST = README.md bootstrap

include dat/local.mk
include dapl/local.mk
include providers/local.mk
include test/local.mk
