#include <array>

#include "dat/common/for_version1.h"
#include "test/support/fixtures.h"
#include "test/support/made_up_sysfs.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

constexpr const char* shm = "libdaplshm.so.2";

std::vector<std::string> listed() {
    DAT_COUNT count = 0;
    EXPECT_BAD_ARGUMENT(dat_registry_list_providers(0, &count, nullptr), 1);
    std::vector<DAT_PROVIDER_INFO> infos(count + 1);
    std::vector<DAT_PROVIDER_INFO*> pointers;
    pointers.reserve(infos.size());
    for (auto& info : infos) pointers.push_back(&info);
    must(dat_registry_list_providers(count + 1, &count, pointers.data()));
    std::vector<std::string> names;
    for (const auto& info : std::span{infos}.first(count)) names.emplace_back(info.ia_name);
    return names;
}

TEST(Registry, ShippedFileHasTcpAndThenShmAmongTheEightThatOpenMpiReads) {
    const Setting shipped{"DAT_OVERRIDE", std::getenv("SOURCE") + std::string{"/dat/dat.conf"}};
    const std::vector<std::string> names = listed();
    EXPECT_EQ(std::pair(names.at(6), names.at(7)), std::pair(std::string{"ofa-v2-tcp"}, std::string{"ofa-v2-shm"}));
    for (const char* stock : {"ofa-v2-ib0", "ofa-v2-iwarp", "ofa-v2-mlx5_0-1s", "ofa-v2-mlx5_0-1u", "ofa-v2-hfi1_0-1s"})
        EXPECT_EQ(std::ranges::count(names, stock), 1) << stock;
}

TEST(Registry, ListsDefaultLinesOfEveryVersionOnceAndInOrder) {
    const TemporaryConf conf{
        conf_line("b", shm) + conf_line("a", shm) + conf_line("b", "other") +
        "c u2.0 nonthreadsafe nondefault x p.1.0 \"\"\nd u1.2 nonthreadsafe default x p.1.0 \"\"\n"};
    EXPECT_EQ(listed(), (std::vector<std::string>{"b", "a", "d"}));

    DAT_PROVIDER_INFO first{};
    std::array<DAT_PROVIDER_INFO*, 2> room{&first, nullptr};
    DAT_COUNT count = 0;
    must(dat_registry_list_providers(1, &count, room.data()));
    EXPECT_EQ(count, 1);
    EXPECT_BAD_ARGUMENT(dat_registry_list_providers(2, &count, room.data()), 3);
    EXPECT_BAD_ARGUMENT(dat_registry_list_providers(2, nullptr, room.data()), 2);
}

