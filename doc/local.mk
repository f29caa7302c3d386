dist_doc_DATA = \
	doc/NEWS.md \
	doc/architecture.md \
	doc/cards.md \
	doc/compatibility.md \
	doc/containers.md \
	doc/contributing.md \
	doc/example.c \
	doc/fabrics.md \
	doc/mpi.md \
	doc/ofi.md \
	doc/performance.md \
	doc/performance.svg \
	doc/providers.md \
	doc/reliability.md \
	doc/replacing.md \
	doc/shm.md \
	doc/troubleshooting.md \
	doc/tutorial.md
tutorialdir = $(docdir)/tutorial
dist_tutorial_DATA = doc/tutorial/common.h doc/tutorial/step1.c doc/tutorial/step2.c doc/tutorial/step3.c

dist_man_MANS += doc/dat.conf.5 doc/dapl.7 doc/dat.7
dist_man3_MANS = \
	doc/man3/dat_cno_create.3 \
	doc/man3/dat_cr_accept.3 \
	doc/man3/dat_ep_connect.3 \
	doc/man3/dat_ep_create.3 \
	doc/man3/dat_ep_post_rdma_write.3 \
	doc/man3/dat_ep_post_send.3 \
	doc/man3/dat_ep_set_watermark.3 \
	doc/man3/dat_evd_create.3 \
	doc/man3/dat_evd_wait.3 \
	doc/man3/dat_extension_op.3 \
	doc/man3/dat_ia_open.3 \
	doc/man3/dat_ib_collective_barrier.3 \
	doc/man3/dat_ib_post_fetch_and_add.3 \
	doc/man3/dat_ib_post_rdma_write_immed.3 \
	doc/man3/dat_ib_post_send_ud.3 \
	doc/man3/dat_ib_query_counters.3 \
	doc/man3/dat_lmr_create.3 \
	doc/man3/dat_psp_create.3 \
	doc/man3/dat_pz_create.3 \
	doc/man3/dat_registry_add_provider.3 \
	doc/man3/dat_registry_list_providers.3 \
	doc/man3/dat_rmr_create.3 \
	doc/man3/dat_set_consumer_context.3 \
	doc/man3/dat_srq_create.3 \
	doc/man3/dat_strerror.3

# Related calls share a page, which is named after the first of them. Each other name in its NAME section is a link.
other_names = sed -n '/^\.SH NAME/,/^\\-/p' "$(srcdir)/$$page" | grep -oE '\bdats?_\w+' | tail -n +2
install-data-hook:
	for page in $(dist_man3_MANS); do for name in $$($(other_names)); do \
		ln -sf "$${page##*/}" '$(DESTDIR)$(man3dir)'/$$name.3 || exit; done; done
uninstall-hook:
	for page in $(dist_man3_MANS); do for name in $$($(other_names)); do rm -f '$(DESTDIR)$(man3dir)'/$$name.3; done; done
