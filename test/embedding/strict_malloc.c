/* An allocator to preload, which replaces the calls that MVAPICH2's does. Like that one it has no aligned_alloc.
   Its free aborts on a block that it did not hand out, where MVAPICH2's corrupts its heap now and then. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void* real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void real_free(void* block) __asm__("__libc_free");

/* It lies just before the block. */
struct header {
    void* start;
    size_t size;
    uintptr_t unused;
    uintptr_t mark;
};

static uintptr_t mark_of(const void* block) { return ~(uintptr_t)block; }

static struct header* header_of(void* block) {
    static const char message[] = "strict malloc: this block came from another allocator, or was already freed\n";
    struct header* header = (struct header*)block - 1;
    if (header->mark == mark_of(block)) return header;
    if (write(STDERR_FILENO, message, sizeof message - 1) < 0) _exit(1);
    abort();
}

void* memalign(size_t alignment, size_t size) {
    const size_t offset = alignment > sizeof(struct header) ? alignment : sizeof(struct header);
    char* start = size <= SIZE_MAX - offset ? real_memalign(alignment, offset + size) : NULL;
    if (start == NULL) return NULL;
    ((struct header*)(start + offset))[-1] = (struct header){start, size, 0, mark_of(start + offset)};
    return start + offset;
}

void* malloc(size_t size) { return memalign(16, size); }

int posix_memalign(void** block, size_t alignment, size_t size) {
    *block = memalign(alignment, size);
    return *block != NULL ? 0 : ENOMEM;
}

void* calloc(size_t count, size_t size) {
    size_t total = 0;
    void* block = __builtin_mul_overflow(count, size, &total) ? NULL : memalign(16, total);
    return block != NULL ? memset(block, 0, total) : NULL;
}

void free(void* block) {
    if (block == NULL) return;
    struct header* header = header_of(block);
    *(volatile uintptr_t*)&header->mark = 0;
    real_free(header->start);
}

void* realloc(void* block, size_t size) {
    void* moved = malloc(size);
    if (block == NULL || moved == NULL) return moved;
    const size_t old_size = header_of(block)->size;
    memcpy(moved, block, old_size < size ? old_size : size);
    free(block);
    return moved;
}
