# A provider is never unloaded. A waiter that a close has woken is still on its way out of it, and
# librdmacm would leak the devices that it had opened.
provider_ldflags = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,nodelete
provider_libs = libcore.la libdat2.la

lib_LTLIBRARIES += libdaplshm.la
libdaplshm_la_SOURCES = \
	providers/shm/connection.cc \
	providers/shm/datagram_queue_pair.cc \
	providers/shm/device.cc \
	providers/shm/key_table.cc \
	providers/shm/memory.cc \
	providers/shm/packet_socket.cc \
	providers/shm/peer_process.cc \
	providers/shm/queue_pair.cc \
	providers/shm/requester.cc \
	providers/shm/responder.cc \
	providers/shm/scheduler.cc \
	providers/shm/shared_memory.cc \
	providers/shm/buffers.h \
	providers/shm/channel.h \
	providers/shm/connection.h \
	providers/shm/hello.h \
	providers/shm/key_table.h \
	providers/shm/layout.h \
	providers/shm/link.h \
	providers/shm/local.h \
	providers/shm/memory.h \
	providers/shm/packet_socket.h \
	providers/shm/peer_process.h \
	providers/shm/queue_pair.h \
	providers/shm/receive_queue.h \
	providers/shm/requester.h \
	providers/shm/responder.h \
	providers/shm/scheduler.h \
	providers/shm/shared_memory.h \
	providers/shm/work_ring.h
libdaplshm_la_LIBADD = $(provider_libs)
libdaplshm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/shm/exports.map

noinst_LTLIBRARIES += libwire.la
libwire_la_SOURCES = \
	providers/openib/wire/message.cc \
	providers/openib/wire/message.h

if WITH_VERBS
noinst_LTLIBRARIES += libopenib.la
libopenib_la_SOURCES = \
	providers/openib/capabilities.cc \
	providers/openib/completion_queue.cc \
	providers/openib/device.cc \
	providers/openib/memory.cc \
	providers/openib/port.cc \
	providers/openib/queue_pair.cc \
	providers/openib/capabilities.h \
	providers/openib/completion_queue.h \
	providers/openib/device.h \
	providers/openib/memory.h \
	providers/openib/port.h \
	providers/openib/queue_pair.h \
	providers/openib/verbs.h \
	providers/openib/wire/handshake.cc \
	providers/openib/wire/handshake.h
libopenib_la_LIBADD = libwire.la $(VERBS_LIBS)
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
	providers/openib/ucm/connection.cc \
	providers/openib/ucm/exchange.cc \
	providers/openib/ucm/mailbox.cc \
	providers/openib/ucm/manager.cc \
	providers/openib/ucm/exchange.h \
	providers/openib/ucm/mailbox.h
libdaploucm_la_LIBADD = libopenib.la $(provider_libs)
libdaploucm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/openib/ucm/exports.map
endif

EXTRA_DIST += \
	providers/shm/exports.map \
	providers/openib/cma/exports.map \
	providers/openib/scm/exports.map \
	providers/openib/ucm/exports.map
