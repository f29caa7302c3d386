# A provider is never unloaded. A waiter that a close has woken is still on its way out of it, and
# librdmacm would leak the devices that it had opened.
provider_ldflags = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,nodelete
# Pairs of counters are cheaper to add to one by one.
providers/openib/data_calls.lo providers/shm/data_calls.lo providers/ofi/data_calls.lo: CXXFLAGS += -fno-tree-vectorize
provider_libs = libcore.la libdat2.la

noinst_LTLIBRARIES += libsoftware.la
libsoftware_la_SOURCES = \
	providers/software/device.cc \
	providers/software/memory.cc \
	providers/software/queue_pair.cc \
	providers/software/attention.h \
	providers/software/device.h \
	providers/software/keys.h \
	providers/software/memory.h \
	providers/software/pieces.h \
	providers/software/queue_pair.h \
	providers/software/receive_queue.h \
	providers/software/work_ring.h

lib_LTLIBRARIES += libdaplshm.la
libdaplshm_la_SOURCES = \
	providers/shm/connection.cc \
	providers/shm/data_calls.cc \
	providers/shm/datagram_queue_pair.cc \
	providers/shm/device.cc \
	providers/shm/key_table.cc \
	providers/shm/packet_socket.cc \
	providers/shm/peer_process.cc \
	providers/shm/requester.cc \
	providers/shm/responder.cc \
	providers/shm/scheduler.cc \
	providers/shm/shared_memory.cc \
	providers/shm/channel.h \
	providers/shm/connection.h \
	providers/shm/hello.h \
	providers/shm/key_table.h \
	providers/shm/layout.h \
	providers/shm/link.h \
	providers/shm/local.h \
	providers/shm/packet_socket.h \
	providers/shm/peer_process.h \
	providers/shm/queue_pair.h \
	providers/shm/requester.h \
	providers/shm/responder.h \
	providers/shm/scheduler.h \
	providers/shm/shared_memory.h
libdaplshm_la_LIBADD = libsoftware.la $(provider_libs)
libdaplshm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/shm/exports.map

if WITH_OFI
lib_LTLIBRARIES += libdaplofi.la
libdaplofi_la_SOURCES = \
	providers/ofi/connection.cc \
	providers/ofi/data_calls.cc \
	providers/ofi/device.cc \
	providers/ofi/engine.cc \
	providers/ofi/fabric_queue.cc \
	providers/ofi/key_table.cc \
	providers/ofi/library.cc \
	providers/ofi/listener.cc \
	providers/ofi/requester.cc \
	providers/ofi/responder.cc \
	providers/ofi/wire.cc \
	providers/ofi/connection.h \
	providers/ofi/engine.h \
	providers/ofi/fabric_queue.h \
	providers/ofi/frame.h \
	providers/ofi/key_table.h \
	providers/ofi/library.h \
	providers/ofi/listener.h \
	providers/ofi/requester.h \
	providers/ofi/responder.h \
	providers/ofi/wire.h
libdaplofi_la_LIBADD = libsoftware.la $(provider_libs) -ldl
libdaplofi_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/ofi/exports.map
AM_CPPFLAGS += $(OFI_CFLAGS)
endif

noinst_LTLIBRARIES += libwire.la
libwire_la_SOURCES = \
	providers/openib/wire/message.cc \
	providers/openib/wire/message.h

if WITH_VERBS
noinst_LTLIBRARIES += libopenib.la
libopenib_la_SOURCES = \
	providers/openib/capabilities.cc \
	providers/openib/completion_queue.cc \
	providers/openib/data_calls.cc \
	providers/openib/device.cc \
	providers/openib/gid_table.cc \
	providers/openib/memory.cc \
	providers/openib/newer_verbs.cc \
	providers/openib/port.cc \
	providers/openib/queue_pair.cc \
	providers/openib/capabilities.h \
	providers/openib/completion_queue.h \
	providers/openib/device.h \
	providers/openib/gid_table.h \
	providers/openib/memory.h \
	providers/openib/newer_verbs.h \
	providers/openib/port.h \
	providers/openib/queue_pair.h \
	providers/openib/verbs.h \
	providers/openib/zero_based_regions.h \
	providers/openib/wire/handshake.cc \
	providers/openib/wire/handshake.h
libopenib_la_LIBADD = libwire.la $(VERBS_LIBS) -ldl
AM_CPPFLAGS += $(VERBS_CFLAGS)

lib_LTLIBRARIES += libdaplofa.la libdaploscm.la libdaploucm.la
libdaplofa_la_SOURCES = \
	providers/openib/cma/connection.cc \
	providers/openib/cma/datagram_connection.cc \
	providers/openib/cma/manager.cc \
	providers/openib/cma/reliable_connection.cc \
	providers/openib/cma/connection.h
libdaplofa_la_LIBADD = libopenib.la $(provider_libs)
libdaplofa_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/openib/cma/exports.map

libdaploscm_la_SOURCES = \
	providers/openib/scm/connection.cc \
	providers/openib/scm/manager.cc \
	providers/openib/scm/connection.h
libdaploscm_la_LIBADD = libopenib.la $(provider_libs)
libdaploscm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/openib/scm/exports.map

libdaploucm_la_SOURCES = \
	providers/openib/ucm/address.cc \
	providers/openib/ucm/connection.cc \
	providers/openib/ucm/exchange.cc \
	providers/openib/ucm/mailbox.cc \
	providers/openib/ucm/manager.cc \
	providers/openib/ucm/address.h \
	providers/openib/ucm/exchange.h \
	providers/openib/ucm/mailbox.h
libdaploucm_la_LIBADD = libopenib.la $(provider_libs)
libdaploucm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/openib/ucm/exports.map
endif

EXTRA_DIST += \
	providers/shm/exports.map \
	providers/ofi/exports.map \
	providers/openib/cma/exports.map \
	providers/openib/scm/exports.map \
	providers/openib/ucm/exports.map
