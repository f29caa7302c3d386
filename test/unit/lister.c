/* Lists the adapters, as an MPI stack does, and then tries to open each that is named. */
#include <dat2/udat.h>

int main(int argc, char** argv) {
    DAT_COUNT count = 0;
    dat_registry_list_providers(0, &count, NULL);
    for (int index = 1; index < argc; ++index) {
        DAT_EVD_HANDLE async_events = NULL;
        DAT_IA_HANDLE ia = NULL;
        if (dat_ia_open(argv[index], 8, &async_events, &ia) == DAT_SUCCESS) dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
    return 0;
}
