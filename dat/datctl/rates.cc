#include "dat/datctl/rates.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>

#include "dat/datctl/output.h"

namespace datctl {
namespace {

double operations_of(const Rates::OfEp& rates) {
    return rates.at("sends") + rates.at("writes") + rates.at("reads") + rates.at("atomics") + rates.at("receives");
}

std::vector<std::string> row_of(const std::string& name, const Rates::OfEp& rates, const std::string& last) {
    const auto rate = [&](const char* key) { return std::to_string(std::llround(rates.at(key))); };
    const auto bytes = [&](const char* one, const char* other) {
        return in_binary_units(std::llround(rates.at(one) + rates.at(other)));
    };
    return {"  " + name,
            rate("sends"),
            rate("writes"),
            rate("reads"),
            rate("receives"),
            bytes("send_bytes", "write_bytes"),
            bytes("receive_bytes", "read_bytes"),
            last.empty() ? "-" : printable(last)};
}

}  // namespace

Rates::Rates(const LiveAdapter& adapter, const Snapshot& now, const Snapshot& before) : adapter{adapter} {
    std::map<uint64_t, const Record*> earlier;
    for (const LiveAdapter& each : before.adapters) {
        if (each.slot != adapter.slot || each.text("name") != adapter.text("name")) continue;
        for (const Record& ep : each.objects.at("eps")) earlier[ep.number("id")] = &ep;
    }
    const double seconds = std::chrono::duration<double>{now.time - before.time}.count();
    for (const char* key : keys) total[key] = 0;
    for (const Record& ep : adapter.objects.at("eps")) {
        const Record* then = earlier[ep.number("id")];
        OfEp& rates = eps.emplace_back();
        for (const char* key : keys) {
            // A program may have reset its counters.
            const uint64_t start = then != nullptr && then->number(key) <= ep.number(key) ? then->number(key) : 0;
            total[key] += rates[key] = static_cast<double>(ep.number(key) - start) / seconds;
        }
    }
}

void Rates::print(bool is_whole) const {
    constexpr size_t max_rows = 8;
    std::vector<size_t> order(eps.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](size_t index) { return operations_of(eps[index]); });
    if (!is_whole) order.resize(std::min(order.size(), max_rows));

    std::cout << "adapter " << printable(adapter.text("name")) << ", with "
              << counted(adapter.sum("pzs", "lmrs"), "LMR") << " of "
              << in_binary_units(adapter.sum("pzs", "registered_bytes")) << '\n';
    std::vector<std::vector<std::string>> rows{
        {"  EP", "SENDS/S", "WRITES/S", "READS/S", "RECEIVES/S", "OUT/S", "IN/S", "PEER"},
        row_of("all", total, counted(eps.size(), "EP"))};
    for (const size_t index : order) {
        const Record& ep = adapter.objects.at("eps")[index];
        rows.push_back(row_of(ep.digits("id"), eps[index], ep.text("peer")));
    }
    print_table(rows);
}

}  // namespace datctl
