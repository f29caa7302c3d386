// What a provider library exports. It owns one table for each line that the registry initialises.
#include <cstring>

#include "dapl/entry/entry.h"

namespace dapl::entry {
namespace {

// Plain data with no destructor: consumers close adapters in their own exit handlers.
constinit std::mutex lines_lock;
constinit AdapterLine* first_line{};

/// The link that leads to the first line that `matches`, or the null one at the end.
template <class Matches>
AdapterLine** link_to(Matches matches) {
    AdapterLine** link = &first_line;
    while (*link != nullptr && !matches(**link)) link = &(*link)->next;
    return link;
}

std::vector<std::string> words_of(std::string_view text) {
    std::vector<std::string> words;
    for (size_t start = 0; (start = text.find_first_not_of(" \t", start)) != std::string_view::npos;) {
        words.emplace_back(text.substr(start, text.find_first_of(" \t", start) - start));
        start += words.back().size();
    }
    return words;
}

DAT_RETURN add_line(const DAT_PROVIDER_INFO& info, const char* parameters) {
    auto line = std::make_unique<AdapterLine>();
    line->info = info;
    line->parameters = words_of(parameters != nullptr ? parameters : "");
    line->table.device_name = line->info.ia_name;
    for (const auto add : {add_adapter_calls, add_memory_calls, add_event_calls, add_connection_calls,
                           add_endpoint_calls, add_transfer_calls, add_data_calls}) {
        add(line->table);
    }
    line->table.handle_extendedop_func = extension;

    const DAT_RETURN result = dat_registry_add_provider(&line->table, &line->info);
    if (result != DAT_SUCCESS) return result;
    const std::scoped_lock lock{lines_lock};
    line->next = first_line;
    first_line = line.release();
    return DAT_SUCCESS;
}

std::unique_ptr<AdapterLine> take_line(const DAT_PROVIDER_INFO& info) {
    const std::scoped_lock lock{lines_lock};
    AdapterLine** link = link_to([&](const AdapterLine& line) {
        return std::strcmp(line.info.ia_name, info.ia_name) == 0 && line.info.is_thread_safe == info.is_thread_safe &&
               line.info.dapl_version_major == info.dapl_version_major;
    });
    std::unique_ptr<AdapterLine> line{*link};
    if (line) *link = line->next;
    return line;
}

}  // namespace

AdapterLine* find_line(const char* name) {
    const std::scoped_lock lock{lines_lock};
    // Lines may share a name. Our registry tells them apart by passing the table's own string.
    AdapterLine* line = *link_to([&](const AdapterLine& each) { return each.info.ia_name == name; });
    return line != nullptr
               ? line
               : *link_to([&](const AdapterLine& each) { return std::strcmp(each.info.ia_name, name) == 0; });
}

}  // namespace dapl::entry

extern "C" {

void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* parameters) {
    dat::at_boundary([&] { return dapl::entry::add_line(*info, parameters); });
}

void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    if (const auto line = dapl::entry::take_line(*info)) dat_registry_remove_provider(&line->table, &line->info);
}

DAT_RETURN dapl_extensions(DAT_HANDLE handle, DAT_EXTENDED_OP operation, va_list arguments) {
    return dapl::entry::extension(handle, operation, arguments);
}

void dapl_explain_opens_to(dat::Sentences* cause) { dapl::entry::explain_opens_to(cause); }
}
