/* What the three steps of the tutorial share. doc/tutorial.md explains it. */
#ifndef TUTORIAL_COMMON_H
#define TUTORIAL_COMMON_H

#include <arpa/inet.h>
#include <dat2/udat.h>
#include <endian.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUALIFIER = 7000, /* The server's port number. */
    MESSAGE_SIZE = 64,
    AREA_SIZE = 100000 /* Of the memory that steps 2 and 3 move by RDMA. */
};

#define CHECK(call) check(#call, call)

static inline void fail(const char* what, const char* why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline void check(const char* call, DAT_RETURN result) {
    const char* type = NULL;
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, NULL);
    fail(call, type);
}

struct adapter {
    const char* name;
    DAT_IA_HANDLE ia;
    DAT_EVD_HANDLE async_events;
    DAT_PZ_HANDLE pz;
};

static inline struct adapter open_adapter(const char* name) {
    struct adapter adapter = {.name = name, .async_events = DAT_HANDLE_NULL};
    CHECK(dat_ia_open(name, 64, &adapter.async_events, &adapter.ia));
    CHECK(dat_pz_create(adapter.ia, &adapter.pz));
    return adapter;
}

/* Registered memory, as this side's posts name it and as the peer's do. */
struct region {
    DAT_LMR_HANDLE lmr;
    DAT_LMR_TRIPLET local;
    DAT_RMR_TRIPLET remote;
};

static inline struct region register_memory(const struct adapter* adapter, void* bytes, DAT_SEG_LENGTH size,
                                            DAT_MEM_PRIV_FLAGS rights) {
    struct region region = {NULL, {(uintptr_t)bytes, size, 0}, {(uintptr_t)bytes, size, 0}};
    const DAT_REGION_DESCRIPTION where = {.for_va = bytes};
    CHECK(dat_lmr_create(adapter->ia, DAT_MEM_TYPE_VIRTUAL, where, size, adapter->pz, rights, DAT_VA_TYPE_VA,
                         &region.lmr, &region.local.lmr_context, &region.remote.rmr_context, NULL, NULL));
    return region;
}

/* An IA address has up to 28 bytes. It is written as an IPv4 address if it is one, and otherwise in hexadecimal. */
union address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    unsigned char bytes[sizeof(DAT_SOCK_ADDR6)];
};

static inline void print_address(const union address* address) {
    if (address->any.sa_family == AF_INET) {
        fputs(inet_ntoa(address->ipv4.sin_addr), stdout);
    } else {
        for (size_t at = 0; at < sizeof address->bytes; ++at) printf("%02x", address->bytes[at]);
    }
}

/* It takes a host name too. */
static inline union address parse_address(const char* text) {
    union address address = {.bytes = {0}};
    if (strspn(text, "0123456789abcdef") == 2 * sizeof address.bytes) {
        for (size_t at = 0; at < sizeof address.bytes; ++at) sscanf(&text[2 * at], "%2hhx", &address.bytes[at]);
        return address;
    }
    const struct addrinfo hints = {.ai_family = AF_INET};
    struct addrinfo* found = NULL;
    const int problem = getaddrinfo(text, NULL, &hints, &found);
    if (problem != 0) fail(text, gai_strerror(problem));
    address.any = *found->ai_addr;
    freeaddrinfo(found);
    return address;
}

static inline void start_listening(const struct adapter* adapter, DAT_EVD_HANDLE requests) {
    DAT_PSP_HANDLE psp = NULL;
    DAT_IA_ATTR attributes;
    CHECK(dat_psp_create(adapter->ia, QUALIFIER, requests, DAT_PSP_CONSUMER_FLAG, &psp));
    CHECK(dat_ia_query(adapter->ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
    printf("Listening. Give the client these arguments: %s ", adapter->name);
    print_address((const union address*)attributes.ia_address_ptr);
    putchar('\n');
    fflush(stdout);
}

static inline void start_connecting(DAT_EP_HANDLE ep, const char* server) {
    const DAT_TIMEOUT ten_seconds = 10000000;
    union address address = parse_address(server);
    CHECK(dat_ep_connect(ep, &address.any, QUALIFIER, ten_seconds, 0, NULL, DAT_QOS_BEST_EFFORT,
                         DAT_CONNECT_DEFAULT_FLAG));
}

static inline DAT_EVENT next_event(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    DAT_COUNT remaining = 0;
    CHECK(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &remaining));
    return event;
}

static inline DAT_DTO_COOKIE cookie(DAT_UINT64 value) { return (DAT_DTO_COOKIE){.as_64 = value}; }

/* Turns a triplet into network byte order, or back, for a peer on another kind of processor. */
static inline DAT_RMR_TRIPLET swap_bytes(DAT_RMR_TRIPLET triplet) {
    return (DAT_RMR_TRIPLET){htobe64(triplet.virtual_address), htobe32(triplet.segment_length),
                             htobe32(triplet.rmr_context)};
}

/* The work that the server of steps 2 and 3 does for its client. */
static inline void double_each_byte(unsigned char* area) {
    for (size_t at = 0; at < AREA_SIZE; ++at) area[at] *= 2;
}

#endif
