/* Uses the registry as an MPI stack does: through dlopen(RTLD_LOCAL), more than once.
 *
 *   loader REGISTRY ADAPTER
 */
#include <dat2/udat.h>
#include <dlfcn.h>
#include <string.h>

static int open_and_close(const char* path, char* name) {
    DAT_RETURN(*open_adapter)
    (DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE*, DAT_UINT32, DAT_UINT32, DAT_BOOLEAN) = NULL;
    DAT_RETURN (*close_adapter)(DAT_IA_HANDLE, DAT_CLOSE_FLAGS) = NULL;
    DAT_EVD_HANDLE async_evd = NULL;
    DAT_IA_HANDLE ia = NULL;
    const int is_version1 = strstr(path, "libdat.so") != NULL;
    void* registry = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (registry == NULL) return 0;
    *(void**)&open_adapter = dlsym(registry, "dat_ia_openv");
    *(void**)&close_adapter = dlsym(registry, "dat_ia_close");
    return open_adapter(name, 8, &async_evd, &ia, is_version1 ? 1 : 2, is_version1 ? 2 : 0, DAT_FALSE) == DAT_SUCCESS &&
           close_adapter(ia, DAT_CLOSE_GRACEFUL_FLAG) == DAT_SUCCESS && dlclose(registry) == 0;
}

int main(int argc, char** argv) {
    int round = 0;
    if (argc != 3) return 2;
    for (round = 0; round < 3; ++round) {
        if (!open_and_close(argv[1], argv[2])) return 1;
    }
    return 0;
}
