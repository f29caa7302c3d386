// Each library has its own copy of libstdc++, which sets memory aside for exceptions when it is loaded. This
// gives that back, as valgrind does for the shared libstdc++.

/// No header declares it.
namespace __gnu_cxx {
void __freeres() noexcept;
}

namespace {

[[gnu::destructor]] void free_exception_reserve() { __gnu_cxx::__freeres(); }

}  // namespace
