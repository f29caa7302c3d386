dat2includedir = $(includedir)/dat2
dat2include_HEADERS = \
	dat/include/dat2/dat.h \
	dat/include/dat2/dat_base.h \
	dat/include/dat2/dat_error.h \
	dat/include/dat2/dat_ib_extensions.h \
	dat/include/dat2/dat_platform_specific.h \
	dat/include/dat2/dat_redirection.h \
	dat/include/dat2/dat_registry.h \
	dat/include/dat2/dat_vendor_specific.h \
	dat/include/dat2/udat.h \
	dat/include/dat2/udat_config.h \
	dat/include/dat2/udat_redirection.h \
	dat/include/dat2/udat_vendor_specific.h
datincludedir = $(includedir)/dat
datinclude_HEADERS = \
	dat/include/dat/dat.h \
	dat/include/dat/dat_error.h \
	dat/include/dat/dat_platform_specific.h \
	dat/include/dat/dat_redirection.h \
	dat/include/dat/dat_registry.h \
	dat/include/dat/dat_types.h \
	dat/include/dat/dat_vendor_specific.h \
	dat/include/dat/udat.h \
	dat/include/dat/udat_config.h \
	dat/include/dat/udat_redirection.h \
	dat/include/dat/udat_vendor_specific.h
pkgconfig_DATA = dat/dat2.pc dat/dat.pc

noinst_LTLIBRARIES += libcommon.la libconf.la
libcommon_la_SOURCES = \
	dat/common/boundary.h \
	dat/common/default_interface.cc \
	dat/common/default_interface.h \
	dat/common/for_datctl.h \
	dat/common/for_version1.h \
	dat/common/inspection.h \
	dat/common/kernel_names.cc \
	dat/common/kernel_names.h \
	dat/common/known_settings.h \
	dat/common/launch.h \
	dat/common/log.cc \
	dat/common/log.h \
	dat/common/log_storms.cc \
	dat/common/log_storms.h \
	dat/common/newer_linux.h \
	dat/common/no_signal.h \
	dat/common/rdma_ports.cc \
	dat/common/rdma_ports.h \
	dat/common/result_code.h \
	dat/common/run_time.cc \
	dat/common/same_parameters.h \
	dat/common/segment_list.h \
	dat/common/selftest.h \
	dat/common/settings.cc \
	dat/common/settings.h \
	dat/common/sysfs.cc \
	dat/common/sysfs.h
libconf_la_SOURCES = \
	dat/registry/advice.cc \
	dat/registry/advice.h \
	dat/registry/conf_file.cc \
	dat/registry/conf_file.h \
	dat/registry/conf_parser.cc \
	dat/registry/conf_parser.h \
	dat/registry/conf_text.cc \
	dat/registry/conf_text.h

# The names of the results, an EP's states and the counters, as arrays in the order of their enumerations.
named_enums = dat_ep_state|dat_return_type|dat_return_subtype|dat_[a-z]+_counters
enum_names.h: dat/include/dat2/dat_base.h dat/include/dat2/dat_error.h dat/include/dat2/dat_ib_extensions.h Makefile
	$(AM_V_GEN)sed -nE -e '1i #pragma once' -e '1i #include <array>' -e '/^typedef enum ($(named_enums)) \{$$/,/^\}/!d' \
		-e 's/^typedef enum (\w+) \{/inline constexpr std::array names_of_\1{/p; s/^    (\w+).*/    "\1",/p; s/^\}.*/};/p' \
		$(srcdir)/dat/include/dat2/dat_base.h $(srcdir)/dat/include/dat2/dat_error.h \
		$(srcdir)/dat/include/dat2/dat_ib_extensions.h >$@
dat/registry/strerror.lo: enum_names.h
CLEANFILES += enum_names.h

# The run path lets dlopen find the providers that were installed beside the registry.
lib_LTLIBRARIES += libdat2.la
libdat2_la_SOURCES = \
	dat/registry/adapter_table.cc \
	dat/registry/calls.cc \
	dat/registry/dispatch.cc \
	dat/registry/library.cc \
	dat/registry/registry.cc \
	dat/registry/strerror.cc \
	dat/registry/adapter_table.h \
	dat/registry/dispatch.h \
	dat/registry/library.h \
	dat/registry/registry.h
libdat2_la_LIBADD = libconf.la libcommon.la -ldl
libdat2_la_LDFLAGS = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,--version-script=$(srcdir)/dat/registry/libdat2.map \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN'
EXTRA_libdat2_la_DEPENDENCIES = dat/registry/libdat2.map
EXTRA_DIST += dat/registry/libdat2.map dat/dat.conf

