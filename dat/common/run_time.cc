// Each library has its own copy of libstdc++. This keeps that copy from leaking, and from ending the process.

/// No header declares it.
namespace __gnu_cxx {
void __freeres() noexcept;
}

namespace {

/// libstdc++ sets memory aside for exceptions when it is loaded. valgrind gives that back for the shared one alone.
[[gnu::destructor]] void free_exception_reserve() { __gnu_cxx::__freeres(); }

/// The `__cxa_eh_globals` of the Itanium C++ ABI, with room for the field that ARM adds.
///
/// libstdc++'s own are in dynamic TLS, which glibc allocates at a thread's first exception. That exception says that
/// memory has run out, and glibc then ends the process. Ours are in static TLS, which is never allocated. Libraries
/// that are loaded late share about a kilobyte of that, so every thread_local of ours must be small.
thread_local struct {
    void* caught;
    unsigned uncaught_count;
    void* propagating;
} exceptions_of_thread;

}  // namespace

extern "C" void* __cxa_get_globals() noexcept { return &exceptions_of_thread; }
extern "C" void* __cxa_get_globals_fast() noexcept { return &exceptions_of_thread; }
