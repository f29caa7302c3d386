# A provider is never unloaded. A waiter that a close has woken is still on its way out of it, and
# librdmacm would leak the devices that it had opened.
provider_ldflags = $(AM_LDFLAGS) -version-info 2:0:0 -Wl,-z,nodelete
provider_libs = libcore.la libdat2.la

noinst_LTLIBRARIES += libstream.la
libstream_la_SOURCES = \
	providers/common/cm_message.h \
	providers/common/pending_requests.h \
	providers/common/port_range.cc \
	providers/common/port_range.h \
	providers/common/socket_service.cc \
	providers/common/socket_service.h \
	providers/common/stream_connection.cc \
	providers/common/stream_connection.h \
	providers/common/tcp_connection.cc \
	providers/common/tcp_connection.h

noinst_LTLIBRARIES += libsoftware.la
libsoftware_la_SOURCES = \
	providers/software/completion_queue.cc \
	providers/software/completion_queue.h \
	providers/software/datagram_queue_pair.h \
	providers/software/device.cc \
	providers/software/device.h \
	providers/software/iov.h \
	providers/software/keys.h \
	providers/software/memory.cc \
	providers/software/memory.h \
	providers/software/pins.cc \
	providers/software/pins.h \
	providers/software/progress.cc \
	providers/software/progress.h \
	providers/software/queue_pair.cc \
	providers/software/queue_pair.h \
	providers/software/requester.h \
	providers/software/responder.h \
	providers/software/shared_receive_queue.cc \
	providers/software/shared_receive_queue.h \
	providers/software/work_queue.h

lib_LTLIBRARIES += libdaplshm.la
libdaplshm_la_SOURCES = \
	providers/shm/connection.cc \
	providers/shm/connection.h \
	providers/shm/data_calls.cc \
	providers/shm/datagram_queue_pair.h \
	providers/shm/device.cc \
	providers/shm/hello.h \
	providers/shm/key_table.cc \
	providers/shm/key_table.h \
	providers/shm/layout.h \
	providers/shm/link.cc \
	providers/shm/link.h \
	providers/shm/local.h \
	providers/shm/packet_socket.cc \
	providers/shm/packet_socket.h \
	providers/shm/peer_process.cc \
	providers/shm/peer_process.h \
	providers/shm/peer_threads.cc \
	providers/shm/peer_threads.h \
	providers/shm/queue_pair.cc \
	providers/shm/queue_pair.h \
	providers/shm/receiver.cc \
	providers/shm/receiver.h \
	providers/shm/sender.cc \
	providers/shm/sender.h \
	providers/shm/shared_keys.h \
	providers/shm/shared_memory.cc \
	providers/shm/shared_memory.h \
	providers/shm/socket_names.cc \
	providers/shm/socket_names.h
libdaplshm_la_LIBADD = libsoftware.la libstream.la $(provider_libs)
libdaplshm_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/shm/exports.map

lib_LTLIBRARIES += libdaplofi.la
libdaplofi_la_SOURCES = \
	providers/ofi/carrier.h \
	providers/ofi/channel.cc \
	providers/ofi/channel.h \
	providers/ofi/connection.cc \
	providers/ofi/connection.h \
	providers/ofi/data_calls.cc \
	providers/ofi/datagram_queue_pair.cc \
	providers/ofi/datagram_queue_pair.h \
	providers/ofi/device.cc \
	providers/ofi/frame.h \
	providers/ofi/frame_writer.cc \
	providers/ofi/frame_writer.h \
	providers/ofi/hello.h \
	providers/ofi/key_table.cc \
	providers/ofi/key_table.h \
	providers/ofi/lingering_sockets.cc \
	providers/ofi/lingering_sockets.h \
	providers/ofi/peer_hosts.cc \
	providers/ofi/peer_hosts.h \
	providers/ofi/poller.cc \
	providers/ofi/poller.h \
	providers/ofi/queue_pair.cc \
	providers/ofi/queue_pair.h \
	providers/ofi/random.h \
	providers/ofi/receiver.cc \
	providers/ofi/receiver.h \
	providers/ofi/sender.cc \
	providers/ofi/sender.h \
	providers/ofi/socket_queue_pair.cc \
	providers/ofi/socket_queue_pair.h \
	providers/ofi/fabric/fabric.h
if WITH_FABRIC
libdaplofi_la_SOURCES += \
	providers/ofi/fabric/buffer_pool.cc \
	providers/ofi/fabric/buffer_pool.h \
	providers/ofi/fabric/dispatcher.cc \
	providers/ofi/fabric/dispatcher.h \
	providers/ofi/fabric/library.cc \
	providers/ofi/fabric/library.h \
	providers/ofi/fabric/objects.cc \
	providers/ofi/fabric/objects.h \
	providers/ofi/fabric/packet.h \
	providers/ofi/fabric/peers.cc \
	providers/ofi/fabric/peers.h \
	providers/ofi/fabric/queue_pair.cc \
	providers/ofi/fabric/queue_pair.h \
	providers/ofi/fabric/rdm_endpoint.cc \
	providers/ofi/fabric/rdm_endpoint.h \
	providers/ofi/fabric/stream.cc \
	providers/ofi/fabric/stream.h
AM_CPPFLAGS += $(FABRIC_CFLAGS)
else
libdaplofi_la_SOURCES += providers/ofi/fabric/absent.cc
endif
libdaplofi_la_LIBADD = libsoftware.la libstream.la $(provider_libs) -ldl
libdaplofi_la_LDFLAGS = $(provider_ldflags) -Wl,--version-script=$(srcdir)/providers/ofi/exports.map

noinst_LTLIBRARIES += libwire.la
libwire_la_SOURCES = \
	providers/openib/wire/message.cc \
	providers/openib/wire/message.h

if WITH_VERBS
noinst_LTLIBRARIES += libopenib.la
libopenib_la_SOURCES = \
	providers/openib/capabilities.cc \
	providers/openib/completion_order.cc \
	providers/openib/completion_queue.cc \
	providers/openib/data_calls.cc \
	providers/openib/device.cc \
	providers/openib/device_list.cc \
	providers/openib/gid_table.cc \
	providers/openib/memory.cc \
	providers/openib/neighbours.cc \
	providers/openib/newer_verbs.cc \
	providers/openib/port.cc \
	providers/openib/probes.cc \
	providers/openib/queue_pair.cc \
	providers/openib/capabilities.h \
	providers/openib/completion_order.h \
	providers/openib/completion_queue.h \
	providers/openib/device.h \
	providers/openib/device_list.h \
	providers/openib/gid_table.h \
	providers/openib/memory.h \
	providers/openib/neighbours.h \
	providers/openib/newer_verbs.h \
	providers/openib/port.h \
	providers/openib/probes.h \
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
libdaploscm_la_LIBADD = libopenib.la libstream.la $(provider_libs)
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
	providers/settings.h \
	providers/ofi/settings.h \
	providers/openib/settings.h \
	providers/shm/settings.h \
	providers/shm/exports.map \
	providers/ofi/exports.map \
	providers/openib/cma/exports.map \
	providers/openib/scm/exports.map \
	providers/openib/ucm/exports.map