lib_LTLIBRARIES += libdat.la
libdat_la_SOURCES = \
	dat/common/run_time.cc \
	dat/v1/adapter_calls.cc \
	dat/v1/endpoint_calls.cc \
	dat/v1/event_calls.cc \
	dat/v1/memory_calls.cc \
	dat/v1/plain_calls.cc \
	dat/v1/transfer_calls.cc \
	dat/v1/translation.h
libdat_la_LIBADD = libdat2.la -ldl
libdat_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 -Wl,--version-script=$(srcdir)/dat/v1/libdat.map \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN'
EXTRA_libdat_la_DEPENDENCIES = dat/v1/libdat.map
EXTRA_DIST += dat/v1/libdat.map

# An administrator's dat.conf is never overwritten or hidden by ours, which is removed only if it is unedited.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)'
	for file in '$(sysconfdir)/dat.conf' $(SITE_CONFS); do test ! -e '$(DESTDIR)'"$$file" || exit 0; done; \
		$(INSTALL_DATA) $(srcdir)/dat/dat.conf '$(DESTDIR)$(sysconfdir)/dat.conf'

uninstall-local:
	if cmp -s $(srcdir)/dat/dat.conf '$(DESTDIR)$(sysconfdir)/dat.conf'; then rm '$(DESTDIR)$(sysconfdir)/dat.conf'; fi

# The part of datctl cluster that has unit tests.
noinst_LTLIBRARIES += libverdict.la
libverdict_la_SOURCES = \
	dat/datctl/cluster/results.cc \
	dat/datctl/cluster/results.h \
	dat/datctl/cluster/verdict.cc \
	dat/datctl/cluster/verdict.h

if WITH_DATCTL
bin_PROGRAMS += datctl
datctl_SOURCES = \
	dat/datctl/check.cc \
	dat/datctl/client.cc \
	dat/datctl/client.h \
	dat/datctl/cluster/command.cc \
	dat/datctl/cluster/coordinator.cc \
	dat/datctl/cluster/coordinator.h \
	dat/datctl/cluster/heat_map.cc \
	dat/datctl/cluster/line.cc \
	dat/datctl/cluster/line.h \
	dat/datctl/cluster/links.cc \
	dat/datctl/cluster/links.h \
	dat/datctl/cluster/pair_test.cc \
	dat/datctl/cluster/pair_test.h \
	dat/datctl/cluster/printing.cc \
	dat/datctl/cluster/printing.h \
	dat/datctl/cluster/rank.cc \
	dat/datctl/cluster/rank.h \
	dat/datctl/cluster/roster.cc \
	dat/datctl/cluster/roster.h \
	dat/datctl/commands.h \
	dat/datctl/conf.cc \
	dat/datctl/consumer.cc \
	dat/datctl/consumer.h \
	dat/datctl/diagnosis.cc \
	dat/datctl/diagnosis.h \
	dat/datctl/failure.cc \
	dat/datctl/failure.h \
	dat/datctl/figures.cc \
	dat/datctl/figures.h \
	dat/datctl/files.cc \
	dat/datctl/files.h \
	dat/datctl/findings.cc \
	dat/datctl/findings.h \
	dat/datctl/info.cc \
	dat/datctl/list.cc \
	dat/datctl/location.cc \
	dat/datctl/location.h \
	dat/datctl/machine.cc \
	dat/datctl/machine.h \
	dat/datctl/main.cc \
	dat/datctl/measure.cc \
	dat/datctl/measure.h \
	dat/datctl/output.cc \
	dat/datctl/output.h \
	dat/datctl/perf.cc \
	dat/datctl/ping.cc \
	dat/datctl/rate_search.h \
	dat/datctl/rates.cc \
	dat/datctl/rates.h \
	dat/datctl/report.cc \
	dat/datctl/selftest.cc \
	dat/datctl/server.cc \
	dat/datctl/server.h \
	dat/datctl/session.cc \
	dat/datctl/session.h \
	dat/datctl/setting_diagnosis.cc \
	dat/datctl/show.cc \
	dat/datctl/sides.cc \
	dat/datctl/sides.h \
	dat/datctl/snapshot.cc \
	dat/datctl/snapshot.h \
	dat/datctl/snapshot_text.cc \
	dat/datctl/snapshot_text.h \
	dat/datctl/survey.cc \
	dat/datctl/survey.h \
	dat/datctl/svg.cc \
	dat/datctl/svg.h \
	dat/datctl/test_program.cc \
	dat/datctl/test_program.h
datctl_LDFLAGS = $(AM_LDFLAGS) -static-libstdc++ -Wl,--exclude-libs,ALL
datctl_LDADD = libverdict.la libconf.la libcommon.la libdat2.la -ldl
dist_man_MANS += doc/datctl.1
endif
