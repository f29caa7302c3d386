AC_PREREQ([2.69])
AC_INIT([dapl-ng], [3.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_SRCDIR([dat/include/dat2/udat.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-define tar-pax -Wall -Wno-portability -Wno-gnu])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
AC_LANG([C++])

CXX="$CXX -std=c++20"
AC_MSG_CHECKING([whether $CXX has C++20])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <bit>]], [[return std::bit_cast<int>(0U);]])],
  [AC_MSG_RESULT([yes])], [AC_MSG_ERROR([a C++20 compiler is needed: GCC 12 or Clang 14])])
dnl Applications bring their own, older libstdc++, so each library has a private copy of what it uses. libtool
dnl names the run-time libraries itself, and -static-libstdc++ would do nothing there.
postdeps_CXX=`echo "$postdeps_CXX" | sed 's/-lstdc++/-l:libstdc++.a/'`
AC_CHECK_HEADER([boost/intrusive/list.hpp], [], [AC_MSG_ERROR([the Boost headers are needed (libboost-dev)])])

dnl DAPL_OPTIONAL(NAME, VARIABLE, MODULES, WHAT): a part that is built where its libraries are found.
AC_DEFUN([DAPL_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [build $4 @<:@if its libraries are found@:>@])], [], [with_$1=check])
  AS_IF([test "$with_$1" != no], [PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [
    AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([--with-$1 needs $3])], [with_$1=no])])])
  AM_CONDITIONAL([WITH_$2], [test "$with_$1" = yes])])

DAPL_OPTIONAL([verbs], [VERBS], [libibverbs >= 1.8 librdmacm], [the openib providers])
DAPL_OPTIONAL([fabric], [FABRIC], [libfabric >= 1.9], [the ofi provider's use of libfabric])
DAPL_OPTIONAL([datctl], [DATCTL], [CLI11 nlohmann_json], [the datctl tool])
DAPL_OPTIONAL([tests], [TESTS], [gtest], [the test programs])
DAPL_OPTIONAL([benchmarks], [BENCHMARKS], [benchmark], [the benchmarks])
AC_CHECK_HEADER([valgrind/callgrind.h])
AM_CONDITIONAL([WITH_CALLGRIND], [test "$ac_cv_header_valgrind_callgrind_h$with_verbs" = yesyes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wpedantic -Wformat=2 -Wno-format-nonliteral"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([assertions], [AS_HELP_STRING([--enable-assertions], [check invariants, and abort where one fails])])
AS_IF([test "$enable_assertions" = yes], [], [AC_SUBST([NO_ASSERTIONS], [-DNDEBUG])])

dnl No install puts our dat.conf in front of one of these. dat/registry/conf_file.cc reads them.
AC_SUBST([SITE_CONFS], ["/etc/dat.conf /etc/rdma/dat.conf /etc/rdma/compat-dapl/dat.conf /etc/ofed/dat.conf /etc/ofed/compat-dapl/dat.conf"])

AC_CONFIG_FILES([Makefile dat/dat2.pc dat/dat.pc dapl-ng.spec:build-aux/dapl-ng.spec.in])
AC_CONFIG_FILES([build-aux/dapl-ngConfig.cmake build-aux/dapl-ngConfigVersion.cmake])
AC_CONFIG_FILES([modulefiles/]AC_PACKAGE_VERSION[:build-aux/modulefile.in])
AC_OUTPUT
AC_MSG_NOTICE([openib providers: $with_verbs, libfabric: $with_fabric, datctl: $with_datctl, tests: $with_tests, benchmarks: $with_benchmarks])