TEST(Registry, Version1UsesItsOwnLinesFirstAndThenThoseOfVersion2) {
    const TemporaryConf conf{"old u1.2 nonthreadsafe default libdaplshm.so.2 dapl.1.2 \"lo 0\" \"\"\n" +
                             conf_line("old", "libabsent.so") + conf_line("new", "libdaplshm.so.2") +
                             "cma u1.2 nonthreadsafe default /usr/lib64/libdaplcma.so.1 dapl.1.2 \"absent0 0\" \"\"\n"
                             "scm u1.2 nonthreadsafe default libdaplscm.so.1 dapl.1.2 \"absent0 1\" \"\"\n"};
    EXPECT_EQ(try_open("old", 1, 2), DAT_SUCCESS);
    EXPECT_EQ(try_open("new", 1, 2), DAT_SUCCESS);
    EXPECT_DAT(try_open("new", 1, 1), DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
    const Setting level{"DAPL_LOG", "debug"};
    EXPECT_TRUE(contains(log_of([] { try_open("cma", 1, 2); }), "absent0"));
    EXPECT_TRUE(contains(log_of([] { try_open("scm", 1, 2); }), "absent0"));

    DAT_COUNT count = 0;
    EXPECT_BAD_ARGUMENT(dapl_list_providers(1, 0, &count, nullptr), 1);
    EXPECT_EQ(count, 4);
}

TEST(Registry, Version2UsesItsOwnLinesFirstAndThenThoseOfVersion1) {
    const auto old_line = [](const std::string& name, const std::string& library) {
        return name + " u1.2 nonthreadsafe default " + library + " dapl.1.2 \"lo 0\" \"\"\n";
    };
    const TemporaryConf conf{old_line("both", "libabsent.so") + conf_line("both", shm) + old_line("old", shm)};
    EXPECT_EQ(try_open("both"), DAT_SUCCESS);
    EXPECT_EQ(Node{"old"}.provider.dapl_version_major, 2U);
}

TEST(Registry, ReportsABadLineOnceWithItsFileAndNumber) {
    const TemporaryConf conf{conf_line("a", shm) + "broken \"line\n"};
    const std::string log = log_of([] {
        must(try_open("a"));
        must(try_open("a"));
    });
    EXPECT_EQ(log, log_line(conf.path() + ":2: ignoring this line: a quote is not closed"));
}

TEST(Registry, FailedOpenSaysWhy) {
    const TemporaryConf conf{conf_line("a", shm) + conf_line("missing", "libabsent.so") +
                             conf_line("plain", "libm.so.6") + conf_line("phi", "libdaplomcm.so.2") +
                             conf_line("nowhere", shm, "absent0 0") + conf_line("empty", shm, "") +
                             "off u2.0 nonthreadsafe nondefault x p.1.0 \"\"\n"};
    const Setting verbose{"DAPL_LOG", "info"};
    const auto check = [](auto open, DAT_RETURN_SUBTYPE subtype, const char* cause) {
        const std::string log = log_of([&] { EXPECT_DAT(open(), DAT_PROVIDER_NOT_FOUND, subtype); });
        EXPECT_TRUE(contains(log, cause)) << log;
    };
    check([] { return try_open("b"); }, DAT_NAME_NOT_REGISTERED, "cannot open b: there is no such name in /");
    check([] { return try_open("off"); }, DAT_NAME_NOT_REGISTERED, "nondefault");
    check([] { return try_open("a", 3); }, DAT_MAJOR_NOT_FOUND, "major version");
    check([] { return try_open("a", 2, 1); }, DAT_MINOR_NOT_FOUND, "minor version");
    check([] { return try_open("a", 2, 0, DAT_TRUE); }, DAT_THREAD_SAFETY_NOT_FOUND, "nonthreadsafe");
    check([] { return try_open("missing"); }, DAT_NO_SUBTYPE, "libabsent.so: cannot open");
    check([] { return try_open("plain"); }, DAT_NO_SUBTYPE, "not a DAT provider");
    check([] { return try_open("phi"); }, DAT_NO_SUBTYPE, "Xeon Phi");
    check([] { return try_open("nowhere"); }, DAT_RESOURCE_DEVICE, "no network interface \"absent0\"");
    check([] { return try_open("empty"); }, DAT_RESOURCE_DEVICE, "names no device");
}

TEST(Registry, WalkThroughTheListIsQuietAndLeavesNothing) {
    const TemporaryConf conf{conf_line("missing", "libabsent.so") + conf_line("nowhere", shm, "absent0 0")};
    const size_t descriptors = open_descriptors();
    const std::string log = log_of([] {
        for (const std::string& name : listed()) EXPECT_NE(try_open(name.c_str()), DAT_SUCCESS);
    });
    EXPECT_EQ(log, "");
    EXPECT_EQ(open_descriptors(), descriptors);
}

TEST(Registry, BuiltInNamesOpenWhateverTheFileHoldsAndAreNotListed) {
    const TemporaryConf conf{conf_line("a", shm)};
    EXPECT_EQ(Node{"ofa-v2-shm"}.provider.is_thread_safe, DAT_FALSE);
    EXPECT_DAT(try_open("ofa-v2-shm", 1, 2), DAT_SUCCESS);
    EXPECT_DAT(try_open("ofa-v2-shm", 2, 0, DAT_TRUE), DAT_SUCCESS);
    EXPECT_EQ(listed(), std::vector<std::string>{"a"});
    const TemporaryConf own{conf_line("ofa-v2-shm", shm, "absent0 0")};
    EXPECT_DAT(try_open("ofa-v2-shm"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE) << "the file's own line counts";
}

TEST(Registry, AbsentAdapterIsNotSuggestedAsItsOwnFallback) {
    const Setting verbose{"DAPL_LOG", "info"};
    for (const std::string name : {"ofa-v2-shm", "ofa-v2-tcp"}) {
        const TemporaryConf conf{conf_line(name, "libabsent.so")};
        const std::string log = log_of([&] { EXPECT_NE(try_open(name.c_str()), DAT_SUCCESS); });
        EXPECT_TRUE(contains(log, "set DAPL_FALLBACK=") && !contains(log, "DAPL_FALLBACK=" + name)) << log;
    }
}

TEST(Registry, FallbackServesAnUnknownOrAbsentAdapterAndSaysSoOnce) {
    const MadeUpSysfs without_cards;
    const TemporaryConf conf{conf_line("absent", shm, "absent0 0") + conf_line("missing", "libabsent.so") +
                             conf_line("malformed", shm, "10.0.0.0/99 0")};
    const Setting verbose{"DAPL_LOG", "info"};
    EXPECT_TRUE(contains(log_of([] { EXPECT_NE(try_open("absent"), DAT_SUCCESS); }), "set DAPL_FALLBACK=ofa-v2-tcp"));
    {
        const Setting useless{"DAPL_FALLBACK", "nonesuch"};
        const std::string log =
            log_of([] { EXPECT_DAT(try_open("absent"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE); });
        EXPECT_TRUE(contains(log, "Nor does DAPL_FALLBACK=nonesuch open: there is no such name")) << log;
    }

    const Setting usual{"DAPL_LOG", "warn"};
    const Setting fallback{"DAPL_FALLBACK", "ofa-v2-shm"};
    const std::string log = log_of([] {
        EXPECT_STREQ(Node{"absent"}.limits.adapter_name, "shm");
        for (const char* name : {"unknown", "missing"}) EXPECT_DAT(try_open(name), DAT_SUCCESS);
        EXPECT_DAT(try_open("OpenIB-cma", 1, 2), DAT_SUCCESS);
    });
    EXPECT_EQ(log, log_line("opened ofa-v2-shm in place of absent, as DAPL_FALLBACK says: this host has no network "
                            "interface \"absent0\" (see ip link)"));
    EXPECT_DAT(try_open("malformed"), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
}

TEST(Registry, FirstLibraryThatLoadsWins) {
    const TemporaryConf conf{conf_line("a", "libabsent.so") + conf_line("a", shm) + conf_line("a", shm, "absent0 0")};
    EXPECT_DAT(try_open("a"), DAT_SUCCESS);
}

TEST(Registry, ThreadSafetySelectsAmongLinesOfOneName) {
    const TemporaryConf conf{conf_line("a", shm, "absent0 0") +
                             "a u2.0 threadsafe default libdaplshm.so.2 dapl.2.0 \"lo 0\"\nb u2.0 threadsafe default "
                             "libdaplshm.so.2 dapl.2.0 \"lo 0\"\n"};
    EXPECT_DAT(try_open("a", 2, 0, DAT_TRUE), DAT_SUCCESS);
    EXPECT_DAT(try_open("a"), DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE);
    EXPECT_EQ(Node{"b"}.provider.is_thread_safe, DAT_TRUE) << "it serves a program that asks for less";
}

TEST(Registry, ProviderRegistersItselfAndCannotLeaveWhileOpen) {
    static DAT_PROVIDER table{};
    static const DAT_PROVIDER* object = &table;
    table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) -> DAT_RETURN {
        *ia = static_cast<void*>(&object);
        return DAT_SUCCESS;
    };
    table.ia_close_func = [](DAT_IA_HANDLE, DAT_CLOSE_FLAGS) -> DAT_RETURN { return DAT_SUCCESS; };
    const TemporaryConf conf{""};
    const DAT_PROVIDER_INFO info{"own", 2, 0, DAT_FALSE};
    must(dat_registry_add_provider(&table, &info));
    EXPECT_DAT(dat_registry_add_provider(&table, &info), DAT_PROVIDER_ALREADY_REGISTERED);
    EXPECT_BAD_ARGUMENT(dat_registry_add_provider(nullptr, &info), 1);
    EXPECT_EQ(listed(), std::vector<std::string>{"own"});

    DAT_EVD_HANDLE async_events = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    DAT_IA_HANDLE converted = nullptr;
    must(dat_ia_open("own", 8, &async_events, &ia));
    must(dats_get_ia_handle(ia, &converted));
    EXPECT_EQ(converted, static_cast<void*>(&object));
    must(dats_get_ia_handle(converted, &converted));
    EXPECT_EQ(converted, ia);
    EXPECT_DAT(dat_pz_create(ia, nullptr), DAT_NOT_IMPLEMENTED);
    EXPECT_DAT(dat_registry_remove_provider(&table, &info), DAT_PROVIDER_IN_USE);

    must(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    must(dat_registry_remove_provider(&table, &info));
    EXPECT_DAT(try_open("own"), DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
}

TEST(Registry, BadSettingIsNamedOnceAndItsDefaultUsed) {
    const TemporaryConf conf{conf_line("a", shm)};
    const Setting bad{"DAPL_SHARED_OPENS", "no"};
    const std::string log = log_of([] {
        const Node first{"a"};
        const Node second{"a"};
        EXPECT_EQ(first.limits.ia_address_ptr, second.limits.ia_address_ptr) << "by default, opens share an adapter";
    });
    EXPECT_EQ(log, log_line("ignoring DAPL_SHARED_OPENS=no and using the default: expected a number from 0 to 1"));
}

TEST(Registry, OldDebugVariablesSilenceAndTrace) {
    const TemporaryConf conf{conf_line("a", shm) + "broken\n"};
    const auto log_with = [](const char* mask) {
        const Setting setting{"DAT_DBG_TYPE", mask};
        return log_of([] { must(try_open("a")); });
    };
    EXPECT_EQ(log_with("0"), "");
    EXPECT_TRUE(contains(log_with("0xff"), "loaded libdaplshm.so.2"));
}

TEST(Strerror, NamesTypesAndSubtypes) {
    EXPECT_EQ(describe(DAT_CLASS_ERROR | result(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_SHUTDOWN)),
              "DAT_INVALID_STATE DAT_INVALID_STATE_SRQ_SHUTDOWN");
    EXPECT_EQ(describe(DAT_NOT_IMPLEMENTED), "DAT_NOT_IMPLEMENTED ");
    const char* type = nullptr;
    const char* subtype = nullptr;
    EXPECT_BAD_ARGUMENT(dat_strerror(0x12345678, &type, &subtype), 1);
    EXPECT_STREQ(type, "unknown error");
}

}  // namespace
}  // namespace test
