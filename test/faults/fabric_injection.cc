// Makes the calls of libfabric fail too. Its own failure paths are not ours to test, so what it calls in
// turn never fails.
#include "test/faults/fabric_injection.h"

#include <dlfcn.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstring>
#include <type_traits>

namespace test::faults {
namespace {

// A call that makes an object has that object's calls replaced in their turn.
void adopt(fid_fabric** fabric);
void adopt(fid_domain** domain);
void adopt(fid_cq** queue);
void adopt(fid_pep** listener);
void adopt(fid_ep** endpoint);
template <class Other>
void adopt(Other /*argument*/) {}

template <auto Value>
struct Constant {};
template <auto Tag, auto... Members>
constexpr bool is_one_of = (std::is_same_v<Constant<Tag>, Constant<Members>> || ...);

template <auto Tag>
constexpr FabricCall call_of() {
    if (is_one_of<Tag, &fi_ops_fabric::domain>) return FabricCall::open_domain;
    if (is_one_of<Tag, &fi_ops_msg::recvv, &fi_ops_msg::sendv, &fi_ops_msg::inject>) return FabricCall::post;
    return is_one_of<Tag, &fi_ops_cq::read> ? FabricCall::read_completions : FabricCall::other;
}

/// `Tag` tells apart functions of one type.
template <auto Tag, class Result, class... Arguments>
void replace(Result (*&function)(Arguments...)) {
    static Result (*const real)(Arguments...) = function;
    function = [](Arguments... arguments) -> Result {
        if (const int number = fabric_failure_of(call_of<Tag>())) return -number;
        const Result result = real(arguments...);
        if (result == 0) (adopt(arguments), ...);
        return result;
    };
}

template <auto... Members, class Table>
void replace_in(Table*& table) {
    static Table copy = [&] {
        Table changed = *table;
        (replace<Members>(changed.*Members), ...);
        return changed;
    }();
    table = &copy;
}

void adopt(fid_fabric** fabric) {
    replace_in<&fi_ops_fabric::domain, &fi_ops_fabric::passive_ep, &fi_ops_fabric::eq_open>((*fabric)->ops);
}
void adopt(fid_domain** domain) { replace_in<&fi_ops_domain::cq_open, &fi_ops_domain::endpoint>((*domain)->ops); }
void adopt(fid_cq** queue) { replace_in<&fi_ops_cq::read>((*queue)->ops); }
void adopt(fid_pep** listener) { replace_in<&fi_ops_cm::listen>((*listener)->cm); }
void adopt(fid_ep** endpoint) {
    replace_in<&fi_ops_cm::connect, &fi_ops_cm::accept>((*endpoint)->cm);
    replace_in<&fi_ops_msg::recvv, &fi_ops_msg::sendv, &fi_ops_msg::inject>((*endpoint)->msg);
}

template <class Function, int tag>
void* replaced(void* found) {
    auto* function = reinterpret_cast<Function*>(found);
    replace<tag>(function);
    return reinterpret_cast<void*>(function);
}

}  // namespace
}  // namespace test::faults

/// The ofi provider finds its first calls with this.
extern "C" void* dlvsym(void* handle, const char* name, const char* version) {
    static const auto real = reinterpret_cast<decltype(&dlvsym)>(dlsym(RTLD_NEXT, "dlvsym"));
    void* found = real(handle, name, version);
    if (found != nullptr && std::strcmp(name, "fi_getinfo") == 0)
        return test::faults::replaced<decltype(fi_getinfo), 0>(found);
    return found != nullptr && std::strcmp(name, "fi_fabric") == 0
               ? test::faults::replaced<decltype(fi_fabric), 1>(found)
               : found;
}
