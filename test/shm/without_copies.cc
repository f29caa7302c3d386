// Runs a command with process_vm_readv and process_vm_writev denied.
#include <cstdio>

#include "test/shm/deny_copies.h"

int main(int count, char** arguments) {
    if (count > 1 && test::deny_copies()) execvp(arguments[1], arguments + 1);
    std::perror("without-copies");
    return 127;
}
